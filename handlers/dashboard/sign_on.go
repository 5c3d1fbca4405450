package dashboard

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/sso"
	"github.com/behalf-gateway/behalf/views"
)

const (
	signOnPath   = "/settings/sign-on"
	maxNextBytes = 32 << 10
)

func (v *Visit) signOn() *sso.Service {
	return &sso.Service{DB: v.DB, Key: v.Key, BaseURL: v.BaseURL, Log: v.Log}
}

// pendingSignOn waits in the session, since Next can be too long for a cookie or for the state.
type pendingSignOn struct {
	Attempt sso.Attempt
	Next    string
	// KeyChange is set if the sign-on is the proof for it, and signs nobody in.
	KeyChange *keyChange
}

func checkNext(next string) error {
	if len(next) > maxNextBytes {
		return models.Invalid("next", "the address to return to is longer than %s", models.ByteSize(maxNextBytes))
	}
	return nil
}

// BeginSignOn sends the browser to the provider.
func BeginSignOn(v *Visit) error {
	// The provider returns to BaseURL, where a cookie that was set under another loopback name would be missing.
	if origin := "http://" + v.Request().Host; origin != v.BaseURL && v.Tokens.IsAlias(origin) {
		return v.Redirect(http.StatusSeeOther, v.BaseURL+v.Request().URL.RequestURI())
	}
	next := v.QueryParam("next")
	if err := checkNext(next); err != nil {
		return err
	}
	address, attempt, err := v.signOn().Begin(v.ctx)
	if err != nil {
		return v.retrySignOn(err, next)
	}
	return v.leaveForProvider(address, pendingSignOn{Attempt: attempt, Next: next})
}

func (v *Visit) leaveForProvider(address string, pending pendingSignOn) error {
	encoded, err := json.Marshal(pending)
	if err != nil {
		return err
	}
	v.Sessions.Put(v.ctx, sessionPending, encoded)
	return v.Redirect(http.StatusSeeOther, address)
}

// FinishSignOn is where the provider sends the browser back to.
func FinishSignOn(v *Visit) error {
	var pending pendingSignOn
	_ = json.Unmarshal(v.Sessions.PopBytes(v.ctx, sessionPending), &pending) // an empty attempt has expired
	if pending.KeyChange != nil {
		return v.finishSignOnAgain(pending)
	}
	user, err := v.signOn().Finish(v.ctx, pending.Attempt, v.QueryParams(), v.RealIP())
	if retry, ok := errors.AsType[*sso.RetryError](err); ok {
		return v.leaveForProvider(retry.Address, pendingSignOn{Attempt: retry.Attempt, Next: pending.Next})
	} else if err != nil {
		return v.retrySignOn(err, pending.Next)
	}
	if err := v.beginSession(user, passkey.Session{BySignOn: true}); err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, localPath(pending.Next))
}

func (v *Visit) retrySignOn(err error, next string) error {
	return v.retry(err, func(form views.Form) error {
		form.Values = url.Values{"next": {next}}
		return v.showLogin(form)
	})
}

// doors is the ways in that the server has.
func (v *Visit) doors() (doors views.Doors, err error) {
	if doors.Provider, err = sso.LoadProvider(v.ctx, v.DB); err != nil {
		return doors, err
	}
	doors.Passwords, err = accounts.PasswordsOn(v.ctx, v.DB)
	doors.Passkeys = doors.Passwords && v.Passkeys.Usable() == nil
	return doors, err
}

// SignOnSettings shows the provider, and whom it admits to this workspace.
func SignOnSettings(v *Visit) error { return v.showSignOn(formOf()) }

// showSignOn fills in what the refused form, if there is one, did not send.
func (v *Visit) showSignOn(form views.Form) error {
	doors, err := v.doors()
	admission, admissionErr := sso.LoadAdmission(v.ctx, v.DB, v.workspaceID())
	if err := cmp.Or(err, admissionErr); err != nil {
		return err
	}
	spec, provider := admission.Spec(v.State.Roles), doors.Provider
	stored := formOf("issuer", provider.Issuer, "client_id", provider.ClientID, "label", provider.Label,
		"scopes", provider.Scopes,
		"domains", spec.Domains, "default_role", cmp.Or(spec.DefaultRole, "viewer"), "groups_claim", spec.GroupsClaim, "groups", spec.Groups).Values
	maps.Copy(stored, form.Values)
	form.Values, form.SecretsDropped = stored, form.Get("client_secret") != ""
	return v.render(views.SignOnSettings(v.shell(), doors, v.BaseURL+sso.CallbackPath, v.State.Roles, form))
}

func (v *Visit) savedSignOn(err error, message string) error {
	if err != nil {
		return v.retry(err, v.showSignOn)
	}
	return v.done(signOnPath, message)
}

// SaveSignOnProvider stores the provider, or turns sign-on off.
func SaveSignOnProvider(v *Visit) error {
	if v.values().Has("off") {
		return v.ask(views.Question{
			Title: "Turn sign-on off?", Yes: "Turn sign-on off", Cancel: signOnPath,
			Consequence: "The provider's secret is erased and passwords are turned on. People who have no password cannot sign in until they set one. " +
				"The grants of suspended members are revoked.",
		}, func() error {
			return v.savedSignOn(v.signOn().TurnOff(v.ctx, v.Actor), "Sign-on is off, and passwords are on.")
		})
	}
	spec := sso.Spec{
		Issuer: v.FormValue("issuer"), ClientID: v.FormValue("client_id"), Secret: v.FormValue("client_secret"),
		Label: v.FormValue("label"), Scopes: v.FormValue("scopes"),
	}
	return v.savedSignOn(v.signOn().SetProvider(v.ctx, v.Actor, spec), "Saved. The issuer answered.")
}

// SaveAdmission stores whom sign-on admits to this workspace.
func SaveAdmission(v *Visit) error {
	spec := sso.AdmissionSpec{Domains: v.FormValue("domains"), DefaultRole: v.FormValue("default_role"), GroupsClaim: v.FormValue("groups_claim"), Groups: v.FormValue("groups")}
	return v.savedSignOn(v.change(func(c *models.Change) error { return sso.SaveAdmission(v.ctx, c, spec) }), "Saved. It applies from each person's next sign-in.")
}

// SwitchPasswords turns passwords on or off for the whole server.
func SwitchPasswords(v *Visit) error {
	choice := v.FormValue("passwords")
	err := models.OneOf("passwords", choice, "on", "off")
	if err == nil {
		err = v.signOn().SetPasswords(v.ctx, v.Actor, choice == "on")
	}
	return v.savedSignOn(err, "Passwords are "+choice+".")
}
