package approval

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// ListOpen returns the workspace's cards that can still be decided, with their arguments, oldest first.
func ListOpen(ctx context.Context, q models.Querier, workspaceID string) (cards []*Card, err error) {
	err = selectCards(q, &cards).Column("sealed_arguments", "sealed_preview").
		Where("workspace_id = ? AND ended_at IS NULL AND state = ? AND expires_at > ?", workspaceID, Open, models.Now()).
		Order("created_at", "ref").Scan(ctx)
	return cards, err
}
