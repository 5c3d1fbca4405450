package history

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/dbtest"
)

var standing time.Time

func (w world) csv(filter Filter) string {
	var out strings.Builder
	must(w.T, w.report(filter).WriteCSV(&out))
	_, rows, _ := strings.Cut(out.String(), "\n")
	return strings.NewReplacer("@example.com", "", "2000-01-01T", "", ":00:00Z", "h").Replace(rows)
}

func (w world) unused() string {
	return routesOf(w.report(Filter{Today: true, OnlyUnused: true}).Rows)
}

// purge keeps rows for this long, and removes the rest.
func (w world) purge(keep string) {
	w.Change(func(ctx context.Context, c *models.Change) error { return c.SetRetention(ctx, keep, "") })
	keeper, err := chain.Open(w.T.Context(), w.DB, w.key)
	must(w.T, err)
	keeper.PurgeChats = func(context.Context, *models.DB, string, int64, time.Time) error { return nil }
	must(w.T, keeper.Purge(w.T.Context(), models.Now()))
}

func TestRows(t *testing.T) {
	run(t, "say who granted each route, and count a call once", func(t *testing.T, w world) {
		viewer := w.Member("viewer").User
		w.Change(w.connect("crm", models.Production, false))
		w.Change(give("crm", "role:editor", models.LevelView, standing))
		time.Sleep(time.Hour)
		must(t, w.Try(w.Actor("admin"), setRoles("viewer", models.RoleTerm{Role: "editor"})))
		w.call(viewer, "crm", 1)
		time.Sleep(time.Hour)
		w.Change(giveRequested("crm", "viewer", models.LevelEdit, models.Now().Add(2*time.Hour), "k3v9x2mq7d"))
		w.call(viewer, "crm", 2)
		time.Sleep(3 * time.Hour)
		w.Change(ban("viewer", models.BanTerms{ExpiresAt: models.Now().Add(time.Hour)}))
		equal(t, "during the ban", w.csv(Filter{Today: true, Member: "VIEW"}), "")
		time.Sleep(2 * time.Hour)
		w.call(viewer, "crm", 4)
		equal(t, "rows", w.csv(Filter{}), `editor,crm,production,view,role:editor,00h,,operator,0
viewer,crm,production,view,role:editor,01h,05h,admin,1
viewer,crm,production,edit,request:k3v9x2mq7d,02h,04h,"approver, support",2
viewer,crm,production,view,role:editor,06h,,admin,4
`)
		equal(t, "in another environment", w.csv(Filter{Environment: models.Staging}), "")
		w.Another("other")
		equal(t, "with another workspace", len(w.report(Filter{Connection: "CRM"}).Rows), 4)
	})
	run(t, "keep a call that its change overtook", func(t *testing.T, w world) {
		w.Change(w.connect("crm", models.Production, false))
		w.call(w.Member("viewer").User, "crm", 1)
		time.Sleep(time.Millisecond)
		w.Change(give("crm", "viewer@example.com", models.LevelView, standing))
		equal(t, "calls", w.report(Filter{}).Rows[0].Calls, 1)
	})
	run(t, "stay text in a spreadsheet", func(t *testing.T, w world) {
		w.AddMember("=1+1", "admin")
		w.Change(w.connect("crm", models.Staging, false))
		must(t, w.Try(w.Actor("=1+1"), give("crm", "=1+1@example.com", models.LevelOwn, standing)))
		equal(t, "csv", w.csv(Filter{}), "'=1+1,crm,staging,own,entry,00h,,'=1+1,0\n")
	})
	run(t, "show what was written behind the history's back", func(t *testing.T, w world) {
		w.Change(w.connect("crm", models.Staging, false))
		w.Change(give("crm", "role:editor", models.LevelView, standing))
		time.Sleep(time.Hour)
		w.exec("UPDATE connection_access SET level = 'edit'")
		equal(t, "today", w.csv(Filter{Today: true}), "editor,crm,staging,edit,role:editor,01h,,,0\n")
		equal(t, "it says so", w.report(Filter{}).Drifted, true)
	})
}

