package dashboard

import (
	"mime"
	"net/http"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// Settings shows the workspace's settings.
func Settings(v *Visit) error { return v.showSettings(formOf()) }

func (v *Visit) showSettings(form views.Form) error {
	return v.render(views.Settings(v.shell(), form, v.Passkeys.Usable()))
}

// SwitchPages switches the Pages app on or off.
func SwitchPages(v *Visit) error {
	p := proposal{title: "Switch Pages off", next: "/settings", done: "Pages is off. Its content is kept.", form: v.showSettings}
	on := v.FormValue("pages") == "on"
	if on {
		p.title, p.next, p.done = "Switch Pages on", "/pages", "Pages is on. Agents now have its tools, within their users' roles."
	}
	p.change = func(c *models.Change, _ *policy.State) error { return c.SetPages(v.ctx, on) }
	return v.propose(p)
}

// SetPlan changes the workspace's plan.
func SetPlan(v *Visit) error {
	return v.propose(proposal{"Change the plan", "/settings", "The plan is saved.", func(c *models.Change, _ *policy.State) error {
		return c.SetPlan(v.ctx, models.Plan(v.FormValue("plan")))
	}, v.showSettings})
}

// CreateWorkspace makes a workspace whose admin is the visitor, and enters it.
func CreateWorkspace(v *Visit) error {
	var created *models.Workspace
	err := v.DB.CreateWorkspace(v.ctx, strings.TrimSpace(v.FormValue("name")), v.Actor, func(c *models.Change) error {
		created = c.Workspace
		return c.SetMember(v.ctx, v.User, []string{models.RoleAdmin})
	})
	if err != nil {
		return v.retry(err, v.showSettings)
	}
	v.Sessions.Put(v.ctx, sessionWorkspace, created.ID)
	return v.done("/", "You are now in the new workspace, "+created.Name+".")
}

// ExportWorkspace downloads the workspace as a file for `behalf apply`.
func ExportWorkspace(v *Visit) error {
	text, err := config.Export(v.ctx, v.DB, v.Registry, v.workspaceID(), v.Actor)
	if err != nil {
		return err
	}
	v.download(v.State.Workspace.Name + ".yaml")
	return v.Blob(http.StatusOK, "application/yaml", text)
}

func (v *Visit) download(name string) {
	v.Response().Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}
