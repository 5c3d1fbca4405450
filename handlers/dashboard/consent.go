package dashboard

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/views"
)

// Consent asks a member whether a client may act as them, and takes their answer.
func Consent(v *Visit) error {
	if site := v.OAuth.SiteAskedFor(v.QueryParams()); site != "" {
		return v.Redirect(http.StatusSeeOther, models.SitePath(site)+"/authorize?"+grants.RequestParameters(v.QueryParams()).Encode())
	}
	views.LetFormsLeave(v.Response().Header())
	request, err := v.OAuth.ParseRequest(v.ctx, v.QueryParams(), v.RealIP())
	if failure, ok := errors.AsType[*grants.Failure](err); ok && request != nil {
		return v.Redirect(http.StatusSeeOther, request.Refusal(failure))
	} else if err != nil {
		return v.cannotConnect(http.StatusBadRequest, err)
	}
	if err := v.loadUser(); errors.Is(err, errSignedOut) {
		return v.toLogin()
	} else if err != nil {
		return err
	}
	if v.FormValue("decision") == "deny" && v.Request().Method == http.MethodPost {
		return v.Redirect(http.StatusSeeOther, request.Refusal(&grants.Failure{Code: "access_denied", Problem: "The user denied the request."}))
	}
	// The client wrote the query. Anything else in it would be posted with the form, as if the member had chosen it.
	page := views.ConsentPage{Request: request, Query: grants.RequestParameters(v.QueryParams()), MaxAge: v.OAuth.MaxAge}
	if err := v.enterChosenWorkspace(request); errors.Is(err, passkey.ErrRequired) {
		return err
	} else if models.HasCode(err, models.CodeForbidden) {
		return v.cannotConnect(http.StatusForbidden, v.OAuth.Fail(v.ctx, grants.Failure{Client: request.Client.Name, UserEmail: v.User.Email, Code: "access_denied"}, "%s", err))
	} else if err != nil {
		return err
	}
	if err := v.OAuth.CheckAdmission(v.ctx, request, v.State, v.User.Email); err != nil {
		if page.Failure, _ = errors.AsType[*grants.Failure](err); page.Failure == nil {
			return err
		}
		v.Response().Status = http.StatusForbidden
	}
	show := func(form views.Form) error {
		page.Form, page.Sources = form, v.grantableSources(models.Scope{})
		page.Sizes = guard.MeasureLists(v.State, v.Actor.UserID, models.Everything())
		page.ReadsOnly = guard.MeasureLists(v.State, v.Actor.UserID, models.Scope{Reads: true}).All
		chooseListing(form, page.Sizes.Proposed())
		return v.render(views.Consent(v.shell(), page))
	}
	if v.Request().Method != http.MethodPost || page.Failure != nil {
		return show(formOf("mode", "everything"))
	}
	if err := v.allow(request); err != nil {
		return v.retry(err, show)
	}
	return nil
}

// cannotConnect shows a failed connection with its ref. Any other error stays as it is.
func (v *Visit) cannotConnect(status int, err error) error {
	failure, ok := errors.AsType[*grants.Failure](err)
	if !ok {
		return err
	}
	v.Response().Status = status
	return v.render(views.CannotConnect(failure))
}

// enterChosenWorkspace enters, for this request alone, the workspace that the consent is for.
func (v *Visit) enterChosenWorkspace(request *grants.Request) error {
	id := cmp.Or(request.Client.WorkspaceID, v.Sessions.GetString(v.ctx, sessionWorkspace))
	if i := slices.IndexFunc(v.Workspaces, func(w *models.Workspace) bool { return w.Name == v.QueryParam("workspace") }); i >= 0 {
		id = v.Workspaces[i].ID
	}
	// The form says which one its reader saw, whatever they have switched to since.
	id = cmp.Or(v.Request().PostFormValue(views.WorkspaceField), id)
	return v.enterWorkspaceByID(models.Storable(id))
}

// grantableSources is what a grant can be narrowed to: the tools that the visitor delegates on mcp.
func (v *Visit) grantableSources(scope models.Scope) []views.ToolSource {
	return v.sourcesOf(v.reachOf(v.Actor.UserID), scope)
}

func (v *Visit) allow(request *grants.Request) error {
	scope, err := v.typedScope(v.State, models.Scope{})
	if err != nil {
		return err
	}
	terms, err := v.typedTerms()
	if err := cmp.Or(models.OneOf("decision", v.FormValue("decision"), "allow", "deny"), err); err != nil {
		return err
	}
	redirect, err := v.OAuth.Allow(v.ctx, request, v.workspaceID(), v.User.ID, scope, terms)
	if err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, redirect)
}
