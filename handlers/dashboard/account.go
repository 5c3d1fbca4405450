package dashboard

import (
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/views"
)

// Account shows the visitor's own account.
func Account(v *Visit) error { return v.showAccount(formOf()) }

func (v *Visit) showAccount(form views.Form) error {
	passwordsOn, err := accounts.PasswordsOn(v.ctx, v.DB)
	if err != nil {
		return err
	}
	keys, err := passkey.List(v.ctx, v.DB, v.User.ID)
	if err != nil {
		return err
	}
	page := views.AccountPage{User: v.User, PasswordsOn: passwordsOn, Keys: keys, Site: v.Passkeys, Form: form}
	return v.render(views.Account(v.shell(), page))
}

// ChangePassword replaces the visitor's password, which ends their other browser sessions.
func ChangePassword(v *Visit) error {
	if err := v.SignIn.ChangePassword(v.ctx, v.User, v.FormValue("current"), v.FormValue("password"), v.RealIP()); err != nil {
		return v.retry(err, v.showAccount)
	}
	if err := v.stampSession(v.User, v.session()); err != nil {
		return err
	}
	return v.done("/account", "Your password is changed, and your other browsers are signed out.")
}
