package web_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/impact"
	"github.com/behalf-gateway/behalf/models/sso"
	"github.com/behalf-gateway/behalf/views"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const reviewAgain = "no longer what you reviewed"

func TestAReviewNamesPermissionsAndConnections(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply("roles: [{name: ops, permissions: [pages.read, members.read, members.manage, audit.read]}]")
	app.AddMember("ana", "ops")
	admin := app.SignIn("admin")

	words := admin.Press(rolePath(app, "ops"), "Review and save", "permissions", "pages.read", "permissions", "members.read").Words()
	Contains(t, words, "1 member loses 2 permissions", "ana@example.com Loses 2 permissions members.manage Invite and remove",
		"audit.read See everyone's calls", "permissions −members.manage −audit.read Who")
	Lacks(t, words, "pages.read", "Nobody")

	words = admin.Press(memberPath(app, "editor"), "Review and save", "roles", "admin").Words()
	Contains(t, words, "gains 2 tools and 13 permissions", "Gains 1 role admin", "settings.manage", "Loses rights on 1 connection edit on up")

	words = admin.Press("/connections/up", "Give access", "subject", "role:editor", "level", "own").Words()
	Contains(t, words, "1 member gains rights on 1 connection", "own on up (had edit)")

	printed := dryRun(app, "members: [{email: editor@example.com, roles: [viewer]}]").String()
	Contains(t, printed, "editor@example.com\n    loses the role editor\n", "loses the permission pages.write\n",
		"loses edit on up (keeps view)\n", "loses up_write on mcp, assistant\n")
}

func TestAReviewSaysWhatHoldsOnceABanOrAPauseEnds(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	admin, agent := app.SignIn("admin"), app.Client("approver")
	app.Ban("approver")
	review := admin.Press(memberPath(app, "approver"), "Review and save", "roles", "approver", "roles", "viewer")
	Contains(t, review.Words(), "1 member gains 5 tools and rights on 1 connection once their ban ends", "up_echo on mcp, assistant")
	admin.Save(review)
	had := len(app.Client("viewer").List().Tools())
	admin.Press("/bans", "Lift")
	Equal(t, "tools once the ban has ended", len(agent.List().Tools()), had)

	app.Exec("UPDATE workspaces SET pause = 'writes', version = version + 1")
	words := admin.Press("/connections/up", "Give access", "subject", "role:support", "level", "edit").Words()
	Contains(t, words, "up_write on mcp, assistant, once the pause ends", "up_echo on mcp, assistant up_env")
}

// oldCalls adds rows of calls that were made so many days ago. They must be the workspace's first.
func oldCalls(app *App, count, days int) {
	rows := make([]models.Action, count)
	for i := range rows {
		rows[i] = models.Action{
			Ref: models.NewRef(), WorkspaceID: app.WorkspaceID, CreatedAt: models.Now().AddDate(0, 0, -days), UserID: app.User("editor").ID,
			Source: models.SurfaceMCP, ToolName: "whoami", RiskTier: models.RiskLow, Status: "auto_run", InputsJSON: "{}",
		}
	}
	_, err := app.DB.NewInsert().Model(&rows).Exec(app.T.Context())
	Must(app.T, err)
}

func TestAShorterRetentionSaysHowMuchGoes(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("retention: {payloads: forever}")
	oldCalls(app, 300, 10)
	oldCalls(app, 20, 5)
	admin := app.SignIn("admin")
	review := admin.Press("/settings/retention", "Review and save", "rows", "7d", "payloads", "2d")
	facts := []string{"300 rows of agents' calls.", "The arguments and results in 20 rows of agents' calls."}
	Contains(t, review.Words(), append(facts, "Data is erased for good")...)
	Contains(t, dryRun(app, "retention: {rows: 7d, payloads: 2d}").String(), facts...)
	Lacks(t, admin.Press("/settings/retention", "Review and save", "rows", "30d").Words(), "What is erased", "Nobody")

	late := admin.Form(review, "Save")
	fingerprint, _, _ := strings.Cut(late.Get(views.ReviewedField), ".")
	late.With(views.ReviewedField, fingerprint+"."+strconv.FormatInt(time.Now().Add(-2*time.Hour).Unix(), 10))
	before := app.Domain()
	Contains(t, late.Submit().Words(), reviewAgain)
	Equal(t, "after saving a count from two hours ago", app.Domain(), before)

	oldCalls(app, 1, 5) // as if it had aged meanwhile
	app.Client("editor").Call("whoami", `{}`)
	admin.Save(review)
	Must(t, purgeIn(app, 0))
	Equal(t, "rows left", countRows(app, "ai_actions"), 22)
	Equal(t, "rows without payloads", countRows(app, "ai_actions WHERE inputs_json = ''"), 21)
}

