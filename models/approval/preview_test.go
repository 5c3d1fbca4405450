package approval_test

import (
	"context"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/models/dbtest"
)

func (f fixture) issue() *approval.Permit {
	f.T.Helper()
	Must(f.T, approval.Issue(f.T.Context(), f.DB, f.ID, "grant", "call", "shown"))
	return f.latest("grant", "call")
}

func (f fixture) latest(grant, call string) *approval.Permit {
	f.T.Helper()
	permit, err := approval.Latest(f.T.Context(), f.DB, grant, call)
	Must(f.T, err)
	return permit
}

func (f fixture) use(permit *approval.Permit, ref string) bool {
	f.T.Helper()
	used, err := permit.Use(f.T.Context(), f.DB, ref)
	Must(f.T, err)
	return used
}

func (f fixture) pass(permit *approval.Permit, from, to string) bool {
	f.T.Helper()
	passed, err := permit.Pass(f.T.Context(), f.DB, from, to)
	Must(f.T, err)
	return passed
}

// record puts a call in the trail.
func (f fixture) record(action models.Action) {
	f.T.Helper()
	action.WorkspaceID, action.CreatedAt = f.ID, models.Now()
	f.Write(func(ctx context.Context, tx models.Querier) error {
		_, err := tx.NewInsert().Model(&action).Exec(ctx)
		return err
	})
}

func TestAPermit(t *testing.T) {
	run(t, "is for one call under one grant", func(t *testing.T, f fixture) {
		permit := f.issue()
		Equal(t, "stamp", permit.Stamp, "shown")
		Equal(t, "void", permit.IsVoid(), false)
		Equal(t, "age", time.Since(permit.IssuedAt()), 0)
		Equal(t, "another grant's", f.latest("another grant", "call"), nil)
		Equal(t, "another call's", f.latest("grant", "another call"), nil)
	})
	run(t, "is used once, and keeps its run's outcome", func(t *testing.T, f fixture) {
		permit := f.issue()
		time.Sleep(time.Minute)
		f.record(models.Action{Ref: "first", Status: models.StatusAutoRun})
		Equal(t, "the first use", f.use(permit, "first"), true)
		Must(t, permit.KeepReply(t.Context(), f.DB, []byte("reply")))
		time.Sleep(time.Minute)
		f.Unchanged("a second use", func() { Equal(t, "the second use", f.use(permit, "second"), false) })

		Must(t, permit.Reload(t.Context(), f.DB))
		Equal(t, "run", permit.RunRef, "first")
		Equal(t, "status", permit.RunStatus, models.StatusAutoRun)
		Equal(t, "the run's age", time.Since(permit.RunAt), time.Minute)
		Equal(t, "reply", string(permit.SealedReply), "reply")
	})
	run(t, "gives way to a new preview, which can run again", func(t *testing.T, f fixture) {
		f.use(f.issue(), "first")
		next := f.issue()
		Equal(t, "run", next.RunRef, "")
		Equal(t, "its use", f.use(next, "second"), true)
	})
	run(t, "that is void runs nothing", func(t *testing.T, f fixture) {
		permit := f.issue()
		f.use(permit, "first")
		Must(t, permit.Void(t.Context(), f.DB))
		Equal(t, "void", f.latest("grant", "call").IsVoid(), true)
		Equal(t, "run", f.latest("grant", "call").RunRef, "")
		f.Unchanged("a void permit", func() {
			Equal(t, "its use", f.use(permit, "second"), false)
			Equal(t, "its passing", f.pass(permit, "first", "second"), false)
		})
	})
	run(t, "passes from each round once", func(t *testing.T, f fixture) {
		permit := f.issue()
		f.use(permit, "first")
		Must(t, permit.KeepReply(t.Context(), f.DB, []byte("a request for input")))
		Equal(t, "the first passing", f.pass(permit, "first", "second"), true)
		f.Unchanged("passing again", func() { Equal(t, "the second passing", f.pass(permit, "first", "x"), false) })
		Equal(t, "run", f.latest("grant", "call").RunRef, "second")
		Equal(t, "reply", string(f.latest("grant", "call").SealedReply), "")
		Equal(t, "the next round's passing", f.pass(permit, "second", "third"), true)
	})
}

func TestAPermitLastsAnHourFromItsLastStep(t *testing.T) {
	for name, steps := range map[string]func(fixture, *approval.Permit){
		"issued": func(fixture, *approval.Permit) {},
		"used": func(f fixture, permit *approval.Permit) {
			time.Sleep(59 * time.Minute)
			f.use(permit, "first")
		},
		"passed": func(f fixture, permit *approval.Permit) {
			f.use(permit, "first")
			time.Sleep(59 * time.Minute)
			f.pass(permit, "first", "second")
		},
	} {
		run(t, name, func(t *testing.T, f fixture) {
			empty := f.Dump()
			steps(f, f.issue())
			time.Sleep(60*time.Minute - tick)
			Must(t, approval.SweepPermits(t.Context(), f.DB))
			Equal(t, "valid at its last moment", f.latest("grant", "call") != nil, true)
			time.Sleep(tick)
			Equal(t, "after 60 minutes", f.latest("grant", "call"), nil)
			Must(t, approval.SweepPermits(t.Context(), f.DB))
			Equal(t, "a sweep leaves nothing of it", f.Dump() == empty, true)
		})
	}
}
