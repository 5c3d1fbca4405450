package audit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Page is a slice of a log from one of its rows on, so a deep page costs the same as the first.
type Page struct {
	Before int64 // newest first, from before the row with this id; 0 starts at the newest
	Size   int
}

// RevealAction returns a call with its payloads, and puts that on the record.
func RevealAction(ctx context.Context, c *models.Change, ref string) (*models.Action, error) {
	if err := c.Actor.Require(models.AuditPayloads); err != nil {
		return nil, err
	}
	action, err := FindAction(ctx, c, c.Workspace.ID, c.Actor, ref)
	if err != nil {
		return nil, err
	}
	return action, c.Note(ctx, "audit.reveal", action.Ref, nil, models.Fields{"user": action.UserEmail, "tool": action.ToolName})
}

// FindAction returns a call that the reader may know of, whole. Its payloads are for deciding it again, not for showing.
func FindAction(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, ref string) (*models.Action, error) {
	action, err := ActionByRef(ctx, q, strings.ToLower(models.Storable(ref)))
	if models.HasCode(err, models.CodeNotFound) || err == nil && (action.WorkspaceID != workspaceID || action.UserID != reader.UserID && !reader.Can(models.AuditRead)) {
		return nil, models.NotFound("no call that you may see has the ref %q", models.Clip(ref, 40))
	}
	return action, err
}

// searchLog searches a log that has no index of ours, by reading it from its newest row.
func searchLog[Row any](ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, s schema[Row], query Query, page Page, idOf func(Row) int64) (found []Row, err error) {
	f, err := s.compile(query)
	if err := cmp.Or(reader.Require(models.AuditRead), err); err != nil {
		return nil, err
	}
	for before := cmp.Or(page.Before, math.MaxInt64); len(found) < page.Size; {
		var rows []Row
		batch := q.NewSelect().Model(&rows).Where("workspace_id = ? AND id < ? AND created_at >= ?", workspaceID, before, f.Since).OrderExpr("id DESC").Limit(exportBatch)
		if err := batch.Scan(ctx); err != nil || len(rows) == 0 {
			return found, err
		}
		before = idOf(rows[len(rows)-1])
		found = append(found, slices.DeleteFunc(rows, func(row Row) bool { return !f.matches(row) })...)
	}
	return found[:page.Size], nil
}

// LogOf names the log, other than that of actions, in which the workspace is known to have this ref.
// It is "" if there is none, or if the reader may not see those logs.
func LogOf(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, ref string) Log {
	if !reader.Can(models.AuditRead) {
		return ""
	}
	for _, log := range []Log{LogAdmin, LogReaders} {
		query := q.NewSelect().TableExpr("?", tables[log]).Where("ref = ? AND workspace_id = ?", ref, workspaceID)
		if found, err := query.Exists(ctx); found && err == nil {
			return log
		}
	}
	return ""
}
