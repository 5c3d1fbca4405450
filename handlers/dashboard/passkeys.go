package dashboard

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/sso"
	"github.com/behalf-gateway/behalf/views"
)

// keyChange is an addition or a removal that waits for its proof.
type keyChange struct {
	passkey.Action
	Name, Next string
}

func (v *Visit) typedKeyChange() keyChange {
	return keyChange{passkey.Action{Remove: v.Param("id")}, v.FormValue("name"), v.FormValue("next")}
}

// PasskeyProofPage asks for the proof with which a passkey is added, or the one in the path is removed.
func PasskeyProofPage(v *Visit) error {
	change := v.typedKeyChange()
	change.Name = "" // a link does not choose it
	return v.showProof(change, formOf())
}

func (v *Visit) showProof(change keyChange, form views.Form) error {
	form.Values = formOf("name", change.Name, "next", change.Next).Values
	page := views.ProofPage{Form: form, Barred: v.session().Barred(v.Workspaces), Unusable: v.Passkeys.Usable()}
	var err error
	if page.Means, err = v.Keys.MeansOf(v.ctx, v.User); err != nil {
		return err
	}
	if page.Provider, err = sso.LoadProvider(v.ctx, v.DB); err != nil {
		return err
	}
	if page.Provider.IsSet() {
		views.LetFormsLeave(v.Response().Header())
	}
	if change.Remove == "" {
		return v.render(views.NewPasskey(v.shell(), page))
	}
	key, err := passkey.Get(v.ctx, v.DB, v.User.ID, change.Remove)
	if err != nil {
		return err
	}
	count, err := passkey.Count(v.ctx, v.DB, v.User.ID)
	if err != nil {
		return err
	}
	return v.render(views.RemovePasskey(v.shell(), page, key, count == 1))
}

func (v *Visit) retryProof(change keyChange, err error) error {
	return v.retry(err, func(form views.Form) error { return v.showProof(change, form) })
}

// AskPasskeyProof gives the options for a proof by a passkey.
func AskPasskeyProof(v *Visit) error {
	return v.answerPasskey(v.Keys.AskProof(v.ctx, v.User, v.typedKeyChange().Action))
}

// ProvePasskeyChange takes the proof that the pressed button names, and goes on with the change.
func ProvePasskeyChange(v *Visit) error {
	change := v.typedKeyChange()
	if err := v.proveAndChange(change); err != nil {
		return v.retryProof(change, err)
	}
	return nil
}

func (v *Visit) proveAndChange(change keyChange) error {
	if _, err := passkey.CleanName(change.Name); err != nil { // before a proof is spent on it
		return err
	}
	var proof *passkey.Proof
	var err error
	switch means := passkey.Means(v.FormValue("proof")); means {
	case passkey.BySignOn:
		return v.signOnAgain(change)
	case passkey.ByPasskey:
		proof, err = v.Keys.ProveByPasskey(v.ctx, v.User, change.Action, v.FormValue(views.PasskeyField))
	default:
		proof, err = v.Keys.ProveByPassword(v.ctx, v.User, change.Action, v.FormValue("current"), v.RealIP())
	}
	if err != nil {
		return err
	}
	return v.changeKeys(change, proof)
}

func (v *Visit) signOnAgain(change keyChange) error {
	if err := checkNext(change.Next); err != nil {
		return err
	}
	address, attempt, err := v.signOn().BeginAgain(v.ctx)
	if err != nil {
		return err
	}
	return v.leaveForProvider(address, pendingSignOn{Attempt: attempt, KeyChange: &change})
}

// finishSignOnAgain takes the provider's answer as the proof for the change that the browser left with.
func (v *Visit) finishSignOnAgain(pending pendingSignOn) error {
	if err := v.loadUser(); errors.Is(err, errSignedOut) {
		return v.Redirect(http.StatusSeeOther, loginPath("/account"))
	} else if err != nil {
		return err
	}
	change := *pending.KeyChange
	proof, err := v.Keys.ProveBySignOn(v.ctx, v.User, change.Action, pending.Attempt, v.QueryParams())
	if retry, ok := errors.AsType[*sso.RetryError](err); ok {
		pending.Attempt = retry.Attempt
		return v.leaveForProvider(retry.Address, pending)
	}
	if err == nil {
		err = v.changeKeys(change, proof)
	}
	return v.retryProof(change, err)
}

