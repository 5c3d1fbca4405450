package web_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/impact"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func reviewerOf(app *App) impact.Reviewer {
	return impact.Reviewer{
		DB: app.DB, Key: app.Key, Registry: app.Registry, Chain: app.Chain,
		WouldCancel: app.Guard.Cards.WouldCancel, Foresee: app.Guard.Connections.Foresee,
	}
}

func trialOf(app *App, change func(*models.Change) error) (trial *impact.Trial) {
	ctx := app.T.Context()
	Must(app.T, models.IgnoreRollBack(app.DB.Change(ctx, app.WorkspaceID, Operator, func(c *models.Change) error {
		before, err := app.Registry.Load(ctx, c, app.WorkspaceID)
		Must(app.T, err)
		trial, err = reviewerOf(app).Try(ctx, c, before, func() error { return change(c) })
		return cmp.Or(err, models.ErrRollBack)
	})))
	return trial
}

// dryRun measures a file as `behalf apply --dry-run` does.
func dryRun(app *App, text string) *impact.Report {
	ctx := app.T.Context()
	file, err := config.Parse(strings.NewReader(text), os.LookupEnv)
	Must(app.T, err)
	trial := trialOf(app, func(c *models.Change) error { return file.Apply(ctx, c, app.Key, app.Registry, false) })
	report, err := reviewerOf(app).Measure(ctx, trial)
	Must(app.T, err)
	return report
}

func rolePath(app *App, name string) string {
	roles, err := models.ListRoles(app.T.Context(), app.DB, app.WorkspaceID)
	Must(app.T, err)
	return "/roles/" + models.RoleNamed(roles, name).ID
}

func memberPath(app *App, name string) string { return "/members/" + app.User(name).ID }

func TestAReviewShowsTheImpactAndSavesNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	editor, admin := app.Client("editor"), app.SignIn("admin")
	editor.Call("up_write", `{"n":1}`)
	editor.Call("up_write", `{"n":2}`)
	listed := app.LastAction().Ref
	editor.Call("up_write", `{"password":"hunter2!"}`)
	editor.Call("up_write", `{"text":"`+strings.Repeat("x", 70_000)+`"}`)
	editor.Call("up_echo", `{}`)
	app.Client("viewer").Call("up_write", `{}`)
	editor.Call("up_write", `{"old":true}`)
	_, err := app.DB.WriteOne(t.Context(), "UPDATE ai_actions SET created_at = ? WHERE ref = ?", time.Now().AddDate(0, 0, -8), app.LastAction().Ref)
	Must(t, err)

	before := app.Domain()
	review := admin.Press("/tools?source=up", "Review and save", "up_write.surfaces", "assistant")
	Contains(t, review.Words(), "1 member loses 1 tool; 2 calls in the last 7 days would have been refused, and for 2 more we cannot tell.",
		"editor@example.com Loses 1 tool up_write on mcp", "6 calls replayed", "runs → unknown_tool", "runs → cannot tell")
	Contains(t, review.Body, "/audit/"+listed)
	Equal(t, "the data after a review", app.Domain(), before)
	Equal(t, "going back keeps what was typed", admin.Form(admin.Form(review, "Back").Submit(), "Review and save").Get("up_write.surfaces"), "assistant")
	Equal(t, "a forged review", admin.Form(review, "Save").With("up_echo.surfaces", "assistant").Submit().Status, http.StatusOK)
	Equal(t, "the data after a forged review", app.Domain(), before)

	admin.Save(review)
	Equal(t, "after saving", editor.Call("up_write", `{}`).Code(), "unknown_tool")
	Contains(t, admin.Press("/connections/up", "Give access", "subject", "role:viewer", "level", "edit").Words(), "1 member gains 4 tools")
}

