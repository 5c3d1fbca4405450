// Package audit writes and reads the trail.
//
// A call that will run is first written as running, and later finished; any other is
// written finished. Both writes are on disk before they return. Concurrent calls
// share one commit, which is what makes syncing every one of them affordable.
package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/metrics"
)

const (
	maxBatch = 256
	// linger is the longest that a commit waits for others to share it.
	linger        = 2 * time.Millisecond
	commitTimeout = 8 * time.Second
	// timeLayout is how bun writes times, which SQLite compares as text.
	timeLayout = "2006-01-02 15:04:05.999999-07:00"
)

// ErrStale says that the workspace's version is no longer the one that a decision relied on. Nothing was written.
var ErrStale = errors.New("the decision is out of date")

// ErrUnmet is wrapped by the error with which a Condition declines its row. Nothing was written.
var ErrUnmet = errors.New("the row's condition was not met")

// ErrUnconfirmed marks a commit that failed or whose answer was lost. The row may be there.
var ErrUnconfirmed = errors.New("the commit was not confirmed")

var errClosed = errors.New("the trail is closed")

// Condition is checked, or written, in the same transaction as a row. If its error
// wraps ErrUnmet, which it must return before writing anything, the row is left out.
type Condition func(context.Context, bun.Tx) error

type write struct {
	action    *models.Action
	finishes  bool
	version   int64
	condition Condition
	counts    []Count
	leftOut   error // why, if it was
	done      chan error
}

// Writer appends to ai_actions, and for calls on reader to mcp_request_events.
type Writer struct {
	db                      *models.DB
	replicaID               string
	metrics                 *metrics.Metrics
	version, insert, finish *sql.Stmt
	reserving               *sql.Stmt

	queue   chan *write
	closing chan struct{}
	closed  chan struct{}
}

// NewWriter starts a writer. Close it when done.
func NewWriter(ctx context.Context, db *models.DB, metrics *metrics.Metrics) (*Writer, error) {
	w := &Writer{db: db, metrics: metrics, replicaID: models.NewID("p"), queue: make(chan *write), closing: make(chan struct{}), closed: make(chan struct{})}
	var versionErr, insertErr, finishErr, reserveErr error
	w.version, versionErr = db.PrepareWrite(ctx, "SELECT version FROM workspaces WHERE id = $1")
	w.insert, insertErr = db.PrepareWrite(ctx, `INSERT INTO ai_actions (ref, workspace_id, replica_id, created_at, user_id, user_email,
		client, grant_id, session_id, source, tool_name, connection, environment, risk_tier, status, error, gate, preview, approval_ref,
		record_count, duration_ms, inputs_exact, trace, inputs_json, result_json, replay_of, untrusted)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27)`)
	w.finish, finishErr = db.PrepareWrite(ctx, `UPDATE ai_actions SET status = $1, error = $2, gate = $3, record_count = $4,
		duration_ms = $5, result_json = $6, approval_ref = $7, untrusted = $8, trace = $9 WHERE ref = $10 AND status = 'running'`)
	w.reserving, reserveErr = db.PrepareWrite(ctx, reserveStatement(db))
	if err := errors.Join(versionErr, insertErr, finishErr, reserveErr); err != nil {
		return nil, err
	}
	go w.run()
	return w, nil
}

// AnyVersion is for a row whose decision read the workspace's version after the call began.
const AnyVersion = -1

// Insert writes a new row if the workspace is still at version and the condition, if any, holds.
// Its call is added to the counts, which must have room for it.
func (w *Writer) Insert(action *models.Action, version int64, condition Condition, counts ...Count) error {
	return w.submit(&write{action: action, version: version, condition: condition, counts: counts})
}

// Finish writes a running row's outcome. A row that is already finished stays as it is.
func (w *Writer) Finish(action *models.Action, condition Condition) error {
	return w.submit(&write{action: action, finishes: true, version: AnyVersion, condition: condition})
}

func (w *Writer) submit(item *write) error {
	item.done = make(chan error, 1)
	select {
	case w.queue <- item:
		return <-item.done
	case <-w.closing:
		return errClosed
	}
}

// Close waits for the commit in progress and refuses further writes.
func (w *Writer) Close() error {
	close(w.closing)
	<-w.closed
	return errors.Join(w.version.Close(), w.insert.Close(), w.finish.Close(), w.reserving.Close())
}

func (w *Writer) run() {
	defer close(w.closed)
	for released := 0; ; {
		batch := w.queued(nil)
		expected := min(len(batch)+released, maxBatch)
		if len(batch) == 0 {
			select {
			case first := <-w.queue:
				batch = append(batch, first)
			case <-w.closing:
				return
			}
		}
		batch = w.queued(w.await(batch, expected))
		released = len(batch)
		w.commit(batch)
	}
}