func TestAForecastIsWhatThePurgeTakes(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.say("look", Calls("up_echo", `{"n":1}`), Says("Done."))
	c.Apply(writesNeedAnApprover)
	p := &parked{App: c.App, client: c.Client("editor")}
	p.ref = p.parks("up_write", `{"n":1}`)
	p.approve("approver")
	p.parks("up_write", `{"n":2}`)
	Equal(t, "a reader's call", c.Stranger().Get(demoSite+"?q=agent").Status, http.StatusOK)
	messages := func() (sealed []string) {
		var rows [][]byte
		Must(t, c.DB.NewRaw("SELECT sealed FROM chat_messages").Scan(t.Context(), &rows))
		for _, row := range rows {
			sealed = append(sealed, string(row))
		}
		return sealed
	}
	purge := func(retention string) (foreseen chain.Forecast) {
		c.Apply("retention: " + retention)
		w, err := models.GetWorkspace(t.Context(), c.DB, c.WorkspaceID)
		Must(t, err)
		foreseen, err = c.Chain.Foresee(t.Context(), w, models.Now().Add(3*day))
		Must(t, err)
		count := func() (kept chain.Forecast) {
			kept.Calls = chain.Erased{Rows: countRows(c.App, "ai_actions"), Payloads: countRows(c.App, "ai_actions WHERE inputs_json || result_json <> ''")}
			kept.ReaderCalls = chain.Erased{Rows: countRows(c.App, "mcp_request_events"), Payloads: countRows(c.App, "mcp_request_events WHERE inputs_json <> ''")}
			kept.Cards = chain.Erased{Rows: countRows(c.App, "approvals"), Payloads: countRows(c.App, "approvals WHERE sealed_preview IS NOT NULL")}
			return kept
		}
		lost := func(before, after chain.Erased) chain.Erased {
			return chain.Erased{Rows: before.Rows - after.Rows, Payloads: before.Payloads - after.Payloads}
		}
		before, sealed := count(), messages()
		events := fmt.Sprint("admin_events WHERE id <= ", lastEventID(c.App))
		eventsBefore := countRows(c.App, events)
		Must(t, purgeIn(c.App, 3))
		after := count()
		Equal(t, retention, foreseen, chain.Forecast{
			Calls: lost(before.Calls, after.Calls), ReaderCalls: lost(before.ReaderCalls, after.ReaderCalls), Cards: lost(before.Cards, after.Cards),
			AdminEvents: chain.Erased{Rows: eventsBefore - countRows(c.App, events)}, ChatMessages: int64(len(models.Without(sealed, messages()))),
		})
		return foreseen
	}
	first := purge("{payloads: 2d}")
	Equal(t, "payloads of every kind went", min(first.Calls.Payloads, first.ReaderCalls.Payloads, first.Cards.Payloads, first.ChatMessages) > 0, true)
	Equal(t, "nothing is counted twice", purge("{payloads: 1d}"), chain.Forecast{})
	last := purge("{rows: 2d}")
	Equal(t, "rows of every kind went", min(last.Calls.Rows, last.ReaderCalls.Rows, last.Cards.Rows, last.AdminEvents.Rows) > 0, true)
}

func lastEventID(app *App) (id int64) {
	Must(app.T, app.DB.NewRaw("SELECT MAX(id) FROM admin_events").Scan(app.T.Context(), &id))
	return id
}

