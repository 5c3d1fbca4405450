package history

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
)

// eventsPerRead bounds the memory that a long admin log takes.
const eventsPerRead = 2000

// Reconstruct is the part of a migration that gives each older workspace its history, from its admin log.
func Reconstruct(ctx context.Context, tx bun.Tx) error {
	var workspaces []*models.Workspace
	err := tx.NewSelect().Model(&workspaces).
		Where("id IN (SELECT workspace_id FROM access_history_starts WHERE complete_since IS NULL)").Scan(ctx)
	if err != nil {
		return err
	}
	for _, workspace := range workspaces {
		if err := reconstruct(ctx, tx, workspace); err != nil {
			return fmt.Errorf("read the history of access in %s: %w", workspace.Name, err)
		}
	}
	return nil
}

func reconstruct(ctx context.Context, tx bun.Tx, workspace *models.Workspace) error {
	now := models.Now()
	start, isWhole, err := startOfLog(ctx, tx, workspace, now)
	if err != nil {
		return err
	}
	var users []*models.User
	if err := tx.NewSelect().Model(&users).Column("id", "email").Scan(ctx); err != nil {
		return err
	}
	r := newReplay(users, start.UnixMicro(), isWhole)
	if err := tx.NewRaw("SELECT user_id FROM sso_identities").Scan(ctx, &r.linked); err != nil {
		return err
	}
	for after := int64(0); ; {
		var events []*models.AdminEvent
		err := tx.NewSelect().Model(&events).Where("workspace_id = ? AND id > ?", workspace.ID, after).
			Where("action IN (?)", bun.List(replayedActions())).Order("id").Limit(eventsPerRead).Scan(ctx)
		if err != nil {
			return err
		}
		for _, event := range events {
			r.apply(event)
			after = event.ID
		}
		if len(events) < eventsPerRead {
			break
		}
	}
	var present []models.Fact
	for _, kind := range models.FactKinds {
		facts, err := models.PresentFacts(ctx, tx, workspace.ID, kind)
		if err != nil {
			return err
		}
		present = append(present, facts...)
	}
	records := r.finish(present, now.UnixMicro())
	for _, record := range records {
		record.WorkspaceID = workspace.ID
	}
	if err := models.InsertFacts(ctx, tx, records); err != nil {
		return err
	}
	const done = "UPDATE access_history_starts SET complete_since = ? WHERE workspace_id = ?"
	_, err = tx.ExecContext(ctx, done, timeOf(r.completeSince), workspace.ID)
	return err
}

// startOfLog is the moment from which the admin log has every event, and whether that is all of them.
func startOfLog(
	ctx context.Context, q models.Querier, workspace *models.Workspace, now time.Time,
) (start time.Time, isWhole bool, err error) {
	var first []*models.AdminEvent
	err = q.NewSelect().Model(&first).Where("workspace_id = ?", workspace.ID).Order("id").Limit(1).Scan(ctx)
	switch {
	case err != nil || len(first) == 0:
		return now, false, err
	case first[0].Action == "workspace.create":
		return workspace.CreatedAt, true, nil
	}
	cutoff, err := chain.WholeSince(ctx, q, workspace.ID, audit.LogAdmin)
	// One change's events share a time, so those just before the first may have had the same.
	return models.Earliest(cutoff, first[0].CreatedAt.Add(time.Microsecond)), false, err
}
