package approval_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/models/dbtest"
)

func allow(ctx context.Context, c *models.Change, card *approval.Card) error {
	return card.Allow(ctx, c, "binding", []string{c.Actor.UserID})
}

func (f fixture) revoke(member, ref string) error {
	state := f.state()
	return f.Try(f.Actor(member), func(ctx context.Context, c *models.Change) error {
		return approval.RevokeAllowance(ctx, c, state, ref)
	})
}

func TestAnAllowance(t *testing.T) {
	run(t, "is for one holder and tool, and lasts an hour from when it is given", func(t *testing.T, f fixture) {
		card := f.park("editor", f.approverNeed())
		version := f.state().Workspace.Version
		time.Sleep(10 * time.Minute)
		f.move("approver", card, allow)
		Equal(t, "version", f.state().Workspace.Version, version+1)
		Equal(t, "admin events", len(f.Events("allowance.create")), 1)

		time.Sleep(time.Hour - tick)
		f.Unchanged("an early sweep", func() { Must(t, approval.SweepCards(t.Context(), f.DB)) })
		allowance := f.state().Allowances[0]
		Equal(t, "holder", allowance.Holder, "grant of editor")
		Equal(t, "tool", allowance.ToolName, "files_write")
		Equal(t, "binding", allowance.Binding, "binding")
		Equal(t, "approvers", strings.Join(allowance.Approvers, " "), f.Member("approver").User.ID)

		time.Sleep(tick)
		Equal(t, "allowances after an hour", len(f.state().Allowances), 0)
		time.Sleep(tick)
		Must(t, approval.SweepCards(t.Context(), f.DB))
		rows, err := f.DB.NewSelect().Model(allowance).Count(t.Context())
		Must(t, err)
		Equal(t, "rows after a sweep", rows, 0)
	})
}

func TestWhoMayRevokeAnAllowance(t *testing.T) {
	for member, may := range map[string]bool{
		"editor":   true, // its user
		"approver": true, // gave it
		"ana":      true, // could have given it
		"admin":    true, // manages clients
		"viewer":   false,
		"support":  false,
	} {
		run(t, member, func(t *testing.T, f fixture) {
			f.AddMember("ana", "approver")
			other := f.park("editor", f.approverNeed())
			card := f.park("editor", f.approverNeed())
			f.move("approver", other, allow)
			f.move("approver", card, allow)
			if may {
				Must(t, f.revoke(member, card.Ref))
				left := f.state().Allowances
				Equal(t, "only the other is left", len(left) == 1 && left[0].Ref == other.Ref, true)
				Equal(t, "on the record", f.Events("allowance.revoke")[0].Actor, Email(member))
			}
			// One that is not theirs gets the same answer as one that has ended.
			f.Unchanged("a refused revocation", func() {
				Equal(t, "not found", models.HasCode(f.revoke(member, card.Ref), models.CodeNotFound), true)
			})
		})
	}
}
