package audit

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// reserveStatement adds a list of places, each of which is a counter, its turn in the list, the limit and its end.
// The offset keeps SQLite from merging the two queries, which would work out seq twice.
const reserveStatement = `INSERT INTO counted_calls (counter, seq, ends_at, room_at)
		SELECT counter, seq, ends_at, COALESCE((SELECT ends_at FROM counted_calls
			WHERE counter = place.counter AND seq = place.seq - place.calls), 0)
		FROM (SELECT value ->> 0 AS counter, CAST(value ->> 2 AS BIGINT) AS calls, CAST(value ->> 3 AS BIGINT) AS ends_at,
			CAST(value ->> 1 AS BIGINT) + COALESCE((SELECT MAX(seq) FROM counted_calls WHERE counter = value ->> 0), 0) AS seq
			FROM jsonb_each(?) LIMIT -1 OFFSET 0) place
		RETURNING counter, seq, room_at`

// reservation is the places that a batch holds in one counter. Those that it does not take are given back.
type reservation struct {
	limits []models.Over // that each place was reserved under
	first  int64         // the number of the first
	roomAt map[int64]int64
	taken  int
}

// reservations is a batch's, by counter.
type reservations struct {
	now       time.Time
	byCounter map[string]*reservation
}

// placesAtOnce keeps the pages that one statement changes under 64 KiB. Past that, SQLite would make a file to
// be able to undo it, in every commit.
const placesAtOnce = 8

// reserve counts all of a batch's calls at once, since nearly always all of them will run.
func (c *sqliteCommitter) reserve(ctx context.Context, tx bun.Tx, batch []*write) (reservations, error) {
	r := reservations{now: models.Now()}
	var counts []Count
	for _, item := range batch {
		counts = append(counts, item.counts...)
	}
	if counts == nil {
		return r, nil
	}
	r.byCounter = map[string]*reservation{}
	for some := range slices.Chunk(counts, placesAtOnce) {
		if err := r.add(ctx, tx.StmtContext(ctx, c.reserving), some); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (r reservations) add(ctx context.Context, reserving *sql.Stmt, counts []Count) error {
	var places []byte
	turns := map[string]int{}
	for _, count := range counts {
		held := r.byCounter[count.Counter]
		if held == nil {
			held = &reservation{roomAt: map[int64]int64{}}
			r.byCounter[count.Counter] = held
		}
		held.limits = append(held.limits, count.Over)
		turns[count.Counter]++
		counter, endsAt := rawjson.String(count.Counter), r.now.Add(count.Per).UnixMicro()
		places = fmt.Appendf(places, ",[%s,%d,%d,%d]", counter, turns[count.Counter], count.Calls, endsAt)
	}
	rows, err := reserving.QueryContext(ctx, "["+string(places[1:])+"]")
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	for rows.Next() {
		var counter string
		var seq, roomAt int64
		if err := rows.Scan(&counter, &seq, &roomAt); err != nil {
			return err
		}
		held := r.byCounter[counter]
		held.roomAt[seq] = roomAt
		if held.first == 0 || seq < held.first {
			held.first = seq
		}
	}
	return rows.Err()
}

// check returns an error unless each counter's next place is free to take.
func (r reservations) check(counts []Count) error {
	var full map[string]time.Time
	for _, count := range counts {
		held := r.byCounter[count.Counter]
		if held.limits[held.taken] != count.Over {
			return ErrStale // the rule was changed between two decisions of this batch
		}
		roomAt := time.UnixMicro(held.roomAt[held.first+int64(held.taken)])
		if held.taken >= count.Calls {
			roomAt = r.now.Add(count.Per) // this batch alone has filled the window
		}
		if count.Waived || !roomAt.After(r.now) {
			continue
		}
		if full == nil {
			full = map[string]time.Time{}
		}
		full[count.Counter] = roomAt
	}
	if full != nil {
		return &FullError{full}
	}
	return nil
}

func (r reservations) take(counts []Count) {
	for _, count := range counts {
		r.byCounter[count.Counter].taken++
	}
}

// giveBack deletes the places of the calls that were left out, so that a refusal does not prolong a wait.
func (r reservations) giveBack(ctx context.Context, tx bun.Tx) error {
	for counter, held := range r.byCounter {
		if held.taken == len(held.limits) {
			continue
		}
		const unused = "DELETE FROM counted_calls WHERE counter = ? AND seq >= ?"
		if _, err := tx.ExecContext(ctx, unused, counter, held.first+int64(held.taken)); err != nil {
			return err
		}
	}
	return nil
}
