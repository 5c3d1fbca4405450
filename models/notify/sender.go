package notify

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	sendTimeout = 15 * time.Second
	// lease outlasts an attempt, so a row comes due again only if its replica died.
	lease       = 2 * time.Minute
	firstRetry  = 5 * time.Second
	slowestPace = 15 * time.Minute
	giveUpAfter = 24 * time.Hour
	keepFor     = 7 * 24 * time.Hour
	mailsAtOnce = 4
)

// Config is what a Sender needs.
type Config struct {
	DB      *models.DB
	Key     *secrets.Key
	Mailer  *Mailer
	BaseURL string
	// Describe words the notices of cards.
	Describe Describer
	// AllowPrivate is where, besides the internet, anyone's webhook may point.
	AllowPrivate []netip.Prefix
	Log          *slog.Logger
}

// Sender empties the outbox. Each target has a goroutine of its own while it has work, so a dead one holds up no other.
type Sender struct {
	config    Config
	busy      sync.Map // the targets that have a goroutine
	lanes     jobs.Group
	mailTurns chan struct{}
}

// NewSender returns a sender. A server calls SendDue and Sweep at intervals, and Wait before it closes the database.
func NewSender(config Config) *Sender {
	return &Sender{config: config, mailTurns: make(chan struct{}, mailsAtOnce)}
}

// SendDue starts sending what is due, and does not wait for it. When nothing is due it costs one indexed read.
func (s *Sender) SendDue(ctx context.Context) error {
	var due []Delivery
	err := s.config.DB.NewSelect().Model(&due).Distinct().Column("channel", "target").Where("state = 'pending' AND due_at <= ?", models.Now()).Scan(ctx)
	for _, d := range due {
		if _, busy := s.busy.LoadOrStore(d.Target, true); busy {
			continue
		}
		s.lanes.Go(func() {
			defer s.busy.Delete(d.Target)
			if err := s.drain(ctx, d.Channel, d.Target); err != nil && ctx.Err() == nil {
				s.config.Log.Error("the outbox could not be read or written", "channel", d.Channel, "error", err)
			}
		})
	}
	return err
}

// Wait returns once nothing is being sent. Cancel the context of SendDue first.
func (s *Sender) Wait() { s.lanes.Wait() }

// Sweep forgets old deliveries.
func (s *Sender) Sweep(ctx context.Context) error {
	_, err := s.config.DB.WriteOne(ctx, "DELETE FROM notifications WHERE created_at < ?", models.Now().Add(-keepFor))
	return err
}

// drain sends what is due for one target, oldest first.
func (s *Sender) drain(ctx context.Context, channel, target string) error {
	db := s.config.DB
	if channel == Email {
		if !s.config.Mailer.Ready() {
			_, err := db.WriteOne(ctx, "DELETE FROM notifications WHERE state = 'pending' AND target = ?", target)
			return err
		}
		s.mailTurns <- struct{}{}
		defer func() { <-s.mailTurns }()
	}
	for {
		d, now := new(Delivery), models.Now()
		err := db.NewSelect().Model(d).Where("state = 'pending' AND due_at <= ? AND target = ?", now, target).Order("created_at").Limit(1).Scan(ctx)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		if d.canGrow() {
			err = db.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return gather(ctx, tx, d) })
		} else {
			err = s.claim(ctx, d)
		}
		if err != nil {
			return err
		}
	}
}

// claim attempts a row, unless another replica does.
func (s *Sender) claim(ctx context.Context, d *Delivery) error {
	// The count of attempts is the lease's token: of the replicas that read this row, one gets it.
	claimed, err := s.config.DB.WriteOne(ctx, `UPDATE notifications SET attempts = attempts + 1, due_at = ?
		WHERE id = ? AND state = 'pending' AND attempts = ?`, models.Now().Add(lease), d.ID, d.Attempts)
	if err != nil || claimed == 0 {
		return err
	}
	return s.attempt(ctx, d)
}

