package web_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const notifications = "/settings/notifications"

func noticeTo(to ...string) notify.Notice {
	return notify.Notice{Event: notify.EventCardOpened, Subject: "A card waits", Path: "/approvals/abc", To: to}
}

func signedWith(secret string, post Post) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(post.Header.Get("Behalf-Timestamp") + "." + post.Body))
	return post.Header.Get("Behalf-Timestamp") != "" && post.Header.Get("Behalf-Signature") == fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func TestANoticeArrivesSignedAndItsSubjectStaysText(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	hook, elsewhere := app.AddWebhook("chat"), app.Another("other").AddWebhook("chat")
	notice := noticeTo("approver@example.com", "admin@example.com", "approver@example.com")
	notice.Subject = "<!channel> @here & <https://a.example|b> [c](d)\r\nBcc: x@example.com \u202e\x00 =?utf-8?q?e?="
	app.Notify(notice)
	app.AwaitNotices()

	Equal(t, "mails, posts, and posts to another workspace", fmt.Sprint(len(mail.Mails()), len(hook.Posts()), len(elsewhere.Posts())), "2 1 0")
	link, letter, post := app.URL+"/approvals/abc", mail.To("approver")[0], hook.Posts()[0]
	Equal(t, "subject", letter.Subject, "<!channel> @here & <https://a.example|b> [c](d) Bcc: x@example.com \ufffd\ufffd = ?utf-8?q?e?=")
	Equal(t, "injected header", letter.Header.Get("Bcc"), "")
	Contains(t, letter.Text, link, "demo")
	Equal(t, "post", fmt.Sprint(post.Event, " ", post.Workspace, " ", post.URL), "card.opened demo "+link)
	Equal(t, "signed", signedWith(WebhookSecret, post), true)
	Contains(t, post.Words(), "&lt;!channel&gt; @here &amp; &lt;https://a.example|b&gt;", "\n<"+link+"|")
	Lacks(t, post.Text, "<!", "@here", "https://a", "a.example", "](", "\u202e", "\r")
}

func TestANoticeGoesOnlyToItsChannelsAndOnlyIfCommitted(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	b, a := app.AddWebhook("b"), app.AddWebhook("a")
	channels, err := notify.Channels(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	Equal(t, "channels", fmt.Sprint(channels), "[email a b]")
	notice := noticeTo("admin@example.com")
	notice.WorkspaceID = app.WorkspaceID
	Must(t, models.IgnoreRollBack(app.DB.Change(t.Context(), app.WorkspaceID, Operator, func(c *models.Change) error {
		Must(t, notify.Enqueue(t.Context(), c, notice))
		return models.ErrRollBack
	})))
	for _, notice.Channels = range [][]string{{}, {"a", "deleted"}, {notify.Email, "a"}} {
		app.Notify(notice)
	}
	app.AwaitNotices()
	Equal(t, "mails, posts to a, posts to b", fmt.Sprint(len(mail.Mails()), len(a.Posts()), len(b.Posts())), "1 2 0")

	app = app.Restart()
	app.Notify(noticeTo("viewer@example.com"))
	app.AwaitNotices()
	Equal(t, "mail kept without a server", app.Outbox("target = 'viewer@example.com'"), 0)
	Equal(t, "the log", app.Log.String(), "")
}

func TestFailedDeliveriesAreRetriedAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	broken, stuck, fine := app.AddWebhook("broken"), app.AddWebhook("stuck"), app.AddWebhook("fine")
	broken.Answer(http.StatusServiceUnavailable)
	stuck.Answer(Hang)
	mail.Refuse("editor@example.com")
	app.Notify(noticeTo("editor@example.com", "viewer@example.com"))
	Eventually(t, "each has been tried", func() bool {
		return app.Outbox("state = 'sent'") == 2 && app.Outbox("last_error <> '' AND channel <> 'stuck'") == 2 && len(stuck.Posts()) > 0
	})
	app.Notify(notify.Notice{Path: "/", Channels: []string{"fine"}})
	Eventually(t, "a later notice passes the stuck one", func() bool { return len(fine.Posts()) == 2 })
	Equal(t, "the stuck one is still in its first attempt", app.Outbox("channel = 'stuck' AND last_error = '' AND state = 'pending'"), 1)
	page := app.SignIn("admin").Get(notifications)
	Contains(t, page.Words(), "Retrying", "HTTP 503", "log has the cause")
	Lacks(t, page.Body+app.Log.String(), "secret-path", "mail password")

	broken.Answer(http.StatusNoContent)
	Eventually(t, "the retry succeeds", func() bool { return app.Outbox("channel = 'broken' AND state = 'sent'") == 1 })
	Equal(t, "the retry's id", broken.Posts()[1].ID, broken.Posts()[0].ID)

	app.Stop()
	stuck.Answer(http.StatusOK)
	mail.Refuse()
	app = app.Restart(mail.Use)
	app.AwaitNotices()
	Equal(t, "sent", app.Outbox("state = 'sent'"), 6)
	Equal(t, "mails", fmt.Sprint(len(mail.To("editor")), len(mail.To("viewer"))), "1 1")
}

