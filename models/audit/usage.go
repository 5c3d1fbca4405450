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
