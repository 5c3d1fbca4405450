package chain

import (
	"context"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
)

// WholeSince is the moment from which no purge has removed a row of the log. It is zero if none ever has.
func WholeSince(ctx context.Context, q models.Querier, workspaceID string, name audit.Log) (time.Time, error) {
	var removedID []int64
	err := q.NewRaw(`SELECT removed_id FROM seals WHERE workspace_id = ? AND log = ?
		ORDER BY through_id DESC, seq DESC LIMIT 1`, workspaceID, name).Scan(ctx, &removedID)
	if err != nil || len(removedID) == 0 || removedID[0] == 0 {
		return time.Time{}, err
	}
	// If a purge's own event has been purged, the admin log's purge came later, and so had a later cutoff.
	for _, target := range []audit.Log{name, audit.LogAdmin} {
		var events []*models.AdminEvent
		err := q.NewSelect().Model(&events).Where("workspace_id = ? AND action = 'audit.purge'", workspaceID).
			Where(`target = ? AND after_json LIKE '%"rows"%'`, target).OrderExpr("id DESC").Limit(1).Scan(ctx)
		if err != nil {
			return time.Time{}, err
		}
		if len(events) > 0 {
			return cutoffOf(events[0]), nil
		}
	}
	return models.Now(), nil
}

// cutoffOf reads what describePurge wrote, which leaves out the fraction of a second.
func cutoffOf(purge *models.AdminEvent) time.Time {
	_, text, _ := strings.Cut(purge.After["rows"], " from before ")
	cutoff, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return purge.CreatedAt
	}
	return cutoff.Add(time.Second)
}
