package web_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	farEnd  = "2099-01-15T18:00:00Z"
	pastEnd = "2020-01-15T18:00:00Z"
)

func accessFile(lines string) string { return "connections: [{name: up, access: {" + lines + "}}]" }

func rolesFile(name, roles string) string {
	return "members: [{email: " + name + "@example.com, roles: [" + roles + "]}]"
}

func TestTheClockEndsCallsCardsAndLists(t *testing.T) {
	t.Parallel()
	Core(t)
	for what, file := range map[string]string{
		"a line":        accessFile(`"role:viewer": view, viewer@example.com: {level: edit, until: ` + farEnd + `}`),
		"a role's line": accessFile(`"role:viewer": {level: edit, until: ` + farEnd + `}`),
		"a role":        rolesFile("viewer", "viewer, {role: editor, until: "+farEnd+"}"),
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			app, up := New(t), NewHeld(t)
			app.Connect("up", "url: "+up.URL)
			app.Apply(file)
			app.Apply(`rules: [{name: asks, when: 'has(args.ask)', then: approve, approvers: {role: approver}}]`)
			var told atomic.Int32
			app.SDK("viewer", Legacy, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { told.Add(1) }})
			client := app.Client("viewer")
			Equal(t, "a write before the end", client.Call("up_write", `{}`).Code(), "ok")
			Contains(t, app.LastAction().Trace, "edit on up until "+farEnd)
			ref := client.Call("up_write", `{"ask":1}`).Refusal().Text("ref")
			running := client.Start(t.Context(), "up_write", `{"held":true}`)
			up.Await(t, 1)

			app.EndIn(700 * time.Millisecond)
			events := len(app.Events())
			cancelled := <-running
			Contains(t, cancelled.Text(), "access changed while it ran", "Request access")
			Contains(t, app.SignIn("viewer").Get("/audit/"+cancelled.Refusal().Text("ref")).Body, "/requests/new?call=")
			events++ // the sign-in
			Eventually(t, "the card is cancelled", func() bool {
				card, err := approval.Get(t.Context(), app.DB, app.WorkspaceID, ref)
				return err == nil && card.State == approval.Cancelled
			})
			Eventually(t, "the client is told", func() bool { return told.Load() > 0 })
			Equal(t, "a write is listed", client.List().Tools()["up_write"] != nil, false)
			Equal(t, "a write after the end", client.Call("up_write", `{}`).Code(), "no_connection_access")
			Equal(t, "what was there before", client.Call("up_echo", `{}`).Code(), "ok")
			Equal(t, "changes that it took", len(app.Events()), events)
			Equal(t, "calls upstream", len(up.Calls()), 2)
		})
	}
}

func TestAMemberWhoseRolesHaveEndedCanDoNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(accessFile("editor@example.com: edit"))
	file := rolesFile("editor", "{role: editor, until: "+farEnd+"}")
	Contains(t, dryRun(app, file).String(), "no role is left after "+farEnd)
	app.Apply(file)
	client, editor := app.Client("editor"), app.SignIn("editor")
	app.EndIn(0)
	Equal(t, "their own line", client.Call("up_echo", `{}`).Code(), "no_cms_membership")
	Equal(t, "calls upstream", len(up.Calls()), 0)
	Equal(t, "their dashboard", editor.Get("/").Status, http.StatusForbidden)
	admin := app.SignIn("admin")
	Contains(t, admin.Get("/members").Words(), "Roles have ended")
	Contains(t, admin.Get("/audit/"+app.LastAction().Ref).Words(), "Give editor@example.com a role again")

	admin.Save(admin.Press("/members/"+app.User("editor").ID, "Give for a time", "role", "viewer", "for", "2h"))
	Equal(t, "with a role again", client.Call("up_echo", `{}`).Code(), "ok")
}

func TestAFileThatHasOutlivedItsEndsStillApplies(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(accessFile("editor@example.com: view"))
	file := func(end string) string {
		return fmt.Sprintf("members: [{email: viewer@example.com, roles: [{role: editor, until: %s}]}, "+
			"{email: support@example.com, roles: [{role: support, until: %[1]s}]}]\n", end) +
			accessFile("editor@example.com: {level: edit, until: "+end+"}")
	}
	app.Apply(file(farEnd))
	Contains(t, app.Export(), "{level: edit, until: \""+farEnd+"\", then: view}", "[{role: editor, until: \""+farEnd+"\"}, viewer]")
	unchanged := func(what, text string, prune bool) {
		before := app.Domain()
		Must(t, app.TryApply(text, prune))
		Equal(t, what+" changes nothing", app.Domain(), before)
	}
	unchanged("the same file", file(farEnd), false)
	unchanged("the export", app.Export(), true)

	app.Change(func(ctx context.Context, c *models.Change) error {
		end, _ := models.ParseEnd("", pastEnd)
		for _, table := range []string{"connection_access", "member_roles"} {
			_, err := c.ExecContext(ctx, "UPDATE "+table+" SET ends_at = ? WHERE ends_at IS NOT NULL", end)
			Must(t, err)
		}
		_, err := c.ExecContext(ctx, "UPDATE access_history SET ends_at = ? WHERE ends_at > 0", end.UnixMicro())
		Must(t, err)
		return c.Record(ctx, "test.time", "", nil, nil)
	})
	unchanged("the same file, later", file(pastEnd), false)
	unchanged("the export, later", app.Export(), true)
	Contains(t, app.Export(), "editor@example.com: view")
	Equal(t, "the roles that came back", models.RoleNames(app.Member("viewer").Roles), "viewer")
	members := func(export string) string {
		return export[strings.Index(export, "members:"):strings.Index(export, "connections:")]
	}
	elsewhere := app.Another("elsewhere")
	elsewhere.Apply(members(app.Export()))
	Contains(t, elsewhere.Export(), "- email: support@example.com\n    lapsed: true")

	admin := app.SignIn("admin")
	admin.Save(admin.Press("/connections/up", "Give access", "subject", "editor@example.com", "level", "edit", "for", "2h"))
	app.Remove("support")
	app.Apply(file(pastEnd))
	Contains(t, app.Export(), "editor@example.com: view", "- email: support@example.com\n    lapsed: true")
}

func TestBadEndsAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	line := func(text string) string {
		return "connections:\n- name: up\n  access:\n    editor@example.com: " + text
	}
	admin := app.SignIn("admin")
	before := app.Domain()
	for file, want := range map[string]string{
		line("{level: edit, until: " + pastEnd + "}"):                  "line 4: the access of editor@example.com would end at " + pastEnd + ", which is in the past",
		line("{level: edit, until: 2099-01-15}"):                       `line 4: "2099-01-15" is not a time with its zone`,
		line("{level: edit, until: }"):                                 "line 4: until has no value",
		line(`{level: edit, until: ""}`):                               "line 4: until has no value",
		line("{level: edit, till: " + farEnd + "}"):                    `line 4: unknown key "till"`,
		line("{until: " + farEnd + "}"):                                "line 4: access must be",
		line("{level: view, until: " + farEnd + ", then: edit}"):       "line 4: then must be none or a level below view",
		rolesFile("editor", "{role: admin, until: "+pastEnd+"}"):       "the role admin would end at " + pastEnd,
		rolesFile("editor", "admin, {role: admin, until: "+farEnd+"}"): "listed twice",
		rolesFile("admin", "{role: admin, until: "+farEnd+"}"):         "the last admin must stay",
		"members: [{email: admin@example.com, roles: [viewer]}, {email: editor@example.com, roles: [{role: admin, until: " + farEnd + "}]}]": "the last admin must stay",
	} {
		Contains(t, fmt.Sprint(app.TryApply(file, false)), want)
	}
	past := admin.Press("/connections/up", "Give access", "subject", "role:support", "level", "view", "for", "custom", "until", "2020-01-15T18:00")
	Contains(t, past.Words(), "which is in the past")
	Contains(t, admin.Press("/members/"+app.User("admin").ID, "Give for a time", "role", "admin").Words(), "can have no end")
	Equal(t, "what is stored", app.Domain(), before)
}

func TestNobodyGivesForLongerThanTheyHold(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	tomorrow := models.FormatEnd(time.Now().Add(24 * time.Hour))
	app.Apply("roles: [{name: own, permissions: [pages.read]}]\n" + rolesFile("editor", "own, {role: admin, until: "+tomorrow+"}"))
	app.Apply(accessFile(`"role:viewer": view, support@example.com: {level: own, until: ` + tomorrow + `}`))
	admin, owner, self := app.SignIn("editor"), app.SignIn("support"), "/members/"+app.User("editor").ID
	before := app.Domain()
	for what, answer := range map[string]Response{
		"their role for good":     admin.Press(self, "Review and save", "roles", "admin"),
		"their role for longer":   admin.Press(self, "Give for a time", "role", "admin", "for", "7d"),
		"an invite":               admin.Press("/invites", "Make invite links", "emails", "friend@example.com", "roles", "admin"),
		"more for their role":     admin.Press(rolePath(app, "own"), "Review and save", "permissions", "members.manage"),
		"a line, as an admin":     admin.Press("/connections/up", "Give access", "subject", "editor@example.com", "level", "edit"),
		"their line for good":     owner.Press("/connections/up", "Give access", "subject", "support@example.com", "level", "own"),
		"a line that outlasts it": owner.Press("/connections/up", "Give access", "subject", "role:viewer", "level", "edit", "for", "7d"),
	} {
		Equal(t, what+": "+fmt.Sprint(answer.Status), strings.Contains(answer.Words(), "so what you give must end by then"), true)
	}
	Equal(t, "what is stored", app.Domain(), before)

	review := owner.Press("/connections/up", "Give access", "subject", "role:viewer", "level", "edit", "for", "2h")
	Contains(t, review.Words(), "role:viewer has edit on up until", "and then view")
	owner.Save(review)
	Equal(t, "within their time", app.Client("viewer").Call("up_write", `{}`).Code(), "ok")
}

func TestAnInviteStopsWorkingWhenItsMakersRoleGetsAnEnd(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("editor", "admin")
	app.SignIn("editor").Press("/invites", "Make invite links", "emails", "friend@example.com", "roles", "admin")
	const stopped = "may no longer give its roles"
	Lacks(t, app.SignIn("admin").Get("/invites").Words(), stopped)
	app.Apply(rolesFile("editor", "{role: admin, until: "+farEnd+"}"))
	Contains(t, app.SignIn("admin").Get("/invites").Words(), stopped)
}

func TestAReviewSaysWhenOnlyAnEndChanges(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	timed, standing := accessFile(`"role:editor": {level: edit, until: `+farEnd+`}`), accessFile(`"role:editor": edit`)
	app.Apply(standing)
	Contains(t, dryRun(app, timed).String(), "role:editor has edit on up until "+farEnd+", and then no line on its list")
	app.Apply(accessFile(`"role:editor": own`))
	Contains(t, dryRun(app, accessFile(`"role:editor": {level: own, until: `+farEnd+`}`)).String(), "Every owner of up is then one only for a time")
	app.Apply(timed)
	Contains(t, dryRun(app, standing).String(), "The access of role:editor to up no longer ends")
}
