package accounts

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// JoinStep is what whoever holds an invite's link must do to accept it.
type JoinStep int

// The steps. Only a mailed link, which no admin has seen, ever sets the password of an account that exists.
const (
	StepConfirm         JoinStep = iota // they are signed in to the account
	StepSignIn                          // the account has a holder, who must sign in
	StepFirstPassword                   // there is no account, or it has no way in
	StepReplacePassword                 // the account is not verified, so someone else may know its password
)

// SetsPassword reports whether the step is to choose a password. While passwords are off, it is to sign on instead.
func (s JoinStep) SetsPassword() bool { return s == StepFirstPassword || s == StepReplacePassword }

// Step says what accepting takes for this visitor, who may be nil.
func (i *Invite) Step(ctx context.Context, q models.Querier, signedIn *models.User) (JoinStep, error) {
	step, _, err := i.stepAndAccount(ctx, q, signedIn)
	return step, err
}

// stepAndAccount returns no account if the address has none.
func (i *Invite) stepAndAccount(
	ctx context.Context, q models.Querier, signedIn *models.User,
) (JoinStep, *models.User, error) {
	account, err := models.FindUser(ctx, q, i.Email)
	if models.HasCode(err, models.CodeNotFound) {
		return StepFirstPassword, nil, nil
	} else if err != nil {
		return StepSignIn, nil, err
	}
	signsOn, err := signsOnOnly(ctx, q, account)
	switch {
	case err != nil:
		return StepSignIn, nil, err
	case i.IsMailed() && !signsOn && account.PasswordHash == "":
		return StepFirstPassword, account, nil
	case i.IsMailed() && !signsOn && !account.Verified:
		return StepReplacePassword, account, nil
	case signedIn != nil && signedIn.ID == account.ID:
		return StepConfirm, account, nil
	}
	return StepSignIn, account, nil
}

func (i *Invite) errHasAccount() error {
	return models.Conflict("%s already has an account: sign in first, then open this link again", i.Email)
}

// Accept makes the invited address a member, with the rights that the inviter has now, and returns its account.
func (i *Invite) Accept(ctx context.Context, db *models.DB, signedIn *models.User, password string) (*models.User, error) {
	step, user, err := i.stepAndAccount(ctx, db, signedIn)
	if err != nil {
		return nil, err
	}
	if step == StepSignIn {
		return nil, i.errHasAccount()
	}
	var hash string
	if step.SetsPassword() {
		if err := requirePasswords(ctx, db); err != nil {
			return nil, err
		}
		if hash, err = HashPassword(password); err != nil {
			return nil, err
		}
	}
	err = db.Write(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		if user == nil {
			user, err = i.createAccount(ctx, tx, hash)
		} else if step.SetsPassword() {
			by := models.Fields{"by": "a mailed invite"}
			err = passwordChange{user: user, hash: hash, actor: Holder(user.Email), verifies: true, fields: by}.store(ctx, tx)
		}
		if err != nil {
			return err
		}
		workspace := []*models.Workspace{{ID: i.WorkspaceID}}
		use := func(c *models.Change) error { return i.use(ctx, c, user) }
		if err := models.ChangeEach(ctx, tx, workspace, Holder(user.Email), use); err != nil {
			return err
		}
		user, err = models.GetUser(ctx, tx, user.ID) // a return ends their sessions, so read the salt again
		return err
	})
	return user, err
}

// createAccount verifies the address only if the link was mailed. Otherwise the inviter had it too.
func (i *Invite) createAccount(ctx context.Context, tx bun.Tx, hash string) (*models.User, error) {
	email, err := models.CleanEmail(i.Email) // an old invite may have a hidden character in it
	if err != nil {
		return nil, err
	}
	user := &models.User{
		ID: models.NewID("u"), Email: email, PasswordHash: hash, Verified: i.IsMailed(),
		CreatedAt: models.Now(), CreatedIn: i.WorkspaceID,
	}
	created, err := models.RowsChanged(tx.NewInsert().Model(user).On("CONFLICT (email) DO NOTHING").Exec(ctx))
	if err == nil && created == 0 {
		return nil, i.errHasAccount()
	}
	return user, err
}

func (i *Invite) use(ctx context.Context, c *models.Change, user *models.User) error {
	if err := i.remove(ctx, c); err != nil {
		return err
	}
	if !i.ForMember {
		if err := i.join(ctx, c, user); err != nil {
			return err
		}
	}
	c.Actor = Holder(user.Email)
	return c.Note(ctx, "invite.accept", i.Email, nil, nil)
}

// join acts as the inviter, whose rights it reads again under the workspace's lock.
func (i *Invite) join(ctx context.Context, c *models.Change, user *models.User) error {
	who, err := loadInviter(ctx, c, i)
	if err != nil {
		return err
	}
	if problem := who.problemOf(i); problem != "" {
		return models.Forbidden("%s: ask for a new one", problem)
	}
	c.Actor = who.actor
	if member, err := models.GetMember(ctx, c, i.WorkspaceID, user.ID); err == nil && !member.BySignOn {
		return nil // a member keeps the roles that they have, unless sign-on let them in on the way here
	} else if err != nil && !models.HasCode(err, models.CodeNotFound) {
		return err
	}
	if err := c.MarkBySignOn(ctx, user.ID, false); err != nil {
		return err
	}
	return c.SetMember(ctx, user, models.NamesOf(i.Roles(who.roles)))
}
