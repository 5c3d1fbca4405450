package models

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"
)

// Ban keeps a user, and their agents, out of a workspace or the whole server.
type Ban struct {
	bun.BaseModel `bun:"table:bans,alias:ban"`

	ID          string `bun:",pk"`
	WorkspaceID string `bun:",nullzero"` // empty for the whole server
	UserID      string
	Reason      string
	CreatedBy   string
	CreatedAt   time.Time
	ExpiresAt   time.Time `bun:",nullzero"`
	LiftedBy    string
	LiftedAt    time.Time `bun:",nullzero"`

	Email string `bun:",scanonly"`
}

// ActiveAt reports whether the ban blocks at that moment.
func (b *Ban) ActiveAt(now time.Time) bool {
	return b.LiftedAt.IsZero() && (b.ExpiresAt.IsZero() || now.Before(b.ExpiresAt))
}

// Status is active, lifted or expired.
func (b *Ban) Status(now time.Time) string {
	switch {
	case b.ActiveAt(now):
		return "active"
	case b.LiftedAt.IsZero():
		return "expired"
	}
	return "lifted"
}

// Until says when the ban ends, as the tail of a sentence.
func (b *Ban) Until() string {
	if b.ExpiresAt.IsZero() {
		return "until the ban is lifted"
	}
	return "until " + b.ExpiresAt.UTC().Format(time.RFC3339)
}

// Fields describes the ban for the trail.
func (b *Ban) Fields() Fields {
	fields := Fields{"reason": b.Reason, "scope": "workspace"}
	if b.WorkspaceID == "" {
		fields["scope"] = "server"
	}
	if !b.ExpiresAt.IsZero() {
		fields["expires"] = b.ExpiresAt.UTC().Format(time.RFC3339)
	}
	return fields
}

// selectBans selects the workspace's own bans, and server-wide bans of users known to it.
func selectBans(q Querier, bans *[]*Ban, workspaceID string) *bun.SelectQuery {
	return q.NewSelect().Model(bans).ColumnExpr("ban.*, u.email").Join("JOIN users u ON u.id = ban.user_id").
		Where("ban.workspace_id = ?0 OR (ban.workspace_id IS NULL AND ban.user_id IN (SELECT user_id FROM members WHERE workspace_id = ?0))", workspaceID).
		OrderExpr("ban.created_at DESC")
}

// ListBans returns every ban that concerns the workspace, ended ones too, newest first.
func ListBans(ctx context.Context, q Querier, workspaceID string) ([]*Ban, error) {
	var bans []*Ban
	err := selectBans(q, &bans, workspaceID).Scan(ctx)
	return bans, err
}

func activeBans(ctx context.Context, q Querier, workspaceID, userID string) ([]*Ban, error) {
	var bans []*Ban
	err := selectBans(q, &bans, workspaceID).
		Where("ban.user_id = ? AND ban.lifted_at IS NULL AND (ban.expires_at IS NULL OR ban.expires_at > ?)", userID, Now()).Scan(ctx)
	return bans, err
}

// BanTerms say why and for how long a user is banned.
type BanTerms struct {
	Reason      string
	ExpiresAt   time.Time // zero until lifted
	WholeServer bool
}

// minBanExtension keeps a request that was sent twice from counting as a longer ban.
const minBanExtension = time.Minute

// covers reports whether the terms would add nothing to the ban, in reach or in time.
func (b *Ban) covers(terms BanTerms) bool {
	switch {
	case terms.WholeServer && b.WorkspaceID != "":
		return false
	case b.ExpiresAt.IsZero():
		return true
	}
	return !terms.ExpiresAt.IsZero() && terms.ExpiresAt.Before(b.ExpiresAt.Add(minBanExtension))
}

// MayBan reports whether the actor may ban the member: another one, all of whose permissions they hold too.
func (a Actor) MayBan(member *Member) bool {
	return a.Can(BansManage) && member.User.ID != a.UserID && a.Lacks(member.Permissions()) == nil
}

