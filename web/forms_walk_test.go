package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// walk sends forms as a double click does, and notes their routes.
type walk struct {
	*App
	mail  *MailServer
	admin *Visitor
	sent  *sync.Map
	// mailsDue is how many mails there must be once the next form has had its effect.
	mailsDue int
}

var (
	routeParameter = regexp.MustCompile(`:\w+`)
	unmailedInvite = regexp.MustCompile(`delivery=(waiting|sending)`)
)

// routeOf prefers, as the router does, the route with the fewest parameters.
func routeOf(action string) (route string) {
	path, _, _ := strings.Cut(action, "?")
	for _, page := range web.Pages {
		pattern := regexp.MustCompile("^" + routeParameter.ReplaceAllString(page.Path, "[^/]+") + "$")
		isCloser := route == "" || strings.Count(page.Path, ":") < strings.Count(route, ":")
		if page.Method == http.MethodPost && pattern.MatchString(path) && isCloser {
			route = page.Path
		}
	}
	return route
}

// effects is all that a form can leave behind, once what it started has ended.
func (w walk) effects() string {
	w.AwaitChats()
	w.AwaitNotices()
	Eventually(w.T, "the mail has gone out", func() bool {
		return len(w.mail.Mails()) >= w.mailsDue && !unmailedInvite.MatchString(w.Domain())
	})
	return fmt.Sprint(w.Domain(), len(w.Actions()), " calls ", len(w.mail.Mails()), " mails")
}

// twice sends the form twice. The second time must do nothing, and get the first one's answer.
func (w walk) twice(form *Form) Response {
	w.T.Helper()
	first := form.SubmitUnheard()
	if first.Status >= http.StatusBadRequest {
		w.T.Fatalf("%s: HTTP %d: %.1500s", form.Action(), first.Status, first.Words())
	}
	after := w.effects()
	second := form.Submit()
	Equal(w.T, form.Action()+": what a repeat leaves", w.effects(), after)
	Equal(w.T, form.Action()+": where a repeat leads", second.Header.Get("Location"), first.Header.Get("Location"))
	Equal(w.T, form.Action()+": what a repeat shows", second.Words(), first.Words())
	w.sent.Store(routeOf(form.Action()), true)
	return second
}

// as presses a button that acts at once.
func (w walk) as(v *Visitor, path, button string, pairs ...string) Response {
	w.T.Helper()
	answer := w.twice(v.Form(v.Get(path), button).With(pairs...))
	Equal(w.T, button+" on "+path+" acts without asking", v.Yes(answer) == nil, true)
	return answer
}

func (w walk) press(path, button string, pairs ...string) Response {
	w.T.Helper()
	return w.as(w.admin, path, button, pairs...)
}

// askedAs presses a button that must first be answered with a question or a review, and change nothing until then.
func (w walk) askedAs(v *Visitor, path, button string, pairs ...string) {
	w.T.Helper()
	before := w.effects()
	question := v.Press(path, button, pairs...)
	yes := v.Yes(question)
	if yes == nil {
		w.T.Fatalf("%s on %s did not ask: HTTP %d: %.1500s", button, path, question.Status, question.Words())
	}
	Equal(w.T, button+" before the yes", w.effects(), before)
	w.twice(yes)
	Equal(w.T, button+" changes something", w.effects() != before, true)
}

func (w walk) asked(path, button string, pairs ...string) {
	w.T.Helper()
	w.askedAs(w.admin, path, button, pairs...)
}

func (w walk) linkOn(path, pattern string) string {
	return regexp.MustCompile(pattern).FindString(w.admin.Get(path).Body)
}

func TestEveryFormActsOnceAndWhatCannotBeUndoneAsksFirst(t *testing.T) {
	t.Parallel()
	var sent sync.Map
	t.Run("forms", func(t *testing.T) {
		for name, steps := range map[string]func(walk){
			"signing in": walkSigningIn, "getting in": walkGettingIn, "access": walkAccess, "clients": walkClients,
			"cards": walkCards, "chats": walkChats, "connections": walkConnections, "settings": walkSettings, "pages": walkPages,
			"passkeys": walkPasskeys,
			"bots":     walkBots,

			"unused access": walkUnusedAccess,
		} {
			t.Run(name, func(t *testing.T) {
				mail := NewMailServer(t)
				app := New(t, mail.Use, OnLocalhost)
				steps(walk{App: app, mail: mail, admin: app.SignIn("admin"), sent: &sent})
			})
		}
	})
	// An export is a download, and each is recorded. The impact is asked for by a script, and changes nothing.
	repeatable := map[string]bool{"/audit/export": true, "/tools/impact": true, "/access/export": true}
	for _, page := range web.Pages {
		_, wasSent := sent.Load(page.Path)
		asksForOptions := strings.HasSuffix(page.Path, "/options") // a script does, before a passkey's form is sent
		if page.Method == http.MethodPost && !wasSent && !repeatable[page.Path] && !asksForOptions {
			t.Errorf("no step sends POST %s twice", page.Path)
		}
	}
}

