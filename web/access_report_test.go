package web_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/history"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// accessRows is a report of all time, one line for each row.
func accessRows(t *testing.T, db *models.DB, workspaceID string) string {
	t.Helper()
	report, err := history.Build(t.Context(), db, workspaceID, Operator, history.Filter{})
	Must(t, err)
	Equal(t, "the history is whole", report.Whole, true)
	var lines strings.Builder
	for _, row := range report.Rows {
		state := "ended"
		if row.Until().IsZero() {
			state = "stands"
		}
		fmt.Fprintln(&lines, row.User.Email, row.Connection, row.Level, row.Via(), "by", row.GrantedBy, state, row.Calls)
	}
	return strings.ReplaceAll(lines.String(), "@example.com", "")
}

// connectIdle adds a production connection that editors and the viewer have been able to use for forty days.
func connectIdle(app *App) {
	server := upstreamtest.NewHTTP(app.T, upstreamtest.Options{})
	app.Apply(`connections: [{name: crm, url: "` + server.URL + `", environment: production, accept_tools: true,
  access: {'role:editor': edit, viewer@example.com: view}}]`)
	app.Exec(fmt.Sprint("UPDATE access_history SET opened_at = opened_at - ", (40 * 24 * time.Hour).Microseconds()))
}

func walkUnusedAccess(w walk) {
	connectIdle(w.App)
	w.asked("/access", "Remove for the role")
}

func TestTheAccessReportCountsOnlyCallsThatWereSent(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	p.parks("up_write", `{"id":9007199254740993}`) // joins the card
	p.approve("approver")
	Eventually(t, "the card has run", func() bool { return strings.HasSuffix(p.statuses(), "approved") })
	p.check()
	p.client.Call("up_echo", `{}`)
	p.client.Call("up_fail", `{}`)
	p.client.Call("up_wipe", `{}`)
	p.Client("viewer").Call("up_write", `{}`)
	p.ref = p.parks("up_write", `{"id":2}`)
	p.Ban("editor")
	Eventually(t, "the card is cancelled", func() bool { return p.card().State == approval.Cancelled })

	want := fmt.Sprintf("editor up edit role:editor by operator ended %d\n", len(p.up.Calls())) +
		"viewer up view role:viewer by operator stands 0\n"
	Equal(t, "several calls were sent", len(p.up.Calls()) >= 2, true)
	Equal(t, "from the trail", accessRows(t, p.DB, p.WorkspaceID), want)
	refused := make([]models.Action, 300)
	for i := range refused {
		refused[i] = models.Action{Ref: models.NewRef(), WorkspaceID: p.WorkspaceID, CreatedAt: models.Now(), Gate: 1}
	}
	_, err := p.DB.NewInsert().Model(&refused).Exec(t.Context())
	Must(t, err)
	Must(t, audit.Index(t.Context(), p.DB))
	Equal(t, "from the index", accessRows(t, p.DB, p.WorkspaceID), want)
}

func TestTheAccessReportCountsAConfirmedCallOnce(t *testing.T) {
	t.Parallel()
	app := New(t)
	up, client := app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {write: {confirm: true}}"), app.Client("editor")
	Equal(t, "the first answer", client.Call("up_write", `{}`).Code(), "preview")
	for range 2 {
		Equal(t, "the run and its replay", client.Call("up_write", `{"confirm":true}`).Code(), "ok")
	}
	Equal(t, "rows, and calls that ran", fmt.Sprint(len(app.Actions()), len(up.Calls())), "3 1")
	Contains(t, accessRows(t, app.DB, app.WorkspaceID), "editor up edit role:editor by operator stands 1\n")
}

func TestTheAccessReportNamesARequestAndItsApprover(t *testing.T) {
	t.Parallel()
	a := aboutToAsk(t, "on")
	a.ask("2h")
	a.owner.Press(a.path, "Approve")
	Equal(t, "a write", a.writes(), true)
	Contains(t, a.SignIn("support").Get("/access").Body, `href="`+a.path+`">request `)
	a.EndIn(0)
	a.client.Call("up_echo", `{}`)
	Contains(t, accessRows(t, a.DB, a.WorkspaceID),
		"viewer up view role:viewer by operator stands 1\nviewer up edit request:"+a.card().Ref+" by owner ended 1\n")
	Lacks(t, a.SignIn("support").Get("/access").Body, a.path)
}

func TestTheAccessReportFollowsSignOnAndInvites(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Stranger().Press(invite(app.SignIn("admin"), "guest@example.com", "viewer"), "Accept", "password", Password)
	issuer := app.UseIssuer()
	issuer.SignOn(app, Person("new@example.com"))
	expireSignOns(app, issuer)
	issuer.SignOn(app, Person("new@example.com"))
	expireSignOns(app, issuer)
	Must(t, app.SSO.TurnOff(t.Context(), Operator))
	app.Remove("editor")
	app.AddMember("editor", "viewer")
	Equal(t, "rows", accessRows(t, app.DB, app.WorkspaceID), `editor up edit role:editor by operator ended 0
editor up view role:viewer by operator stands 0
guest up view role:viewer by admin stands 0
new up view role:viewer by sign-on ended 0
new up view role:viewer by sign-on ended 0
new up view role:viewer by sign-on stands 0
viewer up view role:viewer by operator stands 0
`)
}

