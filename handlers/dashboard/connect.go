package dashboard

import (
	"net/http"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/views"
)

// ConnectPage offers a token and lists the visitor's clients.
func ConnectPage(v *Visit) error { return v.showConnect(formOf(), "") }

func (v *Visit) showConnect(form views.Form, token string) error {
	own, err := models.LiveGrants(v.ctx, v.DB, v.workspaceID(), models.GrantFilter{UserID: v.Actor.UserID})
	if err != nil {
		return err
	}
	page := views.ConnectPage{Form: form, Endpoint: v.Tokens.Resource(), Token: token, Grants: own, Reach: v.reachOf(v.Actor.UserID)}
	page.Misused, err = models.MisusedGrants(v.ctx, v.DB, v.workspaceID(), v.Actor.UserID)
	if err != nil {
		return err
	}
	if page.MaxAge = v.OAuth.MaxAge; v.isCurrent(page.Stamp(time.Now())) {
		return v.NoContent(http.StatusNoContent)
	}
	page.Sizes = guard.MeasureLists(v.State, v.Actor.UserID, models.Everything())
	chooseListing(form, page.Sizes.Proposed())
	return v.render(views.Connect(v.shell(), page))
}

// chooseListing leaves a form alone in which one is chosen already.
func chooseListing(form views.Form, listing models.ToolListing) {
	if form.Get("listing") == "" {
		form.Set("listing", string(listing))
	}
}

// CreateToken answers with the token itself, so that the session never holds it.
func CreateToken(v *Visit) error {
	var token string
	err := v.change(func(c *models.Change) error {
		terms, err := v.typedTerms()
		if err != nil {
			return err
		}
		token, err = v.OAuth.IssueToken(v.ctx, c, v.User, v.FormValue("client"), terms)
		return err
	})
	if err != nil {
		return v.retry(err, func(form views.Form) error { return v.showConnect(form, "") })
	}
	return v.showConnect(views.Form{Values: v.values()}, token)
}

func (v *Visit) typedTerms() (grants.Terms, error) {
	lifetime, err := models.ParseDuration(v.FormValue("lifetime"))
	return grants.Terms{Lifetime: lifetime, Listing: models.ToolListing(v.FormValue("listing"))}, err
}

// RevokeGrant ends one client's access.
func RevokeGrant(v *Visit) error {
	grant, err := models.GetGrant(v.ctx, v.DB, v.workspaceID(), v.Param("id"))
	if err != nil {
		return err
	}
	revoke := func(c *models.Change) error { return c.RevokeGrant(v.ctx, grant) }
	again := "it must be connected anew."
	if grant.IsBot() {
		again = "the bot needs a new secret from its owner."
	}
	return v.askToChange(views.Question{
		Title: "Revoke " + grant.Client + "?", Yes: "Revoke it", Cancel: v.back("/connect"),
		Consequence: "It can no longer act for " + grant.Email + ", and its running calls and open cards are cancelled. To work again, " + again,
	}, revoke, func() error {
		return v.done(v.back("/connect"), "Revoked "+grant.Client+". Its running calls are cancelled and its next call is refused.")
	})
}
