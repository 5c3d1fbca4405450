package notify_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/notify"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestBadMailSettingsAreRefusedWithoutThePassword(t *testing.T) {
	for _, address := range []string{"", "mail.example.com", "http://u:hunter2@mail.example.com", "smtp://u:hunter2@", "smtp://u:hunter2%@mail.example.com",
		"smtp://u:hunter2@mail.example.com:99999", "smtp://u:hunter2@mail.example.com?tls=off"} {
		_, err := notify.NewMailer(address, MailFrom)
		Contains(t, fmt.Sprint(err), "--smtp-url must be")
		Lacks(t, fmt.Sprint(err), "hunter2")
	}
	_, err := notify.NewMailer("smtp://mail.example.com", "")
	Contains(t, fmt.Sprint(err), "--smtp-from must be")

	none, err := notify.NewMailer("", "")
	Must(t, err)
	Equal(t, "ready", none.Ready(), false)
	Equal(t, "sending says why not", errors.Is(none.Send(t.Context(), notify.Mail{}), notify.ErrNoMail), true)
}

func TestMailNeedsTLSUnlessTheServerIsLocal(t *testing.T) {
	server, letter := NewMailServer(t), notify.Mail{To: "viewer@example.com", Subject: "Grüße", Text: "Schön.\n"}
	mailer := func(address string) *notify.Mailer {
		m, err := notify.NewMailer(address, "Behalf <"+MailFrom+">")
		Must(t, err)
		return m
	}
	remote := mailer(server.URL)
	remote.AsIfFor(mailer("smtp://mail.example.com"))
	Contains(t, fmt.Sprint(remote.Send(t.Context(), letter)), "does not support STARTTLS")
	Contains(t, fmt.Sprint(mailer(strings.Replace(server.URL, "smtp:", "smtps:", 1)).Send(t.Context(), letter)), "TLS handshake")
	Contains(t, fmt.Sprint(mailer(strings.Replace(server.URL, "password", "wrong", 1)).Send(t.Context(), letter)), "AUTH failed")
	Equal(t, "mails", len(server.Mails()), 0)

	Must(t, mailer(server.URL).Send(t.Context(), letter))
	got := server.To("viewer")[0]
	Equal(t, "the mail", got.Subject+got.Text, letter.Subject+letter.Text)
}