// Ban bans the member. It never shortens a ban: it replaces one of the same scope only by a longer one.
func (c *Change) Ban(ctx context.Context, member *Member, terms BanTerms) error {
	if err := c.requireBanRights(terms.WholeServer); err != nil {
		return err
	}
	if member.User.ID == c.Actor.UserID {
		return Invalid("email", "you cannot ban yourself")
	}
	if err := c.requireHeld(member.Permissions()); err != nil {
		return err
	}
	reason, err := CleanText("reason", terms.Reason, 500)
	if err != nil {
		return err
	}
	if !terms.ExpiresAt.IsZero() && !terms.ExpiresAt.After(c.Now) {
		return Invalid("expires", "the ban would end in the past")
	}
	if err := c.requireBanAdds(ctx, member.User, terms); err != nil {
		return err
	}
	if _, err := c.liftBans(ctx, member.User.ID, terms.WholeServer); err != nil {
		return err
	}
	ban := &Ban{ID: NewID("b"), UserID: member.User.ID, Reason: reason, CreatedBy: c.Actor.Name(), CreatedAt: c.Now, ExpiresAt: terms.ExpiresAt}
	if !terms.WholeServer {
		ban.WorkspaceID = c.Workspace.ID
	}
	if _, err := c.NewInsert().Model(ban).Exec(ctx); err != nil {
		return err
	}
	if err := c.KeepsAdmin(ctx); err != nil {
		return err
	}
	return c.recordBan(ctx, "ban.create", member.User, terms.WholeServer, nil, ban.Fields())
}

func (c *Change) requireBanAdds(ctx context.Context, user *User, terms BanTerms) error {
	bans, err := activeBans(ctx, c, c.Workspace.ID, user.ID)
	for _, ban := range bans {
		if ban.covers(terms) {
			return Conflict("%s is already banned by %s %s. A ban can only be made longer: lift it first to set other terms",
				user.Email, ban.CreatedBy, ban.Until())
		}
	}
	return err
}

// Unban lifts the user's active ban of this scope.
func (c *Change) Unban(ctx context.Context, user *User, wholeServer bool) error {
	if err := c.requireBanRights(wholeServer); err != nil {
		return err
	}
	lifted, err := c.liftBans(ctx, user.ID, wholeServer)
	if err != nil {
		return err
	}
	if lifted != nil {
		return c.recordBan(ctx, "ban.lift", user, wholeServer, lifted.Fields(), nil)
	}
	if wholeServer {
		return NotFound("%s has no active ban on the whole server", user.Email)
	}
	if bans, err := activeBans(ctx, c, c.Workspace.ID, user.ID); err != nil || len(bans) > 0 {
		return cmp.Or(err, NotFound("%s is banned from the whole server, not from this workspace: the operator lifts that with `behalf unban --server`", user.Email))
	}
	return NotFound("%s has no active ban in this workspace", user.Email)
}

// LiftBan ends exactly this ban. Once it has ended, its id cannot lift a later one.
func (c *Change) LiftBan(ctx context.Context, id string) error {
	if err := c.Actor.Require(BansManage); err != nil {
		return err
	}
	bans, err := ListBans(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(bans, func(ban *Ban) bool { return ban.ID == id })
	if i < 0 {
		return NotFound("there is no such ban in this workspace")
	}
	ban := bans[i]
	if !ban.ActiveAt(c.Now) {
		return Conflict("that ban has already ended, so nothing was changed")
	}
	return c.Unban(ctx, &User{ID: ban.UserID, Email: ban.Email}, ban.WorkspaceID == "")
}

func (c *Change) requireBanRights(wholeServer bool) error {
	if wholeServer && !c.Actor.Operator {
		return Forbidden("only the operator may change a ban on the whole server")
	}
	return c.Actor.Require(BansManage)
}

// liftBans ends the user's active bans of one scope and returns one of them, or nil.
func (c *Change) liftBans(ctx context.Context, userID string, wholeServer bool) (lifted *Ban, err error) {
	bans, err := activeBans(ctx, c, c.Workspace.ID, userID)
	if err != nil {
		return nil, err
	}
	for _, ban := range bans {
		if (ban.WorkspaceID == "") != wholeServer {
			continue
		}
		ban.LiftedAt, ban.LiftedBy = c.Now, c.Actor.Name()
		if _, err := c.NewUpdate().Model(ban).Column("lifted_at", "lifted_by").WherePK().Exec(ctx); err != nil {
			return nil, err
		}
		lifted = ban
	}
	return lifted, nil
}

// recordBan records a server-wide change in each of the user's workspaces, so that each one's version advances.
func (c *Change) recordBan(ctx context.Context, action string, user *User, wholeServer bool, before, after Fields) error {
	record := func(c *Change) error { return c.Record(ctx, action, user.Email, before, after) }
	if !wholeServer {
		return record(c)
	}
	return ChangeEverywhereIn(ctx, c.Tx, user.ID, c.Actor, record)
}
