package dashboard

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/forms"
	"github.com/behalf-gateway/behalf/views"
)

const (
	// sessionUnsent holds the secret of the kept form that the next page is to be filled with.
	sessionUnsent = "unsent form"
	authorPlace   = "a form's author"
	// actionField is added to a kept form's fields: where it was sent to.
	actionField = "_action"
)

// pathAfterSignIn leads a visitor who is signed out back to where they are. It keeps the form that they sent, if any.
func (v *Visit) pathAfterSignIn() (string, error) {
	request := v.Request()
	if request.Method != http.MethodPost {
		return request.URL.RequestURI(), nil
	}
	// Only a form that was shown to a user is kept, so that strangers can neither take space nor plant one.
	author, err := v.Key.OpenText(request.PostFormValue(views.AuthorField), authorPlace)
	if isOurs := err == nil; !isOurs || v.Path() == "/logout" {
		return v.back("/"), nil
	}
	fields := request.PostForm
	fields.Set(actionField, request.URL.RequestURI())
	secret, err := forms.KeepUnsent(v.ctx, v.DB, author, fields)
	return "/resume?form=" + string(secret), err
}

// ResumeForm returns to the page of a form that was sent after its session had ended.
func ResumeForm(v *Visit) error {
	secret := v.QueryParam("form")
	fields, err := forms.Unsent(v.ctx, v.DB, v.User.ID, forms.Secret(secret))
	if models.HasCode(err, models.CodeNotFound) { // it is someone else's, or was shown already
		return v.Redirect(http.StatusSeeOther, "/")
	} else if err != nil {
		return err
	}
	workspaceID := fields.Get(views.WorkspaceField)
	if slices.ContainsFunc(v.Workspaces, func(w *models.Workspace) bool { return w.ID == workspaceID }) {
		v.Sessions.Put(v.ctx, sessionWorkspace, workspaceID)
	}
	v.Sessions.Put(v.ctx, sessionUnsent, secret)
	return v.Redirect(http.StatusSeeOther, localPath(fields.Get(views.PageField)))
}

// withUnsentForm fills the page with the form that the visitor has just returned to, if there is one.
func (v *Visit) withUnsentForm(page templ.Component) (templ.Component, error) {
	// A page outside any workspace, such as the one that asks for a passkey, is only on the way to the form.
	if v.State == nil || v.isPoll() || v.Request().Method != http.MethodGet {
		return page, nil
	}
	secret := forms.Secret(v.Sessions.PopString(v.ctx, sessionUnsent))
	if secret == "" {
		return page, nil
	}
	fields, err := forms.Unsent(v.ctx, v.DB, v.User.ID, secret)
	if models.HasCode(err, models.CodeNotFound) {
		return page, nil
	} else if err != nil {
		return nil, err
	}
	action, err := url.Parse(fields.Get(actionField))
	if err != nil {
		return nil, err
	}
	form := views.Form{Values: fields}
	if action.Path == views.ImportPath {
		form = withoutConfig(form)
	} else if strings.HasPrefix(action.Path, "/connections") {
		form = withoutSecrets(form)
	}
	return views.Refilled(page, action.Path, form), forms.DropUnsent(v.ctx, v.DB, secret)
}
