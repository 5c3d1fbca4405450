// Package site serves a workspace's published pages to readers, who are not members: the index,
// the search, the question box, sign-in by a mailed link, and consent for the Docs MCP.
package site

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/a-h/templ"
	"github.com/alexedwards/scs/v2"
	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/handlers/mcpserver"
	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/assistant"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/readers"
	"github.com/behalf-gateway/behalf/views"
)

// Services is what a site works with.
type Services struct {
	DB        *models.DB
	Guard     *guard.Guard
	Assistant *assistant.Assistant
	OAuth     *grants.Server
	Links     *readers.Links
	Mailer    *notify.Mailer
	Docs      mcpserver.Docs
	// Sessions has its own cookie, which the dashboard never reads.
	Sessions *scs.SessionManager
	Forms    *once.Forms
	BaseURL  string
	Log      *slog.Logger
}

// Visit is one request to one site.
type Visit struct {
	echo.Context
	*Services
	ctx    context.Context
	state  *policy.State
	reader models.Reader
}

// Audience is who may open a page of a site.
type Audience int

// The audiences. The zero value is the strictest.
const (
	Admitted Audience = iota // by the site's access
	Anyone
)

// Page wraps a page's handler: it finds the site, asks whether the visitor may enter, and shows errors.
func (s *Services) Page(audience Audience, handle func(*Visit) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		v := &Visit{Context: c, Services: s, ctx: c.Request().Context()}
		workspace, err := content.FindSite(v.ctx, s.DB, c.Param("site"))
		if err == nil {
			v.state, err = s.Guard.State(v.ctx, workspace.ID)
		}
		if err != nil {
			return err
		}
		if reader := v.storedReader(); v.mayEnter(reader) {
			v.reader = reader
		} else if audience == Admitted {
			return v.askToSignIn()
		}
		return v.serve(handle)
	}
}

// serve runs the handler. A form that was sent before does not reach it.
func (v *Visit) serve(handle func(*Visit) error) error {
	repeat, err := v.Forms.Do(once.Request{Context: v.Context, BeforeWaiting: v.leaveTurn, Act: func() error {
		v.ctx = v.Request().Context()
		return v.showRefusal(handle(v))
	}})
	switch {
	case repeat == nil || err != nil:
		return err
	case repeat.CanReplay():
		return repeat.Replay()
	default:
		return v.showRefusal(models.Conflict("%s", repeat.Explanation()))
	}
}

func (v *Visit) showRefusal(err error) error {
	if refusal, ok := errors.AsType[*models.Error](err); ok {
		return v.render(refusal.Code.Status(), views.SiteProblem(v.frame(), refusal.Code.Status(), refusal.Message))
	}
	return err
}

// MCP is the Docs MCP. No cookie is read on the way to it.
func (s *Services) MCP(c echo.Context) error {
	workspace, err := content.FindSite(c.Request().Context(), s.DB, c.Param("site"))
	if errors.Is(err, content.ErrNoSite) {
		return c.JSON(http.StatusNotFound, guard.Failure{Code: policy.Code(models.CodeNotFound), Message: models.Sentence(err.Error())})
	} else if err == nil {
		s.Docs.Serve(c.Response(), c.Request(), workspace)
	}
	return err
}

// NotFound answers a path that a site does not have.
func NotFound(*Visit) error { return models.NotFound("there is no page at this address") }

func (v *Visit) mayEnter(reader models.Reader) bool {
	return policy.MayEnter(v.state, reader, time.Now())
}

func (v *Visit) home() string { return models.SitePath(v.state.Workspace.Name) }

func (v *Visit) caller(via models.ReaderSource) guard.Caller {
	return guard.Caller{WorkspaceID: v.state.Workspace.ID, Surface: models.SurfaceReader, Via: via, Reader: v.reader}
}

func (v *Visit) frame() views.SiteFrame {
	token, _ := v.Get("csrf").(string)
	return views.SiteFrame{
		Name: v.state.Workspace.Name, BaseURL: v.BaseURL, CSRF: token, Reader: v.reader.Email,
		Open: v.mayEnter(v.reader), Public: v.state.Workspace.Site.Public,
	}
}

func (v *Visit) render(status int, page templ.Component) error {
	return views.Send(v.ctx, v.Response(), status, page)
}

// retry shows a form again with what was typed and what was wrong.
func (v *Visit) retry(err error, show func(views.Form) templ.Component) error {
	refusal, ok := errors.AsType[*models.Error](err)
	if !ok {
		return err
	}
	return v.render(refusal.Code.Status(), show(views.Form{Values: v.Request().PostForm, Field: refusal.Field, Problem: refusal.Message}))
}
