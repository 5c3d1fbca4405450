package dashboard

import (
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// SiteSettings shows who may read the site, and whether it takes questions.
func SiteSettings(v *Visit) error {
	site := v.State.Workspace.Site
	return v.showSite(formOf("access", site.Access(), "domains", strings.ReplaceAll(site.Domains, " ", "\n"),
		"agent", strconv.FormatBool(site.Agent), "questions_per_day", strconv.Itoa(site.Questions)))
}

func (v *Visit) showSite(form views.Form) error {
	model, err := v.Assistant.Model(v.ctx, v.workspaceID())
	if err != nil {
		return err
	}
	return v.render(views.SiteSettings(v.shell(), form, views.SiteSetup{BaseURL: v.BaseURL, HasModel: model.Settings.IsSet(), HasMail: v.Mailer.Ready()}))
}

// SaveSite changes the site's settings.
func SaveSite(v *Visit) error {
	return v.propose(proposal{"Change the site", "/settings/site", "Saved. It holds from each reader's next request.", func(c *models.Change, _ *policy.State) error {
		if err := v.unchanged("the site", c.Workspace.Site.Fields()); err != nil {
			return err
		}
		questions, _ := strconv.Atoi(strings.TrimSpace(v.FormValue("questions_per_day"))) // anything else is refused as 0 is
		return c.SetSite(v.ctx, models.SiteSpec{
			Access: v.FormValue("access"), Domains: &[]string{v.FormValue("domains")}, Agent: new(v.FormValue("agent") == "true"), Questions: &questions,
		})
	}, v.showSite})
}

// SignOutReaders ends every reader's sign-in.
func SignOutReaders(v *Visit) error {
	return v.askToChange(views.Question{
		Title: "Sign every reader out?", Yes: "Sign them out", Cancel: "/settings/site",
		Consequence: "Readers of a limited site, and their clients, must prove their address again.",
	}, func(c *models.Change) error { return c.SignOutReaders(v.ctx) }, func() error {
		return v.done("/settings/site", "Every reader, and every reader's client, must sign in again.")
	})
}
