package webtest

import (
	"bytes"
	"encoding/base64"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/web"
)

// MailFrom is the sender of the tests' mail.
const MailFrom = "behalf@example.com"

// Mail is a delivered message, decoded. To is the envelope's recipient.
type Mail struct {
	To, Subject, Text string
	Header            mail.Header
}

// MailServer is an SMTP server on loopback that wants a password and offers no TLS.
type MailServer struct {
	// URL is the value for --smtp-url.
	URL string

	t       testing.TB
	mu      sync.Mutex
	mails   []Mail
	refused []string
	held    sync.RWMutex
}

// NewMailServer starts a server. Pass its Use to New.
func NewMailServer(t testing.TB) *MailServer {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	s := &MailServer{t: t, URL: "smtp://behalf:mail%20password@" + listener.Addr().String()}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.converse(textproto.NewConn(conn))
		}
	}()
	return s
}

// Use is the option that makes an app send its mail here.
func (s *MailServer) Use(config *web.Config) { config.Mailer = s.Mailer() }

// Mailer sends to this server.
func (s *MailServer) Mailer() *notify.Mailer {
	mailer, err := notify.NewMailer(s.URL, MailFrom)
	Must(s.t, err)
	return mailer
}

// Refuse turns away mail to exactly these addresses from now on.
func (s *MailServer) Refuse(addresses ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused = addresses
}

// Hold keeps the server from greeting anyone until release is called.
func (s *MailServer) Hold() (release func()) {
	s.held.Lock()
	release = sync.OnceFunc(s.held.Unlock)
	s.t.Cleanup(release)
	return release
}

// Link waits for the mail with this number, from 1, to NAME@example.com, and returns the path of the link in it.
func (s *MailServer) Link(name string, number int) string {
	s.t.Helper()
	Eventually(s.t, "mail has come for "+name, func() bool { return len(s.To(name)) >= number })
	link, err := url.Parse(mailedLink.FindString(s.To(name)[number-1].Text))
	Must(s.t, err)
	return link.RequestURI()
}

var mailedLink = regexp.MustCompile(`http://\S+`)

// Mails returns what has been delivered, oldest first.
func (s *MailServer) Mails() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

// To returns what has been delivered to NAME@example.com.
func (s *MailServer) To(name string) []Mail {
	return slices.DeleteFunc(s.Mails(), func(m Mail) bool { return m.To != web.DemoEmail(name) })
}

func (s *MailServer) converse(conn *textproto.Conn) {
	defer func() { _ = conn.Close() }()
	s.awaitRelease()
	to, signedIn := "", false
	for reply := "220 ready"; conn.PrintfLine("%s", reply) == nil; {
		line, err := conn.ReadLine()
		verb, rest, _ := strings.Cut(line, " ")
		switch reply = "250 ok"; {
		case err != nil:
			return
		case verb == "EHLO":
			reply = "250-hello\r\n250 AUTH PLAIN"
		case verb == "AUTH" && rest == "PLAIN "+base64.StdEncoding.EncodeToString([]byte("\x00behalf\x00mail password")):
			reply, signedIn = "235 welcome", true
		case verb == "QUIT":
			reply = "221 bye"
		case !signedIn:
			reply = "530 sign in first"
		case verb == "RCPT":
			to = strings.Trim(strings.TrimPrefix(rest, "TO:"), "<>")
			if s.refuses(to) {
				reply = "451 try later"
			}
		case verb == "DATA":
			if s.receive(conn, to) != nil {
				reply = "554 not a message"
			}
		}
	}
}

func (s *MailServer) awaitRelease() {
	s.held.RLock()
	defer s.held.RUnlock()
}

func (s *MailServer) refuses(address string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.refused, address)
}

func (s *MailServer) receive(conn *textproto.Conn, to string) error {
	_ = conn.PrintfLine("354 go on") // if this fails, so does the read
	raw, err := conn.ReadDotBytes()
	if err != nil {
		return err
	}
	message, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return err
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mails = append(s.mails, Mail{to, subject, string(text), message.Header})
	return err
}
