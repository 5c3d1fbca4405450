package approval_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	. "github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
)

const (
	tick = time.Microsecond // the least time that is stored
	day  = 24 * time.Hour
)

type fixture struct{ *Workspace }

// run gives a subtest a workspace and a clock of its own, which only time.Sleep advances.
func run(t *testing.T, name string, test func(*testing.T, fixture)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) { test(t, fixture{New(t)}) })
	})
}

func (f fixture) state() *policy.State {
	f.T.Helper()
	state, err := new(registry.Registry).Load(f.T.Context(), f.DB, f.ID)
	Must(f.T, err)
	return state
}

func requesterNeed() models.Need {
	return models.Need{Rule: "ask the requester", Count: 1, Lifetime: time.Hour}
}

func (f fixture) approverNeed() models.Need {
	const role = "approver"
	return models.Need{Rule: "ask " + role, RoleID: f.Role(role).ID, Role: role, Count: 1, Lifetime: time.Hour}
}

// newCard is a member's call that is about to park.
func (f fixture) newCard(member string, needs ...models.Need) *approval.Card {
	ref := models.NewRef()
	return &approval.Card{
		Ref: ref, WorkspaceID: f.ID, UserID: f.Member(member).User.ID, UserEmail: Email(member), Client: "desk",
		Holder: "grant of " + member, ToolName: "files_write", Connection: "files", Digest: "call " + ref,
		Needs: needs, PreviewStamp: "shown", SealedArguments: []byte("arguments"), SealedPreview: []byte("preview"),
		CreatedAt: models.Now(),
	}
}

func (f fixture) tryPark(card *approval.Card) error {
	state := f.state()
	return f.Try(Operator, func(ctx context.Context, c *models.Change) error { return card.Park(ctx, c, state) })
}

func (f fixture) park(member string, needs ...models.Need) *approval.Card {
	f.T.Helper()
	card := f.newCard(member, needs...)
	Must(f.T, f.tryPark(card))
	return card
}

func (f fixture) stored(card *approval.Card) *approval.Card {
	f.T.Helper()
	stored, err := approval.Get(f.T.Context(), f.DB, f.ID, card.Ref)
	Must(f.T, err)
	return stored
}

// A move is one step of a card.
type move func(context.Context, *models.Change, *approval.Card) error

func claim(ctx context.Context, c *models.Change, card *approval.Card) error {
	return card.Claim(ctx, c, "run")
}

func collect(ctx context.Context, c *models.Change, card *approval.Card) error {
	return card.Collect(ctx, c)
}

func refresh(ctx context.Context, c *models.Change, card *approval.Card) error {
	return card.Refresh(ctx, c, new(policy.State), "shown anew", []byte("new preview"))
}

func vote(stamp string) move {
	return func(ctx context.Context, c *models.Change, card *approval.Card) error {
		return card.AddVote(ctx, c, stamp, approval.Vote{Comment: "fine", Signature: "an event"})
	}
}

func end(ending approval.Ending) move {
	return func(ctx context.Context, c *models.Change, card *approval.Card) error {
		return card.End(ctx, c, ending)
	}
}

func endAs(state approval.State) move { return end(approval.Ending{State: state}) }

func (f fixture) move(member string, card *approval.Card, step move) {
	f.T.Helper()
	Must(f.T, f.Try(f.Actor(member), func(ctx context.Context, c *models.Change) error { return step(ctx, c, card) }))
}

// refuse commits after the failed move, so that no rollback hides what it wrote.
func (f fixture) refuse(what string, card *approval.Card, step move) {
	f.T.Helper()
	f.Unchanged(what, func() {
		f.move("approver", card, func(ctx context.Context, c *models.Change, card *approval.Card) error {
			if err := step(ctx, c, card); !errors.Is(err, approval.ErrMoved) {
				f.T.Errorf("%s: got %v, want %v", what, err, approval.ErrMoved)
			}
			return nil
		})
	})
}

// bringTo moves an open card to a state.
func (f fixture) bringTo(card *approval.Card, state approval.State) *approval.Card {
	f.T.Helper()
	if state == approval.Running || state == approval.Done {
		f.move("approver", card, claim)
	}
	if state != approval.Open && state != approval.Running {
		f.move("approver", card, endAs(state))
	}
	return f.stored(card)
}

// notices returns the deliveries of one event about a card.
func (f fixture) notices(card *approval.Card, event string) []*notify.Delivery {
	f.T.Helper()
	all, err := notify.Recent(f.T.Context(), f.DB, f.ID)
	Must(f.T, err)
	return slices.DeleteFunc(all, func(d *notify.Delivery) bool { return d.Event != event || d.Path != card.Path() })
}

// told names the members and the webhooks that get an event about a card.
func (f fixture) told(card *approval.Card, event string) string {
	var names []string
	for _, delivery := range f.notices(card, event) {
		name := delivery.Channel
		if name == notify.Email {
			name, _, _ = strings.Cut(delivery.Target, "@")
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}
