package web_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/notify"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// announced is a workspace whose writes need an approver, with mail and a webhook, before any call has parked.
type announced struct {
	*parked
	mail *MailServer
	hook *Receiver
}

func announce(t *testing.T, rules string) announced {
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	p := &parked{App: app, up: app.ConnectHTTP("up", upstreamtest.Options{}), client: app.Client("editor")}
	app.Apply(rules)
	return announced{p, mail, app.AddWebhook("chat")}
}

func (a announced) set(statement string, at time.Duration) {
	a.UpdateOutbox(statement, models.Now().Add(at))
}

// prolongPause keeps the pause after the messages so far from ending, however slow the test is.
func (a announced) prolongPause() {
	a.AwaitNotices()
	a.set("UPDATE notifications SET started_at = ? WHERE state = 'sent'", time.Hour)
}

func (a announced) lastPost() Post {
	a.AwaitNotices()
	posts := a.hook.Posts()
	return posts[len(posts)-1]
}

func TestFortyCardsMakeTwoNotices(t *testing.T) {
	t.Parallel()
	a := announce(t, writesNeedAnApprover)
	a.ref = a.parks("up_write", `{"secret-argument":0}`)
	Contains(t, a.lastPost().Words(), "editor@example.com wants to run up_write in ", "Rule: writes",
		"Still needed: 1 member of the approver role", "Expires in 5", a.URL+a.path())
	a.prolongPause()
	for i := range 39 {
		a.ref = a.parks("up_write", fmt.Sprintf(`{"secret-argument":%d}`, i+1))
	}
	Eventually(t, "one digest waits for each target", func() bool { return a.Outbox("state = 'joined'") == 2*38 })
	Contains(t, a.SignIn("admin").Get(notifications).Words(), "A digest of 39 cards", "Held for a digest")
	a.SignIn("approver").Press(a.path(), "Reject", "reason", "a typed reason")
	Eventually(t, "the first end passes the digest", func() bool { return a.Outbox("state = 'sent'") == 4 })
	Contains(t, a.hook.Posts()[1].Words(), "was rejected by approver@example.com")

	a.App = a.Restart(a.mail.Use)
	a.UpdateOutbox(ReleaseNotices)
	var replicas sync.WaitGroup
	for range 3 {
		sender := notify.NewSender(notify.Config{
			DB: a.DB, Key: a.Key, BaseURL: a.URL, Mailer: a.mail.Mailer(), Describe: a.Announcer.Describe,
			Log: slog.New(slog.DiscardHandler),
		})
		Must(t, sender.SendDue(t.Context()))
		replicas.Go(sender.Wait)
	}
	replicas.Wait()
	digest := a.lastPost()
	Equal(t, "posts and mails", fmt.Sprint(len(a.hook.Posts()), len(a.mail.To("approver"))), "3 2")
	Equal(t, "the digest", digest.Event+" "+digest.URL, "card.opened "+a.URL+"/approvals?in=demo")
	Contains(t, digest.Words(), "38 calls in ", "38 × up_write", "Rule: writes", "The first expires in")
	Contains(t, a.mail.To("approver")[1].Text, "38 × up_write", "editor@\u200bexample.\u200bcom", digest.URL)
	page := a.SignIn("admin").Get(notifications).Words()
	Equal(t, "digests and lone cards listed",
		fmt.Sprint(strings.Count(page, "38 calls"), strings.Count(page, "wants to")), "2 2")

	a.prolongPause()
	a.set("UPDATE approvals SET expires_at = ? WHERE ended_at IS NULL", -time.Second)
	Eventually(t, "they have expired", func() bool { return a.Outbox("event = 'card.ended'") == 2*40 })
	Eventually(t, "their ends are gathered", func() bool { return a.Outbox("state = 'pending'") == 2 })
	Contains(t, a.lastPost().Words(), "have ended: 39 expired", "expired with 0 of 1 approval", "?show=decided&in=demo")
	Contains(t, a.mail.To("editor")[1].Text, "39 × up_write", "/approvals?show=mine&in=demo")
	Lacks(t, fmt.Sprint(a.hook.Posts(), a.mail.Mails()), "secret-argument", "a typed reason")
}

func TestAMailDigestKeepsToItsWorkspace(t *testing.T) {
	t.Parallel()
	a := announce(t, writesNeedAnApprover)
	a.parks("up_write", `{}`)
	a.prolongPause()
	a.parks("up_write", `{"held":1}`)

	other := a.Another("other")
	other.AddMember("approver", "approver")
	other.AddMember("editor", "editor")
	other.ConnectHTTP("up", upstreamtest.Options{})
	other.Apply(writesNeedAnApprover)
	ref := other.Client("editor").Call("up_write", `{}`).Refusal().Text("ref")
	Equal(t, "the next mail", a.mail.Link("approver", 2), "/approvals/"+ref)
	Contains(t, a.mail.To("approver")[1].Text, "in the workspace other")
}

