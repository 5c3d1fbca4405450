package accounts

import (
	"errors"
	"log/slog"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/notify"
)

// MailConfig is what mailing a link takes. Links do not use the outbox of notices, which would store them.
type MailConfig struct {
	DB      *models.DB
	Mailer  *notify.Mailer // nil if mail is not set up
	BaseURL string
	Log     *slog.Logger
}

// mailsAtOnce is how many connections a sender has to the mail server.
const mailsAtOnce = 4

// sendEach sends the few items side by side, and waits for all of them.
func sendEach[T any](items []T, send func(T) error) error {
	var sending jobs.Group
	failures := make([]error, len(items))
	for i, item := range items {
		sending.Go(func() { failures[i] = send(item) })
	}
	sending.Wait()
	return errors.Join(failures...)
}