func walkSigningIn(w walk) {
	v := w.Stranger()
	w.as(v, "/login", "Sign in", "email", "editor@example.com", "password", Password)
	changed := w.as(v, "/account", "Change password", "current", Password, "password", "another long password")
	Contains(w.T, v.Follow(changed).Words(), "Your password is changed")
	w.as(v, "/", "Sign out")
	Equal(w.T, "signed out", v.Get("/").Status, http.StatusSeeOther)

	w.press("/settings", "Create workspace", "name", "second")
	w.press("/", "demo")

	w.App = Serve(w.T, NewStorage(w.T))
	token, err := accounts.OpenSetup(w.T.Context(), w.DB)
	Must(w.T, err)
	v = w.Stranger()
	w.as(v, "/setup?token="+token, "Create the admin", "email", "first@example.com", "password", Password, "name", "acme")
	Contains(w.T, v.Get("/account").Words(), "first@example.com")
	w.as(v, "/", "Put it away")
}

func walkPasskeys(w walk) {
	laptop, phone := w.NewAuthenticator(), w.NewAuthenticator()
	signed := func(v *Visitor, key *Authenticator, path, button string, pairs ...string) Response {
		return w.twice(v.Form(v.Get(path), button).With(pairs...).SignedBy(key))
	}
	signed(w.admin, laptop, "/account/passkeys/new", "Add the passkey", "name", "Laptop", "current", Password)
	confirmed := signed(w.admin, laptop, "/account/passkeys/new", "Confirm with a passkey", "name", "Phone")
	w.twice(w.admin.Form(confirmed, "Create the passkey").SignedBy(phone))
	w.press("/account", "Save the name of Laptop", "name", "Old laptop")
	w.asked("/settings", "Require passkeys")
	signed(w.admin, phone, "/passkey", "Continue with a passkey")
	signed(w.admin, phone, w.linkOn("/account", `/account/passkeys/\w+/remove`), "Confirm with a passkey")
	v := w.Stranger()
	signed(v, phone, "/login", "Sign in with a passkey")
	Contains(w.T, v.Get("/account").Words(), "admin@example.com", "Phone")
}

func walkGettingIn(w walk) {
	w.press("/invites", "Send invites", "emails", "ana@example.com, bo@example.com")
	w.asked("/invites", "Withdraw bo@")
	w.asked("/invites", "Send again to ana@")
	ana := w.Stranger()
	w.as(ana, w.mail.Link("ana", 2), "Accept the invite", "password", Password)
	Contains(w.T, ana.Get("/account").Words(), "ana@example.com")

	w.Apply("members: [{email: cy@example.com, roles: [viewer]}]")
	w.mail.Refuse("cy@example.com")
	w.press("/members", "Invite")
	w.mail.Refuse()
	w.press("/invites", "Try again")
	w.asked("/members", "Review and save", "pick", w.User("viewer").ID, "edit", "give", "roles", "support")

	editor := w.Stranger()
	w.mailsDue = len(w.mail.Mails()) + 1
	w.as(editor, "/forgot", "Send", "email", "editor@example.com")
	editor.Press("/forgot", "Send", "email", "viewer@example.com")
	w.mail.Link("viewer", 1) // requests are answered in order
	Equal(w.T, "links", len(w.mail.To("editor")), 1)
	w.as(editor, w.mail.Link("editor", 1), "Set the password", "password", "another long password")
	Contains(w.T, editor.Get("/account").Words(), "editor@example.com")
}

func walkAccess(w walk) {
	editor := w.User("editor").ID
	w.press("/roles/_new", "Create", "name", "auditor", "permissions", "audit.read")
	role := w.linkOn("/roles", `/roles/r_\w+`)
	w.asked(role, "Review and save", "permissions", "pages.read")
	w.asked(role, "Delete this role")
	w.asked("/members/"+editor, "Review and save", "roles", "support")
	w.asked("/members/"+editor, "Give for a time", "role", "approver", "for", "2h")
	w.press("/bans", "Ban member", "email", "viewer@example.com", "reason", "A lost laptop")
	w.press("/bans", "Lift")
	w.asked("/rules/_new", "Review and save", "name", "no writes", "when", `tool.effect != "read"`, "then", "deny")
	rule := w.linkOn("/rules?q=no+writes", `/rules/[a-z]+_\w+`)
	w.asked(rule, "Review and save", "name", "never write")
	w.asked(rule, "Delete this rule")
	w.asked("/delegation", "Review and save", "mode", "everything", "expires", "2099-01-01T00:00")
	w.asked("/delegation", "Narrow")
	w.asked("/delegation/members/"+editor, "Review and save", "expires", "2099-01-01T00:00")
	w.press("/delegation/members/"+editor, "Lock the list")
	w.asked("/delegation/members/"+editor, "Narrow")
	w.asked("/members/"+editor, "Remove from the workspace")
}

