package audit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// ToolsUsed names the tools that a user's agents got past the gates since a moment, also as the steps of a card.
func ToolsUsed(ctx context.Context, q models.Querier, workspaceID, userID string, since time.Time) ([]string, error) {
	f, err := newFinder(q, workspaceID, models.Actor{UserID: userID}, Query{{Key: "gate", Value: "0"}}.During(Span{Since: since}))
	if err != nil {
		return nil, err
	}
	var tools []string
	// The concatenation has SQLite go by the index of cards' rows, which are few.
	err = q.NewRaw(`SELECT DISTINCT tool_name FROM ai_actions WHERE approval_ref > '' AND approval_ref <> ''
		AND workspace_id || '' = ? AND user_id = ? AND created_at >= ? AND gate = 0`, workspaceID, userID, since).Scan(ctx, &tools)
	if err != nil {
		return nil, err
	}
	// The trail is read before the index. In a change on PostgreSQL, a call may move from one to the other meanwhile.
	err = f.unindexed(ctx, func(entries []entry) error {
		for _, e := range entries {
			tools = append(tools, e.call.ToolName)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	cs, err := f.conditions(ctx)
	if err != nil {
		return nil, err
	}
	used, err := f.labels.read(ctx, "id IN (SELECT tool FROM ?)", f.source(cs, f.micros(), cs.narrowest))
	for _, tool := range used {
		tools = append(tools, tool.ToolName)
	}
	slices.Sort(tools)
	return slices.Compact(tools), err
}

// CallsByTool counts each tool's calls since a moment.
func CallsByTool(ctx context.Context, db *models.DB, workspaceID string, since time.Time) (map[string]int64, error) {
	calls := map[string]int64{}
	search := Search{workspaceID, models.Operator(models.SurfaceServer), Query{}.During(Span{Since: since})}
	err := search.read(ctx, db, func(ctx context.Context, f *finder) error {
		return f.cells(ctx, f.micros(), byTool, func(c cell) { calls[f.labels.byID[c.tool].ToolName] += c.calls })
	})
	return calls, err
}

// UntrustedWindow is how long a read of untrusted content marks a grant. It marks a chat for good.
const UntrustedWindow = time.Hour

// UntrustedRead returns the ref of the latest read of untrusted content that still marks a grant, or with none a chat, or "".
// With before, only the reads that came before the call of that ref count.
func UntrustedRead(ctx context.Context, q models.Querier, grantID, sessionID, before string) (string, error) {
	var reads []models.Action
	query := q.NewSelect().Model(&reads).Column("ref", "created_at").Where("untrusted AND grant_id = ?", grantID).OrderExpr("id DESC").Limit(1)
	if grantID == "" {
		query.Where("session_id = ?", sessionID)
	}
	if before != "" {
		query.Where("id < (SELECT id FROM ai_actions WHERE ref = ?)", before)
	}
	switch err := query.Scan(ctx); {
	case err != nil:
		return "", err
	case len(reads) == 0 && grantID == "":
		return purgedRead(ctx, q, sessionID)
	case len(reads) == 0 || grantID != "" && time.Since(reads[0].CreatedAt) > UntrustedWindow:
		return "", nil
	}
	return reads[0].Ref, nil
}

// purgedRead is the mark that a chat got when its read's row was purged, or "".
func purgedRead(ctx context.Context, q models.Querier, sessionID string) (ref string, err error) {
	chatID := strings.TrimPrefix(sessionID, "chat:")
	err = q.NewRaw("SELECT COALESCE(MAX(untrusted_ref), '') FROM chats WHERE id = ?", chatID).Scan(ctx, &ref)
	return ref, err
}

// ActionByRef returns a call whole. The caller decides who may see what of it.
func ActionByRef(ctx context.Context, q models.Querier, ref string) (*models.Action, error) {
	action := new(models.Action)
	err := q.NewSelect().Model(action).Where("ref = ?", ref).Scan(ctx)
	return action, models.OrNotFound(err, "the trail no longer holds the call %s", ref)
}
