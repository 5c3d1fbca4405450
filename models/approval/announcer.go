package approval

import (
	"context"
	"slices"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Announcer words the notices of cards when they are sent, and reminds of cards that are about to expire.
type Announcer struct {
	DB *models.DB
	// State returns a workspace as it is now.
	State func(ctx context.Context, workspaceID string) (*policy.State, error)
}

// Describe is a notify.Describer.
func (a Announcer) Describe(ctx context.Context, topic notify.Topic) (notify.Message, error) {
	state, err := a.State(ctx, topic.WorkspaceID)
	if err != nil {
		return notify.Message{}, err
	}
	var cards []*Card
	err = selectCards(a.DB, &cards).
		Where("workspace_id = ? AND ref IN (?)", topic.WorkspaceID, bun.List(topic.Refs)).
		Order("expires_at", "ref").Scan(ctx)
	if err != nil {
		return notify.Message{}, err
	}
	w := wording{Topic: topic, state: state, now: models.Now()}
	cards = slices.DeleteFunc(cards, w.isOutdated)
	if len(cards) == 0 {
		return notify.Message{}, notify.ErrOutdated
	}
	return w.message(cards), nil
}
