package web_test

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/forms"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var shownToken = regexp.MustCompile(`Bearer ([\w.-]{40,})`)

func banForm(admin *Visitor) *Form {
	return admin.Form(admin.Get("/bans"), "Ban member").With("email", "editor@example.com", "reason", "A lost laptop")
}

// ageSubmissions makes every form that was sent so far this old.
func ageSubmissions(app *App, age time.Duration) {
	then := models.Now().Add(-age)
	_, err := app.DB.WriteOne(app.T.Context(), "UPDATE form_submissions SET sent_at = ?, ended_at = ?", then, then)
	Must(app.T, err)
}

func TestAFormSentToTwoReplicasAtOnceActsOnce(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	admin, other := app.SignIn("admin"), Serve(t, app.Storage())
	form := banForm(admin)
	var group sync.WaitGroup
	for i := range 12 {
		copied := *admin // cookies do not tell ports apart
		copied.URL = []string{app.URL, other.URL}[i%2]
		group.Go(func() {
			answer := copied.Do(http.MethodPost, "/bans", "application/x-www-form-urlencoded", form.Encode())
			Equal(t, "where it leads", answer.Header.Get("Location"), "/bans")
		})
	}
	group.Wait()
	Equal(t, "bans", countEvents(app, "ban.create"), 1)
	Equal(t, "messages", strings.Count(admin.Get("/bans").Words(), "is banned."), 1)
}

func TestAFormIsFinishedThoughTheBrowserHangsUp(t *testing.T) {
	t.Parallel()
	app, model := New(t), NewModel(t)
	asked, answer := make(chan struct{}), make(chan struct{})
	model.Then(func(w http.ResponseWriter, r *http.Request) {
		close(asked)
		<-answer
		PassesCheck()[0](w, r)
	}, Says("OK"))
	admin := app.SignIn("admin")
	form := admin.Form(admin.Get("/settings/assistant"), "Save and test").With("base_url", model.URL, "model", "small", "api_key", ModelKey)
	ctx, hangUp := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, app.URL+form.Action(), strings.NewReader(form.Encode()))
	Must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	go func() {
		<-asked
		hangUp()
	}()
	_, err = Send(admin.HTTP, request)
	Equal(t, "the first click got no answer", err != nil, true)
	close(answer)
	Contains(t, admin.Follow(form.Submit()).Words(), "Saved. The model answered.")
	Equal(t, "requests to the model", len(model.Requests()), 2)
}

func TestAReloadShowsTheSameTokenToTheSameSessionOnly(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	editor := app.SignIn("editor")
	form := editor.Form(editor.Get("/connect"), "Create token").With("client", "Desk")
	token := shownToken.FindStringSubmatch(form.Submit().Words())[1]
	Lacks(t, app.Dump(), token, form.Get(views.OnceField))
	ageSubmissions(app, time.Hour)
	Contains(t, form.Submit().Words(), token)

	editor.Press("/", "Sign out")
	Equal(t, "signed out", form.Submit().Header.Get("Location"), "/login?next=%2Fconnect")
	editor.Press("/login", "Sign in", "email", "editor@example.com", "password", Password)
	page := editor.Follow(form.Submit()).Words()
	Contains(t, page, "This form was sent before")
	Lacks(t, page, token)
	Equal(t, "grants", countEvents(app, "grant.create"), 1)
}

func TestALateRepeatDoesNothingAndSaysSo(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	admin := app.SignIn("admin")
	form := banForm(admin)
	admin.Follow(form.Submit())
	admin.Follow(admin.Press("/bans", "Lift"))
	before := app.Domain()
	for _, age := range []time.Duration{0, time.Minute, 24 * time.Hour} {
		if age > 0 {
			ageSubmissions(app, age)
		}
		Must(t, forms.Sweep(t.Context(), app.DB))
		page := admin.Follow(form.Submit()).Words()
		Contains(t, page, "This form was sent before, so nothing was done again.")
		Lacks(t, page, "is banned")
	}
	app.Exec("UPDATE form_submissions SET ended_at = NULL") // as after a crash
	Contains(t, admin.Follow(form.Submit()).Words(), "how that ended is not known")
	Equal(t, "the data", app.Domain(), before)

	Contains(t, admin.Follow(form.With("reason", "Another").Submit()).Words(), "is banned")
}

func TestARefusedFormCanBeSentAgain(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	form := banForm(admin).With("email", "new@example.com")
	Equal(t, "before they are a member", form.Submit().Status, http.StatusNotFound)
	app.AddMember("new", "viewer")
	Contains(t, admin.Follow(form.Submit()).Words(), "new@example.com is banned")
}

// afterExpiry ends every session, sends the form, signs in as NAME@example.com, and returns the page that this leads to.
func afterExpiry(app *App, v *Visitor, form *Form, name string) Response {
	app.T.Helper()
	app.Exec("DELETE FROM browser_sessions")
	before := app.Domain()
	login := form.Submit()
	Equal(app.T, "the data", app.Domain(), before)
	answer := v.Form(v.Follow(login), "Sign in").With("email", name+"@example.com", "password", Password).Submit()
	for answer.Status == http.StatusSeeOther {
		answer = v.Follow(answer)
	}
	return answer
}