func TestAReviewDoesNotSayThatACallWithUnknownArgumentsRuns(t *testing.T) {
	t.Parallel()
	for code, call := range map[string]struct{ settings, arguments string }{
		"denied_by_rule":    {`rules: [{name: big, when: 'has(args.n) && args.n > 5', then: deny}]`, `{"n":6,"password":"hunter2!"}`},
		"invalid_arguments": {`rules: []`, `{"n":1,"N":2,"password":"hunter2!"}`},
	} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			app.ConnectHTTP("up", upstreamtest.Options{})
			app.Apply(call.settings)
			Equal(t, "the call", app.Client("editor").Call("up_write", call.arguments).Code(), code)
			words := app.SignIn("admin").Press("/tools?source=up", "Review and save", "up_write.surfaces", "assistant").Words()
			Contains(t, words, "cannot tell for 1 call")
			Lacks(t, words, "→ cannot tell")
		})
	}
}

func TestAnOwnersReviewNamesNoOtherMemberOrCall(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`connections: [{name: up, access: {"viewer@example.com": own, "role:editor": edit}}]`)
	app.Client("editor").Call("up_write", `{}`)
	review := app.SignIn("viewer").Press("/connections/up", "Remove role:editor")
	Contains(t, review.Words(), "1 member loses 9 tools and rights on 1 connection; 1 call in the last 7 days would have been refused.", "Not listed: 1 call")
	Lacks(t, review.Body, "editor@example.com", app.LastAction().Ref)
	app.Ban("support")
	words := app.SignIn("viewer").Press("/connections/up", "Give access", "subject", "support@example.com", "level", "view").Words()
	Contains(t, words, "1 member gains 5 tools")
	Lacks(t, words, "ban ends")
}

func TestTwoAdminsEditingAtOnceGetAConflict(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply("roles: [{name: analyst, permissions: [audit.read]}]")
	app.AddMember("second", "admin")
	first, second := app.SignIn("admin"), app.SignIn("second")
	editor := app.User("editor").ID
	role := regexp.MustCompile(`/roles/r_\w+`).FindString(first.Get("/roles").Body)
	for _, c := range []struct{ path, button, field, firstValue, secondValue string }{
		{"/members/" + editor, "Review and save", "roles", "support", "viewer"},
		{role, "Review and save", "description", "First", "Second"},
		{"/tools?source=up", "Review and save", "up_echo.effect", "write", "destructive"},
		{"/connections/up", "Give access", "subject", "role:support", "role:approver"},
		{"/connections/up/edit", "Review and save", "environment", "production", "development"},
		{"/delegation/members/" + editor, "Review and save", "expires", "2099-01-01T00:00", "2098-01-01T00:00"},
	} {
		stale := second.Form(second.Get(c.path), c.button).With(c.field, c.secondValue)
		staleReview := stale.Submit()
		first.Save(first.Press(c.path, c.button, c.field, c.firstValue))
		before := app.Domain()
		for _, refused := range []Response{stale.Submit(), second.Form(staleReview, "Save").Submit(), second.Form(staleReview, "Back").Submit()} {
			Equal(t, c.path, refused.Status, http.StatusConflict)
			Contains(t, refused.Words(), "Someone else changed")
			Equal(t, c.path+" keeps what was typed", second.Form(refused, c.button).Get(c.field), c.secondValue)
		}
		Equal(t, "the data", app.Domain(), before)
	}

	// Submitting again after a conflict keeps the other admin's cells of the same row.
	older := second.Form(second.Get("/tools?source=up"), "Review and save").With("up_fail.risk", "high")
	first.Save(first.Press("/tools?source=up", "Review and save", "up_fail.surfaces", "assistant"))
	second.Save(second.Form(older.Submit(), "Review and save").Submit())
	Equal(t, "the hidden tool", app.Client("editor").Call("up_fail", `{}`).Code(), "unknown_tool")

	// Edits of different rows of the matrix are no conflict, and neither undoes the other.
	stale := second.Form(second.Get("/tools?source=up"), "Review and save").With("up_big.risk", "high")
	first.Save(first.Press("/tools?source=up", "Review and save", "up_wait.risk", "high"))
	second.Save(stale.Submit())
	both := first.Form(first.Get("/tools?source=up"), "Review and save")
	Equal(t, "both edits", both.Get("up_big.risk")+both.Get("up_wait.risk"), "highhigh")
}