func TestARetryTellsWhatIsSoByThen(t *testing.T) {
	t.Parallel()
	a := announce(t, strings.Replace(writesNeedAnApprover, "role: approver", "role: approver, count: 2", 1))
	a.set("UPDATE members SET created_at = ?", -5*time.Hour) // a card is cancelled if it is older than its requester
	a.AddMember("ana", "approver")
	a.hook.Answer(http.StatusTooManyRequests)
	a.mail.Refuse("approver@example.com")
	a.ref = a.parks("up_write", `{}`)
	Eventually(t, "each is tried", func() bool { return a.Outbox("last_error <> '' OR state = 'sent'") == 3 })
	var post notify.Delivery
	Must(t, a.DB.NewSelect().Model(&post).Where("channel = 'chat'").Scan(t.Context()))
	Equal(t, "it waits as the receiver asked", post.DueAt.Sub(post.CreatedAt) >= 10*time.Minute, true)

	a.approve("approver")
	a.hook.Answer(http.StatusOK)
	a.set("UPDATE notifications SET due_at = ? WHERE state = 'pending'", 0)
	Eventually(t, "the mail is dropped", func() bool { return a.Outbox("state = 'dropped'") == 1 })
	Contains(t, a.lastPost().Words(), "Still needed: 1 member of the approver role (1 of 2 approvals so far)")
	Equal(t, "the retry's id", a.lastPost().ID, a.hook.Posts()[0].ID)
	Contains(t, a.SignIn("admin").Get(notifications).Words(), "approver@example.com Not sent")

	a.mail.Refuse()
	a.set("UPDATE approvals SET expires_at = ?", time.Hour)
	a.set("UPDATE approvals SET created_at = ?", -4*time.Hour)
	var replicas sync.WaitGroup
	for range 4 {
		replicas.Go(func() { Equal(t, "reminding", a.Announcer.Remind(t.Context()), nil) })
	}
	replicas.Wait()
	Equal(t, "the reminder", a.lastPost().Event, "card.reminder")
	Equal(t, "posts, and mails to each",
		fmt.Sprint(len(a.hook.Posts()), len(a.mail.To("ana")), len(a.mail.To("approver"))), "3 2 0")
	Contains(t, a.mail.To("ana")[1].Subject, "Reminder: editor@example.com wants to run up_write")

	a.approve("ana")
	Equal(t, "the call", a.check().Code(), "ok")
	Contains(t, a.lastPost().Words(), "was approved and ran", "Approvals: approver@example.com and ana@example.com")
}

func TestTheEndOfARunIsToldAsItWas(t *testing.T) {
	t.Parallel()
	a := announce(t, `rules: [{name: all, when: 'connection.name == "up"', then: approve, expires: 7d}]`)
	for tool, outcome := range map[string]string{"up_fail": "but failed", "up_crash": "but its outcome is unknown"} {
		a.ref = a.parks(tool, `{}`)
		a.approve("editor")
		a.check()
		Contains(t, a.lastPost().Words(), "The call of "+tool, "was approved, "+outcome)
	}
}

func TestAWebhookHasAFormat(t *testing.T) {
	t.Parallel()
	app, receiver := New(t), NewReceiver(t)
	admin := app.SignIn("admin")
	app.Apply(fmt.Sprintf("webhooks: [{name: chat, url: %q, secret: %s, format: discord}]",
		receiver.URL, WebhookSecret))
	Contains(t, fmt.Sprint(app.TryApply("webhooks: [{name: chat, format: irc}]", false)),
		"slack, teams, discord, google_chat")
	Contains(t, admin.Get(notifications).Words(), "Discord format")
	webhooks, err := notify.ListWebhooks(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	edit := notifications + "/webhooks/" + webhooks[0].ID
	admin.Press(edit, "Replace", "url", receiver.URL+"?thread_id=1")
	admin.Press(notifications, "Send a test")
	Equal(t, "Discord's query", receiver.Posts()[0].Query, "thread_id=1&wait=true")
	Contains(t, receiver.Posts()[0].Body, `"content":"A test from`)

	admin.Press(edit, "Replace", "format", "google_chat")
	admin.Press(notifications, "Send a test")
	post := receiver.Posts()[1]
	Equal(t, "an id in the body", post.ID, "")
	Equal(t, "the headers' delivery", app.Outbox(fmt.Sprintf("id = '%s' AND event = '%s'",
		post.Header.Get("Behalf-Id"), post.Header.Get("Behalf-Event"))), 1)
	Equal(t, "signed", signedWith(WebhookSecret, post), true)
	Contains(t, strings.Join(app.Events(), "\n"), "webhook.update chat (format: google_chat)")

	text, err := config.Export(t.Context(), app.DB, app.Registry, app.WorkspaceID, Operator)
	Must(t, err)
	Contains(t, string(text), "format: google_chat")
	before := app.Domain()
	app.Apply(string(text))
	Equal(t, "after applying the export", app.Domain(), before)
}
