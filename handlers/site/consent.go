package site

import (
	"errors"
	"net/http"

	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/views"
)

const authorizePath = "/authorize"

// Consent asks a reader whether a client may read the site as them, and takes their answer.
func Consent(v *Visit) error {
	site := v.state.Workspace
	views.LetFormsLeave(v.Response().Header())
	request, err := v.OAuth.ParseSiteRequest(v.ctx, site, v.QueryParams(), v.RealIP())
	if failure, ok := errors.AsType[*grants.Failure](err); ok && request != nil {
		return v.Redirect(http.StatusSeeOther, request.Refusal(failure))
	} else if err == nil {
		err = v.OAuth.CheckAdmission(v.ctx, request, v.state, v.reader.Email)
	}
	if failure, ok := errors.AsType[*grants.Failure](err); ok {
		return v.render(http.StatusBadRequest, views.CannotConnect(failure))
	} else if err != nil {
		return err
	}
	switch v.Request().PostFormValue("decision") {
	case "allow":
		redirect, err := v.OAuth.AllowReader(v.ctx, request, site, v.reader.Email)
		if err != nil {
			return err
		}
		return v.Redirect(http.StatusSeeOther, redirect)
	case "deny":
		return v.Redirect(http.StatusSeeOther, request.Refusal(&grants.Failure{Code: "access_denied", Problem: "The reader denied the request."}))
	}
	return v.render(http.StatusOK, views.SiteConsent(v.frame(), request, v.home()+authorizePath+"?"+grants.RequestParameters(v.QueryParams()).Encode()))
}