func TestTheMatrixRefusesWhatIsLocked(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	admin := app.SignIn("admin")
	before := app.Domain()
	for message, edit := range map[string][]string{
		"can never be put on mcp":                   {"delete_page.surfaces", "mcp"},
		"its risk stays high":                       {"publish_page.risk", "low"},
		"only the surfaces and the risk":            {"schedule_pages.confirm", "none"},
		"surfaces must be one of mcp, assistant":    {"up_echo.surfaces", "reader"},
		"needs a preview or a written exemption":    {"up_wipe.confirm", "none"},
		"write down why it needs no confirmation":   {"up_wipe.confirm", "exempt", "up_wipe.exempt", "  "},
		"Tick the tools that the bulk edit is for.": {"bulk", "hide:mcp"},
	} {
		refused := admin.Press("/tools", "Review and save", edit...)
		Equal(t, message, refused.Status, http.StatusUnprocessableEntity)
		Contains(t, refused.Words(), message)
	}
	Equal(t, "showing everything on mcp", admin.Press("/tools", "Review and save", "pick", "*", "bulk", "show:mcp").Status, http.StatusSeeOther)
	Equal(t, "the data", app.Domain(), before)

	admin.Save(admin.Press("/tools", "Review and save", "up_echo.effect", "destructive", "up_wipe.confirm", "exempt", "up_wipe.exempt", "scratch data"))
	editor := app.Client("editor")
	Equal(t, "a tool found to be destructive", editor.Call("up_echo", `{}`).Code(), "preview")
	Equal(t, "an exempt tool", editor.Call("up_wipe", `{}`).Code(), "ok")
}

func TestTheImpactIsWhatClientsThenSee(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Delegate("approver", "up_echo", "up_write", "get_page")
	clients := map[string]*Client{}
	for _, name := range web.DemoRoles {
		clients[web.DemoEmail(name)] = app.Client(name)
	}
	listed := func() map[string]bool {
		reach := map[string]bool{}
		for email, client := range clients {
			for tool := range client.List().Tools() {
				reach[email+" "+tool] = true
			}
		}
		return reach
	}
	rapid.Check(t, func(rt *rapid.T) {
		pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(rt, "pick") }
		predicted := listed()
		file := fmt.Sprintf("settings: {pages: %s}\nmembers: [{email: %s@example.com, roles: [%s]}]\n"+
			"connections: [{name: up, disabled: %s, access: {%q: %s}, tools: {%s: {effect: %s, surfaces: [%s]}}}]",
			pick("true", "true", "false"), pick("editor", "viewer", "approver"), pick("editor", "viewer", "support"), pick("false", "false", "true"),
			pick("role:editor", "role:viewer", "approver@example.com"), pick("view", "edit"), pick("echo", "write"), pick("read", "write"), pick("mcp", "assistant"))
		report := dryRun(app, file)
		app.Apply(file)
		real := listed()
		for _, shift := range report.Shifts {
			for _, email := range shift.Members {
				for i, access := range slices.Concat(shift.Gains.Tools, shift.Losses.Tools) {
					if key, gained := email+" "+access.Tool, i < len(shift.Gains.Tools); slices.Contains(access.Surfaces, models.SurfaceMCP) {
						Equal(rt, key+" was listed", predicted[key], !gained)
						predicted[key] = gained
					}
				}
			}
		}
		maps.DeleteFunc(predicted, func(_ string, has bool) bool { return !has })
		Equal(rt, "the lists", fmt.Sprint(predicted), fmt.Sprint(real))
	})
}
