package dashboard

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/views"
)

// errForeignLink is the same whether or not the workspace exists.
var errForeignLink = models.NotFound("this link is for a workspace that you are not a member of")

// FollowLinks moves a visitor who opens a link to the workspace that it is for, if that is one of their own.
// It grants nothing: the page then admits them as usual.
func (s *Services) FollowLinks(needs Needs) echo.MiddlewareFunc {
	isInWorkspace := !slices.Contains(needs, Public) && !slices.Contains(needs, SignedIn)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			v := s.visit(c)
			if strings.HasPrefix(c.Path(), "/approvals/:ref") && c.Request().Method == http.MethodPost {
				v.followCardForm()
			}
			if !isInWorkspace || c.Request().Method != http.MethodGet {
				return next(c)
			}
			if v.isPollFromElsewhere() {
				// A refusal would have the tab reload its link, and so take the session back.
				return v.NoContent(http.StatusNoContent)
			}
			if err := v.followLink(); err != nil {
				_ = v.admit(Needs{models.AnyMember}) // without it the page just has no sidebar
				return v.showError(err)
			}
			return next(c)
		}
	}
}

// followCardForm lets a card be decided in its tab after a link in another tab has switched the workspace.
// A ref is of one workspace only, so the form cannot act on something else.
func (v *Visit) followCardForm() {
	if v.loadUser() != nil {
		return // the page says why
	}
	for _, workspace := range v.Workspaces {
		if workspace.ID == v.FormValue(views.WorkspaceField) && !v.isIn(workspace) {
			v.Sessions.Put(v.ctx, sessionWorkspace, workspace.ID)
		}
	}
}

// isPollFromElsewhere reports whether a script asks for a tab whose link names a workspace that the session has left.
func (v *Visit) isPollFromElsewhere() bool {
	tab, err := url.Parse(v.Request().Header.Get("HX-Current-URL"))
	if err != nil || !tab.Query().Has(models.WorkspaceParam) || v.loadUser() != nil {
		return false
	}
	named := v.ownWorkspace(tab.Query().Get(models.WorkspaceParam))
	return named != nil && !v.isIn(named)
}

// isNavigation reports whether a person opens the page, rather than a script, an image or a frame.
func (v *Visit) isNavigation() bool {
	destination := v.Request().Header.Get("Sec-Fetch-Dest")
	return !v.isPoll() && (destination == "" || destination == "document")
}

func (v *Visit) followLink() error {
	name, find := v.QueryParam(models.WorkspaceParam), refFinders[v.Path()]
	if name == "" && find == nil || !v.isNavigation() {
		return nil
	}
	if err := v.loadUser(); errors.Is(err, errSignedOut) {
		return nil // the page sends them to sign in, and back to this link
	} else if err != nil {
		return err
	}
	if name == "" {
		return v.followRef(find)
	}
	workspace := v.ownWorkspace(name)
	if workspace == nil {
		// The same path in their own workspace would be something else, such as another system's account.
		return errForeignLink
	}
	if v.isIn(workspace) {
		return nil
	}
	if _, err := v.actorIn(workspace); err != nil {
		return err
	}
	v.switchTo(workspace)
	return nil
}

// followRef switches to the workspace in which the visitor may see what the ref names. With none, nothing changes.
func (v *Visit) followRef(find refFinder) error {
	others := slices.DeleteFunc(slices.Clone(v.Workspaces), v.isIn)
	if len(others) == 0 {
		return nil
	}
	// The present one comes first, since every workspace shows a failed connection that named none.
	present := slices.DeleteFunc(slices.Clone(v.Workspaces), func(w *models.Workspace) bool { return !v.isIn(w) })
	for _, workspace := range slices.Concat(present, others) {
		actor, err := v.actorIn(workspace)
		if err == nil {
			err = find(v, workspace.ID, actor)
		}
		if models.HasCode(err, models.CodeNotFound) || models.HasCode(err, models.CodeForbidden) {
			continue
		}
		if err == nil && !v.isIn(workspace) {
			v.switchTo(workspace)
		}
		return err
	}
	return nil
}

// refFinder fails unless the workspace has what the path's ref names, and the reader may see it.
type refFinder func(v *Visit, workspaceID string, reader models.Actor) error

var refFinders = map[string]refFinder{"/approvals/:ref": findCard, "/approvals/:ref/group": findCard, "/audit/:ref": findCall}

func findCard(v *Visit, workspaceID string, reader models.Actor) error {
	_, err := v.Guard.Cards.View(v.ctx, workspaceID, reader, v.Param("ref"), false)
	return err
}

func findCall(v *Visit, workspaceID string, reader models.Actor) error {
	_, err := audit.FindAction(v.ctx, v.DB, workspaceID, reader, v.Param("ref"))
	if models.HasCode(err, models.CodeNotFound) {
		_, err = grants.FindFailure(v.ctx, v.DB, workspaceID, reader, v.Param("ref"))
	}
	return err
}

func (v *Visit) ownWorkspace(name string) *models.Workspace {
	for _, workspace := range v.Workspaces {
		if workspace.Name == name {
			return workspace
		}
	}
	return nil
}

func (v *Visit) isIn(workspace *models.Workspace) bool {
	return workspace.ID == v.Sessions.GetString(v.ctx, sessionWorkspace)
}

func (v *Visit) actorIn(workspace *models.Workspace) (models.Actor, error) {
	return models.LoadActor(v.ctx, v.DB, workspace.ID, v.User.ID, models.SurfaceBrowser)
}

func (v *Visit) switchTo(workspace *models.Workspace) {
	v.Sessions.Put(v.ctx, sessionWorkspace, workspace.ID)
	v.Sessions.Put(v.ctx, sessionFlash, "This link took you to the workspace "+workspace.Name+".")
}
