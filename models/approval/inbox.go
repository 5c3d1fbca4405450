package approval

import (
	"context"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/behalf-gateway/behalf/models"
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
	Offset, Limit int
}

// namesReader is the condition that a card's needs name the reader: as the requester, or by a role on another's card.
func namesReader(reader models.Actor) schema.QueryWithArgs {

	test := "deciders LIKE ? OR user_id <> ? AND (FALSE" + strings.Repeat(" OR ?", len(reader.Roles)) + ")"
	values := []any{"%" + reader.UserID + "%", reader.UserID} // bun's own type for arguments
	for _, role := range reader.Roles {
		values = append(values, bun.SafeQuery("deciders LIKE ?", "%"+role.ID+"%"))
	}
	return bun.SafeQuery(test, values...)
}

func (f Filter) apply(query *bun.SelectQuery, workspaceID string, reader models.Actor) *bun.SelectQuery {
	query.Where("workspace_id = ?", workspaceID)
	switch f.Tray {
	case ForMe:
		query.Where("ended_at IS NULL AND state = ? AND expires_at > ?", Open, models.Now()).Where("?", namesReader(reader)).
			Where("NOT EXISTS (SELECT 1 FROM approval_votes v WHERE v.ref = card.ref AND v.user_id = ?)", reader.UserID).Order("expires_at")
	case Waiting:
		query.Where("ended_at IS NULL AND state = ?", Open)
	case Mine:
		query.Where("user_id = ?", reader.UserID)
	case Decided:
		query.Where("state <> ?", Open)
	}
	if !reader.Can(models.AuditRead) {
		query.Where("user_id = ? OR ?", reader.UserID, namesReader(reader))
	}
	if text := strings.TrimSpace(f.Text); text != "" {
		query.Where(`LOWER(ref || ' ' || tool_name || ' ' || user_email || ' ' || client) LIKE LOWER(?) ESCAPE '\'`, "%"+models.EscapeLike(text)+"%")
	}
	return query.OrderExpr("created_at DESC")
}

// Count counts the cards that the filter matches.
func Count(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, filter Filter) (int, error) {
	count, err := filter.apply(q.NewSelect().Model((*Card)(nil)), workspaceID, reader).Count(ctx)
	return int(count), err
}

// List returns a page of cards: those for the reader soonest to expire first, others newest first.
func List(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, filter Filter) (cards []*Card, err error) {
	err = filter.apply(selectCards(q, &cards), workspaceID, reader).Offset(int64(filter.Offset)).Limit(int64(filter.Limit)).Scan(ctx)
	return cards, err
}

// VotesOn returns the approvals that were given on some cards, oldest first.
func VotesOn(ctx context.Context, q models.Querier, refs []string) (votes []*Vote, err error) {
	err = q.NewSelect().Model(&votes).Where("ref IN (?)", bun.List(append(refs, ""))).Order("created_at").Scan(ctx)
	return votes, err
}
