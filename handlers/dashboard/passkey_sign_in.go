package dashboard

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/views"
)

// answerPasskey answers the request that a button with data-passkey makes before it sends its form.
func (v *Visit) answerPasskey(options jsontext.Value, err error) error {
	if refusal, ok := errors.AsType[*models.Error](err); ok {
		return v.JSON(refusal.Code.Status(), map[string]string{"error": models.Sentence(refusal.Message)})
	} else if err != nil {
		return err
	}
	return v.JSONBlob(http.StatusOK, options)
}

// AskPasskeyLogin gives anyone the options to sign in with.
func AskPasskeyLogin(v *Visit) error { return v.answerPasskey(v.Keys.AskSignIn()) }

// PasskeyLogin signs in with a passkey.
func PasskeyLogin(v *Visit) error {
	user, keyID, err := v.Keys.FinishSignIn(v.ctx, v.FormValue(views.PasskeyField), v.RealIP())
	if err != nil {
		return v.retry(err, v.showLogin)
	}
	if err := v.beginSession(user, passkey.Session{KeyID: keyID}); err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, localPath(v.FormValue("next")))
}

// toStepUp leads a session that a workspace has refused to the page that asks for a passkey, and back.
func (v *Visit) toStepUp() error {
	next, err := v.pathAfterSignIn()
	if err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, "/passkey?next="+url.QueryEscape(next))
}

// StepUpPage asks someone who is signed in for a passkey, or leads them to add their first.
func StepUpPage(v *Visit) error { return v.showStepUp(formOf("next", v.QueryParam("next"))) }

func (v *Visit) showStepUp(form views.Form) error {
	count, err := passkey.Count(v.ctx, v.DB, v.User.ID)
	if err != nil {
		return err
	}
	page := views.StepUpPage{Form: form, Barred: v.session().Barred(v.Workspaces), Unusable: v.Passkeys.Usable()}
	if count == 0 && page.Unusable == nil {
		return v.Redirect(http.StatusSeeOther, "/account/passkeys/new?next="+url.QueryEscape(form.Get("next")))
	}
	return v.render(views.StepUp(v.shell(), page))
}

// AskStepUp gives the options for StepUp.
func AskStepUp(v *Visit) error { return v.answerPasskey(v.Keys.AskStepUp(v.ctx, v.User)) }

// StepUp ties the session to the passkey that its user shows.
func StepUp(v *Visit) error {
	keyID, err := v.Keys.StepUp(v.ctx, v.User, v.FormValue(views.PasskeyField), v.RealIP())
	if err != nil {
		return v.retry(err, v.showStepUp)
	}
	if err := v.showedPasskey(keyID); err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, localPath(v.FormValue("next")))
}

func (v *Visit) showedPasskey(keyID string) error {
	session := v.session()
	session.KeyID = keyID
	return v.stampSession(v.User, session)
}
