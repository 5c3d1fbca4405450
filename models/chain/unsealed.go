package chain

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// Unsealed counts every workspace's rows that are newer than its chain, by log.
func Unsealed(ctx context.Context, q models.Querier) (map[string]int64, error) {
	workspaces, err := models.ListWorkspaces(ctx, q)
	if err != nil {
		return nil, err
	}
	counts := map[string]int64{}
	for _, l := range logs {
		counts[l.name] = 0
		for _, workspace := range workspaces {
			p := place{workspace.ID, l}
			newest, err := p.sealBefore(ctx, q, nil)
			if err != nil {
				return nil, err
			}
			newer, err := p.countAfter(ctx, q, newest.ThroughID)
			if err != nil {
				return nil, err
			}
			counts[l.name] += newer
		}
	}
	return counts, nil
}

func (p place) countAfter(ctx context.Context, q models.Querier, id int64) (count int64, err error) {
	err = q.NewRaw("SELECT COUNT(*) FROM "+p.table+" WHERE workspace_id = ? AND id > ?", p.workspaceID, id).Scan(ctx, &count)
	return count, err
}
