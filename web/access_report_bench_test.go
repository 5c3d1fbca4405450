//go:build unix

package web_test

import (
	"context"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/history"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// churn makes a year of changes, dated day by day. Each day has 40 granted requests, 10 changes of role,
// 2 edits of a list, 2 bans, and 3 members who leave and return.
func churn(app *App, members int) {
	random, start := mathrand.New(mathrand.NewPCG(3, 4)), models.Now().AddDate(0, 0, -365)
	app.Exec(fmt.Sprint("UPDATE access_history SET opened_at = ", start.UnixMicro()))
	someone := func(ctx context.Context, c *models.Change) *models.Member {
		member, err := models.FindMember(ctx, c, c.Workspace.ID, fmt.Sprintf("member%d@example.com", random.IntN(members)))
		Must(app.T, err)
		return member
	}
	somewhere := func() *models.Connection { return app.Connection(fmt.Sprint("c", random.IntN(20))) }
	for day := range 365 {
		app.Change(func(ctx context.Context, c *models.Change) error {
			c.Now = start.AddDate(0, 0, day)
			for range 40 {
				user := someone(ctx, c).User
				entry := &models.AccessEntry{
					SubjectID: user.ID, Level: models.LevelEdit, EndsAt: c.Now.Add(2 * time.Hour), RequestRef: models.NewRef(),
				}
				Must(app.T, c.GiveRequested(ctx, somewhere(), entry, []string{"admin@example.com"}))
			}
			for range 10 {
				Must(app.T, c.SetMember(ctx, someone(ctx, c).User, []string{[]string{"editor", "viewer"}[random.IntN(2)]}))
			}
			lists, err := models.ListAccess(ctx, c, c.Workspace.ID)
			Must(app.T, err)
			for range 2 {
				connection := somewhere()
				lines := lists[connection.ID].Lines()
				lines[someone(ctx, c).User.Email] = models.AccessLine{Level: models.LevelOwn}
				Must(app.T, c.SetAccess(ctx, connection, lines))
				Must(app.T, c.Ban(ctx, someone(ctx, c), models.BanTerms{ExpiresAt: c.Now.Add(12 * time.Hour)}))
			}
			return nil
		})
		for range 3 {
			var leaver *models.Member
			app.Change(func(ctx context.Context, c *models.Change) error {
				c.Now, leaver = start.AddDate(0, 0, day).Add(3*time.Hour), someone(ctx, c)
				return c.RemoveMember(ctx, leaver)
			})
			app.Change(func(ctx context.Context, c *models.Change) error {
				c.Now = start.AddDate(0, 0, day).Add(9 * time.Hour)
				return c.SetMember(ctx, leaver.User, []string{"viewer"})
			})
		}
	}
}

// processorTime is what this process has used. Unlike the clock, it does not depend on what else the machine does.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAccessReport has 5,000 members, who all reach 20 connections, and a year of changes and calls.
func BenchmarkAccessReport(b *testing.B) {
	const members, calls = 5000, 1_000_000
	app := New(b)
	app.Apply("retention: {payloads: forever}")
	crowd(app, members, 100)
	fillTrail(app, calls, 365)
	churn(app, members)
	keeper, err := chain.Open(b.Context(), app.DB, app.Key)
	Must(b, err)
	Must(b, keeper.Seal(b.Context())) // or the server would, while the report is timed
	admin := app.SignIn("admin")

	year := history.Filter{Span: audit.Span{Since: time.Now().AddDate(-1, 0, 0)}}
	for name, write := range map[string]func(*history.Report, io.Writer) error{
		"jsonl": (*history.Report).WriteJSONL, "csv": (*history.Report).WriteCSV,
	} {
		b.Run("a year as "+name, func(b *testing.B) {
			var report *history.Report
			before := processorTime(b)
			for b.Loop() {
				report, err = history.Build(b.Context(), app.DB, app.WorkspaceID, Operator, year)
				Must(b, err)
				Must(b, write(report, io.Discard))
			}
			var counted int64
			for _, row := range report.Rows {
				counted += row.Calls
			}
			b.ReportMetric((processorTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(len(report.Rows)), "rows")
			b.ReportMetric(float64(counted), "calls")
		})
	}
	for name, path := range map[string]string{"the page of a year": "/access?since=365d", "the page of today": "/access"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Equal(b, "status", admin.Get(path).Status, http.StatusOK)
			}
		})
	}
	b.Run("a change of role", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			app.AddMember("member7", []string{"editor", "viewer"}[i%2])
		}
	})
}
