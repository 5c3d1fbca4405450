package guard

import (
	"context"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
)

// resumeInterval is how often a card with approvals is tried, in case a failure or a crash came between the last one and its run.
const resumeInterval = 5 * time.Second

// cardWatcher ends the cards that have expired, that have lost their access, or whose run was lost in a crash.
type cardWatcher struct {
	cards *Cards
	seen  map[string]watchedCard // by ref
}

type watchedCard struct {
	waits   validity // of the decision that let it wait
	triedAt time.Time
}

func (w *cardWatcher) watch(ctx context.Context) error {
	cards, err := approval.ListLive(ctx, w.cards.db)
	seen := make(map[string]watchedCard, len(cards))
	for _, live := range cards {
		var failure error
		last, known := w.seen[live.Ref]
		if !known || !live.Voted {
			last.triedAt = time.Now()
		}
		switch {
		case live.State == approval.Running && live.RunStatus != models.StatusRunning: // a run that ends as it should ends its card in the same commit
			failure = w.endLostRun(ctx, live)
		case live.State != approval.Open:
		case !known || !last.waits.holds(live.Version) || time.Now().After(live.ExpiresAt):
			var waiting *call
			if waiting, failure = w.cards.review(ctx, live.WorkspaceID, live.Ref); waiting != nil {
				last.waits = validity{waiting.snap.Workspace.Version, waiting.ruling.Until}
			}
		case time.Since(last.triedAt) > resumeInterval:
			last.triedAt = time.Now()
			w.cards.resuming.Join(live.Ref, func() error { return w.cards.resume(live.WorkspaceID, live.Ref) })
		}
		if err = errors.Join(err, failure); failure == nil {
			seen[live.Ref] = last
		}
	}
	w.seen = seen
	return err
}

func (w *cardWatcher) endLostRun(ctx context.Context, live approval.Live) error {
	card, err := approval.Get(ctx, w.cards.db, live.WorkspaceID, live.Ref)
	if err != nil {
		return err
	}
	if _, err := w.cards.guard.states.Current(ctx, live.WorkspaceID); err != nil { // for what its connection records
		return err
	}
	ending := approval.Ending{State: approval.Done, RunStatus: card.RunStatus, SealedPreview: w.cards.lastingPreview(card, "")}
	return ignoreMoved(w.cards.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return card.End(ctx, tx, ending) }))
}
