package history

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
)

const seeds, ticks = 3, 150

// moment is what the gates allowed at one tick, and the calls that were made in it.
type moment struct {
	at     time.Time
	routes []string
	calls  map[string]int64 // by member, connection and their level there
}

func route(email, connection string, environment models.Environment, level models.Level, via string) string {
	return fmt.Sprintln(email, connection, environment, level, via)
}

// observe asks policy.Decide who can list each connection's tools, and has some of them call.
func (d dice) observe() moment {
	tools, err := registry.New(nil, nil)
	must(d.T, err)
	state, err := tools.Load(d.T.Context(), d.DB, d.ID)
	must(d.T, err)
	m := moment{at: models.Now(), calls: map[string]int64{}}
	for _, member := range state.Roster {
		user := member.User
		for _, tool := range policy.ListFor(state, user.ID, models.SurfaceMCP, m.at) {
			if tool.UpstreamName != "read" {
				continue
			}
			connection := tool.Connection
			for _, entry := range connection.Access {
				if (models.AccessList{entry}).Best(user.ID, member.Roles) != nil {
					m.routes = append(m.routes, route(user.Email, connection.Name, connection.Environment, entry.Level, viaOf(entry)))
				}
			}
			if times := d.IntN(4); times > 0 {
				d.call(user, connection.Name, times)
				m.calls[fmt.Sprint(user.Email, connection.Name, connection.Access.Best(user.ID, member.Roles).Level)] = int64(times)
			}
		}
	}
	slices.Sort(m.routes)
	return m
}

func viaOf(entry *models.AccessEntry) string {
	switch {
	case entry.RequestRef != "":
		return "request:" + entry.RequestRef
	case strings.HasPrefix(entry.Subject, models.RolePrefix):
		return entry.Subject
	}
	return "entry"
}

func live(w world, seed uint64, hasEnds bool) (moments []moment) {
	d := dice{rand.New(rand.NewPCG(seed, 0)), w, hasEnds}
	for _, system := range systems {
		w.Change(w.connect(system, models.Production, false))
		w.Change(give(system, "role:viewer", models.LevelView, time.Time{}))
	}
	for _, person := range people {
		w.AddMember(person, "viewer")
	}
	for range ticks {
		time.Sleep(tick)
		d.step()
		moments = append(moments, d.observe())
	}
	must(w.T, audit.Index(w.T.Context(), w.DB))
	w.call(w.Member("admin").User, "", 1) // a built-in tool's, which the index lacks
	time.Sleep(tick / 2)
	return moments
}

func routesOf(rows []*Row) string {
	var routes []string
	for _, row := range rows {
		routes = append(routes, route(row.User.Email, row.Connection, row.Environment, row.Level, row.Via()))
	}
	slices.Sort(routes)
	return strings.Join(routes, "")
}

// requireMoments asks for each moment as a period of its own.
func (w world) requireMoments(moments []moment) {
	w.T.Helper()
	for _, m := range moments {
		rows := w.report(Filter{Span: audit.Span{Since: m.at, Until: m.at.Add(time.Microsecond)}}).Rows
		if got, want := routesOf(rows), strings.Join(m.routes, ""); got != want {
			w.T.Fatalf("at %s the report has\n%sbut the gates allowed\n%s", m.at, got, want)
		}
	}
}

// requirePeriod checks one report of several moments: its rows' bounds against each, and its calls against their sum.
func (w world) requirePeriod(moments []moment) {
	w.T.Helper()
	span := audit.Span{Since: moments[0].at, Until: moments[len(moments)-1].at.Add(tick)}
	rows := w.report(Filter{Span: span}).Rows
	want, got := map[string]int64{}, map[string]int64{}
	for _, m := range moments {
		held := slices.DeleteFunc(slices.Clone(rows), func(row *Row) bool { return row.during.distance(m.at.UnixMicro()) > 0 })
		equal(w.T, "rows that hold at "+m.at.String(), len(held), len(m.routes))
		for key, calls := range m.calls {
			want[key] += calls
		}
	}
	for _, row := range rows {
		if row.Calls > 0 {
			got[fmt.Sprint(row.User.Email, row.Connection, row.Level)] += row.Calls
		}
	}
	if !maps.Equal(got, want) {
		w.T.Fatalf("from %s to %s the calls are\n%v, and not\n%v", span.Since, span.Until, got, want)
	}
}

func TestTheReportSaysWhatTheGatesAllowed(t *testing.T) {
	for seed := range uint64(seeds) {
		run(t, fmt.Sprint("seed ", seed), func(t *testing.T, w world) {
			moments := live(w, seed, true)
			w.requireMoments(moments)
			w.requirePeriod(moments)
			w.requirePeriod(moments[ticks/3 : ticks/2])
			today := w.report(Filter{Today: true})
			equal(t, "today", routesOf(today.Rows), strings.Join(moments[ticks-1].routes, ""))
			equal(t, "the history is whole", today.Whole, true)
			equal(t, "there was access", len(w.report(Filter{}).Rows) > 10, true)
		})
	}
}

// upgrade forgets the history, and makes it again as a migration does.
func (w world) upgrade() {
	w.exec("DELETE FROM access_history; DELETE FROM access_history_starts")
	w.exec("INSERT INTO access_history_starts (workspace_id) VALUES (?)", w.ID)
	must(w.T, w.DB.Write(w.T.Context(), Reconstruct))
}

func TestTheAdminLogGivesTheSameHistoryAsFarAsItClaims(t *testing.T) {
	for seed := range uint64(seeds) {
		run(t, fmt.Sprint("seed ", seed), func(t *testing.T, w world) {
			moments := live(w, seed, false)
			w.upgrade()
			equal(t, "a whole log gives a whole history", w.report(Filter{}).Whole, true)
			w.requirePeriod(moments)
			w.requireMoments(moments[ticks/2:])

			start := moments[ticks*3/4].at
			w.exec("DELETE FROM admin_events WHERE created_at < ?", start)
			w.upgrade()
			report := w.report(Filter{})
			equal(t, "it claims no more than the log has", report.CompleteSince.Before(start) || !report.Partial, false)
			equal(t, "it finds no gap in what is left", report.CompleteSince.Before(models.Now()), true)
			w.requireMoments(slices.DeleteFunc(slices.Clone(moments), func(m moment) bool { return m.at.Before(report.CompleteSince) }))

			w.exec("DELETE FROM admin_events")
			w.upgrade()
			today := w.report(Filter{Today: true})
			equal(t, "with no log", routesOf(today.Rows), strings.Join(moments[ticks-1].routes, ""))
			equal(t, "it is complete from now", today.CompleteSince.Equal(models.Now()) && !today.Drifted, true)
		})
	}
}
