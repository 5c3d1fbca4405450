package web_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/assistant"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/readers"
	"github.com/behalf-gateway/behalf/models/registry"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// domainApp asks the models directly, with no route or handler in front of them.
type domainApp struct {
	*App
	t *testing.T
}

func newDomainApp(t *testing.T) domainApp {
	t.Parallel()
	return domainApp{New(t), t}
}

func (a domainApp) actor(name string) models.Actor {
	actor, err := models.LoadActor(a.t.Context(), a.DB, a.WorkspaceID, a.User(name).ID, models.SurfaceBrowser)
	Must(a.t, err)
	return actor
}

func (a domainApp) state() *policy.State {
	state, err := a.Guard.State(a.t.Context(), a.WorkspaceID)
	Must(a.t, err)
	return state
}

func (a domainApp) changeAs(actor models.Actor, fn func(context.Context, *models.Change) error) error {
	return a.DB.Change(a.t.Context(), a.WorkspaceID, actor, func(c *models.Change) error { return fn(a.t.Context(), c) })
}

// refuses asserts the refusal's code, and that the attempt changed nothing.
func (a domainApp) refuses(what string, code models.Code, attempt func() error) {
	a.t.Helper()
	before := a.Domain()
	if err := attempt(); !models.HasCode(err, code) {
		a.t.Errorf("%s: got %v, want %s", what, err, code)
	}
	Equal(a.t, what+" changed nothing", a.Domain() == before, true)
}

// refusalOf asserts that nothing comes with an error.
func refusalOf[V any](value *V, err error) error {
	if value != nil && err != nil {
		return errors.New("a value came with the refusal")
	}
	return err
}

