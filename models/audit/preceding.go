package audit

import (
	"context"
	"maps"
	"slices"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// precedingPage is how many rows are read at a time. Most may be steps of cards, and no calls.
const precedingPage = 100

// earlierRows selects a page of a grant's or a chat's rows before an id: those that are indexed, and the newest.
const earlierRows = `id IN (
	SELECT id FROM (SELECT r.id FROM grant_rows r WHERE r.grant_id = ?0 AND r.id < ?2
		AND (?0 <> '' OR (SELECT session_id FROM ai_actions WHERE id = r.id) = ?1) ORDER BY r.id DESC LIMIT ?3) AS older
	UNION ALL
	SELECT id FROM ai_actions WHERE id >= (SELECT next_id FROM action_progress) AND id < ?2
		AND grant_id = ?0 AND (?0 <> '' OR session_id = ?1)
) ORDER BY id DESC LIMIT ?3`

// Preceding returns the last calls that the same grant or chat made before a call, oldest first, without payloads.
// One that had a card has that card's outcome. The row with the ref "also" is always among them.
func Preceding(
	ctx context.Context, q models.Querier, call *models.Action, also string, limit int,
) (rows []*models.Action, err error) {
	calls := map[string]*Call{}
	for before := call.ID; len(calls) < limit; {
		entries, err := readEntries(ctx, q, false, earlierRows, call.GrantID, call.SessionID, before, precedingPage)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			before = e.row.ID
			isCardRead := e.row.Preview && e.row.ApprovalRef != ""
			if e.isCall() && !isCardRead && len(calls) < limit {
				calls[e.row.Ref] = e.call
			}
		}
		if len(entries) < precedingPage {
			break
		}
	}
	refs := slices.AppendSeq([]string{also}, maps.Keys(calls))
	err = q.NewSelect().Model(&rows).ExcludeColumn("inputs_json", "result_json", "trace").
		Where("ref IN (?)", bun.List(refs)).Order("id").Scan(ctx)
	for _, row := range rows {
		if whole := calls[row.Ref]; whole != nil {
			row.Status, row.Error, row.Gate = whole.Status, whole.Error, whole.Gate
		}
	}
	return rows, err
}
