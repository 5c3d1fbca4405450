package models

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// AccessLifetime is how long an OAuth client's access token lasts.
const AccessLifetime = time.Hour

// Grant is one user's authorization of one client in one workspace, or one reader's on its site.
type Grant struct {
	bun.BaseModel `bun:"table:grants,alias:g"`

	ID          string `bun:",pk"`
	WorkspaceID string
	UserID      string `bun:",nullzero"`
	Reader      string // a reader's address, in place of UserID
	Site        string // the name of the site that a reader's grant is for
	Client      string // its name
	ClientID    string // an OAuth client's or a bot's id, TokenClient, or empty for the operator's token
	Scope       Scope
	Listing     ToolListing
	CreatedAt   time.Time
	ExpiresAt   time.Time
	RevokedAt   time.Time `bun:",nullzero"`
	RevokedFor  Misuse    // empty unless Behalf revoked it by itself
	PausedBy    string    // the address of whoever holds its calls, or empty

	Email      string    `bun:",scanonly"`
	LastUsedAt time.Time `bun:",scanonly"` // set by LiveGrants
}

// IsLiveAt reports whether the grant is neither revoked nor expired.
func (g *Grant) IsLiveAt(now time.Time) bool { return g.RevokedAt.IsZero() && now.Before(g.ExpiresAt) }

// AsReader is the reader who gave the grant. It has no address if a member did.
func (g *Grant) AsReader() Reader { return Reader{g.Reader, g.CreatedAt} }

// GetGrant returns the workspace's grant with this id, live or not.
func GetGrant(ctx context.Context, q Querier, workspaceID, id string) (*Grant, error) {
	grant := new(Grant)
	err := q.NewSelect().Model(grant).ColumnExpr("g.*, COALESCE(u.email, g.reader) AS email").Join("LEFT JOIN users u ON u.id = g.user_id").
		Where("g.workspace_id = ? AND g.id = ?", workspaceID, Storable(id)).Scan(ctx)
	return grant, OrNotFound(err, "no such grant")
}

// GetGrants returns those of the workspace's grants that have one of these ids, live or not.
func GetGrants(ctx context.Context, q Querier, workspaceID string, ids []string) (grants []*Grant, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	err = q.NewSelect().Model(&grants).ColumnExpr("g.*, COALESCE(u.email, g.reader) AS email").
		Join("LEFT JOIN users u ON u.id = g.user_id").
		Where("g.workspace_id = ? AND g.id IN (?)", workspaceID, bun.List(ids)).Scan(ctx)
	return grants, err
}

// GrantsOf returns a user's grants in the workspace, live or not, newest first.
func GrantsOf(ctx context.Context, q Querier, workspaceID, userID string) (grants []*Grant, err error) {
	err = q.NewSelect().Model(&grants).Where("workspace_id = ? AND user_id = ?", workspaceID, userID).
		Order("created_at DESC", "id").Scan(ctx)
	return grants, err
}

// OwnGrant returns one of the actor's own live grants. Any other is as absent, to admins too.
func OwnGrant(ctx context.Context, q Querier, workspaceID string, actor Actor, id string) (*Grant, error) {
	grant, err := GetGrant(ctx, q, workspaceID, id)
	if err != nil {
		return nil, err
	}
	// A reader's grant and the operator both have no user.
	if grant.UserID == "" || grant.UserID != actor.UserID || !grant.IsLiveAt(Now()) {
		return nil, NotFound("you have no such live grant")
	}
	if grant.IsBot() {
		return nil, Conflict("that is the grant of a bot: change its list under Bots")
	}
	return grant, nil
}

// GrantFilter narrows a list of grants. Empty fields match all.
type GrantFilter struct {
	UserID, Client string
	Text           string // part of the user's address, the client's name or the grant's id
}

func liveGrants(q Querier, workspaceID string, filter GrantFilter) *bun.SelectQuery {
	query := q.NewSelect().Model((*Grant)(nil)).ColumnExpr("g.*, u.email").Join("JOIN users u ON u.id = g.user_id").
		Where("g.workspace_id = ? AND g.revoked_at IS NULL AND g.expires_at > ?", workspaceID, Now()).OrderExpr("u.email, g.client, g.created_at")
	if filter.UserID != "" {
		query.Where("g.user_id = ?", Storable(filter.UserID))
	}
	if filter.Client != "" {
		query.Where("g.client = ?", Storable(filter.Client))
	}
	if text := strings.TrimSpace(filter.Text); text != "" {
		query.Where(`LOWER(u.email || ' ' || g.client || ' ' || g.id) LIKE LOWER(?) ESCAPE '\'`, "%"+EscapeLike(text)+"%")
	}
	return query
}

// isUse leaves out a refused connection, which names no tool, and the rows that the gateway writes for a card:
// its reads, its run and its end.
const isUse = `NOT (a.tool_name = '' AND a.gate > 0)
	AND NOT (a.approval_ref <> '' AND (a.preview OR a.status IN ('rejected', 'expired', 'cancelled')))
	AND NOT EXISTS (SELECT 1 FROM approvals card WHERE card.ref = a.approval_ref AND card.run_ref = a.ref)`

