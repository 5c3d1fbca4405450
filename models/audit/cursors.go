package audit

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Cursors is how far a collector has accepted each log of each workspace.
//
// One replica at a time has the turn to send. That is a row and not a lock, so nothing is held while the collector
// answers, and it ends with the replica's heartbeat. A replica that has lost it unawares can only repeat a batch.
type Cursors struct {
	db        *models.DB
	replicaID string
}

// Cursors returns the cursors, as the replica that this writer belongs to moves them.
func (w *Writer) Cursors() *Cursors { return &Cursors{db: w.db, replicaID: w.replicaID} }

// Cursor is a place in one workspace's log, whose rows become visible in the order of their ids.
type Cursor struct {
	WorkspaceID, Workspace string
	Log                    Log
	// Every row up to SentID has been sent, but for those in Running. They were passed over because they still ran.
	SentID  int64
	Running []int64
	// LastID is the log's end.
	LastID int64
}

var sentLogs = []Log{LogActions, LogReaders, LogAdmin}

var tables = map[Log]bun.Safe{LogActions: "ai_actions", LogReaders: "mcp_request_events", LogAdmin: "admin_events"}

// behind returns the cursors that have rows to send. A log without a cursor is sent from its start.
func (cs *Cursors) behind(ctx context.Context) (behind []Cursor, err error) {
	const statement = `SELECT * FROM (SELECT w.id AS workspace_id, w.name AS workspace, ?0 AS log,
		COALESCE(c.sent_id, 0) AS sent_id, COALESCE(c.running, '[]') AS running,
		COALESCE((SELECT MAX(id) FROM ?1 WHERE workspace_id = w.id), 0) AS last_id
		FROM workspaces w LEFT JOIN log_cursors c ON c.workspace_id = w.id AND c.log = ?0) ends
		WHERE last_id > sent_id OR running <> '[]'`
	for _, log := range sentLogs {
		var found []Cursor
		if err := cs.db.NewRaw(statement, log, tables[log]).Scan(ctx, &found); err != nil {
			return nil, err
		}
		behind = append(behind, found...)
	}
	return behind, nil
}

// Due takes the turn if it is free, and returns the cursors that have rows to send. Without the turn there are none.
func (cs *Cursors) Due(ctx context.Context) ([]Cursor, error) {
	if hasTurn, err := cs.takeTurn(ctx); err != nil || !hasTurn {
		return nil, err
	}
	return cs.behind(ctx)
}

func (cs *Cursors) takeTurn(ctx context.Context) (bool, error) {
	var holder string
	const live = "SELECT COALESCE((SELECT id FROM replicas WHERE id = replica_id), '') FROM log_sender"
	if err := cs.db.NewRaw(live).Scan(ctx, &holder); err != nil || holder != "" {
		return holder == cs.replicaID, err
	}
	const take = "UPDATE log_sender SET replica_id = ? WHERE replica_id NOT IN (SELECT id FROM replicas)"
	taken, err := cs.db.WriteOne(ctx, take, cs.replicaID)
	return taken > 0, err
}

// Release gives up the turn, if this replica has it.
func (cs *Cursors) Release(ctx context.Context) error {
	_, err := cs.db.WriteOne(ctx, "UPDATE log_sender SET replica_id = '' WHERE replica_id = ?", cs.replicaID)
	return err
}

// Advance records that the batch was accepted, unless the turn has passed to another replica meanwhile.
func (cs *Cursors) Advance(ctx context.Context, batch Batch) (hasTurn bool, err error) {
	if len(batch.moved) == 0 {
		return true, nil
	}
	err = cs.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		const keep = "UPDATE log_sender SET replica_id = replica_id WHERE replica_id = ?"
		kept, err := models.RowsChanged(tx.ExecContext(ctx, keep, cs.replicaID))
		if hasTurn = kept > 0; !hasTurn {
			return err
		}
		values := make([]bun.TupleValues, len(batch.moved))
		for i, c := range batch.moved {
			values[i] = bun.Tuple([]any{c.WorkspaceID, c.Log, c.SentID, string(rawjson.Must(c.Running))})
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO log_cursors (workspace_id, log, sent_id, running) VALUES ?
			ON CONFLICT (workspace_id, log) DO UPDATE SET sent_id = excluded.sent_id, running = excluded.running`,
			bun.List(values))
		return err
	})
	return hasTurn, err
}

// SentThrough returns the id up to which all of a workspace's log has been sent.
func (cs *Cursors) SentThrough(ctx context.Context, workspaceID string, log Log) (int64, error) {
	var found []Cursor
	const statement = "SELECT sent_id, running FROM log_cursors WHERE workspace_id = ? AND log = ?"
	if err := cs.db.NewRaw(statement, workspaceID, log).Scan(ctx, &found); err != nil || len(found) == 0 {
		return 0, err
	}
	return slices.Min(append(found[0].Running, found[0].SentID+1)) - 1, nil
}

// PassedByPurge returns the cursors whose next rows have been purged. Only a server that sends no logs does that.
func (cs *Cursors) PassedByPurge(ctx context.Context) (passed []Cursor, err error) {
	err = cs.db.NewRaw(`SELECT w.name AS workspace, c.log, c.sent_id
		FROM log_cursors c JOIN workspaces w ON w.id = c.workspace_id
		WHERE c.sent_id < (SELECT removed_id FROM seals s WHERE s.workspace_id = c.workspace_id AND s.log = c.log
			ORDER BY through_id DESC, seq DESC LIMIT 1)`).Scan(ctx, &passed)
	return passed, err
}

// Backlog is the finished rows that wait to be sent.
type Backlog struct {
	Rows int64
	// Lag is the age of the oldest that no cursor has passed.
	Lag time.Duration
}

// Backlog measures it over all workspaces and logs.
func (cs *Cursors) Backlog(ctx context.Context) (backlog Backlog, err error) {
	behind, err := cs.behind(ctx)
	if err != nil {
		return backlog, err
	}
	for _, c := range behind {
		rows, oldest, err := cs.backlogOf(ctx, c)
		if err != nil {
			return backlog, err
		}
		backlog.Rows += rows
		if len(oldest) > 0 {
			backlog.Lag = max(backlog.Lag, time.Since(oldest[0]))
		}
	}
	return backlog, nil
}

// backlogOf counts by the indexes alone, since a backlog may be the whole trail.
func (cs *Cursors) backlogOf(ctx context.Context, c Cursor) (rows int64, oldest []time.Time, err error) {
	running := bun.Safe("status = 'running'")
	if c.Log == LogAdmin {
		running = "FALSE"
	}
	args := []any{tables[c.Log], c.WorkspaceID, c.SentID, running}
	const count = `SELECT (SELECT COUNT(*) FROM ?0 WHERE workspace_id = ?1 AND id > ?2)
		- (SELECT COUNT(*) FROM ?0 WHERE ?3 AND workspace_id || '' = ?1)`
	if err := cs.db.NewRaw(count, args...).Scan(ctx, &rows); err != nil {
		return 0, nil, err
	}
	const first = "SELECT created_at FROM ?0 WHERE workspace_id = ?1 AND id > ?2 AND NOT (?3) ORDER BY id LIMIT 1"
	err = cs.db.NewRaw(first, args...).Scan(ctx, &oldest)
	return rows + int64(len(c.Running)), oldest, err
}