func TestTheDomainSaysWhoKnowsOpensAndManagesAConnection(t *testing.T) {
	app := newDomainApp(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.AddMember("owner", "viewer")
	app.Apply("connections: [{name: up, access: {'role:editor': edit, owner@example.com: own}}]")
	state := app.state()
	connection := state.Connection("up")
	auditor := models.Actor{UserID: "auditor", Permissions: models.PermissionSet{models.AccessRead}}
	for _, c := range []struct {
		actor                 models.Actor
		knows, opens, manages bool
	}{
		{app.actor("viewer"), false, false, false},
		{app.actor("editor"), true, false, false},
		{auditor, true, true, false},
		{app.actor("owner"), true, true, true},
		{app.actor("admin"), true, true, true},
	} {
		known, _ := state.KnownConnection(c.actor, "up")
		opened, _ := state.OpenConnection(c.actor, "up")
		Equal(t, c.actor.Email, fmt.Sprint(known != nil, opened != nil, connection.Access.IsManagedBy(c.actor)),
			fmt.Sprint(c.knows, c.opens, c.manages))
	}
	app.refuses("a stranger's question", models.CodeNotFound, func() error {
		return refusalOf(state.KnownConnection(app.actor("viewer"), "up"))
	})
	app.refuses("an editor's visit", models.CodeNotFound, func() error {
		return refusalOf(state.OpenConnection(app.actor("editor"), "up"))
	})
	app.refuses("an editor's new list", models.CodeForbidden, func() error {
		return app.changeAs(app.actor("editor"), func(ctx context.Context, c *models.Change) error {
			return c.SetAccess(ctx, connection.Connection, models.Standing(map[string]models.Level{"role:editor": models.LevelOwn}))
		})
	})
}

func TestTheDomainKeepsAGrantToItsMember(t *testing.T) {
	app := newDomainApp(t)
	session, err := app.Tokens.Verify(app.Token("editor"))
	Must(t, err)
	open := func(name string) error {
		return refusalOf(models.OwnGrant(t.Context(), app.DB, app.WorkspaceID, app.actor(name), session.GrantID))
	}
	Must(t, open("editor"))
	app.refuses("an admin's look", models.CodeNotFound, func() error { return open("admin") })
	state := app.state()
	app.refuses("an admin's narrowing", models.CodeNotFound, func() error {
		return app.changeAs(app.actor("admin"), func(ctx context.Context, c *models.Change) error {
			return registry.NarrowGrant(ctx, c, state, session.GrantID, models.Scope{Reads: true}, time.Time{})
		})
	})
	app.Revoke("editor")
	app.refuses("a revoked grant", models.CodeNotFound, func() error { return open("editor") })
}

func TestTheDomainBoundsAMembersToken(t *testing.T) {
	app := newDomainApp(t)
	editor, token := app.User("editor"), ""
	issue := func(ctx context.Context, c *models.Change) (err error) {
		token, err = app.OAuth.IssueToken(ctx, c, editor, "lasting", grants.Terms{Lifetime: 10 * app.OAuth.MaxAge})
		return err
	}
	app.refuses("a token for another", models.CodeForbidden, func() error {
		return app.changeAs(app.actor("admin"), issue)
	})
	Must(t, app.changeAs(app.actor("editor"), issue))
	session, err := app.Tokens.Verify(token)
	Must(t, err)
	Equal(t, "it lasts", time.Until(session.ExpiresAt).Round(time.Hour), app.OAuth.MaxAge)
}

func TestTheDomainLiftsOnlyTheBanThatIsNamed(t *testing.T) {
	app := newDomainApp(t)
	app.Ban("viewer")
	bans, err := models.ListBans(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	lift := func(name string) error {
		return app.changeAs(app.actor(name), func(ctx context.Context, c *models.Change) error {
			return c.LiftBan(ctx, bans[0].ID)
		})
	}
	app.refuses("an editor", models.CodeForbidden, func() error { return lift("editor") })
	Must(t, lift("admin"))
	app.Ban("viewer")
	app.refuses("the old ban again", models.CodeConflict, func() error { return lift("admin") })
}

func TestTheDomainTellsEachMemberOnlyWhatTheyMayKnow(t *testing.T) {
	app := newDomainApp(t)
	app.Token("viewer")
	app.Another("other")
	ctx, state, admin, editor := t.Context(), app.state(), app.actor("admin"), app.actor("editor")
	before := app.Domain()

	viewer := state.Members[app.User("viewer").ID]
	access, err := registry.AccessOf(ctx, app.DB, state, admin, viewer)
	Must(t, err)
	Equal(t, "an admin sees access", len(access.Reach) > 0 && len(access.Grants) > 0, true)
	access, err = registry.AccessOf(ctx, app.DB, state, editor, viewer)
	Must(t, err)
	Equal(t, "what an editor sees of it", len(access.Reach)+len(access.Grants), 0)

	events, err := audit.SearchEvents(ctx, app.DB, app.WorkspaceID, admin, nil, audit.Page{Size: 1})
	Must(t, err)
	Equal(t, "an admin finds a ref", audit.LogOf(ctx, app.DB, app.WorkspaceID, admin, events[0].Ref), audit.LogAdmin)
	Equal(t, "an editor does not", audit.LogOf(ctx, app.DB, app.WorkspaceID, editor, events[0].Ref), "")
	Equal(t, "asking changed nothing", app.Domain() == before, true)

	Must(t, refusalOf(assistant.RunnableTool(state, editor, "whoami")))
	app.refuses("a hidden tool's form", models.CodeNotFound, func() error {
		return refusalOf(assistant.RunnableTool(state, editor, "ban_member"))
	})
	Equal(t, "that tool exists", state.ToolsByName["ban_member"] != nil, true)

	app.AddMember("newcomer", "viewer")
	newcomer := app.User("newcomer").ID
	Must(t, refusalOf(models.WorkspaceOf(ctx, app.DB, newcomer, state.Workspace.Name)))
	for _, name := range []string{"other", "absent"} {
		app.refuses("the workspace "+name, models.CodeForbidden, func() error {
			return refusalOf(models.WorkspaceOf(ctx, app.DB, newcomer, name))
		})
	}
}

func TestTheDomainAsksForEveryPermissionThatAnExportNeeds(t *testing.T) {
	app := newDomainApp(t)
	needed := models.PermissionSet{models.SettingsManage, models.AccessRead, models.MembersRead, models.ConnectionsManage}
	Must(t, models.Actor{Permissions: needed}.RequireExport())
	for i, lacking := range needed {
		actor := models.Actor{Permissions: slices.Delete(slices.Clone(needed), i, i+1)}
		app.refuses("without "+string(lacking), models.CodeForbidden, actor.RequireExport)
	}
}

func TestTheDomainSaysWhichSitesExistAndTakeConsent(t *testing.T) {
	app := newDomainApp(t)
	ctx, name := t.Context(), app.state().Workspace.Name
	ask := func(site string) error {
		query := url.Values{"scope": {grants.SiteScope(site)}}
		return refusalOf(app.OAuth.ParseSiteRequest(ctx, app.state().Workspace, query, "127.0.0.1"))
	}
	app.Apply("site: {access: public, domains: [example.com]}")
	app.refuses("a link to a public site", models.CodeInvalid, func() error {
		_, err := app.Links.Prepare(ctx, readers.Request{Site: app.state().Workspace, Email: "ana@example.com"})
		return err
	})
	app.refuses("consent on a public site", models.CodeInvalid, func() error { return ask(name) })
	app.Apply("site: {access: limited, domains: [example.com]}")
	app.refuses("consent for another site", models.CodeInvalid, func() error { return ask("other") })
	_, reachedTheClient := errors.AsType[*grants.Failure](ask(name))
	Equal(t, "its own site's request is read on", reachedTheClient, true)

	Must(t, refusalOf(content.FindSite(ctx, app.DB, name)))
	app.Change(func(ctx context.Context, c *models.Change) error { return c.SetPages(ctx, false) })
	for _, site := range []string{name, "absent"} {
		app.refuses("the site "+site, models.CodeNotFound, func() error {
			return refusalOf(content.FindSite(ctx, app.DB, site))
		})
	}
}