// withLastUse looks among the trail's newest rows, once for all grants, and then among those that are indexed.
func withLastUse(query *bun.SelectQuery) *bun.SelectQuery {
	// Without the upper bound, PostgreSQL would expect a third of the trail, and read all of it.
	const newest = `LEFT JOIN (SELECT a.grant_id, MAX(a.id) AS id FROM ai_actions a
		WHERE a.id BETWEEN (SELECT next_id FROM action_progress) AND (SELECT MAX(id) FROM ai_actions) AND ` + isUse + `
		GROUP BY a.grant_id) AS newest ON newest.grant_id = g.id`
	const indexed = `SELECT r.id FROM grant_rows r JOIN ai_actions a ON a.id = r.id
		WHERE r.grant_id = g.id AND ` + isUse + ` ORDER BY r.id DESC LIMIT 1`
	const lastUse = "(SELECT created_at FROM ai_actions WHERE id = COALESCE(newest.id, (" + indexed + "))) AS last_used_at"
	return query.Join(newest).ColumnExpr(lastUse)
}

// LiveGrants returns the grants that are neither revoked nor expired, by user and client.
func LiveGrants(ctx context.Context, q Querier, workspaceID string, filter GrantFilter) (grants []*Grant, err error) {
	err = liveGrants(q, workspaceID, filter).Apply(withLastUse).Scan(ctx, &grants)
	return grants, err
}

// CountLiveGrants counts the live grants of these users.
func CountLiveGrants(ctx context.Context, q Querier, workspaceID string, userIDs []string) (int, error) {
	count, err := liveGrants(q, workspaceID, GrantFilter{}).Where("g.user_id IN (?)", bun.List(userIDs)).Count(ctx)
	return int(count), err
}

// PageOfGrants returns part of LiveGrants, and how many there are in all.
func PageOfGrants(ctx context.Context, q Querier, workspaceID string, filter GrantFilter, offset, limit int) (grants []*Grant, total int, err error) {
	query := liveGrants(q, workspaceID, filter)
	count, err := query.Count(ctx)
	if err != nil {
		return nil, 0, err
	}
	err = q.NewSelect().TableExpr("(?) AS g", query.Offset(int64(offset)).Limit(int64(limit))).ColumnExpr("g.*").Apply(withLastUse).
		OrderExpr("g.email, g.client, g.created_at").Scan(ctx, &grants)
	return grants, int(count), err
}

// RevokeGrant ends a grant and every token under it. Members may revoke their own.
func (c *Change) RevokeGrant(ctx context.Context, grant *Grant) error {
	if grant.UserID != c.Actor.UserID {
		if err := c.Actor.Require(ClientsManage); err != nil {
			return err
		}
	}
	return c.revokeAll(ctx, []*Grant{grant})
}

// RevokeGrants ends every live grant that the filter matches, and returns how many there were.
func (c *Change) RevokeGrants(ctx context.Context, filter GrantFilter) (int, error) {
	grants, err := LiveGrants(ctx, c, c.Workspace.ID, filter)
	if err != nil {
		return 0, err
	}
	isOthers := func(grant *Grant) bool { return grant.UserID != c.Actor.UserID }
	if slices.ContainsFunc(grants, isOthers) {
		if err := c.Actor.Require(ClientsManage); err != nil {
			return 0, err
		}
	}
	return len(grants), c.revokeAll(ctx, grants)
}

// revokeAll ends those of the grants that have not been revoked. Its caller has checked that the actor may.
func (c *Change) revokeAll(ctx context.Context, grants []*Grant) error {
	if len(grants) == 0 {
		return nil
	}
	ids := make([]string, len(grants))
	for i, grant := range grants {
		ids[i] = grant.ID
	}
	var revoked []string
	const revoke = `UPDATE grants SET revoked_at = ?
		WHERE workspace_id = ? AND id IN (?) AND revoked_at IS NULL RETURNING id`
	if err := c.NewRaw(revoke, c.Now, c.Workspace.ID, bun.List(ids)).Scan(ctx, &revoked); err != nil {
		return err
	}
	slices.Sort(revoked)
	var events []*AdminEvent
	for _, grant := range grants {
		if _, wasLive := slices.BinarySearch(revoked, grant.ID); wasLive {
			before := Fields{"client": grant.Client, "grant": grant.ID}
			events = append(events, c.newEvent("grant.revoke", grant.Email, before, nil))
		}
	}
	return c.recordAll(ctx, events)
}

// RevokeAsSideEffect runs revocations that are part of another change, and so do not ask for clients.manage.
func (c *Change) RevokeAsSideEffect(revoke func() error) error {
	held := c.Actor.Permissions
	defer func() { c.Actor.Permissions = held }()
	c.Actor.Permissions = PermissionSet{ClientsManage}
	return revoke()
}

// EndGrantsOf revokes all of a user's grants, as a side effect.
func (c *Change) EndGrantsOf(ctx context.Context, userID string) error {
	return c.RevokeAsSideEffect(func() error {
		_, err := c.RevokeGrants(ctx, GrantFilter{UserID: userID})
		return err
	})
}
