package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// valueOf is what the field with this label holds.
func (b *browser) valueOf(label string) string {
	b.t.Helper()
	return b.eval(find("input, textarea", label) + `.then(e => e.value)`)
}

// clickTwice presses a button, and again 150 ms later. The form's script is passed by, so that the server must hold.
func (b *browser) clickTwice(words string) {
	b.t.Helper()
	b.eval(find("button", words) + `.then(e => {
		window.left = true;
		addEventListener("submit", event => event.stopPropagation(), true);
		setTimeout(() => e.click());
		setTimeout(() => e.click(), 150);
		return "";
	})`)
	b.awaitNextPage()
}

func eventsOf(app *App, action string) int {
	return strings.Count(strings.Join(app.Events(), "\n"), " "+action+" ")
}

func TestADoubleClickAndAReloadActOnce(t *testing.T) {
	t.Parallel()
	app, model := New(t), NewModel(t)
	b := signIn(t, app.URL, "admin")
	model.Then(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Second) // so that the second click cancels the first request
		PassesCheck()[0](w, r)
	}, Says("OK"))
	b.open("/settings/assistant")
	b.fill("Base URL", model.URL)
	b.fill("Model", "small")
	b.fill("API key", ModelKey)
	b.clickTwice("Save and test")
	Equal(t, "messages", strings.Count(b.text(), "Saved. The model answered."), 1)
	Equal(t, "requests to the model", len(model.Requests()), 2)

	b.open("/connect")
	b.fill("Client", "Desk")
	b.press("Create token")
	shown := b.eval(`document.querySelector(".snippet pre").textContent`)
	b.eval(`(window.left = true) && ""`)
	b.do(chromedp.Reload())
	b.awaitNextPage()
	Equal(t, "after a reload", b.eval(`document.querySelector(".snippet pre").textContent`), shown)
	Equal(t, "grants", eventsOf(app, "grant.create"), 1)
	b.press("Revoke")
	b.inspect("question")
}

