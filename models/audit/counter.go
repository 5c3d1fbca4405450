package audit

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Calls are counted against rules' limits in the commit of their rows, and so under the trail's lock: on SQLite by
// counter_sqlite.go, and on PostgreSQL by the function write_trail.
//
// A counter's calls are numbered. There is room for call n once call n-Calls has left the window, so a check reads
// two entries of an index, whatever the limit.

// Count is a limit that counts a call.
type Count struct {
	models.Over
	Counter string
	// Waived is true if the call may run past the limit. It is still counted.
	Waived bool
}

// FullError declines a row because limits have no room for its call. Nothing was written, or counted.
type FullError struct {
	// Until is when each has room again, by counter.
	Until map[string]time.Time
}

func (*FullError) Error() string { return "a limit has no room for the call" }

// Unwrap makes it a condition that was not met.
func (*FullError) Unwrap() error { return ErrUnmet }

// FullUntil returns when the limit has room for a call again, or the zero time if it has now.
func FullUntil(ctx context.Context, q models.Querier, count Count) (time.Time, error) {
	var endsAt int64
	err := q.NewRaw(`SELECT ends_at FROM counted_calls WHERE counter = ?0 AND ends_at > ?1
		AND seq = (SELECT MAX(seq) FROM counted_calls WHERE counter = ?0) + 1 - ?2`,
		count.Counter, time.Now().UnixMicro(), count.Calls).Scan(ctx, &endsAt)
	if errors.Is(err, sql.ErrNoRows) {
		return time.Time{}, nil
	}
	return time.UnixMicro(endsAt), err
}

// SweepCounts deletes the calls that have left their window. It looks for them in a read, which holds up no call.
func SweepCounts(ctx context.Context, db *models.DB) error {
	var ended []struct {
		Counter string
		Seq     int64
	}
	now := time.Now().UnixMicro()
	const find = "SELECT counter, MAX(seq) AS seq FROM counted_calls WHERE ends_at <= ? GROUP BY counter"
	if err := db.NewRaw(find, now).Scan(ctx, &ended); err != nil {
		return err
	}
	for some := range slices.Chunk(ended, maxBatch) {
		err := db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
			const sweep = "DELETE FROM counted_calls WHERE counter = ? AND seq <= ? AND ends_at <= ?"
			for _, last := range some {
				if _, err := tx.ExecContext(ctx, sweep, last.Counter, last.Seq, now); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
