// Package dashboard handles the pages that people use. A handler decodes a form,
// calls the domain and renders a view. The route table has checked its permission.
package dashboard

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"

	"github.com/a-h/templ"
	"github.com/alexedwards/scs/v2"
	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/assistant"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/doctor"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/views"
)

// Services is what the pages work with.
type Services struct {
	DB        *models.DB
	Key       *secrets.Key
	Guard     *guard.Guard
	Registry  *registry.Registry
	Assistant *assistant.Assistant
	Chain     *chain.Keeper
	Tokens    *grants.Tokens
	OAuth     *grants.Server
	SignIn    *accounts.SignIn
	Resets    *accounts.Resets
	Passkeys  *passkey.Site
	Keys      *passkey.Keeper
	Sessions  *scs.SessionManager
	Forms     *once.Forms
	Personal  *personal.Keeper
	Notifier  *notify.Sender
	Mailer    *notify.Mailer
	BaseURL   string
	Log       *slog.Logger
	// Examine runs the doctor's checks on this server.
	Examine func(context.Context) (doctor.Report, error)
	// NeedsOf returns what the route table declares for the page at this path.
	NeedsOf func(path string) Needs
}

// Visit is one request for a page.
type Visit struct {
	echo.Context
	*Services
	ctx context.Context

	// User and Workspaces are set once signed in; Actor and State once admitted to a workspace.
	User       *models.User
	Workspaces []*models.Workspace
	Actor      models.Actor
	State      *policy.State
}

// Needs is what a route asks of its visitor: any one of these.
type Needs []models.Permission

// What a route can need besides a role's permission.
const (
	Public          models.Permission = "public"
	SignedIn        models.Permission = "signed in"
	ConnectionOwner models.Permission = "own on a connection"
	Operator        models.Permission = "operator"
	// SiteManager is settings.manage, in a workspace that has a site.
	SiteManager models.Permission = "settings.manage, for the site"
)

// Page turns a handler into a route that first checks what the route needs.
func (s *Services) Page(needs Needs, handle func(*Visit) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		v := s.visit(c)
		if err := v.admit(needs); err != nil {
			return v.showError(v.refuse(err))
		}
		return v.showError(v.serve(handle))
	}
}

func (s *Services) visit(c echo.Context) *Visit {
	return &Visit{Context: c, Services: s, ctx: c.Request().Context()}
}

func (v *Visit) admit(needs Needs) error {
	if slices.Contains(needs, Public) {
		return nil
	}
	if err := v.loadUser(); err != nil || slices.Contains(needs, SignedIn) {
		return err
	}
	if err := v.enterWorkspace(); err != nil {
		return err
	}
	switch {
	case v.meets(needs):
	case !v.offers(needs[0]):
		return errNoPage
	case needs[0] == Operator:
		return models.Forbidden("only the operator of this server may do this")
	case needs[0] == SiteManager:
		return v.Actor.Require(models.SettingsManage)
	default:
		return v.Actor.Require(needs[0])
	}
	if v.Request().Method != http.MethodPost {
		return nil
	}
	if from := v.FormValue(views.WorkspaceField); from != "" && from != v.workspaceID() {
		return models.Conflict("this form is from another workspace than the one you have since switched to, so nothing was changed")
	}
	return nil
}

// offers reports whether the workspace has the routes with this need at all.
func (v *Visit) offers(need models.Permission) bool {
	if need == SiteManager {
		return v.State.Workspace.OffersSurface(models.SurfaceReader)
	}
	return v.State.Workspace.Offers(need)
}

func (v *Visit) meets(needs Needs) bool {
	return slices.ContainsFunc(needs, func(permission models.Permission) bool {
		switch {
		case !v.offers(permission):
			return false
		case permission == SiteManager:
			return v.Actor.Can(models.SettingsManage)
		case permission == Operator:
			return v.Actor.Operator && v.Actor.Can(models.SettingsManage)
		case permission != ConnectionOwner:
			return v.Actor.Can(permission)
		}
		return slices.ContainsFunc(v.State.Connections, func(c *policy.Connection) bool { return c.Access.LevelOf(v.Actor) == models.LevelOwn })
	})
}

func (v *Visit) workspaceID() string { return v.State.Workspace.ID }

func (v *Visit) shell() views.Shell {
	token, _ := v.Get("csrf").(string)
	shell := views.Shell{Path: v.Request().URL.Path, Page: v.page(), CSRF: token, Actor: v.Actor, Workspaces: v.Workspaces}
	if v.Request().Method == http.MethodPost && (v.Response().Status >= http.StatusBadRequest || once.HasDoneNothing(v)) {
		shell.Unsent = v.Request().URL.Path
	}
	if v.User != nil {
		shell.Actor.Email = v.User.Email
		shell.Author = v.Key.SealText(v.User.ID, authorPlace)
	}
	if v.State != nil {
		shell.OwnPause = v.State.MemberPauses[v.Actor.UserID].Pause
		shell.HasAccounts = len(personal.Connections(v.State, v.Actor)) > 0
		if shell.Workspace = v.State.Workspace; !v.isPoll() {
			shell.Flash, shell.Warning = v.Sessions.PopString(v.ctx, sessionFlash), v.Sessions.PopString(v.ctx, sessionWarning)
		}
		shell.Waiting, _ = approval.Count(v.ctx, v.DB, v.State, v.Actor, approval.Filter{}) // an error page must render without it
		shell.WaitingBots = len(bots.WaitingFor(v.State.Bots, v.Actor))
		shell.CanOpen = func(path string) bool { return v.meets(v.NeedsOf(path)) }
	}
	return shell
}

// render writes a page. One that shows a refused form gets the refusal's status.
func (v *Visit) render(page templ.Component) error {
	page, err := v.withUnsentForm(page)
	if err != nil {
		return err
	}
	return views.Send(v.ctx, v.Response(), max(v.Response().Status, http.StatusOK), page)
}

// change runs fn as the visitor.
func (v *Visit) change(fn func(*models.Change) error) error {
	return v.DB.Change(v.ctx, v.workspaceID(), v.Actor, fn)
}

// done ends a successful form with a message on the next page.
func (v *Visit) done(path, message string) error {
	v.Sessions.Put(v.ctx, sessionFlash, message)
	return v.Redirect(http.StatusSeeOther, path)
}

// warn is done for a form that did only part of its job.
func (v *Visit) warn(path, message string) error {
	v.Sessions.Put(v.ctx, sessionWarning, message)
	return v.Redirect(http.StatusSeeOther, path)
}

// back is the address of the page that the form was on, or fallback.
func (v *Visit) back(fallback string) string {
	return localPath(cmp.Or(v.Request().PostFormValue(views.PageField), fallback))
}

// page is the address at which what is being shown began. The answer to a form has none of its own.
func (v *Visit) page() string {
	if v.Request().Method == http.MethodPost {
		return v.Request().PostFormValue(views.PageField)
	}
	return v.Request().URL.RequestURI()
}

// fragment answers a page's script with part of the page, which shows the refusal if there was one.
func (v *Visit) fragment(err error, part func(views.Form) templ.Component) error {
	show := func(form views.Form) error { return v.render(part(form)) }
	if err != nil {
		return v.retry(err, show)
	}
	return show(formOf())
}
