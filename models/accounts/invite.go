package accounts

import (
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// InviteLifetime is how long an invite's link works.
	InviteLifetime = 7 * 24 * time.Hour
	maxInvites     = 500
)

// Invite is an open offer of membership. Its link is shown once; only a digest is kept.
type Invite struct {
	bun.BaseModel `bun:"table:invites,alias:invite"`

	ID          string `bun:",pk"`
	WorkspaceID string
	Email       string
	RoleIDs     []string `bun:"role_ids"`
	TokenHash   string
	InviterID   string
	ExpiresAt   time.Time

	Inviter   string `bun:",scanonly"`
	Workspace string `bun:",scanonly"`
	Token     string `bun:"-"` // set only when it was just made
}

var (
	quotedName     = regexp.MustCompile(`"[^"@]*"`)
	addressBreak   = regexp.MustCompile(`[,;\r\n]`)
	nameAndAddress = regexp.MustCompile(`[^<@]*<([^>]*)>`)
)

// ParseAddresses reads pasted addresses, also in the form Name <address>, and returns each once.
func ParseAddresses(text string) ([]string, error) {
	var emails []string
	for _, piece := range addressBreak.Split(quotedName.ReplaceAllString(text, ""), -1) {
		for _, word := range strings.Fields(nameAndAddress.ReplaceAllString(piece, " $1 ")) {
			email, err := models.CleanEmail(strings.Trim(word, `"`))
			if err != nil {
				return nil, models.Invalid("emails", "%s", err)
			}
			if !slices.Contains(emails, email) {
				emails = append(emails, email)
			}
			if len(emails) > maxInvites {
				return nil, models.Invalid("emails", "at most %d addresses can be invited at once", maxInvites)
			}
		}
	}
	if len(emails) == 0 {
		return nil, models.Invalid("emails", "enter at least one address")
	}
	return emails, nil
}

// InviteAll makes an invite for each address, replacing an earlier one. It also returns those who are members already.
func InviteAll(ctx context.Context, c *models.Change, emails, roleNames []string) (invites []*Invite, members []string, err error) {
	roles, err := c.GrantableRoles(ctx, roleNames)
	if err != nil {
		return nil, nil, err
	}
	for _, email := range emails {
		if _, err := models.FindMember(ctx, c, c.Workspace.ID, email); err == nil {
			members = append(members, email)
			continue
		} else if !models.HasCode(err, models.CodeNotFound) {
			return nil, nil, err
		}
		invite := &Invite{ID: models.NewID("i"), WorkspaceID: c.Workspace.ID, Email: email, InviterID: c.Actor.UserID, ExpiresAt: c.Now.Add(InviteLifetime), Token: rand.Text()}
		invite.TokenHash = models.Digest(invite.Token)
		for _, role := range roles {
			invite.RoleIDs = append(invite.RoleIDs, role.ID)
		}
		if _, err := c.ExecContext(ctx, "DELETE FROM invites WHERE workspace_id = ? AND (email = ? OR expires_at <= ?)", c.Workspace.ID, email, c.Now); err != nil {
			return nil, nil, err
		}
		if _, err := c.NewInsert().Model(invite).Exec(ctx); err != nil {
			return nil, nil, err
		}
		if err := c.Note(ctx, "invite.create", email, nil, models.Fields{"roles": models.RoleNames(roles)}); err != nil {
			return nil, nil, err
		}
		invites = append(invites, invite)
	}
	return invites, members, nil
}

func openInvites(q models.Querier) *bun.SelectQuery {
	return q.NewSelect().Model((*Invite)(nil)).ColumnExpr("invite.*, u.email AS inviter, w.name AS workspace").
		Join("JOIN users u ON u.id = invite.inviter_id").Join("JOIN workspaces w ON w.id = invite.workspace_id").Where("invite.expires_at > ?", models.Now())
}

// ListInvites returns the workspace's open invites, by address.
func ListInvites(ctx context.Context, q models.Querier, workspaceID string) (invites []*Invite, err error) {
	err = openInvites(q).Where("invite.workspace_id = ?", workspaceID).Order("invite.email").Scan(ctx, &invites)
	return invites, err
}

