package accounts

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
)

// InvitePlan is what inviting some addresses would do. Each address is in one of its first four lists.
type InvitePlan struct {
	// Outsiders are offered the roles. Newcomers are members, and are offered a first password.
	Outsiders, Newcomers []string
	// Members can sign in already, or are banned.
	Members []string
	// NeedOperator are the newcomers on a server without mail. Their accounts exist, and may hold rights here or
	// elsewhere, so a link that the inviter saw would let the inviter become them.
	NeedOperator []string
	// Replaced are the addresses whose present link would stop working.
	Replaced []string

	roles  []*models.Role
	byMail bool
}

// PlanInvites sorts the addresses, and changes nothing.
func PlanInvites(ctx context.Context, c *models.Change, emails, roleNames []string, byMail bool) (*InvitePlan, error) {
	if err := c.Actor.Require(models.MembersManage); err != nil {
		return nil, err
	}
	newcomers, err := Newcomers(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	members, err := models.ListMembers(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	plan := &InvitePlan{byMail: byMail}
	for _, email := range emails {
		isNewcomer := slices.Contains(newcomers, email)
		switch {
		case isNewcomer && byMail:
			plan.Newcomers = append(plan.Newcomers, email)
		case isNewcomer:
			plan.NeedOperator = append(plan.NeedOperator, email)
		case slices.ContainsFunc(members, func(member *models.Member) bool { return member.User.Email == email }):
			plan.Members = append(plan.Members, email)
		default:
			plan.Outsiders = append(plan.Outsiders, email)
		}
	}
	if len(plan.Outsiders) > 0 {
		if plan.roles, err = c.GrantableRoles(ctx, roleNames); err != nil {
			return nil, err
		}
	}
	open, err := CheckedInvites(ctx, c, c.Workspace.ID)
	invited := slices.Concat(plan.Outsiders, plan.Newcomers)
	for _, invite := range open {
		if invite.IsOut() && slices.Contains(invited, invite.Email) {
			plan.Replaced = append(plan.Replaced, invite.Email)
		}
	}
	return plan, err
}

// Make stores the invites, in the change that planned them. Each replaces any earlier one for its address.
func (p *InvitePlan) Make(ctx context.Context, c *models.Change) (invites []*Invite, err error) {
	for _, email := range p.Outsiders {
		invites = append(invites, &Invite{Email: email})
	}
	for _, email := range p.Newcomers {
		invites = append(invites, &Invite{Email: email, ForMember: true})
	}
	for _, invite := range invites {
		if err := p.store(ctx, c, invite); err != nil {
			return nil, err
		}
	}
	return invites, nil
}

func (p *InvitePlan) store(ctx context.Context, c *models.Change, invite *Invite) error {
	token, fields := rand.Text(), models.Fields{}
	invite.ID, invite.WorkspaceID, invite.InviterID = models.NewID("i"), c.Workspace.ID, c.Actor.UserID
	invite.TokenHash, invite.ExpiresAt, invite.DeliveryAt = models.Digest(token), c.Now.Add(InviteLifetime), c.Now
	if p.byMail {
		invite.Delivery, fields["by"] = DeliveryWaiting, "mail" // the token is thrown away: the sender makes its own
	} else {
		invite.Delivery, invite.Token = DeliveryShown, token
	}
	invite.RoleIDs = []string{}
	if !invite.ForMember {
		fields["roles"] = models.RoleNames(p.roles)
		for _, role := range p.roles {
			invite.RoleIDs = append(invite.RoleIDs, role.ID)
		}
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM invites WHERE workspace_id = ? AND (email = ? OR expires_at <= ?)",
		c.Workspace.ID, invite.Email, c.Now); err != nil {
		return err
	}
	if _, err := c.NewInsert().Model(invite).Exec(ctx); err != nil {
		return err
	}
	return c.Note(ctx, "invite.create", invite.Email, nil, fields)
}

var errNoMail = models.Conflict("%s", notify.ErrNoMail)

// InviteNewcomers mails an invite to each member who cannot sign in yet and has none, and returns how many they are.
func InviteNewcomers(ctx context.Context, c *models.Change, mailer *notify.Mailer) (int, error) {
	if !mailer.Ready() {
		return 0, errNoMail
	}
	newcomers, err := Newcomers(ctx, c, c.Workspace.ID)
	if err != nil {
		return 0, err
	}
	open, err := CheckedInvites(ctx, c, c.Workspace.ID)
	if err != nil {
		return 0, err
	}
	plan, err := PlanInvites(ctx, c, Uninvited(newcomers, open), nil, true)
	if err != nil {
		return 0, err
	}
	invites, err := plan.Make(ctx, c)
	return len(invites), err
}

// ResendFailed mails the invites again whose mail failed, and returns how many they are.
func ResendFailed(ctx context.Context, c *models.Change, mailer *notify.Mailer) (int, error) {
	if err := c.Actor.Require(models.MembersManage); err != nil {
		return 0, err
	}
	if !mailer.Ready() {
		return 0, errNoMail
	}
	open, err := CheckedInvites(ctx, c, c.Workspace.ID)
	if err != nil {
		return 0, err
	}
	failed := slices.DeleteFunc(open, func(invite *Invite) bool { return !invite.CanResend() })
	for _, invite := range failed {
		if _, err := c.ExecContext(ctx, "UPDATE invites SET delivery = ?, delivery_at = ?, failure = '' WHERE id = ?",
			DeliveryWaiting, c.Now, invite.ID); err != nil {
			return 0, err
		}
		if err := c.Note(ctx, "invite.resend", invite.Email, nil, nil); err != nil {
			return 0, err
		}
	}
	return len(failed), nil
}