// queued adds the writes that are waiting now.
func (w *Writer) queued(batch []*write) []*write {
	for len(batch) < maxBatch {
		select {
		case next := <-w.queue:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

// await lingers for the writers that the last commit released. They are soon back, with an outcome or
// their next call, and a commit costs more than all the rest of a call. One who is alone never waits.
func (w *Writer) await(batch []*write, expected int) []*write {
	if len(batch) >= expected {
		return batch
	}
	for patience := time.After(linger); len(batch) < expected; {
		select {
		case next := <-w.queue:
			batch = append(batch, next)
		case <-patience:
			return batch
		}
	}
	return batch
}

func (w *Writer) commit(batch []*write) {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	for len(batch) > 0 {
		culprit, applied := -1, false
		err := jobs.Try(func() error {
			return w.db.WriteUnchecked(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
				culprit, err = w.apply(ctx, tx, batch)
				applied = err == nil
				return err
			})
		})
		w.metrics.Commit(len(batch), err)
		if applied && err != nil {
			err = fmt.Errorf("%w: %w", ErrUnconfirmed, err)
		}
		if culprit >= 0 {
			// One bad row fails alone: the others go again without it.
			batch[culprit].done <- err
			batch = append(batch[:culprit], batch[culprit+1:]...)
			continue
		}
		for _, item := range batch {
			if err == nil && item.leftOut != nil {
				item.done <- item.leftOut
			} else {
				item.done <- err
			}
		}
		return
	}
}

// apply runs the batch's statements. On a failure it returns the index of the write at fault, or -1.
func (w *Writer) apply(ctx context.Context, tx bun.Tx, batch []*write) (culprit int, err error) {
	// Only a condition can store something sealed, so ordinary calls are spared the query.
	if slices.ContainsFunc(batch, func(item *write) bool { return item.condition != nil }) {
		if err := w.db.HoldKey(ctx, tx); err != nil {
			return -1, err
		}
	}
	// With the lock, rows become visible in the order of their ids, so a cursor misses none.
	if err := models.LockTrail.Acquire(ctx, tx); err != nil {
		return -1, err
	}
	if !models.IsPostgres(tx) {
		ctx = context.WithoutCancel(ctx) // a statement waits for nobody, and its driver would start a goroutine to watch each
	}
	reserved, err := w.reserve(ctx, tx, batch)
	if err != nil {
		return slices.IndexFunc(batch, func(item *write) bool { return item.counts != nil }), err
	}
	versions := map[string]int64{}
	insert, finish := tx.StmtContext(ctx, w.insert), tx.StmtContext(ctx, w.finish)
	for i, item := range batch {
		err := w.check(ctx, tx, item, versions, reserved)
		item.leftOut = nil
		if errors.Is(err, ErrStale) || errors.Is(err, ErrUnmet) {
			item.leftOut = err
			continue
		}
		if err == nil {
			err = w.execute(ctx, tx, insert, finish, item)
		}
		if err != nil {
			return i, fmt.Errorf("write action %s: %w", item.action.Ref, err)
		}
		reserved.take(item.counts)
	}
	return -1, reserved.giveBack(ctx, tx)
}

func (w *Writer) check(
	ctx context.Context, tx bun.Tx, item *write, versions map[string]int64, reserved reservations,
) error {
	if workspaceID := item.action.WorkspaceID; item.version != AnyVersion {
		version, known := versions[workspaceID]
		if !known {
			if err := tx.StmtContext(ctx, w.version).QueryRowContext(ctx, workspaceID).Scan(&version); err != nil {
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

func (w *Writer) execute(ctx context.Context, tx bun.Tx, insert, finish *sql.Stmt, item *write) (err error) {
	a := item.action
	if a.Source == models.SurfaceReader {
		return w.executeReader(ctx, tx, item)
	}
	if item.finishes {
		_, err = finish.ExecContext(ctx, string(a.Status), a.Error, a.Gate, a.RecordCount, a.DurationMS, a.ResultJSON, a.ApprovalRef, a.Untrusted, a.Trace, a.Ref)
		return err
	}
	_, err = insert.ExecContext(ctx, a.Ref, a.WorkspaceID, w.replicaID, a.CreatedAt.UTC().Format(timeLayout), a.UserID, a.UserEmail,
		a.Client, a.GrantID, a.SessionID, string(a.Source), a.ToolName, a.Connection, string(a.Environment), string(a.RiskTier), string(a.Status),
		a.Error, a.Gate, a.Preview, a.ApprovalRef, a.RecordCount, a.DurationMS, a.InputsExact, a.Trace, a.InputsJSON, a.ResultJSON, a.ReplayOf, a.Untrusted)
	return err
}
