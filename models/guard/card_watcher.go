package guard

import (
	"context"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
)

// A card with approvals is tried again, in case a failure or a crash came between the last one and its run.
// Each try of one that could not be checked costs a recorded read, so those grow rarer.
const (
	resumeInterval        = 5 * time.Second
	slowestResumeInterval = 5 * time.Minute
)

// cardWatcher ends the cards that have expired, that have lost their access, or whose run was lost in a crash.
type cardWatcher struct {
	cards *Cards
	seen  map[string]watchedCard // by ref
}

type watchedCard struct {
	waits   validity // of the decision that let it wait
	triedAt time.Time
	// patience is how long after that it is tried again.
	patience time.Duration
}

// hasNewRoom reports whether the limit that held the card has had room since it was tried.
// Other calls would soon take it.
func (last watchedCard) hasNewRoom(live approval.Live) bool {
	return live.LimitedUntil.After(last.triedAt) && time.Now().After(live.LimitedUntil)
}

func (w *cardWatcher) watch(ctx context.Context) error {
	cards, err := approval.ListLive(ctx, w.cards.db)
	seen := make(map[string]watchedCard, len(cards))
	due := map[string][]approval.Live{} // by holder
	for _, live := range cards {
		var failure error
		last, known := w.seen[live.Ref]
		if _, isQueued := w.cards.queued.Load(live.Ref); !known || !live.Voted || isQueued {
			last.triedAt = time.Now()
		}
		if !known || !live.Unchecked {
			last.patience = resumeInterval
		}
		switch {
		case live.State == approval.Running && live.RunStatus != models.StatusRunning: // a run that ends as it should ends its card in the same commit
			failure = w.endLostRun(ctx, live)
		case live.State != approval.Open:
		case !known || !last.waits.holds(live.Version) || time.Now().After(live.ExpiresAt):
			_, last.waits, failure = w.cards.review(ctx, live.WorkspaceID, live.Ref)
		case time.Since(last.triedAt) > last.patience || last.hasNewRoom(live):
			last.triedAt, last.patience = time.Now(), min(2*last.patience, slowestResumeInterval)
			due[live.Holder] = append(due[live.Holder], live)
		}
		if err = errors.Join(err, failure); failure == nil {
			seen[live.Ref] = last
		}
	}
	w.seen = seen
	for _, theirs := range due {
		refs := make([]string, len(theirs))
		for i, live := range theirs {
			refs[i] = live.Ref
		}
		w.cards.resumeInTurn(theirs[0].WorkspaceID, "", refs)
	}
	return err
}

func (w *cardWatcher) endLostRun(ctx context.Context, live approval.Live) error {
	card, err := approval.Get(ctx, w.cards.db, live.WorkspaceID, live.Ref)
	if err != nil {
		return err
	}
	state, err := w.cards.guard.State(ctx, live.WorkspaceID)
	if err != nil {
		return err
	}
	ending := approval.Ending{State: approval.Done, RunStatus: card.RunStatus}
	ending.SealedPreview, _ = w.cards.lastingPreview(state, card, "")
	return ignoreMoved(w.cards.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return card.End(ctx, tx, ending) }))
}