func TestOldDeliveriesAreGivenUpAndThenSwept(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddWebhook("chat").Answer(http.StatusGone)
	app.Notify(noticeTo())
	age := func(days time.Duration) {
		then := models.Now().Add(-days * 24 * time.Hour)
		_, err := app.DB.WriteOne(t.Context(), "UPDATE notifications SET created_at = ?, due_at = ?", then, then)
		Must(t, err)
	}
	Eventually(t, "it has failed", func() bool { return app.Outbox("last_error <> ''") == 1 })
	age(2)
	app.AwaitNotices()
	Must(t, app.Notifier.Sweep(t.Context()))
	Contains(t, app.SignIn("admin").Get(notifications).Words(), "Failed The receiver answered HTTP 410")
	age(8)
	Must(t, app.Notifier.Sweep(t.Context()))
	Equal(t, "rows", app.Outbox("TRUE"), 0)
}

func TestCompetingSendersSendEachNoticeOnce(t *testing.T) {
	t.Parallel()
	app := New(t)
	hook := app.AddWebhook("chat")
	for range 40 {
		app.Notify(noticeTo())
	}
	var replicas sync.WaitGroup
	for range 4 {
		sender := notify.NewSender(notify.Config{DB: app.DB, Key: app.Key, BaseURL: app.URL, Log: slog.New(slog.DiscardHandler)})
		Must(t, sender.SendDue(t.Context()))
		replicas.Go(sender.Wait)
	}
	replicas.Wait()
	app.AwaitNotices()
	Equal(t, "posts", len(hook.Posts()), 40)
	Equal(t, "sent at the first attempt", app.Outbox("state = 'sent' AND attempts = 1"), 40)
}

func TestAdminsHearOnceThatAConnectionFails(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	app.Apply("roles: [{name: plumber, permissions: [connections.manage]}]")
	app.AddMember("plumber", "plumber")
	app.AddMember("banned", "admin")
	app.Ban("banned")
	hook, server, client := app.AddWebhook("chat"), app.ConnectHTTP("up", upstreamtest.Options{}), app.Client("editor")
	for outage := 1; outage <= 2; outage++ {
		server.Down()
		for range 3 {
			Equal(t, "a failure", app.Guard.Connections.Discover(t.Context(), app.Connection("up"), Operator) != nil, true)
		}
		app.AwaitNotices()
		Equal(t, "posts and mails", fmt.Sprint(len(hook.Posts()), len(mail.To("admin")), len(mail.To("plumber")), len(mail.Mails())), fmt.Sprint(outage, outage, outage, 2*outage))
		server.Up()
		Eventually(t, "it works again", func() bool { return client.Call("up_echo", `{}`).Code() == "ok" })
	}
	Equal(t, "the post", hook.Posts()[0].Event+" "+hook.Posts()[0].Words(), "connection.failed The connection up is failing\n<"+app.URL+"/connections/up?in=demo|Open in Behalf>")

	restore := app.FailWrites("INSERT", "notifications")
	app.Connect("missing", "command: [/no/such/program]")
	Lacks(t, app.Dump(), "healthy=0", "healthy=false")
	restore()
	Eventually(t, "one that never worked is reported", func() bool { return len(hook.Posts()) == 3 })
}

