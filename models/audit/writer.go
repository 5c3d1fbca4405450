// Package audit writes and reads the trail.
//
// A call that will run is first written as running, and later finished; any other is
// written finished. Both writes are on disk before they return. Concurrent calls
// share one commit, which is what makes syncing every one of them affordable.
package audit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/metrics"
)

const (
	maxBatch      = 256
	commitTimeout = 8 * time.Second
)

// ErrStale says that the workspace's version is no longer the one that a decision relied on. Nothing was written.
var ErrStale = errors.New("the decision is out of date")

// ErrUnmet is wrapped by the error with which a Condition declines its row. Nothing was written.
var ErrUnmet = errors.New("the row's condition was not met")

var errClosed = errors.New("the trail is closed")

// Condition is checked, or written, in the same transaction as a row, and never beside another condition. If its
// error wraps ErrUnmet, which it must return before writing anything, the row is left out. It may be rolled back.
type Condition func(context.Context, bun.Tx) error

type write struct {
	action    *models.Action
	finishes  bool
	version   int64
	condition Condition
	counts    []Count
	err       error // why it was not made
	done      chan struct{}
}

// committer is how one kind of database commits writes.
type committer interface {
	// commit makes the writes, and sets the err of each that it did not make. One bad row fails alone.
	commit(ctx context.Context, batch []*write)
	close() error
}

// Writer appends to ai_actions, and for calls on reader to mcp_request_events.
type Writer struct {
	db        *models.DB
	replicaID string
	committer committer
	// Writes with a condition join conditioned. On SQLite that is the same queue as plain.
	plain, conditioned *queue
	closing            chan struct{}
	committing         sync.WaitGroup
}

// postgresCommits is how many commits of one replica may be on their way, so that a call need not wait for another's
// round trip.
const postgresCommits = 3

// NewWriter starts a writer. Close it when done.
func NewWriter(ctx context.Context, db *models.DB, metrics *metrics.Metrics) (_ *Writer, err error) {
	w := &Writer{db: db, replicaID: models.NewID("p"), closing: make(chan struct{})}
	if models.IsPostgres(db) {
		w.committer = &postgresCommitter{db: db, replicaID: w.replicaID, metrics: metrics}
		w.plain, w.conditioned = w.startQueue(maxBatch, postgresCommits), w.startQueue(1, 1)
		return w, nil
	}
	if w.committer, err = newSQLiteCommitter(ctx, db, w.replicaID, metrics); err != nil {
		return nil, err
	}
	w.plain = w.startQueue(maxBatch, 1)
	w.conditioned = w.plain
	return w, nil
}

func (w *Writer) startQueue(batchSize, commits int) *queue {
	q := &queue{size: batchSize, writes: make(chan *write), closing: w.closing}
	for range commits {
		w.committing.Go(func() { q.serve(w.commit) })
	}
	return q
}

func (w *Writer) commit(batch []*write) {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	if err := jobs.Run(func() { w.committer.commit(ctx, batch) }); err != nil {
		fail(batch, fmt.Errorf("%w: %w", models.ErrUnconfirmed, err))
	}
}

func fail(batch []*write, err error) {
	for _, item := range batch {
		item.err = err
	}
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

// Supply is Finish for a row whose Insert, without a condition, was not confirmed. If the row is missing it writes it,
// so that an Insert that is still on its way fails. After an error, try again.
func (w *Writer) Supply(ctx context.Context, action *models.Action) error {
	log := LogActions
	if action.Source == models.SurfaceReader {
		log = LogReaders
	}
	isThere, err := w.db.NewSelect().TableExpr("?", tables[log]).Where("ref = ?", action.Ref).Exists(ctx)
	switch {
	case err != nil:
		return err
	case isThere:
		return w.Finish(action, nil)
	}
	return w.Insert(action, AnyVersion, nil)
}

func (w *Writer) submit(item *write) error {
	if item.condition != nil {
		return w.conditioned.submit(item)
	}
	return w.plain.submit(item)
}

// Close waits for the commits in progress and refuses further writes.
func (w *Writer) Close() error {
	close(w.closing)
	w.committing.Wait()
	return w.committer.close()
}

// isLeftOut reports whether err declines a row, and is no failure of the database.
func isLeftOut(err error) bool { return errors.Is(err, ErrStale) || errors.Is(err, ErrUnmet) }