func TestASaveIsReviewedAgainIfItsImpactHasChanged(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	admin := app.SignIn("admin")
	review := admin.Press("/connections/up", "Give access", "subject", "role:support", "level", "edit")
	app.AddMember("ana", "support")
	before := app.Domain()
	again := admin.Form(review, "Save").Submit()
	Contains(t, again.Words(), reviewAgain, "2 members gain 9 tools", "ana@example.com")
	Equal(t, "the data", app.Domain(), before)

	// Neither a change that has no bearing on it nor new calls stand in the way.
	app.AddMember("ben", "viewer")
	Equal(t, "before saving", app.Client("support").Call("up_write", `{}`).Code(), "no_connection_access")
	save := admin.Form(again, "Save")
	for range 2 {
		Contains(t, admin.Follow(save.Submit()).Words(), "The access list is saved.")
	}
	Equal(t, "after saving", app.Client("ana").Call("up_write", `{}`).Code(), "ok")
}

func TestAChangeBetweenMeasuringAndSavingStopsTheSave(t *testing.T) {
	t.Parallel()
	app, ctx := New(t), t.Context()
	change := func(c *models.Change) error { return c.SetPages(ctx, false) }
	for what, meanwhile := range map[string]func(){
		"a member":  func() { app.AddMember("ana", "editor") },
		"an invite": func() { inviteAs(app, "admin", "guest", "editor") },
	} {
		trial := trialOf(app, change)
		meanwhile()
		before := app.Domain()
		err := app.DB.Change(ctx, app.WorkspaceID, Operator, func(c *models.Change) error {
			return trial.Repeat(ctx, c, func() error { return change(c) })
		})
		Equal(t, what, err, impact.ErrOvertaken)
		Equal(t, "the data", app.Domain(), before)
	}
}

func TestAReviewKnowsOfSignOn(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("roles: [{name: temp, permissions: []}]")
	issuer, admin := app.UseIssuer(), app.SignIn("admin")
	issuer.SignOn(app, Person("viewer@example.com"))
	expireSignOns(app, issuer)
	Contains(t, admin.Press(memberPath(app, "viewer"), "Review and save", "roles", "viewer", "roles", "editor").Words(),
		"5 permissions once their suspension ends", "create_page_draft")
	app.Change(func(ctx context.Context, c *models.Change) error {
		return sso.SaveAdmission(ctx, c, sso.AdmissionSpec{Domains: "example.com", DefaultRole: "temp"})
	})
	Contains(t, admin.Press(rolePath(app, "temp"), "Delete this role").Words(), "Sign-on no longer gives the role temp.")
}

func TestAReviewCountsApprovalsAndAllowancesThatLapse(t *testing.T) {
	t.Parallel()
	p := park(t, `rules: [{name: two, when: 'tool.effect != "read"', then: approve, allow_hour: true, approvers: {role: approver, count: 2}}]`)
	p.AddMember("ana", "approver")
	p.AddMember("ben", "approver")
	for _, name := range []string{"approver", "ana"} {
		p.SignIn(name).Press(p.path(), "Approve", "hour", "yes")
	}
	Equal(t, "under the allowance", p.client.Call("up_write", `{"n":1}`).Code(), "ok")
	p.ref = p.parks("up_slow_write", `{}`)
	p.approve("ana")
	const demotion = "members: [{email: ana@example.com, roles: [viewer]}]"
	Contains(t, dryRun(p.App, demotion).String(), "1 allowance for an hour stops counting.", "1 open card loses an approval already given. ("+p.ref)
	p.Apply(demotion)
	p.parks("up_write", `{"n":2}`)
}

// inviteAs returns an invite that a member has made.
func inviteAs(app *App, inviter, name string, roles ...string) (invite *accounts.Invite) {
	actor := models.Actor{UserID: app.User(inviter).ID, Surface: models.SurfaceBrowser}
	Must(app.T, app.DB.Change(app.T.Context(), app.WorkspaceID, actor, func(c *models.Change) error {
		plan, err := accounts.PlanInvites(app.T.Context(), c, []string{web.DemoEmail(name)}, roles, false)
		Must(app.T, err)
		made, err := plan.Make(app.T.Context(), c)
		Must(app.T, err)
		invite = made[0]
		return nil
	}))
	return invite
}

