package web

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// The demo's week is real calls, whose rows are given earlier times before anything seals or counts them.

// storyMark says that what happened from one real moment on is dated from another.
type storyMark struct{ real, dated time.Time }

// storyMarks is in the order of time, and is never empty.
type storyMarks []storyMark

func (marks storyMarks) dated(moment time.Time) time.Time {
	later := slices.IndexFunc(marks, func(mark storyMark) bool { return mark.real.After(moment) })
	if later < 0 {
		later = len(marks)
	}
	mark := marks[max(later-1, 0)]
	return mark.dated.Add(moment.Sub(mark.real)).UTC()
}

type timeColumn struct{ table, name bun.Ident }

// eventTimes is the columns that say when something in the story happened.
var eventTimes = []timeColumn{
	{"workspaces", "created_at"}, {"users", "created_at"}, {"members", "created_at"}, {"connections", "created_at"},
	{"grants", "created_at"}, {"bots", "created_at"}, {"bans", "created_at"}, {"bans", "lifted_at"},
	{"ai_actions", "created_at"}, {"admin_events", "created_at"}, {"approval_votes", "created_at"},
	{"approvals", "created_at"}, {"approvals", "ended_at"}, {"pages", "edited_at"}, {"pages", "live_at"},
	{"suggestions", "created_at"},
}

// eventMicroseconds is those that hold a number.
var eventMicroseconds = []timeColumn{{"access_history", "opened_at"}, {"access_history", "closed_at"}}

// shortLived is the tables whose rows would have lapsed by the next scene.
var shortLived = []bun.Ident{"counted_calls", "limit_episodes", "previews"}

// backdate dates all that has happened since a real moment by the marks.
func backdate(ctx context.Context, db *models.DB, since time.Time, marks storyMarks) error {
	datedMicroseconds := func(moment int64) int64 { return marks.dated(time.UnixMicro(moment)).UnixMicro() }
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		for _, column := range eventTimes {
			if err := rewriteColumn(ctx, tx, column, since, marks.dated); err != nil {
				return err
			}
		}
		for _, column := range eventMicroseconds {
			if err := rewriteColumn(ctx, tx, column, since.UnixMicro(), datedMicroseconds); err != nil {
				return err
			}
		}
		for _, table := range shortLived {
			if _, err := tx.ExecContext(ctx, "DELETE FROM ?", table); err != nil {
				return err
			}
		}
		return nil
	})
}

func rewriteColumn[T time.Time | int64](ctx context.Context, tx bun.Tx, c timeColumn, since T, dated func(T) T) error {
	var moments []T
	err := tx.NewRaw("SELECT DISTINCT ?1 FROM ?0 WHERE ?1 >= ?2", c.table, c.name, since).Scan(ctx, &moments)
	if err != nil {
		return err
	}
	for _, moment := range moments {
		const move = "UPDATE ?0 SET ?1 = ?2 WHERE ?1 = ?3"
		if _, err := tx.ExecContext(ctx, move, c.table, c.name, dated(moment), moment); err != nil {
			return err
		}
	}
	return nil
}