// IsInvited reports whether any workspace has an open invite for the address.
func IsInvited(ctx context.Context, q models.Querier, email string) (bool, error) {
	return openInvites(q).Where("invite.email = ?", email).Exists(ctx)
}

const deadInvite = "this invite was used or withdrawn, or has expired: ask for a new one"

// FindInvite returns the open invite that the token stands for.
func FindInvite(ctx context.Context, q models.Querier, token string) (*Invite, error) {
	invite := new(Invite)
	err := openInvites(q).Where("token_hash = ?", models.Digest(token)).Scan(ctx, invite)
	return invite, models.OrNotFound(err, deadInvite)
}

// Roles picks the invite's roles from the workspace's. One that was deleted since is left out.
func (i *Invite) Roles(all []*models.Role) []*models.Role {
	return slices.DeleteFunc(slices.Clone(all), func(role *models.Role) bool { return !slices.Contains(i.RoleIDs, role.ID) })
}

// WithdrawInvite ends an invite.
func WithdrawInvite(ctx context.Context, c *models.Change, id string) error {
	if err := c.Actor.Require(models.MembersManage); err != nil {
		return err
	}
	return endInvite(ctx, c, id, "invite.withdraw")
}

func endInvite(ctx context.Context, c *models.Change, id, action string) error {
	var email string
	if err := c.NewRaw("DELETE FROM invites WHERE workspace_id = ? AND id = ? RETURNING email", c.Workspace.ID, models.Storable(id)).Scan(ctx, &email); err != nil {
		return models.OrNotFound(err, deadInvite)
	}
	return c.Note(ctx, action, email, nil, nil)
}

// Accept makes the invited address a member, with the rights that the inviter has now. An existing
// account must be the signed-in one, and keeps its password. A new one is not verified: the inviter had the link too.
func (i *Invite) Accept(ctx context.Context, db *models.DB, signedIn *models.User, password string) (user *models.User, err error) {
	user = signedIn
	if user == nil || user.Email != i.Email {
		if err := requirePasswords(ctx, db); err != nil {
			return nil, err
		}
		user = &models.User{ID: models.NewID("u"), Email: i.Email, CreatedAt: models.Now(), CreatedIn: i.WorkspaceID}
		if user.PasswordHash, err = HashPassword(password); err != nil {
			return nil, err
		}
	}
	err = db.Change(ctx, i.WorkspaceID, models.Actor{UserID: i.InviterID, Surface: models.SurfaceBrowser}, func(c *models.Change) error {
		if user != signedIn {
			if created, err := models.RowsChanged(c.NewInsert().Model(user).On("CONFLICT (email) DO NOTHING").Exec(ctx)); err != nil {
				return err
			} else if created == 0 {
				return models.Conflict("%s already has an account: sign in first, then open this link again", i.Email)
			}
		}
		if err := i.join(ctx, c, user); err != nil {
			return err
		}
		if user, err = models.GetUser(ctx, c, user.ID); err != nil { // a return ends their sessions, so read the salt again
			return err
		}
		c.Actor.Email = i.Email
		return endInvite(ctx, c, i.ID, "invite.accept")
	})
	if models.HasCode(err, models.CodeForbidden) {
		return nil, models.Forbidden("whoever made this invite may no longer give its roles: ask for a new one")
	}
	return user, err
}

func (i *Invite) join(ctx context.Context, c *models.Change, user *models.User) error {
	if member, err := models.GetMember(ctx, c, i.WorkspaceID, user.ID); err == nil && !member.BySignOn {
		return nil // a member keeps the roles that they have, unless sign-on let them in on the way here
	} else if err != nil && !models.HasCode(err, models.CodeNotFound) {
		return err
	}
	if err := c.MarkBySignOn(ctx, user.ID, false); err != nil {
		return err
	}
	all, err := models.ListRoles(ctx, c, i.WorkspaceID)
	if err != nil {
		return err
	}
	if len(i.Roles(all)) == 0 {
		return models.Conflict("the roles of this invite no longer exist: ask for a new one")
	}
	return c.SetMember(ctx, user, models.NamesOf(i.Roles(all)))
}