func walkClients(w walk) {
	Contains(w.T, w.press("/connect", "Create token", "client", "Desk").Words(), "Bearer ")
	grant := w.linkOn("/connect", `/grants/\w+`)
	w.press(grant, "Narrow the grant", "mode", "reads")
	w.asked(grant, "Narrow the grant", "expires", "2020-01-01T00:00")
	w.NamedClient("editor", "Laptop")
	w.asked("/clients", "Revoke Laptop")
	client := newOAuthClient(w.App)
	code := client.answerIn(w.as(client.user, client.authorize(), "Allow")).Get("code")
	Equal(w.T, "the code of a double click", client.calls(client.post("/oauth/token", "code", code), "whoami"), "ok")
	w.asked("/clients", "Revoke all")
	w.press("/members/"+w.User("viewer").ID, "Pause all")
	w.press("/clients", "Resume: viewer@example.com")
	w.press("/clients", "Pause all")
	w.press("/clients/apps", "Register", "name", "Robot", "redirect_uris", "https://robot.example/back", "secret", "yes")
	w.press("/clients/apps", "Block it", "client", "https://other.example/client.json")
	w.asked("/clients/apps", "Admit only")
}

// secretOnce is twice for a form that shows a secret. A repeat must do nothing, and must not show it again.
func (w walk) secretOnce(form *Form) testBot {
	w.T.Helper()
	bot := botOn(w.App, form.Submit())
	after := w.effects()
	Equal(w.T, form.Action()+": a repeat leads away", form.Submit().Status, http.StatusSeeOther)
	Equal(w.T, form.Action()+": what a repeat leaves", w.effects(), after)
	w.sent.Store(routeOf(form.Action()), true)
	return bot
}

func walkBots(w walk) {
	editor := w.SignIn("editor")
	page := w.secretOnce(w.admin.Form(w.admin.Get("/bots/_new"), "Create bot").With("name", "ci", "mode", "reads")).path()
	w.asked(page, "Review and save", "mode", "nothing")
	w.secretOnce(w.admin.Yes(w.admin.Press(page, "Rotate the secret")))
	w.press(page, "Offer the bot", "owner", "viewer@example.com")
	w.press(page, "Withdraw the offer")
	w.press(page, "Offer the bot", "owner", "editor@example.com")
	w.secretOnce(editor.Form(editor.Get(page), "Accept the bot"))
	w.asked(page, "Delete this bot")
}

func walkCards(w walk) {
	up := w.ConnectHTTP("up", upstreamtest.Options{})
	w.Apply(strings.Replace(writesNeedAnApprover, "then:", "allow_hour: true, then:", 1))
	w.Apply("roles: [{name: auditor, permissions: [audit.read, audit.payloads]}]")
	w.AddMember("ana", "approver", "auditor")
	ana, ref := w.SignIn("ana"), w.Client("editor").Call("up_write", `{"password":"confidential"}`).Refusal().Text("ref")
	w.as(ana, "/approvals/"+ref, "Reveal")
	w.as(ana, "/approvals/"+ref, "Approve", "hour", "yes")
	Equal(w.T, "calls upstream", len(up.Calls()), 1)
	w.as(ana, "/approvals", "Revoke")
	w.as(ana, "/audit/"+ref, "Reveal")
	busy := w.Client("editor")
	busy.Call("up_write", `{"n":1}`)
	busy.Call("up_write", `{"n":2}`)
	w.as(ana, "/approvals", "Reject all", "pause", "yes")
	w.as(ana, "/approvals", "Resume")

	w.asked("/connections/up", "Review and save", "max", "4h")
	request := w.as(ana, "/requests/new?connection=up", "Request", "reason", "An outage").Header.Get("Location")
	w.Apply(`connections: [{name: up, access: {"role:admin": own}}]`)
	w.press(request, "Approve")
	w.as(ana, request, "Hand back")
}

func walkChats(w walk) {
	model := NewModel(w.T)
	w.Apply(model.Settings())
	model.Then(Says("One."), Says("Two."), Stalls("Three"))
	chat := w.press("/assistant", "Send", "message", "Hello").Header.Get("Location")
	w.press(chat, "Send", "message", "Again")
	Equal(w.T, "requests to the model", len(model.Requests()), 2)
	w.admin.Press(chat, "Send", "message", "And again")
	w.press(chat, "Stop")
	w.asked(chat, "Delete chat")
	w.press("/assistant/run?tool=whoami", "Run")
}

