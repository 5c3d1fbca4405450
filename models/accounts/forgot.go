package accounts

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/ratelimit"
)

const (
	mailedLinkLifetime = time.Hour
	// maxMailedLinks bounds an account's mailed links that still work, across replicas. So whenever a stranger's
	// requests have reached the bound, the owner has a link to use.
	maxMailedLinks = 3
	// asksPerPair and asksPerMachine bound one machine's requests in throttlePeriod: for one address, and for all.
	// The second leaves room for an office behind one network address.
	asksPerPair    = 5
	asksPerMachine = 100
	// maxAsked bounds the requests that wait to be looked at.
	maxAsked = 10_000
)

type resetRequest struct{ email, address string }

// Ask takes a visitor's request for a link. It does not look for the account, so neither its answer nor its
// duration can tell whether there is one. The address is the visitor's network address.
func (r *Resets) Ask(ctx context.Context, email, address string) error {
	if err := requirePasswords(ctx, r.DB); err != nil {
		return err
	}
	if !r.Mailer.Ready() {
		return errNoMail
	}
	email, err := models.CleanEmail(email)
	if err != nil {
		return err
	}
	machine := ratelimit.Machine(address)
	if wait := r.byMachine.Take(machine, time.Now()); wait > 0 {
		return throttled("too many links were asked for from your network", wait)
	}
	if wait := r.byPair.Take(machine+" "+email, time.Now()); wait > 0 {
		r.byMachine.Refund(machine)
		return throttled("you have asked several times already, and any of those links works", wait)
	}
	select {
	case r.asked <- resetRequest{email, address}:
		return nil
	default:
		return throttled("too many links wait to be mailed", 0)
	}
}

// SendAsked answers the requests that wait.
func (r *Resets) SendAsked(ctx context.Context) (err error) {
	for len(r.asked) > 0 && err == nil {
		next := make([]resetRequest, min(len(r.asked), mailsAtOnce))
		for i := range next {
			next[i] = <-r.asked // nothing else reads the channel
		}
		err = sendEach(next, func(request resetRequest) error { return r.answer(ctx, request) })
	}
	return err
}

func (r *Resets) answer(ctx context.Context, request resetRequest) error {
	user, err := r.recipient(ctx, request.email)
	if user == nil || err != nil {
		return err
	}
	token, err := r.storeMailedLink(ctx, user, request.address)
	if token == "" || err != nil {
		return err
	}
	err = r.send(ctx, user, token)
	if err == nil {
		return nil
	}
	// A link that never left must not count against the next request.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	_, deleteErr := r.DB.WriteOne(ctx, "DELETE FROM password_links WHERE token_hash = ?", models.Digest(token))
	return errors.Join(fmt.Errorf("the password link of %s was not mailed: %w", user.ID, err), deleteErr)
}

// recipient returns the address's account if it is a member somewhere or is invited, and nil otherwise.
func (r *Resets) recipient(ctx context.Context, email string) (*models.User, error) {
	user, err := models.FindUser(ctx, r.DB, email)
	if models.HasCode(err, models.CodeNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if workspaces, err := models.WorkspacesOf(ctx, r.DB, user.ID); len(workspaces) > 0 || err != nil {
		return user, err
	}
	if invited, err := IsInvited(ctx, r.DB, user.Email); !invited || err != nil {
		return nil, err
	}
	return user, nil
}

// storeMailedLink returns no token if the account has as many links as it may.
func (r *Resets) storeMailedLink(ctx context.Context, user *models.User, address string) (token string, err error) {
	stamp, err := SessionStamp(ctx, r.DB, user, false)
	if err != nil {
		return "", err
	}
	err = r.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		// This locks the account, so that replicas count one after the other.
		if _, err := tx.ExecContext(ctx, "UPDATE users SET verified = verified WHERE id = ?", user.ID); err != nil {
			return err
		}
		working, err := tx.NewSelect().Model((*passwordLink)(nil)).
			Where("user_id = ? AND mailed AND stamp = ? AND expires_at > ?", user.ID, stamp, models.Now()).Count(ctx)
		if err != nil || working >= maxMailedLinks {
			return err
		}
		link := passwordLink{Stamp: stamp, Mailed: true, ExpiresAt: models.Now().Add(mailedLinkLifetime)}
		fields := models.Fields{"by": "mail", "address": address}
		token, err = storeLink(ctx, tx, link, user, models.Operator(models.SurfaceServer), fields)
		return err
	})
	return token, err
}

// send leaves the link out for someone who only signs on. Theirs is stored just to count the mail.
func (r *Resets) send(ctx context.Context, user *models.User, token string) error {
	signsOn, err := signsOnOnly(ctx, r.DB, user)
	if err != nil {
		return err
	}
	letter := notify.Mail{
		To: user.Email, Subject: "Set your password for Behalf",
		Text: "Open this link to choose a password. It works once, within an hour.\n\n" + r.linkOf(token),
	}
	if signsOn {
		letter.Subject = "How you sign in to Behalf"
		letter.Text = "Your account has no password: you sign in through single sign-on.\n\n" + r.BaseURL + "/login"
	}
	letter.Text += "\n\nIf you did not ask for this mail, ignore it. Nothing has changed.\n"
	return r.Mailer.Send(ctx, letter)
}
