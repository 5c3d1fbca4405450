package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Flags returns the --smtp-url and --smtp-from that make this mailer. The first is a secret.
func (m *Mailer) Flags() (smtpURL, from string) {
	if !m.Ready() {
		return "", ""
	}
	return m.url, m.from.String()
}

// MailStage is a step towards sending.
type MailStage int

// The stages, in order.
const (
	MailConnect MailStage = iota
	MailTLS
	MailLogin
	MailReady
)

// MailCheck is how far a conversation with the mail server got.
type MailCheck struct {
	Server   string // HOST:PORT
	HasLogin bool
	Stage    MailStage
	// Cause is why it stopped there. It quotes nothing of the server's, which might repeat the password.
	Cause string
}

// Check connects, signs in and says goodbye. It sends no mail.
func (m *Mailer) Check(ctx context.Context) MailCheck {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	check := MailCheck{
		Server: net.JoinHostPort(m.host, strconv.Itoa(m.port)), HasLogin: m.login != nil, Stage: MailReady,
	}
	client, err := m.client(ctx)
	if err == nil {
		err = client.DialWithContext(ctx)
	}
	if err != nil {
		check.Stage, check.Cause = stageOf(errors.Join(err, ctx.Err()))
		return check
	}
	_ = client.Close() // sending does not depend on the goodbye either
	return check
}

// stageOf reads the library's words where it has no error of its own to compare with.
func stageOf(err error) (MailStage, string) {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	reply, isReply := errors.AsType[*textproto.Error](err)
	ofLogin := strings.Contains(err.Error(), "AUTH")
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return MailConnect, "it did not answer in time"
	case untrusted:
		return MailTLS, "its certificate is not trusted, has expired or is for another name"
	case notTLS:
		return MailTLS, "it does not speak TLS from the start on this port"
	case strings.Contains(err.Error(), "does not support STARTTLS"):
		return MailTLS, "it does not offer STARTTLS"
	case ofLogin && isReply:
		return MailLogin, fmt.Sprintf("it refused the user and password with code %d", reply.Code)
	case ofLogin:
		return MailLogin, "it offers no way to sign in that Behalf can use"
	case isReply:
		return MailConnect, fmt.Sprintf("it turned Behalf away with code %d", reply.Code)
	}
	return MailConnect, withoutAddress(err, "it broke the conversation off").Error()
}

// Failures is a channel's deliveries that have failed since their address or webhook last took one.
type Failures struct {
	Channel   string
	Count     int
	LastError string
}

// ListFailures returns the workspace's, by channel. It counts those that are still being retried.
func ListFailures(ctx context.Context, q models.Querier, workspaceID string) (failures []Failures, err error) {
	var failed []*Delivery
	err = q.NewRaw(`SELECT channel, last_error FROM notifications n LEFT JOIN
		(SELECT target, MAX(created_at) AS sent_at FROM notifications WHERE workspace_id = ?0 AND state = ?1
			GROUP BY target) latest ON latest.target = n.target
		WHERE workspace_id = ?0 AND (state = ?2 OR state = ?3 AND last_error <> '')
			AND (sent_at IS NULL OR sent_at < created_at)
		ORDER BY channel, created_at DESC`, workspaceID, Sent, Failed, Pending).Scan(ctx, &failed)
	for _, d := range failed {
		if len(failures) == 0 || failures[len(failures)-1].Channel != d.Channel {
			failures = append(failures, Failures{Channel: d.Channel, LastError: d.LastError})
		}
		failures[len(failures)-1].Count++
	}
	return failures, err
}
