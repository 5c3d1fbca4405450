package forms

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// answerLifetime is that of a browser session, outside of which an answer is not shown again.
	answerLifetime = 12 * time.Hour
	// answersPerSender bounds the space that one sender takes. An older submission keeps only the fact that it was sent.
	answersPerSender = 50
)

// Submission is a form that was sent.
type Submission struct {
	SentAt  time.Time
	EndedAt time.Time // zero while it is worked on, and for good if the server stopped meanwhile
	Answer  []byte    // nil if none is kept
	// IsLatest is false once its sender has sent another form that did something.
	IsLatest bool
}

// Claim notes that the form was sent, and reports whether this is the first time. The note lasts for the lifetime.
func Claim(ctx context.Context, db *models.DB, secret Secret, sender string, lifetime time.Duration) (bool, error) {
	now := models.Now()
	added, err := db.WriteOne(ctx, `INSERT INTO form_submissions (id, sender, sent_at, expires_at) VALUES (?, ?, ?, ?)
		ON CONFLICT (id) DO NOTHING`, secret.id(), sender, now, now.Add(lifetime))
	return added == 1, err
}

// Release forgets a claim whose form did nothing, so that it can be tried again.
func Release(ctx context.Context, db *models.DB, secret Secret) error {
	_, err := db.WriteOne(ctx, "DELETE FROM form_submissions WHERE id = ?", secret.id())
	return err
}

// End stores the answer to a claimed form.
func End(ctx context.Context, db *models.DB, secret Secret, sender string, answer []byte) error {
	sealed, err := secret.seal(answer)
	if err != nil {
		return err
	}
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		const end = "UPDATE form_submissions SET ended_at = ?, answer = ? WHERE id = ?"
		if _, err := tx.ExecContext(ctx, end, models.Now(), sealed, secret.id()); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE form_submissions SET answer = NULL WHERE sender = ?0 AND answer IS NOT NULL AND id NOT IN
			(SELECT id FROM form_submissions WHERE sender = ?0 AND answer IS NOT NULL ORDER BY sent_at DESC LIMIT ?1)`, sender, answersPerSender)
		return err
	})
}

// Find returns the form's submission, or nil if it has none.
func Find(ctx context.Context, db *models.DB, secret Secret) (*Submission, error) {
	var found Submission
	const query = `SELECT sent_at, ended_at, answer, NOT EXISTS (SELECT 1 FROM form_submissions later
		WHERE later.sender = this.sender AND later.sent_at > this.sent_at AND later.answer IS NOT NULL)
		FROM form_submissions this WHERE id = ?`
	err := db.NewRaw(query, secret.id()).Scan(ctx, &found.SentAt, &found.EndedAt, &found.Answer, &found.IsLatest)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err == nil && found.Answer != nil {
		found.Answer, err = secret.open(found.Answer)
	}
	return &found, err
}

func sweepSubmissions(ctx context.Context, db *models.DB) error {
	now := models.Now()
	if _, err := db.WriteOne(ctx, "DELETE FROM form_submissions WHERE expires_at <= ?", now); err != nil {
		return err
	}
	const forget = "UPDATE form_submissions SET answer = NULL WHERE answer IS NOT NULL AND sent_at <= ?"
	_, err := db.WriteOne(ctx, forget, now.Add(-answerLifetime))
	return err
}