// back goes so many pages back in the browser's history.
func (b *browser) back(pages int) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(window.left = true) && setTimeout(() => history.go(-%d)) && ""`, pages))
	b.awaitNextPage()
}

// isAskedBeforeLeaving reports whether the page's script would have the browser ask.
func (b *browser) isAskedBeforeLeaving() bool {
	b.t.Helper()
	return b.eval(`String(!dispatchEvent(new Event("beforeunload", {cancelable: true})))`) == "true"
}

func TestBackIsHarmlessAndLosesNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	b := signIn(t, app.URL, "admin")
	drafts := eventsOf(app, "page.create")
	b.open("/pages/_new")
	Equal(t, "asked on an untouched page", b.isAskedBeforeLeaving(), false)
	b.fill("Title", "Prices")
	b.press("Save draft")
	b.back(1)
	b.fill("Title", "Prices")
	b.press("Save draft")
	b.sees("This form was sent before")
	Equal(t, "pages", eventsOf(app, "page.create"), drafts+1)

	b.fill("Title", " ")
	b.press("Save draft")
	Equal(t, "asked on a refused form", b.isAskedBeforeLeaving(), true)

	b.open("/settings/retention")
	b.fill("Rows", "400d")
	b.press("Review and save")
	Equal(t, "asked on a review", b.isAskedBeforeLeaving(), true)
	b.press("Save 1 change")
	b.back(1)
	Equal(t, "the page before a save", b.valueOf("Rows"), "400d")

	long := strings.Repeat("長", 10_000)
	b.open("/pages/_new")
	b.fill("Title", "Long")
	b.fill("Body", long)
	app.Exec("DELETE FROM browser_sessions")
	b.press("Save draft")
	b.sees("reload this page")
	b.signIn("admin")
	b.open("/pages/_new")
	Equal(t, "a draft that was too large to keep", b.valueOf("Body") == long, true)

	app.Exec("UPDATE browser_sessions SET token_hash = '-' || token_hash")
	b.press("Save draft")
	app.Exec("UPDATE browser_sessions SET token_hash = substr(token_hash, 2)") // as a sign-in in another tab
	b.eval(`(window.left = true) && ""`)
	b.do(chromedp.Reload())
	b.awaitNextPage()
	b.sees("The draft is created")
	b.open("/pages/_new")
	Equal(t, "the form after the draft was saved", b.valueOf("Body"), "")
}

func TestSelectAllLeavesOneOutOnEveryPage(t *testing.T) {
	t.Parallel()
	app := New(t)
	var file strings.Builder
	for i := range 60 {
		fmt.Fprintf(&file, "- {email: m%02d@example.com, roles: [viewer]}\n", i)
	}
	app.Apply("members:\n" + file.String())
	b := signIn(t, app.URL, "admin")
	b.open("/members?status=cannot-sign-in")
	b.toggle("Select all 60")
	b.toggle("Select m05@example.com")
	b.fill("Which role", "support")
	b.press("Review and save")
	b.press("Back")
	b.press("Review and save")
	b.press("Save 59 changes")
	Equal(t, "the roles of the one left out, and of one on the next page",
		fmt.Sprint(len(app.Member("m05").Roles), len(app.Member("m59").Roles)), "1 2")
}

func TestTypedTextSurvivesAnotherButtonAndTheSessionsEnd(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(`{roles: [{name: auditor, permissions: [audit.read, audit.payloads]}],
		rules: [{name: writes, when: 'tool.effect != "read"', then: approve, approvers: {role: approver}}]}`)
	app.AddMember("ana", "approver", "auditor")
	agent := app.Client("editor")
	ref := agent.Call("up_write", `{"password":"confidential"}`).Refusal().Text("ref")
	b := signIn(t, app.URL, "ana")
	b.open("/approvals/" + ref)
	b.fill("Reason", "Use the staging list")
	b.press("Reveal")
	b.sees("confidential", "What you had typed here is back")
	Equal(t, "after another button", b.valueOf("Reason"), "Use the staging list")
	b.inspect("draft")

	app.Exec("DELETE FROM browser_sessions")
	b.eval(`new Promise(resume => document.addEventListener("htmx:before:response", ({detail}) => {
		if (detail.ctx.response.headers.get("HX-Refresh")) setTimeout(resume, 0, "");
	}))`)
	b.press("Reject and run nothing")
	b.fill("Email", "ana@example.com")
	b.fill("Password", Password)
	b.press("Sign in")
	b.do(chromedp.EmulateViewport(390, 844))
	b.sees("your form was not sent")
	b.inspect("unsent")
	b.press("Reject and run nothing")
	Contains(t, agent.Call("check_approval", `{"ref":"`+ref+`"}`).Text(), "Use the staging list")
}

func TestTheMatrixSelectsAsAMailProgramAndAsksBeforeLosingEdits(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	b := signIn(t, app.URL, "admin")
	b.open("/tools?source=up")
	ticked := func() int {
		count, err := strconv.Atoi(b.eval(`String(document.querySelectorAll("td.pick :checked").length)`))
		Must(t, err)
		return count
	}
	all := len(app.Client("editor").List().Tools())
	b.toggle("Select all")
	rows := ticked()
	b.sees(fmt.Sprint("Select all ", rows))
	b.toggle("Select up_echo")
	Equal(t, "ticked rows", ticked(), rows-1)
	b.fill("Bulk edit", "hide:mcp")
	b.inspect("tools-selected")
	b.press(fmt.Sprint("Save ", rows-1, " tools"))
	listed := app.Client("editor").List().Tools()
	Equal(t, "the one that was left out stays", listed["up_echo"] != nil, true)
	Equal(t, "the others are hidden", len(listed), all-(rows-1))

	// A browser asks only after a real click.
	b.do(chromedp.Click(chromedp.CSS(`[aria-label="up_echo on mcp"]`)))
	b.fill("Filter by name", "slow")
	b.press("Filter")
	b.sees("up_echo", "up_slow_write")
	b.do(chromedp.Click(chromedp.CSS(`h1`)))
	dialogs := chromedp.Events(b.ctx, page.JavascriptDialogOpening)
	b.eval(`setTimeout(() => document.querySelector('nav a[href="/roles"]').click()) && ""`)
	for dialog, err := range dialogs {
		Must(t, err)
		Equal(t, "the question", dialog.Type, page.DialogTypeBeforeunload)
		break
	}
	_, err := chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: false})
	Must(t, err)
	b.press("Save 1 tool")
	Equal(t, "the edit was saved", app.Client("editor").List().Tools()["up_echo"] == nil, true)
}

func TestALongChatStaysAtItsEndOnAPhone(t *testing.T) {
	t.Parallel()
	app, model := New(t), NewModel(t)
	app.Apply(model.Settings())
	b := signIn(t, app.URL, "editor")
	b.do(chromedp.EmulateViewport(390, 844))
	b.open("/assistant")
	for i := range 3 {
		last := fmt.Sprint("End of answer ", i)
		model.Then(Says(strings.Repeat("A line.\n\n", 30) + last))
		b.fill("Message", "Go on")
		b.press("Send")
		Eventually(t, "the answer is whole", func() bool {
			return strings.HasSuffix(b.eval(`document.querySelector(".thread").innerText.trim()`), last)
		})
		hidden := b.eval(`[".thread .content > :last-child > :last-child", ".composer button"].filter(selector => {
			const {top, bottom} = document.querySelector(selector).getBoundingClientRect();
			return top < 0 || bottom > innerHeight;
		}).join()`)
		Equal(t, "out of sight", hidden, "")
	}
	b.inspect("long-chat")
}
