package e2e

import (
	"fmt"
	"net/http"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAnAdminSetsUpNotifications(t *testing.T) {
	t.Parallel()
	mail, receiver := NewMailServer(t), NewReceiver(t)
	s := install(t).start("demo", "--no-week", "--password", Password, "--smtp-url", mail.URL, "--smtp-from", MailFrom, "--allow-private", "127.0.0.1/32")
	b := signIn(t, s.url, "admin")
	b.press("Settings")
	b.press("Notifications")
	b.press("Mail me a test")
	b.sees("The test was sent to admin@example.com")
	Contains(t, fmt.Sprint(mail.To("admin")), s.url+"/settings/notifications")

	b.fill("Name", "team-chat")
	b.fill("URL", receiver.URL)
	b.press("Add webhook")
	b.press("Send a test")
	b.sees("The test was sent to team-chat")
	Equal(t, "the event", receiver.Posts()[0].Event, "test")
	receiver.Answer(http.StatusNotFound)
	b.press("Send a test")
	b.sees("The receiver answered HTTP 404")
	b.inspect("notifications")

	b.press("Edit team-chat")
	b.press("Delete webhook")
	b.inspect("webhook")
	b.press("Delete webhook")
	b.sees("The webhook is deleted")
}
