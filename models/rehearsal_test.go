package models_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	. "github.com/behalf-gateway/behalf/models/dbtest"
)

func count(t *testing.T, q models.Querier, rows string) (found int) {
	t.Helper()
	Must(t, q.NewRaw("SELECT COUNT(*) FROM "+rows).Scan(t.Context(), &found))
	return found
}

func TestARehearsalActsLikeAChangeAndTakesNoLock(t *testing.T) {
	w := New(t)
	editor := w.Member("editor")
	w.Change(func(ctx context.Context, c *models.Change) error { return c.PauseMember(ctx, editor, models.PauseAll) })
	remove := func(c *models.Change) error {
		err := c.RemoveMember(t.Context(), editor)
		Equal(t, "members", count(t, c, "members"), len(Roles)-1)
		Equal(t, "rows that go with a member", count(t, c, "member_pauses"), 0)
		Equal(t, "it reads the history", count(t, c, "access_history") > 0, true)
		return err
	}
	w.Unchanged("a rehearsal", func() {
		w.Write(func(ctx context.Context, _ models.Querier) error {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Second) // it would wait for this write for ever
			defer cancel()
			return w.DB.Rehearse(ctx, models.DefaultWorkspace, Operator, remove)
		})
		err := w.DB.Rehearse(t.Context(), models.DefaultWorkspace, w.Actor("viewer"), func(c *models.Change) error {
			return c.RemoveMember(t.Context(), editor)
		})
		Equal(t, "a viewer is refused", models.HasCode(err, models.CodeForbidden), true)
		Must(t, w.DB.Rehearse(t.Context(), "new", Operator, func(*models.Change) error { return nil }))
	})
}

func TestARehearsalThatWritesAnUncopiedTableKeepsNothing(t *testing.T) {
	w := New(t)
	left := -1
	w.Unchanged("a rehearsal", func() {
		Must(t, w.DB.Rehearse(t.Context(), models.DefaultWorkspace, Operator, func(c *models.Change) error {
			_, err := c.ExecContext(t.Context(), "DELETE FROM access_history")
			left = count(t, c, "access_history")
			return err
		}))
	})
	Equal(t, "rows that it saw", left, 0)
	Equal(t, "the database seems full", w.DB.RefusesWrites(), false)
}

func TestNoForeignKeyLeadsOutOfARehearsalsCopy(t *testing.T) {
	w := New(t)
	var keys []struct{ Child, Parent string }
	Must(t, w.DB.NewRaw(`SELECT s.name AS child, k."table" AS parent
		FROM sqlite_schema s, pragma_foreign_key_list(s.name) k WHERE s.type = 'table'`).Scan(t.Context(), &keys))
	var copied []string
	Must(t, w.DB.Rehearse(t.Context(), models.DefaultWorkspace, Operator, func(c *models.Change) error {
		return c.NewRaw("SELECT name FROM main.sqlite_schema WHERE type = 'table'").Scan(t.Context(), &copied)
	}))
	Equal(t, "the trail is copied", slices.Contains(copied, "ai_actions"), false)
	for _, key := range keys {
		isNeverDeleted := key.Parent == "users" || key.Parent == "workspaces"
		if !isNeverDeleted && slices.Contains(copied, key.Child) != slices.Contains(copied, key.Parent) {
			t.Errorf("%s refers to %s, and only one of them is copied", key.Child, key.Parent)
		}
	}
}

func TestAChangeThatIsNeededIsMadeOnTheStateAsItThenIs(t *testing.T) {
	w := New(t)
	editor, runs := w.Member("editor"), 0
	Must(t, w.DB.ChangeIfNeeded(t.Context(), models.DefaultWorkspace, Operator, func(c *models.Change) error {
		if runs++; runs == 1 {
			w.AddMember("editor", "support") // it holds no lock yet
		}
		return c.SetMember(t.Context(), editor.User, []string{"viewer"})
	}))
	events := w.Events("member.roles")
	Equal(t, "events", len(events), 2)
	Equal(t, "the last", events[len(events)-1].String(), "member.roles editor@example.com (roles: support → viewer)")
}

func TestAServersWriteOutwaitsACommandsLock(t *testing.T) {
	w := New(t)
	var path string
	Must(t, w.DB.NewRaw("SELECT file FROM pragma_database_list").Scan(t.Context(), &path))
	server, err := models.OpenSQLite(path)
	Must(t, err)
	defer func() { Must(t, server.Close()) }()
	Must(t, server.WatchWriteLock(t.Context()))
	written := make(chan error)
	w.Write(func(context.Context, models.Querier) error {
		go func() { written <- server.Write(t.Context(), func(context.Context, bun.Tx) error { return nil }) }()
		time.Sleep(100 * time.Millisecond) // longer than SQLite itself now waits
		return nil
	})
	Must(t, <-written)
}
