package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/web"
)

type auditCommand struct {
	Export     auditExportCommand     `cmd:"" help:"Print rows of the trail, oldest first."`
	Verify     auditVerifyCommand     `cmd:"" help:"Check that no sealed row was edited, removed, inserted or reordered."`
	Checkpoint auditCheckpointCommand `cmd:"" help:"Print a signed checkpoint, to keep elsewhere."`
}

type auditExportCommand struct {
	Query  []string `arg:"" optional:"" sep:"none" help:"Such as 'user:editor@example.com since:24h'. Put -- before one that starts with a minus."`
	Format string   `default:"jsonl" enum:"jsonl,csv" help:"jsonl or csv."`
	Log    string   `default:"actions" enum:"actions,readers,admin,all" help:"actions, readers, admin, or all three in the order of time."`
	Follow bool     `help:"Keep printing new rows until interrupted."`
	After  string   `placeholder:"CURSOR" help:"Start after the row with this cursor."`

	NoPayloads bool `help:"Leave out arguments and results."`
}

func (c *auditExportCommand) Run(ctx context.Context, env *environment) error {
	query, err := audit.ParseQuery(strings.Join(c.Query, " "))
	if err != nil {
		return err
	}
	return env.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		export := audit.Export{
			WorkspaceID: workspace.ID, Reader: operator,
			Log: audit.Log(c.Log), Query: query, CSV: c.Format == "csv", After: c.After, Follow: c.Follow, NoPayloads: c.NoPayloads,
		}
		err := app.DB.Change(ctx, workspace.ID, operator, func(change *models.Change) error { return export.Record(ctx, change) })
		if models.IsUnwritable(err) {
			// Whoever runs this can read the database anyway, and may need the trail most now.
			fmt.Fprintln(os.Stderr, "behalf: this export is not in the admin log, because the database takes no writes:", err)
		} else if err != nil {
			return err
		}
		warning := rate.Sometimes{Interval: time.Minute}
		export.OnOutage = func(err error) {
			warning.Do(func() { fmt.Fprintln(os.Stderr, "behalf: the trail cannot be read, so the export waits:", err) })
		}
		written, err := export.Stream(ctx, app.DB, os.Stdout)
		if c.Follow && errors.Is(ctx.Err(), context.Canceled) {
			return nil // an interrupt is how following ends
		} else if err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, exportSummary(export.Log, written))
		return nil
	})
}

func exportSummary(log audit.Log, written audit.Exported) string {
	rows := func(count int64) string { return models.Plural(int(count), "row") }
	calls := models.Plural(int(written.Calls), "call")
	switch {
	case log != audit.LogActions:
		return "Exported " + rows(written.Rows) + "."
	case written.Strays == 0:
		return "Exported " + rows(written.Rows) + " of " + calls + "."
	}
	return fmt.Sprintf("Exported %s: %d of %s, and %d from the cards of calls that do not match.",
		rows(written.Rows), written.Rows-written.Strays, calls, written.Strays)
}
