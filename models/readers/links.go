// Package readers lets a limited site's visitors prove their address, by a link that is mailed to it and works once.
// A reader has no account: what they get is good for that site alone.
package readers

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/ratelimit"
)

// LinkLifetime is how long a mailed link works.
const LinkLifetime = time.Hour

// The bounds on mail. A mailbox's hold across sites and replicas.
const (
	mailboxHourly = 3
	mailboxDaily  = 10
	siteHourly    = 200
	// attemptsHourly is how often one machine may ask for a link, refusals included.
	attemptsHourly = 30
	// denialsHourly is how many refusals of one site are recorded, from however many machines.
	denialsHourly = 200
	day           = 24 * time.Hour
)

type link struct {
	bun.BaseModel `bun:"table:reader_links"`

	Hash        string `bun:",pk"`
	WorkspaceID string
	Email       string
	Mailbox     string
	Used        bool
	CreatedAt   time.Time
}

// Links mails and redeems sign-in links.
type Links struct {
	db       *models.DB
	mailer   *notify.Mailer
	baseURL  string
	attempts *ratelimit.Window
	denials  *ratelimit.Window
}

// NewLinks returns the links of every site on a server. The mailer may be nil.
func NewLinks(db *models.DB, mailer *notify.Mailer, baseURL string) *Links {
	return &Links{db, mailer, baseURL, ratelimit.New(attemptsHourly, time.Hour), ratelimit.New(denialsHourly, time.Hour)}
}

// Request is a visitor's wish to sign in.
type Request struct {
	Site    *models.Workspace
	Email   string
	Machine string // that it came from
	Source  models.ReaderSource
}

func throttled(message string) error {
	return &models.Error{Code: models.CodeThrottled, Message: message}
}

// Prepare stores a link and returns the mail that carries it. An address at another domain is refused, on the record.
func (l *Links) Prepare(ctx context.Context, r Request) (notify.Mail, error) {
	if r.Site.Site.Public {
		return notify.Mail{}, models.Invalid("", "a public site needs no sign-in")
	}
	email, err := models.CleanEmail(r.Email)
	// Some mail servers take these as a route to another domain.
	if err != nil || strings.ContainsAny(email, "%!") {
		return notify.Mail{}, models.Invalid("email", "%q is not an email address", models.Clip(r.Email, 80))
	}
	if l.attempts.Take(r.Machine, time.Now()) > 0 {
		return notify.Mail{}, throttled("too many sign-ins were tried from your network: try again in an hour")
	}
	if !r.Site.Site.Lists(email) {
		return notify.Mail{}, l.deny(ctx, r, email)
	}
	if !l.mailer.Ready() {
		return notify.Mail{}, models.Conflict("this server cannot send mail yet, so nobody can sign in: tell the site's owners")
	}
	secret := rand.Text() + rand.Text()
	err = l.store(ctx, &link{Hash: models.Digest(secret), WorkspaceID: r.Site.ID, Email: email, Mailbox: mailboxOf(email), CreatedAt: models.Now()})
	return notify.Mail{To: email, Subject: "Sign in to the docs of " + r.Site.Name, Text: fmt.Sprintf(
		"Open this link to read the docs of %s. It works once, within an hour.\n\n%s%s/link?token=%s\n\nIf you did not ask for it, ignore this mail.\n",
		r.Site.Name, l.baseURL, models.SitePath(r.Site.Name), secret)}, err
}

func (l *Links) deny(ctx context.Context, r Request, email string) error {
	refusal := "this site is not open to addresses at " + models.DomainOf(email)
	if l.denials.Take(r.Site.ID, time.Now()) > 0 {
		return models.Forbidden("%s", refusal)
	}
	ref, err := audit.RecordDenial(ctx, l.db, r.Site.ID, r.Source, email)
	return cmp.Or(err, models.Forbidden("%s. If it should be, give its owners the ref %s", refusal, ref))
}

// mailboxOf joins the spellings that commonly reach one mailbox: those with a +tag, or with more dots.
func mailboxOf(email string) string {
	local, _, _ := strings.Cut(email[:strings.LastIndexByte(email, '@')], "+")
	return strings.ReplaceAll(local, ".", "") + "@" + models.DomainOf(email)
}

func (l *Links) store(ctx context.Context, row *link) error {
	return l.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := models.LockReaderLinks.Acquire(ctx, tx); err != nil {
			return err
		}
		const toMailbox = "several links have been sent to this address already: use one of those, or try again later"
		for _, bound := range []struct {
			column, value string
			period        time.Duration
			most          int64
			message       string
		}{
			{"mailbox", row.Mailbox, time.Hour, mailboxHourly, toMailbox},
			{"mailbox", row.Mailbox, day, mailboxDaily, toMailbox},
			{"workspace_id", row.WorkspaceID, time.Hour, siteHourly, "this site has sent as many links as it may in an hour: try again later"},
		} {
			sent, err := tx.NewSelect().Model((*link)(nil)).Where(bound.column+" = ? AND created_at > ?", bound.value, row.CreatedAt.Add(-bound.period)).Count(ctx)
			if err != nil || sent >= bound.most {
				return cmp.Or(err, throttled(bound.message))
			}
		}
		_, err := tx.NewInsert().Model(row).Exec(ctx)
		return err
	})
}

var errDeadLink = models.Forbidden("this link has been used, or has expired: ask for a new one")

// Peek returns the address that a live link was sent to, and leaves the link live. Mail scanners open links.
func (l *Links) Peek(ctx context.Context, site *models.Workspace, secret string) (email string, err error) {
	row := new(link)
	err = l.db.NewSelect().Model(row).Where("hash = ? AND workspace_id = ? AND NOT used AND created_at > ?", models.Digest(secret), site.ID, models.Now().Add(-LinkLifetime)).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) || err == nil && !site.Site.Admits(models.Reader{Email: row.Email, ProvenAt: row.CreatedAt}) {
		return "", errDeadLink
	}
	return row.Email, err
}

// Redeem uses a link up, and returns whom it proves.
func (l *Links) Redeem(ctx context.Context, site *models.Workspace, secret string) (models.Reader, error) {
	email, err := l.Peek(ctx, site, secret)
	if err != nil {
		return models.Reader{}, err
	}
	if first, err := l.db.WriteOne(ctx, "UPDATE reader_links SET used = TRUE WHERE hash = ? AND NOT used", models.Digest(secret)); err != nil || first == 0 {
		return models.Reader{}, cmp.Or(err, errDeadLink)
	}
	return models.Reader{Email: email, ProvenAt: models.Now()}, nil
}

// Sweep deletes the links that no longer count against a bound.
func (l *Links) Sweep(ctx context.Context) error {
	_, err := l.db.WriteOne(ctx, "DELETE FROM reader_links WHERE created_at < ?", models.Now().Add(-day))
	return err
}