// changeKeys removes the key, or shows the page that makes the new one.
func (v *Visit) changeKeys(change keyChange, proof *passkey.Proof) error {
	if change.Remove != "" {
		return v.removePasskey(proof)
	}
	ticket, err := v.Keys.BeginAdd(v.ctx, proof, change.Name)
	if err != nil {
		return err
	}
	form := formOf("ticket", string(ticket), "name", change.Name, "next", change.Next)
	return v.render(views.CreatePasskey(v.shell(), form))
}

func (v *Visit) removePasskey(proof *passkey.Proof) error {
	if err := v.Keys.Remove(v.ctx, proof); err != nil {
		return err
	}
	if session := v.session().AfterRemoval(proof); session != v.session() {
		if err := v.stampSession(v.User, session); err != nil {
			return err
		}
	}
	return v.done("/account", "The passkey is removed. Delete it from your device too.")
}

// AskNewPasskey gives the options that make a key, for a ticket or for the password.
func AskNewPasskey(v *Visit) error {
	ticket, err := v.typedTicket()
	if err != nil {
		return v.answerPasskey(nil, err)
	}
	return v.answerPasskey(v.Keys.AskAdd(v.ctx, v.User, ticket))
}

func (v *Visit) typedTicket() (passkey.Ticket, error) {
	if v.values().Has("ticket") {
		return passkey.Ticket(v.FormValue("ticket")), nil
	}
	proof, err := v.Keys.ProveByPassword(v.ctx, v.User, passkey.Action{}, v.FormValue("current"), v.RealIP())
	if err != nil {
		return "", err
	}
	return v.Keys.BeginAdd(v.ctx, proof, v.FormValue("name"))
}

// AddPasskey stores the key that the browser has made. It lets the session in where one is required.
func AddPasskey(v *Visit) error {
	change := v.typedKeyChange()
	key, err := v.Keys.Add(v.ctx, v.User, v.FormValue(views.PasskeyField))
	if err != nil {
		return v.retryProof(change, err)
	}
	if len(v.session().Barred(v.Workspaces)) > 0 {
		if err := v.showedPasskey(key.ID); err != nil {
			return err
		}
	}
	return v.done(localPath(cmp.Or(change.Next, "/account")), "The passkey is added.")
}

// RenamePasskey gives one of the visitor's keys another name.
func RenamePasskey(v *Visit) error {
	if err := passkey.Rename(v.ctx, v.DB, v.User, v.Param("id"), v.FormValue("name")); err != nil {
		return v.retry(err, v.showAccount)
	}
	return v.done("/account", "The passkey's name is saved.")
}

// RequirePasskeys sets whether those who sign in by password must show a passkey too.
func RequirePasskeys(v *Visit) error {
	choice := v.FormValue("passkeys")
	if err := models.OneOf("passkeys", choice, "required", "optional"); err != nil {
		return v.retry(err, v.showSettings)
	}
	question := views.Question{
		Title: "Make passkeys optional?", Yes: "Make passkeys optional", Cancel: "/settings",
		Consequence: "A password alone will open this workspace again. Members keep their passkeys.",
	}
	if choice == "required" {
		question.Title, question.Yes = "Require passkeys?", "Require passkeys"
		question.Consequence = "Everyone who signed in by password, you too, is asked for a passkey at once. " +
			"Those who have none must add one. Single sign-on and agents' tokens work as before."
	}
	change := func(c *models.Change) error { return passkey.SetRequired(v.ctx, c, choice == "required") }
	err := v.askToChange(question, change, func() error { return v.done("/settings", "Passkeys are "+choice+".") })
	return v.retry(err, v.showSettings)
}
