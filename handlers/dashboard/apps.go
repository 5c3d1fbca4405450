package dashboard

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

const recentFailures = 10

// Apps lists the OAuth clients that the workspace knows, allows and blocks.
func Apps(v *Visit) error { return v.showApps(views.AppList{Form: formOf()}) }

func (v *Visit) showApps(list views.AppList) error {
	clients, err := grants.ListClients(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	clients = append(clients, &grants.Client{ID: models.TokenClient, Name: "Tokens that members make"})
	for _, bot := range v.State.Bots {
		clients = append(clients, grants.ClientOfBot(bot))
	}
	for _, id := range slices.Sorted(maps.Keys(v.State.Listings)) {
		if !slices.ContainsFunc(clients, func(c *grants.Client) bool { return c.ID == id }) {
			clients = append(clients, &grants.Client{ID: id, Name: id})
		}
	}
	list.Paging, list.Listings = v.paging(), v.State.Listings
	list.Path = "/clients/apps"
	list.Clients = views.PageOf(&list.Paging, only(clients, func(c *grants.Client) bool { return v.matches(c.Name, c.ID) }))
	if list.Failures, err = grants.RecentFailures(v.ctx, v.DB, v.workspaceID(), recentFailures); err != nil {
		return err
	}
	return v.render(views.Apps(v.shell(), list))
}

func (v *Visit) showAppForm(form views.Form) error { return v.showApps(views.AppList{Form: form}) }

// RegisterApp answers with the secret itself, so that the session never holds it.
func RegisterApp(v *Visit) error {
	list := views.AppList{Form: formOf()}
	err := v.changeWithState(func(c *models.Change, _ *policy.State) (err error) {
		metadata := grants.Metadata{Name: v.FormValue("name"), RedirectURIs: strings.Fields(v.FormValue("redirect_uris"))}
		list.Made, list.Secret, err = grants.RegisterByAdmin(v.ctx, c, metadata, v.FormValue("secret") != "")
		return err
	})
	if err == nil {
		v.State, err = v.Guard.State(v.ctx, v.workspaceID())
	}
	if err != nil {
		return v.retry(err, v.showAppForm)
	}
	return v.showApps(list)
}

// ListApp allows or blocks a client, or takes it off the list.
func ListApp(v *Visit) error {
	if err := models.OneOf("listing", v.FormValue("listing"), "allow", "block", "unlist"); err != nil {
		return err
	}
	allowed := map[string]*bool{"allow": new(true), "block": new(false)}[v.FormValue("listing")]
	if err := v.change(func(c *models.Change) error { return c.SetListing(v.ctx, v.FormValue("client"), allowed) }); err != nil {
		return v.retry(err, v.showAppForm)
	}
	return v.done("/clients/apps", "The list is saved. It binds the next call.")
}

// SetAppMode says whether only listed clients are admitted.
func SetAppMode(v *Visit) error {
	if err := models.OneOf("only", v.FormValue("only"), "yes", "no"); err != nil {
		return err
	}
	onlyListed := v.FormValue("only") == "yes"
	save := func() error {
		if err := v.change(func(c *models.Change) error { return c.SetOnlyListedClients(v.ctx, onlyListed) }); err != nil {
			return err
		}
		return v.done("/clients/apps", "Saved. It binds the next call.")
	}
	if !onlyListed {
		return save()
	}
	return v.ask(views.Question{
		Title: "Admit only allowed clients?", Yes: "Admit only allowed ones", Cancel: "/clients/apps",
		Consequence: "Every other client is refused at once, and so are the tokens that members make, unless those are allowed. " +
			"Their running calls and open cards are cancelled for good.",
	}, save)
}

// Grant shows one of the visitor's own grants, to narrow.
func Grant(v *Visit) error { return v.showGrant(views.Form{}) }

func (v *Visit) showGrant(form views.Form) error {
	grant, err := models.OwnGrant(v.ctx, v.DB, v.workspaceID(), v.Actor, v.Param("id"))
	if err != nil {
		return err
	}
	if form.Values == nil {
		form = scopeForm(grant.Scope)
	}
	chooseListing(form, grant.Listing)
	sizes := guard.MeasureLists(v.State, v.Actor.UserID, grant.Scope)
	return v.render(views.Grant(v.shell(), grant, v.grantableSources(grant.Scope), sizes, form))
}

// NarrowGrant takes tools or time from one of the visitor's own grants, and sets its listing.
func NarrowGrant(v *Visit) error {
	var expiresAt time.Time
	if v.FormValue("expires") != "" {
		var err error
		if expiresAt, err = v.formTime("expires"); err != nil {
			return v.retry(err, v.showGrant)
		}
	}
	narrow := func(message string) error {
		err := v.changeWithState(func(c *models.Change, state *policy.State) error {
			stored, err := models.OwnGrant(v.ctx, c, c.Workspace.ID, c.Actor, v.Param("id"))
			if err != nil {
				return err
			}
			scope, err := v.typedScope(state, stored.Scope)
			if err != nil {
				return err
			}
			if listing := v.FormValue("listing"); listing != "" {
				if err := c.SetToolListing(v.ctx, v.Param("id"), models.ToolListing(listing)); err != nil {
					return err
				}
			}
			return registry.NarrowGrant(v.ctx, c, state, v.Param("id"), scope, expiresAt)
		})
		if err != nil {
			return v.retry(err, v.showGrant)
		}
		return v.done("/connect", message)
	}
	if expiresAt.IsZero() || expiresAt.After(time.Now()) {
		return narrow("The grant is saved.")
	}
	grant, err := models.OwnGrant(v.ctx, v.DB, v.workspaceID(), v.Actor, v.Param("id"))
	if err != nil {
		return err
	}
	return v.ask(views.Question{
		Title: "End " + grant.Client + " now?", Yes: "End it now", Cancel: "/grants/" + grant.ID,
		Consequence: "The time that you entered has passed, so the grant would end at once. To work again, the client must be connected anew.",
	}, func() error { return narrow("The grant has ended.") })
}
