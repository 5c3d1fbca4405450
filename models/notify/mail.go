package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/url"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
)

// ErrNoMail is what sending returns when the operator has set no SMTP server.
var ErrNoMail = errors.New("mail is not set up on this server")

// ErrRecipientRefused is among the errors of sending if the SMTP server turned the address away.
var ErrRecipientRefused = errors.New("the mail server refused this address")

// Mailer sends through the operator's SMTP server. A nil Mailer is one that is not set up.
type Mailer struct {
	url         string
	from        *netmail.Address
	host        string
	port        int
	login       *url.Userinfo
	implicitTLS bool
	startTLS    mail.TLSPolicy
}

// NewMailer reads the operator's settings, and returns nil if there are none. It contacts nothing, and its errors never quote the URL.
func NewMailer(smtpURL, from string) (*Mailer, error) {
	if smtpURL == "" && from == "" {
		return nil, nil
	}
	malformed := errors.New("--smtp-url must be of the form smtp://user:password@host:587 or smtps://user:password@host:465, with special characters percent-encoded")
	server, err := url.Parse(smtpURL)
	if err != nil || server.Hostname() == "" || strings.Trim(server.Path, "/")+server.RawQuery+server.Fragment != "" {
		return nil, malformed
	}
	m := &Mailer{url: smtpURL, host: server.Hostname(), login: server.User, startTLS: mail.NoTLS}
	switch server.Scheme {
	case "smtps":
		m.port, m.implicitTLS = 465, true
	case "smtp":
		m.port = 587
		if m.host != "localhost" && !net.ParseIP(m.host).IsLoopback() {
			m.startTLS = mail.TLSMandatory
		}
	default:
		return nil, malformed
	}
	if server.Port() != "" {
		if m.port, err = strconv.Atoi(server.Port()); err != nil || m.port < 1 || m.port > 65535 {
			return nil, malformed
		}
	}
	if m.from, err = netmail.ParseAddress(from); err != nil {
		return nil, fmt.Errorf("--smtp-from must be an address, such as behalf@example.com, not %q", from)
	}
	return m, nil
}

// Ready reports whether mail is set up.
func (m *Mailer) Ready() bool { return m != nil }

// Mail is one plain-text message to one address.
type Mail struct{ To, Subject, Text string }

// Send delivers the mail now, without the outbox. Its error may name the SMTP server, so it is for the log.
func (m *Mailer) Send(ctx context.Context, letter Mail) error {
	if !m.Ready() {
		return ErrNoMail
	}
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(m.from)
	if err := message.To(letter.To); err != nil {
		return err
	}
	// A mail program would decode an encoded word, which could hold anything.
	message.Subject(strings.ReplaceAll(oneLine(letter.Subject, maxSubject), "=?", "= ?"))
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, letter.Text)

	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	client, err := m.client(ctx)
	if err != nil {
		return err
	}
	// Once the server has taken the message, a failed goodbye must not send it again.
	err = client.DialAndSendWithContext(ctx, message)
	if message.IsDelivered() {
		return nil
	}
	failure, ok := errors.AsType[*mail.SendError](err)
	if ok && failure.Reason == mail.ErrSMTPRcptTo && failure.ErrorCode() != 0 {
		return fmt.Errorf("%w: %w", ErrRecipientRefused, err)
	}
	return errors.Join(err, ctx.Err())
}

// client has yet to connect. Its connection ends with ctx.
func (m *Mailer) client(ctx context.Context) (*mail.Client, error) {
	options := []mail.Option{
		mail.WithPort(m.port), mail.WithTLSPolicy(m.startTLS), mail.WithTimeout(sendTimeout),
		mail.WithDialContextFunc(m.dialer(ctx)),
	}
	if m.login != nil {
		password, _ := m.login.Password()
		options = append(options, mail.WithUsername(m.login.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	return mail.NewClient(m.host, options...)
}

// dialer ties the connection to life. The library heeds a context only while it dials, and leaves the connection open if signing in fails.
func (m *Mailer) dialer(life context.Context) mail.DialContextFunc {
	dial := new(net.Dialer).DialContext
	if m.implicitTLS {
		dial = new(tls.Dialer).DialContext
	}
	return func(ctx context.Context, network, _ string) (net.Conn, error) {
		conn, err := dial(ctx, network, net.JoinHostPort(m.host, strconv.Itoa(m.port)))
		if err == nil {
			context.AfterFunc(life, func() { _ = conn.Close() })
		}
		return conn, err
	}
}