// attempt sends a claimed row and records the outcome, even during a shutdown.
func (s *Sender) attempt(ctx context.Context, d *Delivery) error {
	token := d.Attempts + 1
	if time.Since(d.CreatedAt) > giveUpAfter {
		d.State = Failed
	} else {
		switch err := s.send(ctx, d); {
		case err == nil:
			d.State, d.Attempts, d.LastError = Sent, token, ""
		case errors.Is(err, ErrOutdated):
			d.State = Dropped
		case ctx.Err() != nil:
			d.Attempts = token // and it is still due, for the next start
		default:
			d.DueAt = models.Now().Add(retryDelay(d.Attempts, err))
			d.Attempts, d.LastError = token, err.Error()
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	_, err := s.config.DB.WriteOne(ctx, `UPDATE notifications
		SET state = ?, subject = ?, attempts = ?, last_error = ?, due_at = ? WHERE id = ? AND attempts = ?`,
		d.State, d.Subject, d.Attempts, d.LastError, d.DueAt, d.ID, token)
	return err
}

func retryDelay(earlierAttempts int, failure error) time.Duration {
	answer, _ := errors.AsType[refusal](failure)
	return min(max(firstRetry<<min(earlierAttempts, 16), answer.retryAfter), slowestPace)
}

// send makes one attempt, and leaves in d the subject that it had.
// Its error is fit to show to the workspace's admins; what is not goes to the log.
func (s *Sender) send(ctx context.Context, d *Delivery) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	logged := func(err error) error {
		s.config.Log.Warn("a notification was not sent", "id", d.ID, "error", err)
		return withoutAddress(err, "it could not be sent. The server's log has the cause, under "+d.ID)
	}
	message, err := s.message(ctx, d)
	if errors.Is(err, ErrOutdated) {
		return err
	} else if err != nil {
		return logged(err)
	}
	workspace, err := models.GetWorkspace(ctx, s.config.DB, d.WorkspaceID)
	if err != nil {
		return logged(err)
	}
	l := message.letter(d, s.config.BaseURL, workspace.Name)
	d.Subject = l.subject
	if d.Channel == Email {
		if err := s.config.Mailer.Send(ctx, l.mailTo(d.Target)); err != nil {
			return logged(err)
		}
		return nil
	}
	webhook, err := GetWebhook(ctx, s.config.DB, d.WorkspaceID, d.Target)
	if err != nil {
		return logged(err)
	}
	to, err := webhook.open(s.config.Key)
	if err != nil {
		return logged(err)
	}
	request, err := signedRequest(ctx, to, webhook.Format.at(to.URL), l)
	if err != nil {
		return err
	}
	return post(netguard.Policy{AllowPrivate: s.config.AllowPrivate, ByOperator: webhook.ByOperator}, request)
}

// message is what the delivery has to say now.
func (s *Sender) message(ctx context.Context, d *Delivery) (Message, error) {
	if d.CardRef == "" {
		return Message{Subject: d.Subject, Details: slices.Collect(strings.Lines(d.Details)), Path: d.Path}, nil
	}
	refs, err := d.cardRefs(ctx, s.config.DB)
	if err != nil {
		return Message{}, err
	}
	topic := Topic{WorkspaceID: d.WorkspaceID, Event: d.Event, Refs: refs}
	if d.Channel == Email {
		topic.Address = d.Target
	}
	return s.config.Describe(ctx, topic)
}

// Test sends a notice now, once, to the webhook, or to the actor's own address if webhook is nil. The delivery says how it went.
func (s *Sender) Test(ctx context.Context, workspaceID string, actor models.Actor, webhook *Webhook) (*Delivery, error) {
	if err := actor.Require(models.SettingsManage); err != nil {
		return nil, err
	}
	notice := Notice{WorkspaceID: workspaceID, Event: EventTest, Subject: "A test from " + actor.Email, Path: "/settings/notifications"}
	d := notice.delivery(Email, actor.Email)
	if webhook != nil {
		d = notice.delivery(webhook.Name, webhook.ID)
	} else if !s.config.Mailer.Ready() {
		return nil, models.Conflict("%s", ErrNoMail)
	}
	d.State, d.Attempts = Sent, 1
	if err := s.send(ctx, d); err != nil {
		d.State, d.LastError = Failed, err.Error()
	}
	return d, s.config.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		_, err := tx.NewInsert().Model(d).Exec(ctx)
		return err
	})
}