func TestAReviewNamesTheInvitesAndAccessListsThatItTouches(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`roles: [{name: temp, permissions: []}, {name: hr, permissions: [members.manage, pages.read]}]
connections: [{name: up, access: {"role:temp": view}}]`)
	app.AddMember("second", "admin")
	admin := app.SignIn("admin")
	accepts := func(invite *accounts.Invite) bool {
		_, err := invite.Accept(t.Context(), app.DB, nil, Password)
		return err == nil
	}

	only, also := inviteAs(app, "admin", "only", "temp"), inviteAs(app, "admin", "also", "temp", "viewer")
	review := admin.Press(rolePath(app, "temp"), "Delete this role")
	Contains(t, review.Words(), "1 invite stops working, because the role to give is deleted. only@example.com",
		"1 invite then gives only viewer. also@example.com", "The access list of up loses role:temp, at view.")
	admin.Save(review)
	Equal(t, "accepted", fmt.Sprint(accepts(only), accepts(also)), "false true")

	high, low := inviteAs(app, "second", "high", "editor"), inviteAs(app, "second", "low", "viewer")
	second := memberPath(app, "second")
	Contains(t, admin.Press(second, "Remove from the workspace").Words(), "2 invites stop working, because the inviter is removed.")
	Contains(t, admin.Press(second, "Review and save", "roles", "editor").Words(), "2 invites stop working, because the inviter may no longer give")
	review = admin.Press(second, "Review and save", "roles", "hr")
	Contains(t, review.Words(), "1 invite stops working, because the inviter may no longer give the roles. high@example.com")
	Lacks(t, review.Words(), "low@example.com", "operator")
	admin.Save(review)
	Equal(t, "accepted", fmt.Sprint(accepts(high), accepts(low)), "false true")
}

func TestAReviewWarnsOfLosingTheOnlyOperator(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("second", "admin")
	app.Token("admin")
	second, path := app.SignIn("second"), memberPath(app, "admin")
	const warning = "admin@example.com is the only operator with these rights here. Afterwards it takes the command line to set the plan"
	Contains(t, second.Press(path, "Review and save", "roles", "editor").Words(), warning)
	Contains(t, second.Press(path, "Remove from the workspace").Words(), warning, "1 client stops working for good")
	Contains(t, strings.Join(dryRun(app, "members: [{email: admin@example.com, roles: [viewer]}]").Warnings, "\n"), warning)
}

func TestAReviewForetellsWhichCardsAreCancelled(t *testing.T) {
	t.Parallel()
	p := park(t, `rules: [{name: all, when: 'connection.name == "up"', then: approve, approvers: {role: approver}}]`)
	open := []string{p.ref}
	for _, tool := range []string{"up_slow_write", "up_big", "up_env", "up_wait", "up_echo"} {
		open = append(open, p.parks(tool, `{"n":1}`))
	}
	for _, step := range []struct {
		file      string
		cancelled int
	}{
		{`connections: [{name: up, max_calls: 5}]`, 0},
		{`connections: [{name: up, tools: {big: {risk: high}}}]`, 1},
		{`connections: [{name: up, tools: {env: {headline: Show it}}}]`, 1},
		{`rules: [{name: more, when: 'tool.name == "up_wait" && args.n == 1', then: approve}]`, 1},
		{`connections: [{name: up, access: {"role:editor": view}}]`, 2},
		{`connections: [{name: up, environment: production}]`, 1},
	} {
		_, said, _ := strings.Cut(dryRun(p.App, step.file).String(), " cancelled. (")
		foretold := regexp.MustCompile(`(\w+): up_\w+ for editor`).FindAllStringSubmatch(said, -1)
		Equal(t, step.file, len(foretold), step.cancelled)
		p.Apply(step.file)
		for _, match := range foretold {
			p.ref, open = match[1], models.Without(open, match[1:])
			Eventually(t, "the card is cancelled", func() bool { return p.card().State == approval.Cancelled })
		}
		Equal(t, "cards still open", countRows(p.App, "approvals WHERE state = 'open'"), int64(len(open)))
	}
}

func TestAReviewNamesApproversRulesAndCardsLeftWithoutThem(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	admin := p.SignIn("admin")
	review := admin.Press(memberPath(p.App, "approver"), "Review and save", "roles", "viewer")
	Contains(t, review.Words(), "1 open card is left with too few approvers, and can only expire. "+p.ref,
		`1 member can no longer approve as approver, under 1 rule: "writes". That leaves 0. approver@example.com`, "Its cards can only expire.")
	p.parks("up_write", `{"n":2}`)
	admin.Save(review)
	Equal(t, "approving afterwards", p.approve("approver").Status, http.StatusNotFound)

	Contains(t, admin.Press("/connections/up/edit", "Review and save", "environment", "production").Words(),
		"For up, this changes its environment.", "2 open cards are cancelled.",
		`The rule "destructive in production" holds every call of 1 tool for approval by the requester. up_wipe`)
	Contains(t, admin.Press("/rules/_new", "Review and save", "name", "big", "when", `tool.name == "up_big" && args.n > 1`, "then", "deny").Words(),
		`The rule "big" denies the calls of 1 tool that meet its condition. up_big`)
}

