package audit

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// replicaTimeout is how long a replica may be silent before its running calls count as lost.
const replicaTimeout = 30 * time.Second

// Heartbeat says that this replica is alive, and marks the calls of dead ones as unknown. They are never retried.
func (w *Writer) Heartbeat(ctx context.Context) error {
	return w.heartbeat(ctx, models.Now().Add(-replicaTimeout))
}

// Recover is the first heartbeat. A SQLite file has one server, so whatever
// still runs there was left by a crash and need not wait for the timeout.
func (w *Writer) Recover(ctx context.Context) error {
	if models.IsPostgres(w.db) {
		return w.Heartbeat(ctx)
	}
	return w.heartbeat(ctx, models.Now())
}

func (w *Writer) heartbeat(ctx context.Context, deadBefore time.Time) error {
	lost := Result{Code: policy.CodeUpstreamError, Message: "The gateway stopped while this call was running, so its outcome is not known."}
	return w.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, "DELETE FROM replicas WHERE seen_at <= ?", deadBefore); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO replicas (id, seen_at) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at", w.replicaID, models.Now())
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, "UPDATE mcp_request_events SET status = ?, error = ? WHERE status = 'running' AND replica_id NOT IN (SELECT id FROM replicas)", models.StatusUnknown, lost.Code)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, "UPDATE ai_actions SET status = ?, error = ?, result_json = ? WHERE status = 'running' AND replica_id NOT IN (SELECT id FROM replicas)",
			models.StatusUnknown, lost.Code, Redactor{Limit: models.DefaultLimits().TrailPayloadBytes}.Result(lost))
		return err
	})
}
