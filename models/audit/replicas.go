package audit

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

const (
	// BeatInterval is how often a replica says that it is alive.
	BeatInterval = 5 * time.Second
	// missedBeats is for how many of this replica's beats another may be silent, before its running calls count as lost.
	missedBeats = 6
	beatTimeout = 2 * BeatInterval
)

// Heart keeps this replica's running calls its own, and marks those of dead ones as unknown. They are never retried.
//
// Silence is counted in beats that reached the database, and not read off a clock. After an outage of the
// database every replica's last beat is old, and so it looks to a replica whose clock is ahead.
type Heart struct {
	writer *Writer
	others map[string]replica // as of the last beat
}

type replica struct {
	ID     string
	SeenAt time.Time
	missed int
}

// Recover makes the first beat. A SQLite file has one server, so whatever still runs there was left by a crash.
func (w *Writer) Recover(ctx context.Context) (*Heart, error) {
	if !models.IsPostgres(w.db) {
		if _, err := w.db.WriteOne(ctx, "DELETE FROM replicas"); err != nil {
			return nil, err
		}
	}
	heart := &Heart{writer: w}
	return heart, heart.Beat(ctx)
}

// Beat is to be called every BeatInterval, by one goroutine.
func (h *Heart) Beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, beatTimeout)
	defer cancel()
	lost := Result{Code: policy.CodeUpstreamError, Message: "The gateway stopped while this call was running, so its outcome is not known."}
	before, now := h.others, map[string]replica{}
	h.others = nil // a beat that fails starts the count again
	err := h.writer.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		var others []replica
		if err := tx.NewRaw("SELECT id, seen_at FROM replicas WHERE id <> ? ORDER BY id", h.writer.replicaID).Scan(ctx, &others); err != nil {
			return err
		}
		for _, other := range others {
			if last := before[other.ID]; last.SeenAt.Equal(other.SeenAt) {
				other.missed = last.missed + 1
			}
			if now[other.ID] = other; other.missed < missedBeats {
				continue
			}
			if _, err := tx.ExecContext(ctx, "DELETE FROM replicas WHERE id = ? AND seen_at = ?", other.ID, other.SeenAt); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO replicas (id, seen_at) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at", h.writer.replicaID, models.Now())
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
	if err == nil {
		h.others = now
	}
	return err
}
