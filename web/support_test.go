package web_test

import (
	"context"
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"os/user"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// exported runs an export as the command does.
func exported(app *App, e audit.Export, text string) (string, audit.Exported) {
	var out strings.Builder
	var err error
	e.WorkspaceID, e.Reader = app.WorkspaceID, Operator
	e.Query, err = audit.ParseQuery(text)
	Must(app.T, err)
	written, err := e.Stream(app.T.Context(), app.DB, &out)
	Must(app.T, err)
	return out.String(), written
}

func linesOf(t T, export string) (lines []rawjson.Object) {
	for line := range strings.Lines(export) {
		object, err := rawjson.ParseObject([]byte(line))
		Must(t, err)
		lines = append(lines, object)
	}
	return lines
}

func TestARefusedConnectionHasOneRowAMinuteForEachGrantAndReason(t *testing.T) {
	t.Parallel()
	app := New(t)
	desk, deskGrant := app.NamedClient("editor", "Desk")
	laptop, _ := app.NamedClient("editor", "Laptop")
	desk.List()
	Equal(t, "rows of an admitted client", len(app.Actions()), 0)

	app.Ban("editor")
	refused := desk.Post(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`)
	ref := refused.Refusal().Text("ref")
	Equal(t, "the answer", fmt.Sprint(refused.Status, refused.Refusal().Text("url")), fmt.Sprint(http.StatusForbidden, app.URL+"/audit/"+ref))
	row := app.LastAction()
	Equal(t, "its row", fmt.Sprint(row.Ref, row.GrantID, row.Client, row.Error, row.Gate), fmt.Sprint(ref, deskGrant, "Desk", "user_banned", 2))
	Equal(t, "the ref of a repeat", desk.List().Refusal().Text("ref"), ref)
	Equal(t, "another grant has the same ref", laptop.List().Refusal().Text("ref") == ref, false)
	Equal(t, "rows", len(app.Actions()), 2)

	member := "/members/" + app.User("editor").ID
	page := app.SignIn("support").Get(member).Words()
	Contains(t, page, "Desk could not connect.", "Laptop could not connect.", "Lift the ban", ref)
	Equal(t, "the page leads with them", strings.Index(page, "Latest refusals") < strings.Index(page, "Recent calls"), true)
	app.Apply("roles: [{name: directory, permissions: [members.read]}]")
	app.AddMember("clerk", "directory")
	Lacks(t, app.SignIn("clerk").Get(member).Words(), "could not connect", ref)

	admin := app.SignIn("admin")
	admin.Press("/bans", "Lift")
	Contains(t, admin.Get(member).Words(), "No gate would refuse it now.")
	Contains(t, admin.Get("/audit/"+ref).Words(), "tried to connect", "Would it pass now? Yes")
	app.Revoke("editor")
	Equal(t, "another reason", desk.List().Refusal().Text("ref"), app.LastAction().Ref)
	Equal(t, "rows", len(app.Actions()), 3)
	Contains(t, admin.Get(member).Words(), "Desk could not connect.", "Connect the client again")
	app.NamedClient("editor", "Desk")
	page = admin.Get(member).Words()
	Lacks(t, page, "Desk could not connect.")
	Contains(t, page, "Laptop could not connect.")
}

func TestAFailureToGetATokenLeadsAMembersPageUntilTheClientWorks(t *testing.T) {
	t.Parallel()
	app := New(t)
	desk, _ := app.NamedClient("editor", "Desk")
	failure := grants.Failure{WorkspaceID: app.WorkspaceID, Client: "Desk", UserEmail: "editor@example.com", Code: "invalid_grant"}
	Contains(t, app.OAuth.Fail(t.Context(), failure, "an admin has blocked this client").Error(), "Ref: ")
	support, member := app.SignIn("support"), "/members/"+app.User("editor").ID
	Contains(t, support.Get(member).Words(), "Desk got no token. An admin has blocked this client.")
	desk.Call("no_such_tool", `{}`)
	Lacks(t, support.Get(member).Words(), "got no token")
}

func TestAnEndedGrantDoesNotHideWhatRefusedItsCall(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	ref := app.Client("viewer").Call("up_write", `{}`).Refusal().Text("ref")
	app.Revoke("viewer")
	Contains(t, app.SignIn("support").Get("/audit/"+ref).Words(), "Connect the client again", "And also", "Give viewer@example.com edit on up")
}

func TestATokenThatOnlyNeedsRefreshingIsNoRefusal(t *testing.T) {
	t.Parallel()
	app := New(t)
	client, id := app.NamedClient("editor", "Desk")
	grant, err := models.GetGrant(t.Context(), app.DB, app.WorkspaceID, id)
	Must(t, err)
	client.Token, err = app.Tokens.Sign(grant, -time.Minute)
	Must(t, err)
	Equal(t, "the answer", client.List().Status, http.StatusUnauthorized)
	Equal(t, "rows", len(app.Actions()), 0)
}

func TestARefusedConnectionThatCannotBeRecordedIsStillRefused(t *testing.T) {
	t.Parallel()
	app := New(t)
	client := app.Client("editor")
	app.Ban("editor")
	restore := app.FailWrites("INSERT", "ai_actions")
	refusal := client.List().Refusal()
	Equal(t, "its code and ref", refusal.Text("error")+" "+refusal.Text("ref"), "user_banned ")
	restore()
	Equal(t, "the next has a row", client.List().Refusal().Text("ref"), app.LastAction().Ref)
}

func TestAnApprovedCallCountsOnceAndNamesItsApprovers(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.AddMember("second", "approver")
	app.Apply(`rules: [{name: writes, when: 'tool.name == "up_write"', then: approve, approvers: {role: approver, count: 2}}]`)
	editor, both := app.Client("editor"), "approver@example.com, second@example.com"
	card := editor.Call("up_write", `{"note":"one"}`).Refusal().Text("ref")
	rejected := editor.Call("up_write", `{"note":"two"}`).Refusal().Text("ref")
	Equal(t, "parked", len(search(app, "outcome:parked")), 2)
	app.SignIn("approver").Press("/approvals/"+card, "Approve")
	app.SignIn("second").Press("/approvals/"+card, "Approve")
	app.SignIn("second").Press("/approvals/"+rejected, "Reject", "reason", "No.")
	live, err := models.LiveGrants(t.Context(), app.DB, app.WorkspaceID, models.GrantFilter{})
	Must(t, err)
	Equal(t, "the client's last call, which no verdict is", live[0].LastUsedAt.UTC(), app.Actions()[1].CreatedAt.UTC())
	Contains(t, strings.Join(app.Events(), "\n"), "approval.reject "+rejected)
	editor.Call("check_approval", `{"ref":"`+card+`"}`)

	for query, want := range map[string]int{"": 2, "outcome:parked": 0, "outcome:ran": 1, "outcome:refused": 1, "approver:second@*": 1, "approver:admin@*": 0} {
		Equal(t, "calls with "+query, len(search(app, query)), want)
	}
	Contains(t, app.SignIn("support").Get("/").Words(), "Card rejected or expired 1")
	all, written := exported(app, audit.Export{}, "")
	Equal(t, "exported", written, audit.Exported{Rows: 5, Calls: 2})
	Equal(t, "rows that name approvers", strings.Count(all, `"approvedBy":["`), 1)
	run, _ := exported(app, audit.Export{}, "approver:approver@example.com")
	record := recordsIn(t, run)[0]
	Equal(t, "the run", fmt.Sprint(record.Status, " ", record.Call, " ", strings.Join(record.ApprovedBy, ", ")), "approved "+card+" "+both)
	_, written = exported(app, audit.Export{}, "status:awaiting_user_approval")
	Equal(t, "rows that the command finds by their own status", written, audit.Exported{Rows: 2, Strays: 2})
	Contains(t, app.SignIn("support").Get("/audit/"+record.Ref).Words(), "Approved by "+both)
	Contains(t, app.Client("support").Call("search_audit", `{"query":"outcome:ran tool:up_write"}`).Text(), `"total":1,`, `"approvedBy":["approver@example.com","second@example.com"]`)
}

func TestEachCallOnAnAllowanceCountsAndNamesWhoAllowedIt(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`rules: [{name: writes, when: 'tool.name == "up_write"', then: approve, approvers: {role: approver}, allow_hour: true}]`)
	editor := app.Client("editor")
	card := editor.Call("up_write", `{"note":"one"}`).Refusal().Text("ref")
	app.SignIn("approver").Press("/approvals/"+card, "Approve", "hour", "on")
	editor.Call("check_approval", `{"ref":"`+card+`"}`)
	Equal(t, "the next", editor.Call("up_write", `{"note":"two"}`).Code(), "ok")
	Equal(t, "and another", editor.Call("up_write", `{"note":"three"}`).Code(), "ok")
	Equal(t, "calls", len(search(app, "")), 3)
	Equal(t, "on the approver's word", len(search(app, "approver:approver@example.com outcome:ran")), 3)
}

func TestAnOldRefOpensAmongTheCallsAroundIt(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Client("editor").Call("whoami", `{}`)
	rows := make([]models.Action, 500)
	for i := range rows {
		rows[i] = *app.LastAction()
		rows[i].ID, rows[i].Ref, rows[i].SessionID = 0, models.NewRef(), fmt.Sprint("mcp:", i/100)
		rows[i].CreatedAt = rows[i].CreatedAt.Add(time.Duration(i-500) * time.Minute)
	}
	_, err := app.DB.NewInsert().Model(&rows).Exec(t.Context())
	Must(t, err)
	Must(t, audit.Index(t.Context(), app.DB))
	support := app.SignIn("support")
	page := support.Get("/audit/" + rows[100].Ref).Words()
	Contains(t, page, "501 calls", rows[76].Ref, rows[125].Ref, "With another token", "Earlier calls", "Later calls")
	Lacks(t, page, rows[75].Ref, rows[126].Ref)
	place := fmt.Sprintf("/audit?q=grant:%s&", rows[0].GrantID)
	Contains(t, support.Get(fmt.Sprint(place, "before=", rows[76].ID)).Words(), rows[26].Ref, rows[75].Ref)
	Contains(t, support.Get(fmt.Sprint(place, "after=", rows[125].ID)).Words(), rows[126].Ref, rows[175].Ref)
}

func TestAnEmptySearchSaysWhyAndWhatToTry(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("retention: {rows: 90d}")
	app.Client("editor").Call("whoami", `{}`)
	app.Client("viewer").Call("no_such_tool", `{"note":"merger"}`)
	support, gone := app.SignIn("support"), models.NewRef()
	for typed, says := range map[string][]string{
		"user:edit":                         {"exactly the user “edit”", "Try user:edit*"},
		"tool:such":                         {"Try tool:*such*"},
		"user:editor@* outcome:refused":     {"all of these filters together", "Without outcome:refused", "Without user:editor@*"},
		"user:editor@* until:yesterday":     {"none in this time range", "Search any time"},
		"since:2025-03-02 until:2025-03-01": {"ends before it begins"},
		"merger":                            {"needs the audit.payloads permission"},
		"Reference ID: " + gone:             {"has the ref “" + gone + "”", "retention keeps rows for 90d"},
	} {
		Contains(t, support.Follow(support.Press("/audit", "Search", "q", typed)).Words(), says...)
	}
	Contains(t, support.Get("/audit/"+gone).Words(), "retention keeps rows for 90d")
	// Advice must not tell a member what others have called.
	page := app.SignIn("editor").Get("/audit?q=user:view").Words()
	Contains(t, page, "You see only your own calls.")
	Lacks(t, page, "Try user:")
	editor := app.SignIn("editor")
	Lacks(t, editor.Get("/audit/values?key=user").Body+editor.Get("/audit/completions?q=user:").Body, "viewer@")
	Lacks(t, editor.Get("/audit/completions?log=admin&q=user:").Body, "viewer@")
}

func TestTypedTimesAreInTheReadersZoneAndAddressesInNone(t *testing.T) {
	t.Parallel()
	app := New(t)
	support := app.SignIn("support")
	support.SetCookie("zone", "America/Los_Angeles")
	typed := support.Press("/audit", "Search", "q", "since:2030-01-14T12:00")
	Equal(t, "the address", typed.Header.Get("Location"), "/audit?q="+url.QueryEscape("since:2030-01-14T12:00-08:00"))
	spaced := support.Press("/audit", "Search", "q", "since:2030-01-14 12:00")
	Equal(t, "with a space", spaced.Header.Get("Location"), typed.Header.Get("Location"))
	Contains(t, support.Follow(typed).Words(), "Since 14 Jan 2030, 12:00 PST")
	Contains(t, support.Get("/audit?q=since:2030-01-14T12:00").Words(), "Since 14 Jan 2030, 04:00 PST")
	support.SetCookie("zone", "Mars/Olympus")
	Contains(t, support.Follow(typed).Words(), "Since 14 Jan 2030, 20:00 UTC", "Times in UTC")
}

func TestTheAdminLogFindsEveryEventAboutAMember(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.AddMember("ana", "viewer")
	app.Apply(`connections: [{name: up, access: {"ana@example.com": view, "editor@example.com": view}}]`)
	app.Apply(`connections: [{name: up, access: {"ana@example.com": edit, "editor@example.com": view}}]`)
	app.Apply(`connections: [{name: up, access: {"ana@example.com": edit, "editor@example.com": own}}]`)
	_, grant := app.NamedClient("ana", "Desk")
	app.SignIn("ana").Press("/grants/"+grant, "Narrow", "mode", "reads")
	app.Client("ana").Call("up_echo", `{}`)
	app.SignIn("admin").Post("/audit/" + app.LastAction().Ref + "/reveal")
	app.Change(func(ctx context.Context, c *models.Change) error {
		return c.SetMember(ctx, app.User("ana"), []string{"viewer", "support"})
	})

	found, _ := exported(app, audit.Export{Log: audit.LogAdmin}, "user:ana@example.com")
	var actions []string
	for _, event := range linesOf(t, found) {
		actions = append(actions, event.Text("action"))
	}
	Equal(t, "her events", strings.Join(actions, " "),
		"member.add connection.access connection.access grant.create user.sign_in grant.narrow grant.create audit.reveal member.roles")
	account, err := user.Current()
	Must(t, err)
	first := linesOf(t, found)[0]
	Equal(t, "who added her", first.Text("user"), "operator")
	Contains(t, first.Text("systemUser"), account.Username)
	page := app.SignIn("support").Get("/audit?log=admin&q=user:ana@example.com").Words()
	Contains(t, page, account.Username+") changed access to up : ana@example.com from view to edit.", "roles gained support.")
	Contains(t, app.SignIn("support").Get("/audit?log=admin&q=action:grant.create").Body, "<b>ana@example.com</b><span> until <time datetime=")
	Lacks(t, page, "from view to own")
	app.Remove("ana")
	Contains(t, app.SignIn("support").Get("/audit?log=admin&q=user:ana@example.com").Words(), "access was edit on up;")
}

func TestARemovalsReviewNamesOnlyConnectionsThatItsReaderMayKnowOf(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("classified", upstreamtest.Options{})
	app.Apply(`{roles: [{name: hr, permissions: [members.read, members.manage, pages.read]}],
		connections: [{name: classified, access: {"viewer@example.com": view}}]}`)
	app.AddMember("clerk", "hr")
	member := "/members/" + app.User("viewer").ID
	Contains(t, app.SignIn("admin").Press(member, "Remove from").Words(), "view on classified")
	review := app.SignIn("clerk").Press(member, "Remove from").Words()
	Contains(t, review, "member.remove")
	Lacks(t, review, "view on classified")
}

func TestAllLogsAreOneFeed(t *testing.T) {
	t.Parallel()
	app := New(t)
	editor := app.Client("editor")
	editor.Call("list_pages", `{"query":"confidential"}`)
	_, err := audit.RecordDenial(t.Context(), app.DB, app.WorkspaceID, models.ReaderSource("docs_mcp"), "stranger@example.org")
	Must(t, err)
	app.Ban("viewer")
	editor.Call("whoami", `{}`)

	all := audit.Export{Log: audit.LogAll}
	text, written := exported(app, all, "")
	lines := linesOf(t, text)
	Equal(t, "rows", int(written.Rows), len(app.Events())+3)
	var logs []string
	for i, line := range lines {
		logs = append(logs, line.Text("log"))
		all.After = line.Text("cursor")
		rest, _ := exported(app, all, "")
		Equal(t, "after "+all.After, rest, strings.Join(strings.SplitAfter(text, "\n")[i+1:], ""))
	}
	Equal(t, "the last four", strings.Join(logs[len(logs)-4:], " "), "actions readers admin actions")

	for query, want := range map[string]int64{"tool:whoami": 1, "action:ban.create": 1, "denied:true": 1, "-action:* since:1h": 3, "tool:whoami action:ban.*": 0} {
		_, written := exported(app, audit.Export{Log: audit.LogAll}, query)
		Equal(t, query, written.Rows, want)
	}
	Contains(t, text, "confidential")
	bare, _ := exported(app, audit.Export{Log: audit.LogAll, NoPayloads: true, CSV: true}, "")
	Lacks(t, bare, "confidential")
	table, err := csv.NewReader(strings.NewReader(bare)).ReadAll()
	Must(t, err)
	Equal(t, "lines of CSV", len(table), len(lines)+1)
	last := table[len(table)-1]
	Equal(t, "its last", fmt.Sprint(last[0], last[slices.Index(table[0], "toolName")], last[slices.Index(table[0], "resultJson")], last[len(last)-1]), "actionswhoami"+all.After)

	for _, bad := range []audit.Export{{Log: audit.LogAll, After: "7"}, {After: all.After}, {Log: audit.LogAll, Query: audit.Query{{Key: "usr", Value: "x"}}}} {
		_, err := bad.Stream(t.Context(), app.DB, new(strings.Builder))
		Equal(t, fmt.Sprint(bad.After, bad.Query, " is refused"), models.HasCode(err, models.CodeInvalid), true)
	}
}

func TestARevealEndsWithItsPermission(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Apply("roles: [{name: auditor, permissions: [audit.read, audit.payloads]}]")
	app.AddMember("ana", "auditor")
	editor := app.Client("editor")
	editor.Call("list_pages", `{"query":"unseen"}`)
	other := "/audit/" + app.LastAction().Ref
	editor.Call("list_pages", `{"query":"confidential"}`)
	ana, call := app.SignIn("ana"), "/audit/"+app.LastAction().Ref
	Contains(t, ana.Follow(ana.Press(call, "Reveal")).Body, "confidential")
	Contains(t, ana.Get(call).Body, "confidential")
	Lacks(t, ana.Get(other).Body, "unseen")
	Lacks(t, app.SignIn("ana").Get(call).Body, "confidential")
	Equal(t, "reveals on record", countEvents(app, "audit.reveal"), 1)
	app.Apply("roles: [{name: auditor, permissions: [audit.read]}]")
	Lacks(t, ana.Get(call).Body, "confidential")
}

func TestAFormGoesBackToThePageAtWhichItsStepsBegan(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.NamedClient("editor", "Desk")
	admin, member := app.SignIn("admin"), "/members/"+app.User("editor").ID+"?page=2"
	refused := admin.Press(member, "Review and save", "roles", "no-such-role")
	Equal(t, "the answer is a page", refused.Status >= http.StatusBadRequest, true)
	revoked := admin.Confirm(admin.Form(refused, "Revoke Desk").Submit())
	Equal(t, "where it leads", revoked.Header.Get("Location"), member)
}
