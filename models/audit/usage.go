package audit

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

type toolCount struct {
	ToolName string
	Calls    int64
}

// CallsByTool counts the calls of these tools since a moment.
func CallsByTool(ctx context.Context, q models.Querier, workspaceID string, tools []string, since time.Time) (map[string]int64, error) {
	var rows []toolCount
	err := q.NewRaw(`SELECT tool_name, COUNT(*) AS calls FROM ai_actions WHERE workspace_id = ?0 AND tool_name IN (?1)
		AND id >= (SELECT id FROM ai_actions WHERE workspace_id = ?0 AND created_at >= ?2 ORDER BY created_at LIMIT 1) GROUP BY tool_name`,
		workspaceID, bun.List(append(tools, "")), since).Scan(ctx, &rows)
	counts := map[string]int64{}
	for _, row := range rows {
		counts[row.ToolName] = row.Calls
	}
	return counts, err
}

// ToolsUsed names the tools that a user's agents got past the gates since a moment.
func ToolsUsed(ctx context.Context, q models.Querier, workspaceID, userID string, since time.Time) (tools []string, err error) {
	err = q.NewRaw("SELECT DISTINCT tool_name FROM ai_actions WHERE workspace_id = ? AND user_id = ? AND created_at >= ? AND gate = 0", workspaceID, userID, since).Scan(ctx, &tools)
	return tools, err
}

// UntrustedWindow is how long a read of untrusted content marks a grant. It marks a chat for good.
const UntrustedWindow = time.Hour

// UntrustedRead returns the ref of the latest read of untrusted content that still marks a grant, or with none a chat, or "".
func UntrustedRead(ctx context.Context, q models.Querier, grantID, sessionID string) (string, error) {
	var reads []models.Action
	query := q.NewSelect().Model(&reads).Column("ref", "created_at").Where("untrusted AND grant_id = ?", grantID).OrderExpr("id DESC").Limit(1)
	if grantID == "" {
		query.Where("session_id = ?", sessionID)
	}
	if err := query.Scan(ctx); err != nil || len(reads) == 0 || grantID != "" && time.Since(reads[0].CreatedAt) > UntrustedWindow {
		return "", err
	}
	return reads[0].Ref, nil
}

// Preceding returns the last calls that the same grant or chat made before a call, oldest first, without payloads. The call with the ref "also" is always among them.
func Preceding(ctx context.Context, q models.Querier, call *models.Action, also string, limit int64) (calls []*models.Action, err error) {
	earlier := q.NewSelect().Model((*models.Action)(nil)).Column("ref").
		Where("grant_id = ? AND id < ? AND NOT (preview AND approval_ref <> '')", call.GrantID, call.ID).OrderExpr("id DESC").Limit(limit)
	if call.GrantID == "" {
		earlier.Where("session_id = ?", call.SessionID)
	}
	var refs []string
	if err := earlier.Scan(ctx, &refs); err != nil {
		return nil, err
	}
	err = q.NewSelect().Model(&calls).ExcludeColumn("inputs_json", "result_json", "trace").Where("ref IN (?)", bun.List(append(refs, also))).Order("id").Scan(ctx)
	return calls, err
}

// ActionByRef returns a call whole. The caller decides who may see what of it.
func ActionByRef(ctx context.Context, q models.Querier, ref string) (*models.Action, error) {
	action := new(models.Action)
	err := q.NewSelect().Model(action).Where("ref = ?", ref).Scan(ctx)
	return action, models.OrNotFound(err, "the trail no longer holds the call %s", ref)
}
