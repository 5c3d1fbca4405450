package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/history"
	"github.com/behalf-gateway/behalf/web"
)

type accessCommand struct {
	Report accessReportCommand `cmd:"" help:"Print who could reach which connection, and how often they did."`
}

type accessReportCommand struct {
	Since      string `placeholder:"T" help:"The period's start: an age such as 30d, a date, or a time. UTC by default."`
	Until      string `placeholder:"T" help:"Its end, which is not a part of it. Now by default."`
	Connection string `placeholder:"NAME" help:"Only this connection, which may have been deleted."`
	Env        string `placeholder:"E" help:"Only development, staging or production."`
	Format     string `default:"jsonl" enum:"jsonl,csv" help:"jsonl or csv."`
}

func (c *accessReportCommand) Run(ctx context.Context, env *environment) error {
	span, err := history.ParseSpan(c.Since, c.Until, time.Now(), time.UTC)
	if err != nil {
		return err
	}
	filter := history.Filter{Span: span, Connection: c.Connection, Environment: models.Environment(c.Env)}
	return env.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		report, err := history.Build(ctx, app.DB, workspace.ID, operator, filter)
		if err != nil {
			return err
		}
		err = app.DB.Change(ctx, workspace.ID, operator, func(c *models.Change) error { return filter.Record(ctx, c) })
		if models.IsUnwritable(err) {
			fmt.Fprintln(os.Stderr, "behalf: the database takes no writes, so this is not in the admin log:", err)
		} else if err != nil {
			return err
		}
		write := report.WriteJSONL
		if c.Format == "csv" {
			write = report.WriteCSV
		}
		if err := write(os.Stdout); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "Reported "+models.Plural(len(report.Rows), "row")+".", report.Completeness())
		if caveat := report.Caveat(); caveat != "" {
			fmt.Fprintln(os.Stderr, caveat)
		}
		if !report.CallsSince.IsZero() {
			const purged = "Calls from before %[1]s were purged, so rows that began earlier have no count. " +
				"To count the rest, use --since %[1]s.\n"
			fmt.Fprintf(os.Stderr, purged, report.CallsSince.UTC().Format(time.RFC3339))
		}
		return nil
	})
}
