package sso

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
)

// signOn is the actor of what a sign-on changes. Its rights are those of the operator's stored instructions.
func signOn() models.Actor {
	actor := models.Operator(models.SurfaceServer)
	actor.Email = "sign-on"
	return actor
}

// arrival is one sign-on's transaction. A refusal rolls all of it back.
type arrival struct {
	who     *person
	address string
	user    *models.User
	// linked is true if the identity is new. claimed is true if it took over an account that was not verified.
	linked, claimed   bool
	admitted, removed bool
	// resumed is true if the user was suspended until now.
	resumed bool
	// unmanaged is why the address proves nothing, although the provider calls it verified. It may be nil.
	unmanaged error
}

func (s *Service) admit(ctx context.Context, who *person, address string) (*models.User, error) {
	a := &arrival{who: who, address: address}
	err := s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		workspaces, err := a.concerned(ctx, tx)
		if err != nil {
			return err
		}
		admissions, err := listAdmissions(ctx, tx)
		if err != nil {
			return err
		}
		a.unmanaged = who.checkHostedDomain(admissions)
		if err := a.identify(ctx, tx); err != nil {
			return err
		}
		if a.resumed, err = isSuspended(ctx, tx, who); err != nil {
			return err
		}
		if err := s.remember(ctx, tx, who, a.user.ID); err != nil {
			return err
		}
		if err := models.ChangeEach(ctx, tx, workspaces, signOn(), func(c *models.Change) error { return a.enter(ctx, c) }); err != nil {
			return err
		}
		return a.requirePlace(ctx, tx)
	})
	if models.HasCode(err, models.CodeForbidden) {
		return nil, s.refuse(ctx, a, err.Error())
	}
	return a.user, err
}

// concerned returns the workspaces that the person is or was in, or that allow their domain.
func (a *arrival) concerned(ctx context.Context, q models.Querier) ([]*models.Workspace, error) {
	var ids []string
	if err := q.NewRaw(`SELECT workspace_id FROM (SELECT workspace_id, user_id FROM members UNION ALL SELECT workspace_id, user_id FROM removed_members) AS m
		WHERE user_id IN (SELECT id FROM users WHERE email = ? UNION SELECT user_id FROM sso_identities WHERE issuer = ? AND subject = ?)`,
		a.who.email, a.who.issuer, a.who.subject).Scan(ctx, &ids); err != nil {
		return nil, err
	}
	admissions, err := listAdmissions(ctx, q)
	if err != nil {
		return nil, err
	}
	for _, admission := range admissions {
		if admission.allows(a.who.email) {
			ids = append(ids, admission.WorkspaceID)
		}
	}
	all, err := models.ListWorkspaces(ctx, q)
	if len(all) == 1 {
		return all, err // whoever comes to this server comes to this workspace
	}
	return slices.DeleteFunc(all, func(w *models.Workspace) bool { return !slices.Contains(ids, w.ID) }), err
}

// identify finds the account by issuer and subject, or else finds or makes it by a verified address.
func (a *arrival) identify(ctx context.Context, tx bun.Tx) (err error) {
	var known identity
	if err = tx.NewSelect().Model(&known).Where("issuer = ? AND subject = ?", a.who.issuer, a.who.subject).Scan(ctx); err == nil {
		a.user, err = models.GetUser(ctx, tx, known.UserID)
		return err
	} else if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	switch {
	case a.who.email == "":
		return models.Forbidden("the provider gave no usable email address for you: the operator can check that Behalf gets the scope email")
	case a.who.verification() == nil:
		return models.Forbidden("the provider does not say whether your address %s is verified: the operator can link your account with `behalf sso link`", a.who.email)
	case !a.who.verified:
		return a.who.unverified()
	case a.unmanaged != nil:
		return a.unmanaged
	}
	fresh := &models.User{ID: models.NewID("u"), Email: a.who.email, Verified: true, CreatedAt: models.Now()}
	if _, err := tx.NewInsert().Model(fresh).On("CONFLICT (email) DO NOTHING").Exec(ctx); err != nil {
		return err
	}
	if a.user, err = models.FindUser(ctx, tx, a.who.email); err != nil {
		return err
	}
	if other, err := identityOf(ctx, tx, a.user.ID); err != nil {
		return err
	} else if other != nil && other.Subject != a.who.subject {
		return models.Forbidden("the account %s is linked to someone else at the provider: the operator can undo that with `behalf sso unlink`", a.who.email)
	}
	if a.linked, a.claimed = true, !a.user.Verified; !a.claimed {
		return nil
	}
	// Whoever held the account until now may not have been the address's owner.
	a.user.Verified, a.user.PasswordHash = true, ""
	return models.SaveUser(ctx, tx, a.user)
}

