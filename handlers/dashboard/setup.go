package dashboard

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/views"
)

// SetupPage shows the first admin's form to whoever holds the setup link.
func SetupPage(v *Visit) error {
	token := v.QueryParam("token")
	if _, err := accounts.CheckSetup(v.ctx, v.DB, token); err != nil {
		return err
	}
	return v.showSetup(formOf("token", token, "name", models.DefaultWorkspace))
}

func (v *Visit) showSetup(form views.Form) error {
	// A file may have been applied or imported first.
	workspaces, err := models.ListWorkspaces(v.ctx, v.DB)
	if err != nil {
		return err
	}
	return v.render(views.Setup(v.shell(), form, workspaces))
}

// Setup makes the first admin and signs them in.
func Setup(v *Visit) error {
	setup := accounts.Setup{Token: v.FormValue("token"), Email: v.FormValue("email"), Password: v.FormValue("password"), Workspace: v.FormValue("name")}
	user, err := setup.Complete(v.ctx, v.DB)
	if models.HasCode(err, models.CodeInvalid) {
		return v.retry(err, v.showSetup)
	} else if err != nil {
		return err
	}
	if err := v.startSession(user); err != nil {
		return err
	}
	return v.done("/", "Your admin account is made, and you are signed in.")
}
