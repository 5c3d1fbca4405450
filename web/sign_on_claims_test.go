package web_test

import (
	"context"
	"fmt"
	"net/url"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/sso"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const google = "https://accounts.google.com"

// signOnAt signs on through the app's own service, whose transport is the issuer's. A refusal must change only the trail.
func signOnAt(app *App, issuer *Issuer, who Claims) string {
	ctx := app.T.Context()
	address, attempt, err := app.SSO.Begin(ctx)
	Must(app.T, err)
	before := eventRow.ReplaceAllString(app.Domain(), "")
	user, err := app.SSO.Finish(ctx, attempt, url.Values{"state": {attempt.State}, "code": {issuer.Code(address, who)}}, "192.0.2.1")
	if err != nil {
		Equal(app.T, "the data", eventRow.ReplaceAllString(app.Domain(), ""), before)
		return err.Error()
	}
	return "signed on as " + user.Email
}

func admitTo(app *App, spec sso.AdmissionSpec) {
	spec.DefaultRole = "viewer"
	app.Change(func(ctx context.Context, c *models.Change) error { return sso.SaveAdmission(ctx, c, spec) })
}

func TestAGoogleAccountMustBeManagedByItsDomain(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer := app.UseIssuerNamed(google)
	app.Apply("members: [{email: guest@gmail.com, roles: [viewer]}, {email: guest@partner.example, roles: [viewer]}]")
	const personal, foreign, admitted = "personal Google account", "is managed by example.org", "signed on as"
	for _, c := range []struct {
		who  Claims
		want string
	}{
		{Person("new@example.com"), personal},
		{Person("new@example.com").With("hd", true), personal},
		{Person("admin@example.com"), personal},
		{Person("new@example.com").With("hd", "example.org"), foreign},
		{Person("admin@example.com").With("hd", "example.org"), foreign},
		{Person("new@example.org").With("hd", "example.org"), "no workspace admits"},
		{Person("new@example.com").With("hd", "Example.com"), admitted},
		{Person("new@example.com"), personal}, // also once it has joined
		{Person("guest@gmail.com"), admitted},
		{Person("guest@partner.example").With("hd", "partner.example"), admitted},
	} {
		Contains(t, fmt.Sprint(c.who["email"], ": ", signOnAt(app, issuer, c.who)), c.want)
	}

	admitTo(app, sso.AdmissionSpec{Domains: "example.com, example.org"})
	Contains(t, signOnAt(app, issuer, Person("second@example.com").With("hd", "example.org")), admitted)

	other := app.Another("other")
	admitTo(other, sso.AdmissionSpec{Domains: "example.com"})
	Must(t, app.SSO.Link(t.Context(), Operator, app.User("editor"), "id-editor@example.com"))
	Contains(t, signOnAt(app, issuer, Person("editor@example.com")), admitted)
	_, err := models.GetMember(t.Context(), app.DB, other.WorkspaceID, app.User("editor").ID)
	Equal(t, "the operator's link joins nothing by domain", models.HasCode(err, models.CodeNotFound), true)
}

func TestGroupsThatAreLeftOutChangeNoRole(t *testing.T) {
	t.Parallel()
	app := New(t)
	issuer := app.UseIssuer()
	sources := Claims{"src1": Claims{"endpoint": issuer.URL + "/groups"}}
	tooMany := func(who Claims) Claims {
		return who.With("groups", nil).With("_claim_names", Claims{"groups": "src1"}).With("_claim_sources", sources)
	}
	issuer.SignOn(app, tooMany(Person("early@example.com"))) // no role depends on groups yet

	admitTo(app, sso.AdmissionSpec{Domains: "example.com", Groups: "writers = editor"})
	writer := Person("writer@example.com", "writers")
	issuer.SignOn(app, writer)
	client := app.Client("writer")
	roles := func() string { return models.RoleNames(app.Member("writer").Roles) }
	const leftOut = "left your groups out"
	for _, c := range []struct {
		who     Claims
		message string
	}{
		{tooMany(writer), leftOut},
		{tooMany(Person("new@example.com")), leftOut},
		{writer.With("groups", nil).With("hasgroups", true), leftOut},
		{writer.With("groups", []Claims{{"name": "writers"}}), "not a list of names"},
	} {
		v := app.Stranger()
		refusedSignOn(app, v, issuer.Callback(v, c.who, ""), c.message)
	}
	issuer.SignOn(app, tooMany(Person("admin@example.com"))) // whose roles were given by hand

	issuer.Amend(tooMany)
	app.AgeSignOns()
	Must(t, app.SSO.FindLeavers(t.Context()))
	Equal(t, "people asked about", issuer.Refreshes.Load(), 3)
	Equal(t, "after the hourly check", roles()+" "+client.Call("whoami", `{}`).Code(), "editor ok")

	issuer.SignOn(app, tooMany(writer).With("_claim_names", Claims{"address": "src1"}))
	Equal(t, "in no group", roles(), "viewer")
}
