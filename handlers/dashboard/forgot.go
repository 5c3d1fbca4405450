package dashboard

import (
	"errors"
	"net/http"

	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/views"
)

// ForgotPage offers a link that sets a password, or says whom to ask for one.
func ForgotPage(v *Visit) error { return v.showForgot(formOf()) }

func (v *Visit) showForgot(form views.Form) error {
	doors, err := v.doors()
	if err != nil {
		return err
	}
	return v.render(views.Forgot(v.shell(), form, doors, v.Mailer.Ready()))
}

// Forgot asks for a link. Its answer is the same for every address.
func Forgot(v *Visit) error {
	if err := v.Resets.Ask(v.ctx, v.FormValue("email"), v.RealIP()); err != nil {
		return v.retry(err, v.showForgot)
	}
	return v.Redirect(http.StatusSeeOther, "/forgot/asked")
}

// ForgotAsked follows a request for a link, so that a reload asks for no other.
func ForgotAsked(v *Visit) error { return v.render(views.ForgotAsked()) }

// ResetPage shows the form of a password link, and does not use the link up.
func ResetPage(v *Visit) error { return v.showReset(formOf("token", v.QueryParam("token"))) }

func (v *Visit) showReset(form views.Form) error {
	user, err := v.Resets.Peek(v.ctx, form.Get("token"))
	if errors.Is(err, accounts.ErrDeadLink) {
		return v.retry(err, v.showForgot)
	} else if err != nil {
		return err
	}
	return v.render(views.Reset(v.shell(), user, form))
}

// Reset sets a password by a link, and signs its user in.
func Reset(v *Visit) error {
	user, err := v.Resets.Redeem(v.ctx, v.FormValue("token"), v.FormValue("password"), v.RealIP())
	if err != nil {
		return v.retry(err, v.showReset)
	}
	if err := v.startSession(user); err != nil {
		return err
	}
	return v.done("/", "Your password is set, and any other browser of yours is signed out.")
}
