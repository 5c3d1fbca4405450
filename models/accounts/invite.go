package accounts

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// InviteLifetime is how long an invite's link works.
const InviteLifetime = 7 * 24 * time.Hour

// Delivery is how an invite's link reaches its person, and how far it has come.
type Delivery string

// A link is either shown to the inviter, or mailed and shown to nobody.
const (
	DeliveryShown   Delivery = "shown"
	DeliveryWaiting Delivery = "waiting"
	DeliverySending Delivery = "sending"
	DeliverySent    Delivery = "sent" // the mail server took it
	DeliveryFailed  Delivery = "failed"
)

// Invite is an open offer of membership, or of a first password to a member. Only a digest of its link is kept.
type Invite struct {
	bun.BaseModel `bun:"table:invites,alias:invite"`

	ID          string `bun:",pk"`
	WorkspaceID string
	Email       string
	RoleIDs     []string `bun:"role_ids"`
	TokenHash   string
	InviterID   string
	ExpiresAt   time.Time
	// ForMember is true if its person was a member already. It gives no role, so it does not depend on its inviter.
	ForMember  bool
	Delivery   Delivery
	DeliveryAt time.Time `bun:",nullzero"` // when Delivery last changed
	Failure    string    // why its mail failed, fit for admins

	Inviter   string `bun:",scanonly"`
	Workspace string `bun:",scanonly"`
	Token     string `bun:"-"` // set only when it was just made, to be shown
	// Problem says why the link does not work now. CheckedInvites sets it.
	Problem string `bun:"-"`
}

// InviteLink is the address that an invite's token opens.
func InviteLink(baseURL, token string) string { return baseURL + "/invite?token=" + token }

// IsMailed reports whether the link goes to the address alone.
func (i *Invite) IsMailed() bool { return i.Delivery != DeliveryShown }

// IsOnItsWay reports whether the mail has yet to be sent.
func (i *Invite) IsOnItsWay() bool {
	return i.Delivery == DeliveryWaiting || i.Delivery == DeliverySending
}

// IsOut reports whether someone may hold a link that works.
func (i *Invite) IsOut() bool {
	return i.Problem == "" && i.Delivery != DeliveryWaiting && i.Delivery != DeliveryFailed
}

// CanResend reports whether only the mail keeps the invite from working.
func (i *Invite) CanResend() bool { return i.Problem == "" && i.Delivery == DeliveryFailed }

// LetsNewcomerIn reports whether a member with no password has, or is about to get, a link that sets one.
func (i *Invite) LetsNewcomerIn() bool {
	return i.Problem == "" && i.IsMailed() && i.Delivery != DeliveryFailed
}

// Roles picks the invite's roles from the workspace's. One that was deleted since is left out.
func (i *Invite) Roles(all []*models.Role) []*models.Role {
	return slices.DeleteFunc(slices.Clone(all), func(role *models.Role) bool { return !slices.Contains(i.RoleIDs, role.ID) })
}

// openInvites returns, by address, the invites that meet the condition and have not expired.
// That of a member is over once they have a way in, however they got it.
func openInvites(ctx context.Context, q models.Querier, condition string, values ...any) (invites []*Invite, err error) {
	passwordsOn, err := PasswordsOn(ctx, q)
	if err != nil {
		return nil, err
	}
	err = q.NewSelect().Model(&invites).ColumnExpr("invite.*, u.email AS inviter, w.name AS workspace").
		Join("JOIN users u ON u.id = invite.inviter_id").Join("JOIN workspaces w ON w.id = invite.workspace_id").
		Where("invite.expires_at > ?", models.Now()).Where(condition, values...).
		Where(`NOT (invite.for_member AND EXISTS (
			SELECT 1 FROM users account WHERE account.email = invite.email AND `+hasWayInSQL+"))", passwordsOn).
		Order("invite.email").Scan(ctx)
	return invites, err
}

// CheckedInvites returns all of the workspace's open invites, by address. Those that do not work say why.
func CheckedInvites(ctx context.Context, q models.Querier, workspaceID string) ([]*Invite, error) {
	return checkedInvites(ctx, q, "invite.workspace_id = ?", workspaceID)
}

