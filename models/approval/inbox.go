package approval

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Tray is a part of a member's inbox.
type Tray string

// The trays.
const (
	ForMe   Tray = ""
	Mine    Tray = "mine"
	Decided Tray = "decided"
	All     Tray = "all"
	Waiting Tray = "waiting"
)

// Filter says which of the cards that a reader may know of to list.
type Filter struct {
	Tray          Tray
	Text          string // part of the ref, tool, user or client
	Like          *Card  // only the cards from its client for its tool
	Offset, Limit int
}

// namesReader is the condition that a card's needs name the reader: as the requester, by a role on another's card,
// or by what they hold on another's request.
func namesReader(state *policy.State, reader models.Actor) schema.QueryWithArgs {
	test := "deciders LIKE ? OR user_id <> ? AND (deciders IN (?)" + strings.Repeat(" OR ?", len(reader.Roles)) + ")"
	keys := bun.List(append(state.RequestKeys(reader), ""))
	values := []any{"%" + reader.UserID + "%", reader.UserID, keys} // bun's own type for arguments
	for _, role := range reader.Roles {
		values = append(values, bun.SafeQuery("access_request IS NULL AND deciders LIKE ?", "%"+role.ID+"%"))
	}
	return bun.SafeQuery(test, values...)
}

func (f Filter) apply(query *bun.SelectQuery, state *policy.State, reader models.Actor) *bun.SelectQuery {
	query.Where("workspace_id = ?", state.Workspace.ID)
	switch f.Tray {
	case ForMe:
		query.Where("ended_at IS NULL AND state = ? AND expires_at > ?", Open, models.Now()).Where("?", namesReader(state, reader)).
			Where("NOT EXISTS (SELECT 1 FROM approval_votes v WHERE v.ref = card.ref AND v.user_id = ?)", reader.UserID)
	case Waiting:
		query.Where("ended_at IS NULL AND state = ?", Open)
	case Mine:
		query.Where("user_id = ?", reader.UserID)
	case Decided:
		query.Where("state <> ?", Open)
	}
	if !reader.Can(models.AuditRead) {
		query.Where("user_id = ? OR ?", reader.UserID, namesReader(state, reader))
	}
	if text := strings.TrimSpace(f.Text); text != "" {
		query.Where(`LOWER(ref || ' ' || tool_name || ' ' || user_email || ' ' || client) LIKE LOWER(?) ESCAPE '\'`, "%"+models.EscapeLike(text)+"%")
	}
	if f.Like != nil {
		query.Where("holder = ? AND tool_name = ?", f.Like.Holder, f.Like.ToolName)
	}
	return query
}

// Count counts the cards that the filter matches.
func Count(ctx context.Context, q models.Querier, state *policy.State, reader models.Actor, filter Filter) (int, error) {
	count, err := filter.apply(q.NewSelect().Model((*Card)(nil)), state, reader).Count(ctx)
	return int(count), err
}

// List returns a page of cards: those for the reader soonest to expire first.
// Of others, those that have not ended come first, and then the last to end.
func List(ctx context.Context, q models.Querier, state *policy.State, reader models.Actor, filter Filter) (cards []*Card, err error) {
	query := filter.apply(selectCards(q, &cards), state, reader)
	if filter.Tray == ForMe {
		query.Order("expires_at")
	} else {
		query.OrderExpr("ended_at IS NULL DESC, CASE WHEN state = ? THEN expires_at ELSE ended_at END DESC", Expired)
	}
	err = query.Order("created_at DESC").Offset(int64(filter.Offset)).Limit(int64(filter.Limit)).Scan(ctx)
	return cards, err
}

func (f Filter) selectGroups(q models.Querier, state *policy.State, reader models.Actor) *bun.SelectQuery {
	return f.apply(q.NewSelect().Model((*Card)(nil)), state, reader).
		Column("holder", "tool_name").Group("holder", "tool_name")
}

// CountRows counts what ListRows pages through.
func CountRows(ctx context.Context, q models.Querier, state *policy.State, reader models.Actor, filter Filter) (int, error) {
	if filter.Tray != ForMe {
		return Count(ctx, q, state, reader, filter)
	}
	count, err := q.NewSelect().TableExpr("(?) AS kinds", filter.selectGroups(q, state, reader)).Count(ctx)
	return int(count), err
}

// ListRows returns a page of the inbox. Of the cards for the reader, those from one client for one tool share a row,
// so that a busy client pushes no other off the page. Any other card has a row of its own.
func ListRows(
	ctx context.Context, q models.Querier, state *policy.State, reader models.Actor, filter Filter,
) (rows [][]*Card, err error) {
	if filter.Tray != ForMe {
		cards, err := List(ctx, q, state, reader, filter)
		return slices.Collect(slices.Chunk(cards, 1)), err
	}
	page := filter.selectGroups(q, state, reader).OrderExpr("MIN(expires_at), holder, tool_name").
		Offset(int64(filter.Offset)).Limit(int64(filter.Limit))
	var cards []*Card
	err = filter.apply(selectCards(q, &cards), state, reader).Where("(holder, tool_name) IN (?)", page).
		Order("expires_at", "created_at").Scan(ctx)
	for _, card := range cards {
		if i := slices.IndexFunc(rows, func(row []*Card) bool { return row[0].IsLike(card) }); i >= 0 {
			rows[i] = append(rows[i], card)
		} else {
			rows = append(rows, []*Card{card})
		}
	}
	return rows, err
}

// LoadPayloads gives listed cards their previews, and their arguments if those are within the limit.
// A preview comes with its stamp, since it may have been replaced meanwhile.
func LoadPayloads(ctx context.Context, q models.Querier, cards []*Card, limit int) error {
	byRef := map[string]*Card{"": nil}
	for _, card := range cards {
		byRef[card.Ref] = card
	}
	var loaded []*Card
	err := q.NewRaw(`SELECT ref, preview_stamp, sealed_preview, COALESCE(LENGTH(sealed_arguments), 0) AS argument_bytes,
		CASE WHEN LENGTH(sealed_arguments) <= ? THEN sealed_arguments END AS sealed_arguments,
		COALESCE((SELECT inputs_json FROM ai_actions WHERE ref = card.ref AND card.ended_at IS NOT NULL), '') AS recorded_arguments
		FROM approvals card WHERE ref IN (?)`, limit, bun.List(slices.Collect(maps.Keys(byRef)))).Scan(ctx, &loaded)
	for _, payloads := range loaded {
		card := byRef[payloads.Ref]
		card.PreviewStamp, card.SealedPreview = payloads.PreviewStamp, payloads.SealedPreview
		card.ArgumentBytes, card.SealedArguments = payloads.ArgumentBytes, payloads.SealedArguments
		card.RecordedArguments = payloads.RecordedArguments
	}
	return err
}

// SignedVotes returns the approvals of the workspace's cards that claim a signature, and were given after that moment.
func SignedVotes(ctx context.Context, q models.Querier, workspaceID string, after time.Time) (votes []*Vote, err error) {
	err = q.NewSelect().Model(&votes).Where("signature <> '' AND created_at > ?", after).
		Where("ref IN (SELECT ref FROM approvals WHERE workspace_id = ?)", workspaceID).Scan(ctx)
	return votes, err
}

// VotesOn returns the approvals that were given on some cards, oldest first.
func VotesOn(ctx context.Context, q models.Querier, refs []string) (votes []*Vote, err error) {
	err = q.NewSelect().Model(&votes).Where("ref IN (?)", bun.List(append(refs, ""))).Order("created_at").Scan(ctx)
	return votes, err
}