func TestAReviewShowsOnlyWhatItsReaderMaySee(t *testing.T) {
	t.Parallel()
	p := park(t, `rules: [{name: hush-rule, when: 'tool.effect != "read"', then: approve, approvers: {role: approver}}]`)
	p.Apply(`roles: [{name: hr, permissions: [members.manage, roles.manage, pages.read]}, {name: temp, permissions: []}]
connections: [{name: up, access: {"approver@example.com": own, "role:editor": edit, "role:temp": view, "role:hr": view}}]`)
	p.AddMember("hr", "hr")
	review := p.SignIn("hr").Press(memberPath(p.App, "approver"), "Remove from the workspace")
	Contains(t, review.Words(), "Loses rights on 1 connection Your role does not show 1 of them.", "Your role does not show 9 of them.",
		"1 open card is left", "No member is then an owner of a connection.", "A rule may no longer work")
	Lacks(t, review.Words(), "up_", " up", "hush-rule", p.ref, "editor@example.com")

	p.Apply(`roles: [{name: hr, permissions: [roles.manage, pages.read]}]`)
	p.AddMember("ana", "temp")
	inviteAs(p.App, "admin", "guest", "temp")
	review = p.SignIn("hr").Press(rolePath(p.App, "temp"), "Review and save", "permissions", "pages.read")
	Contains(t, review.Words(), "1 member Gains 1 permission", "1 invite then gives other permissions.")
	Lacks(t, review.Body, "ana@", "guest@")
}

func TestNoButtonIsOfferedThatTheRoleCannotUse(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply(`roles: [{name: bouncer, permissions: [bans.manage]}, {name: setter, permissions: [settings.manage]},
  {name: roler, permissions: [roles.manage]}, {name: none, permissions: []}]`)
	for _, name := range []string{"bouncer", "setter", "roler"} {
		app.AddMember(name, name)
	}
	bouncer, admin := app.SignIn("bouncer"), app.SignIn("admin")
	Contains(t, bouncer.Get("/bans").Words(), "There is no member whom you can ban.", "no permission beyond yours: bans.manage.")
	Lacks(t, bouncer.Get("/bans").Words(), "Ban member")
	app.AddMember("guest", "none")
	editor := bouncer.Get("/bans?email=editor@example.com").Words()
	Contains(t, editor, "You cannot ban editor@example.com.")
	Lacks(t, editor, "Ban member")
	Equal(t, "banning one within reach", bouncer.Press("/bans?email=guest@example.com", "Ban member").Status, http.StatusSeeOther)

	settings := app.SignIn("setter").Get("/settings")
	Contains(t, settings.Words(), "it lacks access.read, members.read, connections.manage.")
	Lacks(t, settings.Body, "/settings/export")
	Contains(t, admin.Get("/settings").Body, "/settings/export")

	roler, setter := app.SignIn("roler"), rolePath(app, "setter")
	Lacks(t, roler.Get("/roles").Body, setter)
	Contains(t, roler.Get("/roles").Body, rolePath(app, "none"))
	Contains(t, roler.Get(setter).Words(), "permissions that you lack: settings.manage")
	Lacks(t, roler.Get(setter).Words(), "Review and save", "Delete this role")

	form := admin.Get(setter).Words()
	Contains(t, form, "Needs access.read, members.read, connections.manage to export the workspace.",
		"Bans only members whose permissions its holder has too.", "It cannot be deleted while the role setter is held by 1 member")
	Lacks(t, form, "Delete this role")
	Contains(t, admin.Press(setter, "Review and save", "permissions", "audit.payloads").Words(), "audit.payloads needs audit.read")
	Contains(t, admin.Follow(admin.Press("/roles/_new", "Create role", "name", "writer", "permissions", "pages.write")).Words(),
		"In the role writer, pages.write needs pages.read to open a page.")
}