// enter brings the membership of one workspace up to date, and records the sign-in there.
func (a *arrival) enter(ctx context.Context, c *models.Change) error {
	if a.claimed {
		if _, err := c.RevokeGrants(ctx, models.GrantFilter{UserID: a.user.ID}); err != nil {
			return err
		}
	}
	if isMember, err := a.place(ctx, c); !isMember || err != nil {
		return err
	}
	a.admitted, c.Actor.Email, c.Actor.Surface = true, a.user.Email, models.SurfaceBrowser
	if a.linked {
		if err := c.Record(ctx, "user.link", a.user.Email, nil, models.Fields{"issuer": a.who.issuer, "subject": a.who.subject}); err != nil {
			return err
		}
	}
	if a.resumed {
		if err := c.Record(ctx, "user.sign_on_resumed", a.user.Email, nil, nil); err != nil {
			return err
		}
	}
	return c.Note(ctx, "user.sign_in", a.user.Email, nil, models.Fields{"address": a.address, "by": "sign-on"})
}

func (a *arrival) place(ctx context.Context, c *models.Change) (isMember bool, err error) {
	admission, err := LoadAdmission(ctx, c, c.Workspace.ID)
	if err != nil {
		return false, err
	}
	member, err := models.GetMember(ctx, c, c.Workspace.ID, a.user.ID)
	if models.HasCode(err, models.CodeNotFound) {
		return a.join(ctx, c, admission)
	} else if err != nil || !member.BySignOn {
		return true, err
	}
	// Their address is all that made them a member, so it must still prove something.
	if a.unmanaged != nil || len(admission.Mappings) == 0 {
		return true, a.unmanaged
	}
	roles, err := admission.rolesFor(ctx, c, a.who)
	hasOther, otherErr := c.HasAdminBesides(ctx, a.user.ID)
	if err := cmp.Or(err, otherErr); err != nil {
		return false, err
	}
	if !hasOther && slices.Contains(member.StandingRoles(), models.RoleAdmin) {
		roles = append(roles, models.RoleAdmin)
	}
	return true, c.SetMember(ctx, a.user, roles)
}

func (a *arrival) join(ctx context.Context, c *models.Change, admission *Admission) (joined bool, err error) {
	if removed, err := c.WasRemoved(ctx, a.user.ID); removed || err != nil {
		a.removed = true
		return false, err
	}
	if !a.ownsAddress() || !admission.allows(a.user.Email) {
		return false, nil
	}
	roles, err := admission.rolesFor(ctx, c, a.who)
	if err != nil {
		return false, err
	}
	if err := c.SetMember(ctx, a.user, roles); err != nil {
		return false, err
	}
	return true, c.MarkBySignOn(ctx, a.user.ID, true)
}

// ownsAddress reports whether this sign-on proves that the account's address is the person's.
func (a *arrival) ownsAddress() bool {
	return a.who.verified && a.unmanaged == nil && a.who.email == a.user.Email
}

// requirePlace refuses someone who is in no workspace, and has no invite to accept.
func (a *arrival) requirePlace(ctx context.Context, q models.Querier) error {
	if a.admitted {
		return nil
	}
	if invited, err := accounts.IsInvited(ctx, q, a.user.Email); invited || err != nil {
		return err
	}
	if a.removed {
		return models.Forbidden("%s was removed from the workspace: ask an admin for an invite", a.user.Email)
	}
	return models.Forbidden("%s is not a member, and no workspace admits its domain: ask an admin for an invite", a.user.Email)
}

// refuse records the refusal in the workspaces that it concerns, and returns it with the ref to look up.
func (s *Service) refuse(ctx context.Context, a *arrival, reason string) error {
	var refs []string
	err := s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		workspaces, err := a.concerned(ctx, tx)
		if err != nil {
			return err
		}
		return models.ChangeEach(ctx, tx, workspaces, signOn(), func(c *models.Change) error {
			err := c.Note(ctx, "user.sign_on_refused", cmp.Or(a.who.email, a.who.subject), nil, models.Fields{"reason": reason, "subject": a.who.subject, "address": a.address})
			if err == nil {
				refs = append(refs, c.Events[0].Ref)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	ref := cmp.Or(strings.Join(refs, ", "), models.NewRef())
	s.Log.Warn("a sign-on was refused", "ref", ref, "subject", a.who.subject, "reason", reason)
	return models.Forbidden("%s (ref %s)", reason, ref)
}