func TestARejectionOutlivesItsSession(t *testing.T) {
	t.Parallel()
	Core(t)
	const reason = "\n</textarea> Use the staging list"
	p := park(t, writesNeedAnApprover)
	approver := p.SignIn("approver")
	form := approver.Form(approver.Get(p.path()), "Reject").With("reason", reason)
	page := afterExpiry(p.App, approver, form, "approver")
	Contains(t, page.Words(), "your form was not sent", "as you left it")
	Equal(t, "the reason", approver.Form(page, "Reject").Get("reason"), reason)
	approver.Form(page, "Reject").Submit()
	Contains(t, p.check().Text(), "Use the staging list")
	Lacks(t, p.Dump(), "unsent_forms")
}

func TestAnUnsentFormIsOnlyItsAuthors(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("second", "admin")
	admin := app.SignIn("admin")
	Lacks(t, afterExpiry(app, admin, banForm(admin), "second").Body, "A lost laptop", "not sent")
	Lacks(t, app.Dump(), "A lost laptop")

	form := banForm(admin).With(views.AuthorField, app.User("second").ID, views.PageField, "//elsewhere.example")
	app.Exec("DELETE FROM unsent_forms")
	app.Exec("DELETE FROM browser_sessions")
	Equal(t, "a forged form", form.Submit().Header.Get("Location"), "/login")
	Lacks(t, app.Dump(), "unsent_forms")
}

func TestAClientsRequestOutlivesTheSession(t *testing.T) {
	t.Parallel()
	client := newOAuthClient(New(t))
	form := client.user.Form(client.user.Get(client.authorize()), "Allow").With("mode", "reads")
	again := client.user.Form(afterExpiry(client.App, client.user, form, "editor"), "Allow")
	Equal(t, "the choice", again.Get("mode"), "reads")
	issued := client.post("/oauth/token", "code", client.answerIn(again.Submit()).Get("code"))
	Equal(t, "a call", client.calls(issued, "whoami"), "ok")
}

func TestAReviewOutlivesItsSessionAndStillSeesAConflict(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	admin.Press("/settings", "Create workspace", "name", "aaa") // which a sign-in enters first
	admin.Press("/", "demo")
	member := "/members/" + app.User("editor").ID
	save := admin.Form(admin.Press(member, "Review and save", "roles", "support", "roles", "approver"), "Save")
	app.AddMember("editor", "viewer")
	again := admin.Form(afterExpiry(app, admin, save, "admin"), "Review and save")
	Equal(t, "the roles", strings.Join(again.Values["roles"], " "), "approver support")
	Contains(t, again.Submit().Words(), "Someone else changed")
}

func TestAnUnsentFormComesBackWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	for _, c := range []struct{ path, button, field, secret string }{
		{"/settings/notifications", "Add webhook", "url", "https://chat.example/hunter2"},
		{"/connections/_new", "Add and test", "headers", "Authorization: Bearer hunter2"},
	} {
		page := afterExpiry(app, admin, admin.Form(admin.Get(c.path), c.button).With("name", "typed", c.field, c.secret), "admin")
		Equal(t, c.path, admin.Form(page, c.button).Get("name"), "typed")
		Contains(t, page.Words(), "but for the secrets")
		Lacks(t, page.Body, "hunter2")
	}
}

func TestLockingAListKeepsItsEdit(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Delegate("editor", "up_echo", "up_write")
	admin, editor, path := app.SignIn("admin"), app.Client("editor"), "/delegation/members/"+app.User("editor").ID
	form := admin.Form(admin.Get(path), "Lock the list")
	Equal(t, "ticked tools", len(form.Values["tool"]), 2)
	admin.Save(form.With("tool", form.Get("tool")).Submit())
	Contains(t, admin.Get(path).Words(), "Unlock the list")
	Equal(t, "the calls", editor.Call("up_echo", `{}`).Code()+" "+editor.Call("up_write", `{}`).Code(), "ok not_delegated")
}

func TestFilteringToolsKeepsTheEdits(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	admin := app.SignIn("admin")
	Equal(t, "with no edit", admin.Press("/tools", "Filter", "q", "write").Header.Get("Location"), "/tools?q=write")
	before := app.Domain()
	filtered := admin.Press("/tools?source=up", "Filter", "up_echo.surfaces", "assistant", "q", "slow_write")
	Equal(t, "the data", app.Domain(), before)
	Contains(t, filtered.Words(), "up_echo", "up_slow_write", "Select all 1")
	Lacks(t, filtered.Words(), "up_big")
	admin.Save(admin.Form(filtered, "Review and save").With("up_slow_write.surfaces", "assistant").Submit())
	tools := app.Client("editor").List().Tools()
	Equal(t, "both are hidden, and no other", tools["up_echo"] == nil && tools["up_slow_write"] == nil && tools["up_big"] != nil, true)
}

func TestSelectAllWithSomeRowsIsNotGuessedAt(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	admin := app.SignIn("admin")
	before := app.Domain()
	refused := admin.Press("/tools?source=up", "Review and save", "pick", "*", "pick", "up_echo", "bulk", "hide:mcp")
	Contains(t, refused.Words(), "untick one or the other")
	Equal(t, "the data", app.Domain(), before)
}

func TestATimeThatTheClocksSkipIsRefused(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	before := app.Domain()
	form := banForm(admin).With("for", "custom", "expires", "2030-03-10T02:30", views.ZoneField, "America/Los_Angeles")
	Contains(t, form.Submit().Words(), "That time does not exist in America/Los_Angeles")
	Equal(t, "the data", app.Domain(), before)
	form.With("expires", "2030-03-10T03:30").Submit()
	Contains(t, admin.Get("/bans").Body, "2030-03-10T10:30:00Z")
}