func TestAReleasedDatabaseGetsItsAccessHistory(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(releasesDir, "v0.1.0")
	for _, dir := range []string{dir, filepath.Join(dir, postgresFolder)} {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			if filepath.Base(dir) == postgresFolder {
				NeedPostgres(t)
			}
			notes := readNotes(t, dir)
			app, err := openApp(t, restore(t, dir, notes))
			Must(t, err)
			Contains(t, accessRows(t, app.DB, notes.Checkpoint.WorkspaceID),
				"editor up edit role:editor by operator stands 3\n",
				"leaver up view role:viewer by operator ended 0\n", "new api view role:viewer by operator stands 0\n",
				"new up view role:viewer by sign-on stands 0\n")
		})
	}
}

func TestUnusedAccessIsRemovedThroughAReview(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("busy", "editor")
	connectIdle(app)
	app.Client("busy").Call("crm_echo", `{}`)
	admin, support := app.SignIn("admin"), app.SignIn("support")
	const effect = "also takes it from 1 other holder, 1 of whom used crm in the last 30 days"
	Contains(t, support.Get("/access").Words(), "in 2 rows", effect, "An owner of the connection, or an admin, can remove it")
	Lacks(t, support.Get("/access").Body, "/access/remove")
	Lacks(t, admin.Get("/access?unused=yes").Words(), "busy@example.com")

	stale := admin.Form(admin.Get("/access"), "Remove for the role")
	app.Change(func(ctx context.Context, c *models.Change) error {
		return c.SetAccess(ctx, app.Connection("crm"), map[string]models.AccessLine{
			"role:editor":        {Level: models.LevelEdit},
			"viewer@example.com": {Level: models.LevelEdit, Until: c.Now.Add(time.Hour)},
		})
	})
	before := app.Domain()
	refused := stale.Submit()
	Equal(t, "a stale form", refused.Status, http.StatusConflict)
	Contains(t, refused.Words(), "has changed, so nothing was removed")
	review := admin.Press("/access?q=viewer", "Remove")
	Equal(t, "before it is saved", app.Domain(), before)
	saved := admin.Confirm(review)
	Equal(t, "it returns to", saved.Header.Get("Location"), "/access?q=viewer")
	today := admin.Follow(saved).Words()
	Contains(t, today, "The access is removed", "edit through their own entry")
	Lacks(t, today, "view through", "Unused")
	Contains(t, admin.Get("/access?view=history").Words(), "view through their own entry")
}

func TestTheAccessPageFiltersPagesAndExports(t *testing.T) {
	t.Parallel()
	app := New(t)
	connectIdle(app)
	app.Change(func(ctx context.Context, c *models.Change) error {
		for i := range 50 {
			user, err := c.EnsureUser(ctx, fmt.Sprintf("m%02d@example.com", i))
			Must(t, err)
			Must(t, c.SetMember(ctx, user, []string{"editor"}))
		}
		return nil
	})
	support := app.SignIn("support")
	Contains(t, support.Get("/access?page=2").Words(), "51 to 52 of 52 rows", "m49@example.com")
	Lacks(t, support.Get("/access?until=1d").Words(), "m00@example.com")
	Contains(t, support.Get("/access?env=staging").Words(), "Nothing matches")

	sent := support.Get("/access?q=m0&from=2020-11-01T00:00&to=&" + views.ZoneField + "=Asia/Tokyo")
	Equal(t, "the form leads to", sent.Header.Get("Location"), "/access?q=m0&since=2020-11-01T00%3A00%2B09%3A00&view=history")
	csv := support.Press(sent.Header.Get("Location"), "As CSV")
	Contains(t, csv.Body, "user,connection,environment,level,via,from,until,grantedBy,calls\nm00@example.com,crm,production,edit,role:editor,")
	Equal(t, "its lines", strings.Count(csv.Body, "\n"), 11)
	lines := support.Press("/access", "As JSON Lines").Body
	Contains(t, lines, `{"user":"viewer@example.com","connection":"crm","environment":"production","level":"view","via":"entry","from":"`,
		`"until":null,"grantedBy":"operator","calls":0}`)
	Equal(t, "every page's rows", strings.Count(lines, "\n"), 52)

	for query, cause := range map[string]string{
		"since=soon": "write an age", "since=1d&until=2d": "must end after it starts", "since=2999-01-01": "in the future",
		"connection=nope": `no connection named "nope"`, "env=prod": "must be one of", "from=x": "write an age",
	} {
		page := support.Get("/access?" + query)
		Equal(t, query, page.Status, models.CodeInvalid.Status())
		Contains(t, page.Words(), cause)
	}
	Equal(t, "an export of bad input", support.Post("/access/export?env=prod", "format", "csv").Status, models.CodeInvalid.Status())
	Equal(t, "exports on record", countEvents(app, "report.export"), 2)
}