func walkConnections(w walk) {
	up, other := upstreamtest.NewHTTP(w.T, upstreamtest.Options{}), upstreamtest.NewHTTP(w.T, upstreamtest.Options{})
	const page = "/connections/up"
	w.press("/connections/_new", "Add and test", "name", "up", "environment", "staging", "url", up.URL)
	w.asked(page, "Accept selected")
	w.press(page, "Test")
	w.asked(page, "Give access", "subject", "role:editor", "level", "edit")
	w.asked("/tools?source=up", "Review and save", "up_echo.effect", "write")
	w.asked("/tools/named/up_echo", "Review and save", "mask", "note")
	w.asked(page+"/edit", "Review and save", "environment", "production")
	w.asked(page+"/edit", "Save and test", "url", other.URL)
	w.asked(page+"/edit", "Disable")
	w.asked(page+"/edit", "Delete")
	config := fmt.Sprintf(`{"mcpServers": {"pasted": {"url": %q}}}`, up.URL)
	w.asked("/connections/_import", "Show what it holds", "config", config, "environment", "staging")

	newShelves(w.T.(*testing.T)).connect(w.App, "identity: {mode: user_secret}")
	editor := w.SignIn("editor")
	w.as(editor, "/accounts/lib", "Connect", "secret", "editors-secret")
	w.askedAs(editor, "/accounts/lib", "Disconnect")
}

func walkSettings(w walk) {
	const notifications = "/settings/notifications"
	receiver := NewReceiver(w.T)
	w.press(notifications, "Add webhook", "name", "chat", "url", receiver.URL)
	w.press(notifications, "Send a test")
	Equal(w.T, "posts", len(receiver.Posts()), 1)
	w.press(notifications, "Mail me a test")
	webhook := w.linkOn(notifications, notifications+`/webhooks/\w+`)
	w.press(webhook, "Replace", "url", receiver.URL+"/other")
	w.asked(webhook, "Delete webhook")

	model := NewModel(w.T)
	model.Then(PassesCheck()...)
	w.press("/settings/assistant", "Save and test", "base_url", model.URL, "model", "small", "api_key", ModelKey)
	w.asked("/settings/assistant", "Remove the model")
	w.asked("/settings/retention", "Review and save", "rows", "400d")
	w.asked("/settings/site", "Review and save", "access", "limited", "domains", "example.com")
	w.asked("/settings/site", "Sign every reader out")

	w.admin = w.UseIssuer().SignOn(w.App, Person("admin@example.com"))
	w.press(signOnTab, "Save provider", "label", "Example")
	w.press(signOnTab, "Save who joins", "default_role", "editor")
	w.press(signOnTab, "Turn passwords off")
	w.asked(signOnTab, "Turn sign-on off")
	w.admin = w.SignIn("admin")
	w.asked("/settings", "Switch Pages off")
	w.asked("/settings", "Change plan", "plan", "none")
}

func walkPages(w walk) {
	page := w.press("/pages/_new", "Save draft", "title", "Prices", "body", "Soon.").Header.Get("Location")
	w.press(page+"/edit", "Save draft", "body", "Now.")
	w.Client("editor").Call("update_page_draft", `{"pageId":"prices","body":"Today."}`)
	w.press(page, "Accept suggestion")
	w.press(page, "Approve this text")
	w.press(page, "Schedule", "publishedAt", "2098-01-15T09:00")
	w.press(page, "Publish now")
	w.press(page, "Unpublish")
	w.press("/pages/launch-post", "Reject page", "reason", "Not yet")
	w.asked(page, "Delete this page")
	w.press("/campaigns", "Add", "kind", "persona", "name", "Buyers")
	w.press("/campaigns", "Save audience", "persona", "7")
	w.press("/campaigns", "Rename Buyers", "name", "Payers")
	w.asked("/campaigns", "Delete Payers")
}

func TestASitesFormsActOnce(t *testing.T) {
	t.Parallel()
	s, model := newLimitedSite(t), NewModel(t)
	s.Apply(model.Settings())
	s.Apply("site: {agent: true}")
	w, reader := walk{App: s.App, mail: s.mail, sent: new(sync.Map)}, s.Stranger()
	w.as(reader, demoSite, "Mail me a link", "email", "ana@example.com")
	w.as(reader, mailedLink.FindString(s.mail.To("ana")[0].Text), "Sign in")
	model.Then(Says("It is live."))
	Contains(t, w.as(reader, demoSite, "Ask", "question", "What is live?").Words(), "It is live.")
	Equal(t, "requests to the model", len(model.Requests()), 1)
}
