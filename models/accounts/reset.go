package accounts

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/ratelimit"
)

// ResetPath is the page that a password link opens.
const ResetPath = "/reset"

// passwordLink sets one account's password. Only the mailbox or the operator ever gets it.
type passwordLink struct {
	bun.BaseModel `bun:"table:password_links"`

	TokenHash string `bun:",pk"`
	UserID    string
	// Stamp is the account's session stamp, so whatever ends its sessions ends its links. So does using one.
	Stamp     string
	Mailed    bool
	ExpiresAt time.Time
}

// Resets makes and redeems the links that set a password.
type Resets struct {
	MailConfig
	// admits may refuse a user whose link is good.
	admits            func(ctx context.Context, user *models.User) error
	byPair, byMachine *ratelimit.Window
	asked             chan resetRequest
}

// NewResets returns the password links of a server, which calls SendAsked and Sweep at intervals.
func NewResets(config MailConfig, admits func(context.Context, *models.User) error) *Resets {
	return &Resets{
		MailConfig: config, admits: admits, asked: make(chan resetRequest, maxAsked),
		byPair: ratelimit.New(asksPerPair, throttlePeriod), byMachine: ratelimit.New(asksPerMachine, throttlePeriod),
	}
}

func (r *Resets) linkOf(token string) string { return r.BaseURL + ResetPath + "?token=" + token }

// storeLink gives the link a token, which it returns. It records the link in each of the user's workspaces.
func storeLink(
	ctx context.Context, tx bun.Tx, link passwordLink, user *models.User, actor models.Actor, fields models.Fields,
) (string, error) {
	token := rand.Text()
	link.TokenHash, link.UserID = models.Digest(token), user.ID
	if _, err := tx.NewInsert().Model(&link).Exec(ctx); err != nil {
		return "", err
	}
	return token, models.ChangeEverywhereIn(ctx, tx, user.ID, actor, func(c *models.Change) error {
		return c.Note(ctx, "user.password_link", user.Email, nil, fields)
	})
}

// PrintedLink is a password link for the operator to pass on.
type PrintedLink struct{ Email, URL string }

// Print makes a link for each account, or none at all. It is for the command line alone, and ends no earlier link.
func (r *Resets) Print(
	ctx context.Context, actor models.Actor, emails []string, lifetime time.Duration,
) ([]PrintedLink, error) {
	if !actor.Operator || actor.Surface != models.SurfaceCLI {
		return nil, models.Forbidden("only the operator's command line shows a password link")
	}
	if lifetime <= 0 || lifetime > InviteLifetime {
		return nil, models.Invalid("for", "a link can work for at most %s", models.FormatDuration(InviteLifetime))
	}
	links := make([]PrintedLink, len(emails))
	err := r.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		for i, email := range emails {
			if links[i], err = r.printOne(ctx, tx, actor, email, lifetime); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return links, nil
}

func (r *Resets) printOne(
	ctx context.Context, tx bun.Tx, actor models.Actor, email string, lifetime time.Duration,
) (PrintedLink, error) {
	user, err := models.FindUser(ctx, tx, email)
	if err != nil {
		return PrintedLink{}, err
	}
	stamp, err := SessionStamp(ctx, tx, user, false)
	if err != nil {
		return PrintedLink{}, err
	}
	if err := refuseSignOnOnly(ctx, tx, user); err != nil {
		return PrintedLink{}, err
	}
	link := passwordLink{Stamp: stamp, ExpiresAt: models.Now().Add(lifetime)}
	token, err := storeLink(ctx, tx, link, user, actor, models.Fields{"for": models.FormatDuration(lifetime)})
	return PrintedLink{user.Email, r.linkOf(token)}, err
}

func refuseSignOnOnly(ctx context.Context, q models.Querier, user *models.User) error {
	if signsOn, err := signsOnOnly(ctx, q, user); !signsOn || err != nil {
		return err
	}
	return models.Forbidden("%s signs in through single sign-on, and has no password to reset", user.Email)
}

// ErrDeadLink is the one answer to a password link that does not work, whatever the reason.
var ErrDeadLink = models.NotFound("this link was used, or has expired")

// Peek returns whose password a link sets, and leaves the link as it is. Mail scanners open links.
func (r *Resets) Peek(ctx context.Context, token string) (*models.User, error) {
	if err := requirePasswords(ctx, r.DB); err != nil {
		return nil, err
	}
	var link passwordLink
	err := r.DB.NewSelect().Model(&link).
		Where("token_hash = ? AND expires_at > ?", models.Digest(token), models.Now()).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrDeadLink
	} else if err != nil {
		return nil, err
	}
	user, err := models.GetUser(ctx, r.DB, link.UserID)
	if err != nil {
		return nil, err
	}
	stamp, err := SessionStamp(ctx, r.DB, user, false)
	if err != nil {
		return nil, err
	}
	if stamp != link.Stamp {
		return nil, ErrDeadLink
	}
	return user, refuseSignOnOnly(ctx, r.DB, user)
}

// Redeem sets the password, and returns the user, who may be signed in. The address is the visitor's network address.
func (r *Resets) Redeem(ctx context.Context, token, password, address string) (*models.User, error) {
	user, err := r.Peek(ctx, token)
	if err != nil {
		return nil, err
	}
	if err := r.admits(ctx, user); err != nil {
		return nil, err
	}
	hash, err := HashPassword(password)
	if err != nil {
		return nil, err
	}
	by := models.Fields{"by": "a link", "address": address}
	change := passwordChange{user: user, hash: hash, actor: Holder(user.Email), verifies: true, fields: by}
	err = r.DB.Write(ctx, change.store)
	if errors.Is(err, errAccountChanged) {
		return nil, ErrDeadLink
	} else if err != nil {
		return nil, err
	}
	return user, Note(ctx, r.DB, user, "user.sign_in", address)
}

// Sweep deletes the links that have expired.
func (r *Resets) Sweep(ctx context.Context) error {
	_, err := r.DB.WriteOne(ctx, "DELETE FROM password_links WHERE expires_at <= ?", models.Now())
	return err
}
