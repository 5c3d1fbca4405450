package guard

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
)

// WouldCancel returns, by ref, why each of the open cards that the state lets wait no longer would be cancelled.
// It asks what the watcher asks, of a state that need not be stored, and changes nothing.
func (cs *Cards) WouldCancel(ctx context.Context, state *policy.State, cards []*approval.Card) (map[string]string, error) {
	supposed, err := snapshot.Of(cs.key, state)
	if err != nil {
		return nil, err
	}
	reasons := map[string]string{}
	for _, card := range cards {
		var reason string
		if card.Access != nil {
			reason = whyRequestEnds(state, card, time.Now())
		} else if _, reason, err = cs.judge(ctx, card, supposed); err != nil {
			return nil, err
		}
		if reason != "" {
			reasons[card.Ref] = reason
		}
	}
	return reasons, nil
}
