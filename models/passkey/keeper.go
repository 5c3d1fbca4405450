package passkey

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/models/sso"
)

// EventChanged is the notice that tells someone of a change to their passkeys.
const EventChanged = "passkey.changed"

// Keeper adds and removes keys, and signs people in with them.
type Keeper struct {
	DB     *models.DB
	Key    *secrets.Key
	Site   *Site
	SignIn *accounts.SignIn
	SSO    *sso.Service
}

// Rename needs no proof, since a name gives no right.
func Rename(ctx context.Context, db *models.DB, user *models.User, id, name string) error {
	name, err := CleanName(name)
	if err != nil {
		return err
	}
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := lockAccount(ctx, tx, user); err != nil {
			return err
		}
		key, err := Get(ctx, tx, user.ID, id)
		if err != nil || key.Name == name {
			return err
		}
		before := models.Fields{"name": key.Name}
		key.Name = name
		if _, err := tx.NewUpdate().Model(key).Column("name").WherePK().Exec(ctx); err != nil {
			return err
		}
		return models.ChangeEverywhereIn(ctx, tx, user.ID, accounts.Holder(user.Email), func(c *models.Change) error {
			return c.Note(ctx, "passkey.rename", user.Email, before, key.fields())
		})
	})
}

// Remove deletes the key that the proof was given for. That ends the browser sessions in which it was shown.
func (k *Keeper) Remove(ctx context.Context, proof *Proof) error {
	user := proof.user
	return k.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := admitChange(ctx, tx, user, proof.Means); err != nil {
			return err
		}
		key, err := Get(ctx, tx, user.ID, proof.action.Remove)
		if err != nil {
			return err
		}
		if _, err := tx.NewDelete().Model(key).WherePK().Exec(ctx); err != nil {
			return err
		}
		before := key.fields()
		before["proof"] = string(proof.Means)
		err = models.ChangeEverywhereIn(ctx, tx, user.ID, accounts.Holder(user.Email), func(c *models.Change) error {
			return c.Record(ctx, "passkey.remove", user.Email, before, nil)
		})
		if err != nil {
			return err
		}
		return tell(ctx, tx, user, `The passkey "`+key.Name+`" was removed from your account`, key)
	})
}

// Clear deletes all of a user's keys, signs them out everywhere, and returns how many keys there were.
// It is for the command line alone: an admin who could do it would need only a member's password to become them.
func Clear(ctx context.Context, db *models.DB, actor models.Actor, user *models.User) (cleared int, err error) {
	if !actor.Operator || actor.Surface != models.SurfaceCLI {
		return 0, models.Forbidden("only the operator's command line clears passkeys")
	}
	err = db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := models.EndSessions(ctx, tx, user.ID); err != nil {
			return err
		}
		if err := lockAccount(ctx, tx, user); err != nil {
			return err
		}
		keys, err := List(ctx, tx, user.ID)
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return models.ErrRollBack
		}
		cleared = len(keys)
		return clearKeys(ctx, tx, actor, user, keys)
	})
	return cleared, models.IgnoreRollBack(err)
}

func clearKeys(ctx context.Context, tx bun.Tx, actor models.Actor, user *models.User, keys []*Key) error {
	for _, table := range []string{"passkey_challenges", "passkeys"} {
		if _, err := tx.NewDelete().Table(table).Where("user_id = ?", user.ID).Exec(ctx); err != nil {
			return err
		}
	}
	err := models.ChangeEverywhereIn(ctx, tx, user.ID, actor, func(c *models.Change) error {
		for _, key := range keys {
			if err := c.Record(ctx, "passkey.clear", user.Email, key.fields(), nil); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return tell(ctx, tx, user, "The operator removed all passkeys from your account")
}

// lockAccount makes changes to one user's keys run one at a time. It locks their workspaces, and before any key,
// since that is the order in which a change that verifies a signature takes the two.
func lockAccount(ctx context.Context, tx bun.Tx, user *models.User) error {
	nothing := func(*models.Change) error { return nil }
	return models.ChangeEverywhereIn(ctx, tx, user.ID, accounts.Holder(user.Email), nothing)
}

// tell mails the owner once, however many workspaces they are in.
func tell(ctx context.Context, tx bun.Tx, user *models.User, subject string, keys ...*Key) error {
	workspaces, err := models.WorkspacesOf(ctx, tx, user.ID)
	if err != nil || len(workspaces) == 0 {
		return err
	}
	details := "When: " + models.Now().Format("2 Jan 2006 at 15:04 UTC") + "\n"
	for _, key := range keys {
		details += "Fingerprint: " + key.Fingerprint() + "\n"
	}
	details += "If you did not ask for this, look through your passkeys, change your password, and tell an admin."
	return notify.Enqueue(ctx, tx, notify.Notice{
		WorkspaceID: workspaces[0].ID, Event: EventChanged, Subject: subject, Details: details, Path: "/account",
		To: []string{user.Email}, Channels: []string{notify.Email},
	})
}