func TestUnused(t *testing.T) {
	setUp := func(w world) {
		w.AddMember("ana", "editor")
		for name, environment := range map[string]models.Environment{"crm": models.Production, "test": models.Staging} {
			w.Change(w.connect(name, environment, false))
			w.Change(give(name, "role:editor", models.LevelView, standing))
		}
		w.Change(give("crm", "ana@example.com", models.LevelEdit, standing))
		w.Change(give("crm", "viewer@example.com", models.LevelEdit, models.Now().Add(90*day)))
		w.call(w.Member("editor").User, "crm", 1)
	}
	const editor = "editor@example.com crm production view role:editor\n"
	run(t, "is standing production access with no call for 30 days", func(t *testing.T, w world) {
		setUp(w)
		time.Sleep(30*day - time.Second)
		equal(t, "younger access", w.unused(), "")
		w.call(w.Member("ana").User, "crm", 1) // her role's row counts none of it, and is not unused
		time.Sleep(time.Second)
		equal(t, "a call exactly 30 days ago", w.unused(), "")
		time.Sleep(time.Second)
		equal(t, "after that", w.unused(), editor)
		report := w.report(Filter{Today: true, Member: "editor", OnlyUnused: true})
		equal(t, "the role's other holders, and who of them use it", fmt.Sprint(report.Others(report.Rows[0])), "1 1")
	})
	run(t, "needs 30 days of the trail", func(t *testing.T, w world) {
		setUp(w)
		time.Sleep(20 * day)
		w.call(w.Member("editor").User, "crm", 1)
		time.Sleep(20 * day)
		w.purge("7d")
		equal(t, "after a purge", w.unused(), "")
		report := w.report(Filter{})
		equal(t, "calls are kept since", report.CallsSince, models.Now().Add(time.Second-7*day))
		equal(t, "no count is exact", slices.ContainsFunc(report.Rows, func(row *Row) bool { return row.Counted }), false)
		equal(t, "the history outlasts the admin log", fmt.Sprint(report.Whole, len(report.Rows)), "true 6")
		equal(t, "a later period is counted", w.report(Filter{Span: audit.Span{Since: report.CallsSince}}).Rows[0].Counted, true)
		time.Sleep(20 * day)
		w.purge("7d") // which takes the first purge's event
		equal(t, "after another", w.unused(), "")
		time.Sleep(24 * day)
		equal(t, "once it reaches back", strings.Contains(w.unused(), editor), true)
	})
	run(t, "and counts need audit.read", func(t *testing.T, w world) {
		setUp(w)
		time.Sleep(31 * day)
		reader := models.Actor{Permissions: models.PermissionSet{models.AccessRead}}
		report, err := Build(t.Context(), w.DB, w.ID, reader, Filter{Today: true})
		must(t, err)
		tells := func(row *Row) bool { return row.Counted || row.Unused || row.Calls > 0 }
		equal(t, "rows, and whether any tells of calls", fmt.Sprint(len(report.Rows), slices.ContainsFunc(report.Rows, tells)), "6 false")
		_, err = Build(t.Context(), w.DB, w.ID, w.Actor("editor"), Filter{})
		equal(t, "without access.read", models.HasCode(err, models.CodeForbidden), true)
	})
}

func TestReconstruct(t *testing.T) {
	setUp := func(w world) {
		w.Change(w.connect("crm", models.Production, false))
		w.Change(give("crm", "role:editor", models.LevelView, standing))
		time.Sleep(10 * day)
		must(w.T, w.Try(w.Actor("admin"), give("crm", "viewer@example.com", models.LevelEdit, standing)))
		time.Sleep(day)
	}
	run(t, "goes back to a purge's cutoff", func(t *testing.T, w world) {
		setUp(w)
		w.purge("5d")
		w.upgrade()
		equal(t, "rows", w.csv(Filter{}), "editor,crm,production,view,role:editor,2000-01-07T00:00:01Z,,,0\n"+
			"viewer,crm,production,edit,entry,2000-01-11T00h,,admin,0\n")
		equal(t, "it says", w.report(Filter{}).Completeness(), "The history is complete since 2000-01-07T00:00:01Z.")
	})
	run(t, "notices a missing event", func(t *testing.T, w world) {
		setUp(w)
		w.exec("DELETE FROM admin_events WHERE actor = ?", dbtest.Email("admin"))
		w.upgrade()
		report := w.report(Filter{})
		equal(t, "complete since, and rows", fmt.Sprint(report.CompleteSince, len(report.Rows)), fmt.Sprint(models.Now(), 2))
	})
}

func TestWithout(t *testing.T) {
	for _, test := range []struct{ gaps, want []interval }{
		{nil, []interval{{10, 20}}},
		{[]interval{{0, 10}, {20, 30}, {15, 15}}, []interval{{10, 20}}},
		{[]interval{{0, never}}, nil},
		{[]interval{{5, 12}, {14, 18}, {15, 16}}, []interval{{12, 14}, {18, 20}}},
		{[]interval{{12, 14}, {14, 25}}, []interval{{10, 12}}},
	} {
		equal(t, fmt.Sprint("without ", test.gaps), fmt.Sprint(interval{10, 20}.without(test.gaps)), fmt.Sprint(test.want))
	}
}