func checkedInvites(ctx context.Context, q models.Querier, condition string, values ...any) ([]*Invite, error) {
	invites, err := openInvites(ctx, q, condition, values...)
	if err != nil {
		return nil, err
	}
	type origin struct{ workspaceID, inviterID string }
	known := map[origin]inviter{}
	for _, invite := range invites {
		if invite.ForMember {
			continue
		}
		from := origin{invite.WorkspaceID, invite.InviterID}
		if _, isKnown := known[from]; !isKnown {
			if known[from], err = loadInviter(ctx, q, invite); err != nil {
				return nil, err
			}
		}
		invite.Problem = known[from].problemOf(invite)
	}
	return invites, nil
}

// inviter is the maker of an invite as they are now, with the roles of their workspace.
type inviter struct {
	actor models.Actor // has no rights if they were removed, banned or suspended
	roles []*models.Role
}

func loadInviter(ctx context.Context, q models.Querier, invite *Invite) (who inviter, err error) {
	who.actor, err = models.LoadActor(ctx, q, invite.WorkspaceID, invite.InviterID, models.SurfaceBrowser)
	if err != nil && !models.HasCode(err, models.CodeForbidden) {
		return who, err
	}
	who.roles, err = models.ListRoles(ctx, q, invite.WorkspaceID)
	return who, err
}

func (who inviter) problemOf(invite *Invite) string {
	offered := models.Member{Roles: invite.Roles(who.roles)}
	switch {
	case len(offered.Roles) == 0:
		return "the roles of this invite no longer exist"
	case who.actor.MayGiveUntil(time.Time{}, offered.Permissions(), models.PermissionSet{models.MembersManage}) != nil:
		return "whoever made this invite may no longer give its roles"
	}
	return ""
}

// IsInvited reports whether any workspace has a working invite for the address.
func IsInvited(ctx context.Context, q models.Querier, email string) (bool, error) {
	invites, err := checkedInvites(ctx, q, "invite.email = ?", email)
	return slices.ContainsFunc(invites, func(invite *Invite) bool { return invite.Problem == "" }), err
}

var errDeadInvite = models.NotFound("this invite was used, replaced or withdrawn, or has expired: " +
	"sign in if you have accepted it, or else ask for a new one")

func oneInvite(ctx context.Context, q models.Querier, condition string, values ...any) (*Invite, error) {
	invites, err := checkedInvites(ctx, q, condition, values...)
	if err != nil {
		return nil, err
	}
	if len(invites) == 0 {
		return nil, errDeadInvite
	}
	return invites[0], nil
}

// GetInvite returns one of the workspace's open invites.
func GetInvite(ctx context.Context, q models.Querier, workspaceID, id string) (*Invite, error) {
	invite, err := oneInvite(ctx, q, "invite.workspace_id = ? AND invite.id = ?", workspaceID, models.Storable(id))
	if models.HasCode(err, models.CodeNotFound) {
		return nil, models.NotFound("this invite was used, replaced or withdrawn, or has expired")
	}
	return invite, err
}

// FindInvite returns the working invite that the token stands for.
func FindInvite(ctx context.Context, q models.Querier, token string) (*Invite, error) {
	invite, err := oneInvite(ctx, q, "invite.token_hash = ?", models.Digest(token))
	if err != nil {
		return nil, err
	}
	if invite.Problem != "" {
		return nil, models.Forbidden("%s: ask for a new one", invite.Problem)
	}
	return invite, nil
}

// WithdrawInvite ends an invite.
func WithdrawInvite(ctx context.Context, c *models.Change, invite *Invite) error {
	if err := c.Actor.Require(models.MembersManage); err != nil {
		return err
	}
	if err := invite.remove(ctx, c); err != nil {
		return err
	}
	return c.Note(ctx, "invite.withdraw", invite.Email, nil, nil)
}

func (i *Invite) remove(ctx context.Context, c *models.Change) error {
	removed, err := models.RowsChanged(c.ExecContext(ctx,
		"DELETE FROM invites WHERE workspace_id = ? AND id = ?", c.Workspace.ID, i.ID))
	if err == nil && removed == 0 {
		return errDeadInvite
	}
	return err
}
