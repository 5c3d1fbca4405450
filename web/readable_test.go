package web_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var banEnd = time.Date(2090, 1, 15, 14, 30, 0, 0, time.UTC)

// localised is how a page writes banEnd, for its script to put in the reader's zone.
const localised = `<time datetime="2090-01-15T14:30:00Z" data-format="full">`

func banUntil(app *App, name string, end time.Time) {
	member := app.Member(name)
	app.Change(func(ctx context.Context, c *models.Change) error {
		return c.Ban(ctx, member, models.BanTerms{Reason: "testing", ExpiresAt: end})
	})
}

func TestABannedMemberReadsTheEndInTheirZone(t *testing.T) {
	t.Parallel()
	app := New(t)
	editor := app.SignIn("editor")
	banUntil(app, "editor", banEnd)
	page := editor.Get("/")
	Equal(t, "status", page.Status, http.StatusForbidden)
	Contains(t, page.Body, "until "+localised)
	Lacks(t, page.Words(), "T14:30")
}

func TestGatesAreShownByName(t *testing.T) {
	t.Parallel()
	app := New(t)
	refused := app.Client("viewer").Call("list_members", `{}`)
	admin := app.SignIn("admin")
	Contains(t, admin.Get("/").Words(), "Refusals by gate Role 1 Top tools", "Refused · Role")
	Contains(t, pageOf(app, refused), "Refused at gate 11 (Role)")
	Lacks(t, pageOf(app, refused), "11 Role", "2 Bans")
}

func TestEventsNameAClient(t *testing.T) {
	t.Parallel()
	app := New(t)
	var client *grants.Client
	app.Change(func(ctx context.Context, c *models.Change) (err error) {
		metadata := grants.Metadata{Name: "Team editor", RedirectURIs: []string{"http://127.0.0.1/back"}}
		client, _, err = grants.RegisterByAdmin(ctx, c, metadata, false)
		Must(t, err)
		return c.SetListing(ctx, client.ID, new(false))
	})
	Contains(t, app.SignIn("admin").Get("/audit?log=admin").Words(),
		"registered the client Team editor", "blocked the client Team editor : client id "+client.ID)

	other := app.Another("other")
	other.Change(func(ctx context.Context, c *models.Change) error { return c.SetListing(ctx, client.ID, new(false)) })
	Lacks(t, strings.Join(other.Events(), "\n"), "Team editor")
}

func TestAFormsRefusalGivesTimesInTheReadersZone(t *testing.T) {
	t.Parallel()
	app := New(t)
	banUntil(app, "editor", banEnd)
	admin := app.SignIn("admin")
	again := admin.Press("/bans", "Ban member", "email", "editor@example.com", "reason", "again")
	Contains(t, again.Body, "until "+localised)
	Lacks(t, again.Words(), "T14:30")
	past := admin.Press("/pages/launch-post", "Schedule", "publishedAt", "2001-01-01T09:00")
	Contains(t, past.Body, "choose one from <time")
}