func TestWebhooksAreManagedOnTheirPageAndStaySecret(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin, first, second := app.SignIn("admin"), NewReceiver(t), NewReceiver(t)
	Contains(t, admin.Get(notifications).Words(), "Not set up")
	Equal(t, "a test without mail", admin.Post(notifications+"/test").Status, http.StatusConflict)
	admin.Press(notifications, "Add webhook", "name", "chat", "url", first.URL, "secret", WebhookSecret)
	before := app.Domain()
	for problem, fields := range map[string][]string{
		"chat is taken": {"name", "chat"}, "Email is taken": {"name", "Email"}, "not a valid webhook name": {"name", "a b"},
		"needs a URL": {"url", ""}, "of the form": {"url", "ftp://127.0.0.1/secret-path"}, "at least 16": {"secret", "short"},
	} {
		refused := admin.Form(admin.Get(notifications), "Add webhook").With("name", "new", "url", first.URL).With(fields...).Submit()
		Contains(t, refused.Words(), problem)
		Lacks(t, refused.Body, "secret-path")
	}
	Equal(t, "after refusals", app.Domain(), before)

	webhooks, err := notify.ListWebhooks(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	edit := notifications + "/webhooks/" + webhooks[0].ID
	admin.Press(edit, "Replace", "url", second.URL)
	admin.Press(notifications, "Send a test")
	admin.Press(edit, "Replace", "secret", "another signing secret")
	second.Answer(http.StatusTemporaryRedirect)
	admin.Press(notifications, "Send a test")
	Contains(t, admin.Get(notifications).Words(), "The test to chat failed", "redirects are not followed")
	Equal(t, "posts", fmt.Sprint(len(first.Posts()), len(second.Posts())), "0 2")
	Equal(t, "signatures", signedWith(WebhookSecret, second.Posts()[0]) && signedWith("another signing secret", second.Posts()[1]), true)
	Lacks(t, app.Dump()+app.Log.String()+admin.Get(edit).Body, "secret-path", WebhookSecret, "another signing secret")

	app.Notify(noticeTo())
	admin.PressAndConfirm(edit, "Delete webhook")
	Equal(t, "left waiting", app.Outbox("state = 'pending'"), 0)
	Contains(t, strings.Join(app.Events(), "\n"), "webhook.create chat", "webhook.update chat (url: replaced)", "webhook.update chat (secret: replaced)", "webhook.delete chat")
}

func TestOnlyTheOperatorOpensPrivateAddressesToWebhooks(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("second", "admin")
	app.AddWebhook("chat")
	webhooks, err := notify.ListWebhooks(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	receiver, admin := NewReceiver(t), app.SignIn("second")
	admin.Press(notifications+"/webhooks/"+webhooks[0].ID, "Replace", "url", receiver.URL)
	admin.Press(notifications, "Add webhook", "name", "new", "url", receiver.URL)
	app.Notify(noticeTo())
	Eventually(t, "both are refused", func() bool { return app.Outbox("last_error LIKE 'the address is private%'") == 2 })
	Equal(t, "posts", len(receiver.Posts()), 0)

	app = app.Restart(func(c *web.Config) { c.AllowPrivate = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} })
	app.AwaitNotices()
	Equal(t, "posts once allowed", len(receiver.Posts()), 2)
}

func TestWebhooksInTheApplyFile(t *testing.T) {
	t.Parallel()
	app := New(t)
	hook := app.AddWebhook("chat")
	text, err := config.Export(t.Context(), app.DB, app.Registry, app.WorkspaceID, models.Operator(models.SurfaceCLI))
	Must(t, err)
	Contains(t, string(text), "url: (unchanged)", "secret: (unchanged)")
	before := app.Domain()
	Must(t, app.TryApply(string(text), true))
	app.Apply(fmt.Sprintf("webhooks: [{name: chat, url: %q, secret: %s}]", hook.URL, WebhookSecret))
	Contains(t, fmt.Sprint(app.TryApply("webhooks:\n  - {name: new, url: (unchanged)}", false)), "line 2", "no url or secret to keep")
	Equal(t, "after applying the same", app.Domain(), before)

	without, _, _ := strings.Cut(string(text), "webhooks:")
	Must(t, app.TryApply(without, false))
	Contains(t, app.Domain(), "name=chat")
	Must(t, app.TryApply(without, true))
	Lacks(t, app.Domain(), "name=chat")
}
