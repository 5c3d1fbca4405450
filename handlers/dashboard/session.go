package dashboard

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/views"
)

// The keys of a browser session.
const (
	sessionUser      = "user"
	sessionStamp     = "stamp"
	sessionBySignOn  = "by sign-on"
	sessionPasskey   = "passkey"
	sessionPending   = "pending sign-on"
	sessionWorkspace = "workspace"
	sessionFlash     = "flash"
	sessionWarning   = "warning"
)

var errSignedOut = &models.Error{Code: models.CodeSignedOut, Message: "sign in first: this takes the dashboard's session cookie, not a token"}

func (v *Visit) loadUser() error {
	userID := v.Sessions.GetString(v.ctx, sessionUser)
	if userID == "" {
		return errSignedOut
	}
	user, err := models.GetUser(v.ctx, v.DB, userID)
	if err != nil {
		return err
	}
	session := v.session()
	stamp, err := accounts.SessionStamp(v.ctx, v.DB, user, session.BySignOn)
	if err != nil && !models.HasCode(err, models.CodeForbidden) {
		return err
	} else if err != nil || stamp != v.Sessions.GetString(v.ctx, sessionStamp) {
		return errSignedOut
	}
	if holds, err := session.Holds(v.ctx, v.DB, user.ID); err != nil {
		return err
	} else if !holds {
		return errSignedOut
	}
	v.User = user
	v.Workspaces, err = models.WorkspacesOf(v.ctx, v.DB, user.ID)
	return err
}

// session is how the visitor got in.
func (v *Visit) session() passkey.Session {
	return passkey.Session{
		BySignOn: v.Sessions.GetBool(v.ctx, sessionBySignOn), KeyID: v.Sessions.GetString(v.ctx, sessionPasskey),
	}
}

// enterWorkspace admits the session to its workspace.
func (v *Visit) enterWorkspace() error {
	return v.enterWorkspaceByID(v.Sessions.GetString(v.ctx, sessionWorkspace))
}

// enterWorkspaceByID checks membership, bans and the need for a passkey on every request, so that each holds at once.
func (v *Visit) enterWorkspaceByID(id string) (err error) {
	if v.Actor, err = models.LoadActor(v.ctx, v.DB, id, v.User.ID, models.SurfaceBrowser); err != nil {
		return err
	}
	state, err := v.Guard.State(v.ctx, id)
	if err != nil {
		return err
	}
	if err := v.session().Admit(state.Workspace); err != nil {
		return err
	}
	v.State = state
	return nil
}

// BrowserSession says whom the request's cookie stands for, and in which workspace.
func (s *Services) BrowserSession(c echo.Context) (guard.Session, error) {
	v := s.visit(c)
	if err := v.loadUser(); err != nil {
		return guard.Session{}, err
	}
	if err := v.enterWorkspace(); err != nil {
		return guard.Session{}, err
	}
	origin := guard.Origin{WorkspaceID: v.workspaceID(), UserID: v.User.ID, Surface: models.SurfaceBrowser}
	return guard.Session{Origin: origin}, nil
}

func (v *Visit) toLogin() error {
	next, err := v.pathAfterSignIn()
	if err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, loginPath(next))
}

func loginPath(next string) string {
	if next == "/" {
		return "/login"
	}
	return "/login?next=" + url.QueryEscape(next)
}

// localPath returns path if a browser would stay on this site, and "/" otherwise.
func localPath(path string) string {
	if _, err := url.Parse(path); err != nil || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.Contains(path, `\`) {
		return "/"
	}
	return path
}

// stampSession ties the session, under a new token, to the account as it is now.
func (v *Visit) stampSession(user *models.User, session passkey.Session) error {
	stamp, err := accounts.SessionStamp(v.ctx, v.DB, user, session.BySignOn)
	if err != nil {
		return err
	}
	if err := v.Sessions.RenewToken(v.ctx); err != nil {
		return err
	}
	v.Sessions.Put(v.ctx, sessionUser, user.ID)
	v.Sessions.Put(v.ctx, sessionStamp, stamp)
	v.Sessions.Put(v.ctx, sessionBySignOn, session.BySignOn)
	v.Sessions.Put(v.ctx, sessionPasskey, session.KeyID)
	return nil
}

// startSession signs in a user who gave a password.
func (v *Visit) startSession(user *models.User) error { return v.beginSession(user, passkey.Session{}) }

// beginSession signs the user in, to the first workspace that admits them.
func (v *Visit) beginSession(user *models.User, session passkey.Session) error {
	workspaces, err := models.WorkspacesOf(v.ctx, v.DB, user.ID)
	if err != nil {
		return err
	}
	if err := v.stampSession(user, session); err != nil {
		return err
	}
	v.Sessions.Remove(v.ctx, sessionWorkspace)
	for _, workspace := range workspaces {
		v.Sessions.Put(v.ctx, sessionWorkspace, workspace.ID)
		if _, err := models.LoadActor(v.ctx, v.DB, workspace.ID, user.ID, models.SurfaceBrowser); !models.HasCode(err, models.CodeForbidden) {
			return err
		}
	}
	return nil
}

// LoginPage shows the sign-in form.
func LoginPage(v *Visit) error { return v.showLogin(formOf("next", v.QueryParam("next"))) }

func (v *Visit) showLogin(form views.Form) error {
	isSetUp, err := models.HasOperator(v.ctx, v.DB)
	if err != nil {
		return err
	}
	doors, err := v.doors()
	if err != nil {
		return err
	}
	return v.render(views.Login(v.shell(), form, doors, !isSetUp))
}

// Login signs in with a password.
func Login(v *Visit) error {
	user, err := v.SignIn.Check(v.ctx, v.FormValue("email"), v.FormValue("password"), v.RealIP())
	if err != nil {
		return v.retry(err, v.showLogin)
	}
	if err := v.startSession(user); err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, localPath(v.FormValue("next")))
}

// Logout ends the browser session.
func Logout(v *Visit) error {
	if err := v.Sessions.Destroy(v.ctx); err != nil {
		return err
	}
	if err := accounts.Note(v.ctx, v.DB, v.User, "user.sign_out", v.RealIP()); err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, "/login")
}

// SwitchWorkspace moves the session to another of the user's workspaces.
func SwitchWorkspace(v *Visit) error {
	workspace, err := models.WorkspaceOf(v.ctx, v.DB, v.User.ID, v.FormValue("workspace"))
	if err != nil {
		return err
	}
	v.Sessions.Put(v.ctx, sessionWorkspace, workspace.ID)
	return v.Redirect(http.StatusSeeOther, "/")
}

// SessionUser is the id of the user whom the request's session names, or "". It proves no right.
func (s *Services) SessionUser(c echo.Context) string {
	return s.Sessions.GetString(c.Request().Context(), sessionUser)
}
