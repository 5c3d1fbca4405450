package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/metrics"
)

// timeLayout is how bun writes times, which SQLite compares as text.
const timeLayout = "2006-01-02 15:04:05.999999-07:00"

// sqliteCommitter runs a prepared statement for each write, since a statement there costs no round trip.
type sqliteCommitter struct {
	db                                 *models.DB
	replicaID                          string
	metrics                            *metrics.Metrics
	version, insert, finish, reserving *sql.Stmt
}

func newSQLiteCommitter(
	ctx context.Context, db *models.DB, replicaID string, metrics *metrics.Metrics,
) (*sqliteCommitter, error) {
	c := &sqliteCommitter{db: db, replicaID: replicaID, metrics: metrics}
	var versionErr, insertErr, finishErr, reserveErr error
	c.version, versionErr = db.PrepareWrite(ctx, "SELECT version FROM workspaces WHERE id = ?")
	c.insert, insertErr = db.PrepareWrite(ctx, `INSERT INTO ai_actions (ref, workspace_id, replica_id, created_at, user_id,
		user_email, client, grant_id, session_id, source, tool_name, connection, environment, risk_tier, status, error, gate,
		preview, approval_ref, record_count, duration_ms, inputs_exact, trace, inputs_json, result_json, replay_of, untrusted)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`)
	c.finish, finishErr = db.PrepareWrite(ctx, `UPDATE ai_actions SET status = ?, error = ?, gate = ?, record_count = ?,
		duration_ms = ?, result_json = ?, approval_ref = ?, untrusted = ?, trace = ? WHERE ref = ? AND status = 'running'`)
	c.reserving, reserveErr = db.PrepareWrite(ctx, reserveStatement)
	return c, errors.Join(versionErr, insertErr, finishErr, reserveErr)
}

func (c *sqliteCommitter) close() error {
	return errors.Join(c.version.Close(), c.insert.Close(), c.finish.Close(), c.reserving.Close())
}

func (c *sqliteCommitter) commit(ctx context.Context, batch []*write) {
	for len(batch) > 0 {
		culprit, applied := -1, false
		err := c.db.WriteUnchecked(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
			culprit, err = c.apply(ctx, tx, batch)
			applied = err == nil
			return err
		})
		c.metrics.Commit(len(batch), err)
		if applied && err != nil {
			err = fmt.Errorf("%w: %w", models.ErrUnconfirmed, err)
		}
		if culprit < 0 {
			if err != nil {
				fail(batch, err)
			}
			return
		}
		batch[culprit].err = err
		batch = slices.Concat(batch[:culprit], batch[culprit+1:])
	}
}

// apply runs the batch's statements. On a failure it returns the index of the write at fault, or -1.
func (c *sqliteCommitter) apply(ctx context.Context, tx bun.Tx, batch []*write) (culprit int, err error) {
	// Only a condition can store something sealed, so ordinary calls are spared the query.
	if slices.ContainsFunc(batch, func(item *write) bool { return item.condition != nil }) {
		if err := c.db.HoldKey(ctx, tx); err != nil {
			return -1, err
		}
	}
	ctx = context.WithoutCancel(ctx) // a statement waits for nobody, and its driver would start a goroutine to watch each
	reserved, err := c.reserve(ctx, tx, batch)
	if err != nil {
		return slices.IndexFunc(batch, func(item *write) bool { return item.counts != nil }), err
	}
	versions := map[string]int64{}
	insert, finish := tx.StmtContext(ctx, c.insert), tx.StmtContext(ctx, c.finish)
	for i, item := range batch {
		item.err = c.check(ctx, tx, item, versions, reserved)
		if isLeftOut(item.err) {
			continue
		}
		if item.err == nil {
			item.err = c.execute(ctx, tx, insert, finish, item)
		}
		if item.err != nil {
			return i, fmt.Errorf("write action %s: %w", item.action.Ref, item.err)
		}
		reserved.take(item.counts)
	}
	return -1, reserved.giveBack(ctx, tx)
}

func (c *sqliteCommitter) check(
	ctx context.Context, tx bun.Tx, item *write, versions map[string]int64, reserved reservations,
) error {
	if workspaceID := item.action.WorkspaceID; item.version != AnyVersion {
		version, known := versions[workspaceID]
		if !known {
			if err := tx.StmtContext(ctx, c.version).QueryRowContext(ctx, workspaceID).Scan(&version); err != nil {
				return err
			}
			versions[workspaceID] = version
		}
		if version != item.version {
			return ErrStale
		}
	}
	if err := reserved.check(item.counts); err != nil || item.condition == nil {
		return err
	}
	return jobs.Try(func() error { return item.condition(ctx, tx) }) // a panic fails this row alone
}

func (c *sqliteCommitter) execute(ctx context.Context, tx bun.Tx, insert, finish *sql.Stmt, item *write) (err error) {
	a := item.action
	if a.Source == models.SurfaceReader {
		return c.executeReader(ctx, tx, item)
	}
	if item.finishes {
		_, err = finish.ExecContext(ctx, string(a.Status), a.Error, a.Gate, a.RecordCount, a.DurationMS, a.ResultJSON, a.ApprovalRef, a.Untrusted, a.Trace, a.Ref)
		return err
	}
	_, err = insert.ExecContext(ctx, a.Ref, a.WorkspaceID, c.replicaID, a.CreatedAt.UTC().Format(timeLayout), a.UserID, a.UserEmail,
		a.Client, a.GrantID, a.SessionID, string(a.Source), a.ToolName, a.Connection, string(a.Environment), string(a.RiskTier), string(a.Status),
		a.Error, a.Gate, a.Preview, a.ApprovalRef, a.RecordCount, a.DurationMS, a.InputsExact, a.Trace, a.InputsJSON, a.ResultJSON, a.ReplayOf, a.Untrusted)
	return err
}

func (c *sqliteCommitter) executeReader(ctx context.Context, tx bun.Tx, item *write) (err error) {
	a := item.action
	event := &models.ReaderEvent{
		Ref: a.Ref, WorkspaceID: a.WorkspaceID, ReplicaID: c.replicaID, CreatedAt: a.CreatedAt, Source: a.Via, ToolName: a.ToolName, Visitor: a.UserEmail,
		Client: a.Client, Status: a.Status, Error: a.Error, RecordCount: a.RecordCount, DurationMS: a.DurationMS, InputsJSON: a.InputsJSON,
	}
	if item.finishes {
		_, err = tx.NewUpdate().Model(event).Column("status", "error", "record_count", "duration_ms").Where("ref = ? AND status = 'running'", a.Ref).Exec(ctx)
	} else {
		_, err = tx.NewInsert().Model(event).Exec(ctx)
	}
	return err
}
