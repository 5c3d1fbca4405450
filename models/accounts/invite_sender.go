package accounts

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
)

const (
	// sendLease outlasts an attempt, so an invite is taken up again only if its replica died.
	sendLease = 2 * time.Minute
	// recordTimeout bounds the write of an outcome, which goes on during a shutdown.
	recordTimeout = 5 * time.Second
)

// InviteSender mails the invites that wait. It makes each link as it sends it, so that no link is stored or shown.
type InviteSender struct{ MailConfig }

// NewInviteSender returns a sender. A server calls SendDue at intervals.
func NewInviteSender(config MailConfig) *InviteSender { return &InviteSender{config} }

// SendDue sends until nothing waits. Workspaces take turns, so that a long list in one holds up no other.
func (s *InviteSender) SendDue(ctx context.Context) error {
	for s.Mailer.Ready() {
		const isDue = "(delivery = ? OR delivery = ? AND delivery_at < ?)"
		due := []any{DeliveryWaiting, DeliverySending, models.Now().Add(-sendLease)}
		var workspaceIDs []string
		err := s.DB.NewSelect().Table("invites").Distinct().Column("workspace_id").
			Where(isDue, due...).Scan(ctx, &workspaceIDs)
		if err != nil || len(workspaceIDs) == 0 {
			return err
		}
		for _, workspaceID := range workspaceIDs {
			var next []*Invite
			err := s.DB.NewSelect().Model(&next).Where("workspace_id = ?", workspaceID).Where(isDue, due...).
				Order("delivery_at", "email").Limit(mailsAtOnce).Scan(ctx)
			if err != nil {
				return err
			}
			if err := sendEach(next, func(invite *Invite) error { return s.attempt(ctx, invite) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// attempt claims the invite by replacing its token: of the replicas that read the row, one succeeds.
func (s *InviteSender) attempt(ctx context.Context, invite *Invite) error {
	token := rand.Text()
	claimed, err := s.DB.WriteOne(ctx,
		"UPDATE invites SET token_hash = ?, delivery = ?, delivery_at = ? WHERE id = ? AND token_hash = ? AND delivery = ?",
		models.Digest(token), DeliverySending, models.Now(), invite.ID, invite.TokenHash, invite.Delivery)
	if err != nil || claimed == 0 {
		return err
	}
	outcome, failure := DeliverySent, ""
	if err := s.send(ctx, token); err != nil && ctx.Err() != nil {
		outcome = DeliveryWaiting // for the next start
	} else if err != nil {
		s.Log.Warn("an invite was not mailed", "id", invite.ID, "error", err)
		outcome, failure = DeliveryFailed, failureOf(invite, err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	_, err = s.DB.WriteOne(ctx, "UPDATE invites SET delivery = ?, delivery_at = ?, failure = ? WHERE token_hash = ?",
		outcome, models.Now(), failure, models.Digest(token))
	return err
}

// failureOf leaves the error's own words to the log, since they may name the mail server.
func failureOf(invite *Invite, err error) string {
	if _, isDead := errors.AsType[*models.Error](err); isDead {
		return "the invite did not work when its turn came"
	}
	if errors.Is(err, notify.ErrRecipientRefused) {
		return notify.ErrRecipientRefused.Error()
	}
	return "the mail server did not take it. The log has the cause, under " + invite.ID
}

func (s *InviteSender) send(ctx context.Context, token string) error {
	invite, err := FindInvite(ctx, s.DB, token)
	if err != nil {
		return err
	}
	return s.Mailer.Send(ctx, notify.Mail{
		To:      invite.Email,
		Subject: "You are invited to " + invite.Workspace + " on Behalf",
		Text: fmt.Sprintf("%s has invited you to the workspace %s on Behalf, a gateway for AI agents' tool calls.\n\n"+
			"Open this link to accept. It works once, until %s.\n\n%s\n\n"+
			"It is for you alone, so do not pass it on. If you did not expect it, ignore this mail.\n",
			invite.Inviter, invite.Workspace, invite.ExpiresAt.UTC().Format("2 January 2006, 15:04 MST"),
			InviteLink(s.BaseURL, token)),
	})
}
