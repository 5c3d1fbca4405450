// Package api serves /api: the JSON routes that the browser's cookie and the guard's
// one-request sessions share. Each route checks its own permission on every request.
package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Services is what the routes work with.
type Services struct {
	DB       *models.DB
	Guard    *guard.Guard
	Registry *registry.Registry
	Limits   models.Limits
	BaseURL  string
	Log      *slog.Logger
}

// Request is one request, with its caller's present rights.
type Request struct {
	*Services
	ctx     context.Context
	Session guard.Session
	Actor   models.Actor
	State   *policy.State
}

// Route is one line of the route table.
type Route struct {
	registry.Route
	output reflect.Type
	handle func(*Request, jsontext.Value) (jsontext.Value, error)
}

// previewer is the output of a route that can do a dry run.
type previewer interface{ Preview() models.Preview }

// Gateway declares a route that every workspace has.
func Gateway[In, Out any](method, path string, permission models.Permission, handle func(*Request, In) (Out, error)) Route {
	return Route{registry.Route{Method: method, Path: path, Permission: permission}, reflect.TypeFor[Out](), func(r *Request, input jsontext.Value) (jsontext.Value, error) {
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return nil, explainDecoding(err)
		}
		out, err := handle(r, in)
		if err != nil {
			return nil, err
		}
		if dry, ok := any(out).(previewer); ok && r.Session.DryRun {
			return json.Marshal(dry.Preview())
		}
		return json.Marshal(out)
	}}
}

// Pages declares a route that exists only while the workspace has Pages on.
func Pages[In, Out any](method, path string, permission models.Permission, handle func(*Request, In) (Out, error)) Route {
	route := Gateway(method, path, permission, handle)
	route.OfPages = true
	return route
}

// Published declares a route that reads only published text. It alone is open to a site's readers.
func Published[In, Out any](path string, handle func(*Request, In) (Out, error)) Route {
	route := Pages(http.MethodGet, path, models.PagesRead, handle)
	route.Published = true
	return route
}

func (r Route) name() string { return r.Method + " " + r.Path }

func (r Route) hasDryRun() bool { return r.output.Implements(reflect.TypeFor[previewer]()) }

// Declarations returns what the registry needs to know of the routes.
func Declarations(routes []Route) []registry.Route {
	declared := make([]registry.Route, len(routes))
	for i, route := range routes {
		declared[i] = route.Route
	}
	return declared
}

// Authenticate says whom a request acts for.
type Authenticate func(echo.Context) (guard.Session, error)

// MintedSession authenticates the guard's in-process requests.
func (s *Services) MintedSession(c echo.Context) (guard.Session, error) {
	session, minted := s.Guard.Redeem(c.Request(), c.Request().Method+" "+c.Path())
	if !minted {
		return session, &models.Error{Code: models.CodeSignedOut, Message: "this session has ended"}
	}
	return session, nil
}

// Mount adds the routes to a router.
func (s *Services) Mount(e *echo.Echo, routes []Route, authenticate Authenticate, middleware ...echo.MiddlewareFunc) {
	for _, route := range routes {
		e.Add(route.Method, route.Path, func(c echo.Context) error {
			session, err := authenticate(c)
			if err != nil {
				return s.writeError(c, "", err)
			}
			output, err := s.serve(c, route, session)
			if err != nil {
				return s.writeError(c, session.Ref, err)
			}
			return c.JSONBlob(http.StatusOK, output)
		}, middleware...)
	}
	e.RouteNotFound("/api/*", func(c echo.Context) error { return s.writeError(c, "", models.NotFound("there is no such route")) })
}

func (s *Services) serve(c echo.Context, route Route, session guard.Session) (output jsontext.Value, err error) {
	r := &Request{Services: s, ctx: c.Request().Context(), Session: session}
	if r.State, err = s.Guard.State(r.ctx, r.Session.WorkspaceID); err != nil {
		return nil, err
	}
	if err := r.admit(route); err != nil {
		return nil, err
	}
	if err := content.RequireOn(r.State.Workspace); route.OfPages && err != nil {
		return nil, err
	}
	input, dryRun, err := s.readInput(c, s.Registry.Over(route.name()))
	if err != nil {
		return nil, err
	}
	if r.Session.DryRun = r.Session.DryRun || dryRun; r.Session.DryRun && !route.hasDryRun() {
		return nil, models.Invalid(dryRunParameter, "this route has no dry run")
	}
	return route.handle(r, input)
}

func (r *Request) admit(route Route) (err error) {
	if r.Session.Surface == models.SurfaceReader {
		if !route.Published || !policy.MayEnter(r.State, r.Session.Reader, time.Now()) {
			return models.Forbidden("this is not open to you as a reader")
		}
		return nil
	}
	if r.Actor, err = models.LoadActor(r.ctx, r.DB, r.Session.WorkspaceID, r.Session.UserID, r.Session.Surface); err != nil {
		return err
	}
	return r.Actor.Require(route.Permission)
}

// change runs fn as the caller. In a dry run it does all the same work, and commits none of it.
// A call that was confirmed or approved on a dry run commits only if it does what that showed.
func change[Out previewer](r *Request, fn func(*models.Change) (Out, error)) (out Out, err error) {
	err = r.DB.Change(r.ctx, r.Session.WorkspaceID, r.Actor, func(c *models.Change) (err error) {
		if out, err = fn(c); err != nil {
			return err
		}
		if r.Session.DryRun {
			return models.ErrRollBack
		}
		return guard.CheckShown(r.ctx, out.Preview())
	})
	return out, models.IgnoreRollBack(err)
}

// Problem is the body of every error.
type Problem struct {
	Code    models.Code `json:"error"`
	Message string      `json:"message"`
	Field   string      `json:"field,omitempty"`
}

// writeError logs a fault under the ref of the call that made the request, or else under a new one.
func (s *Services) writeError(c echo.Context, ref string, err error) error {
	if refusal, ok := errors.AsType[*models.Error](err); ok {
		return c.JSONBlob(refusal.Code.Status(), rawjson.Must(Problem{refusal.Code, models.Sentence(refusal.Message), refusal.Field}))
	}
	if ref = cmp.Or(ref, models.NewRef()); c.Request().Context().Err() == nil {
		s.Log.Error("an API request failed", "ref", ref, "route", c.Path(), "error", err)
	}
	return c.JSONBlob(http.StatusInternalServerError, rawjson.Must(Problem{Code: "internal", Message: "The server could not finish this request. Its log has the cause, under " + ref + "."}))
}
