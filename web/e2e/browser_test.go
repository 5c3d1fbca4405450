package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// browser is one Chromium with its own cookies. It finds controls by their visible words, as a person does.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
	axe string
}

func newBrowser(t *testing.T, url string) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		Missing(t, "chromium")
	}
	axe, err := os.ReadFile(nodeFile(t, "axe-core/axe.min.js"))
	Must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{t, ctx, url, string(axe)}
	b.do(chromedp.EmulateViewport(1440, 900))
	return b
}

func signIn(t *testing.T, url, name string) *browser {
	t.Helper()
	b := newBrowser(t, url)
	b.signIn(name)
	return b
}

func (b *browser) signIn(name string) {
	b.t.Helper()
	b.open("/login")
	b.fill("Email", name+"@example.com")
	b.fill("Password", Password)
	b.press("Sign in")
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	Must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%v\nin: %.300s", err, script)
	}
	return result
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.eval(`(window.left = true) && ""`)
	b.do(chromedp.Navigate(b.url + path))
	b.awaitNextPage()
}

// text is what the page shows, with single spaces.
func (b *browser) text() string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.eval("document.body.innerText")), " ")
}

func (b *browser) sees(parts ...string) {
	b.t.Helper()
	Contains(b.t, b.text(), parts...)
}

// find is a script that promises the visible control whose name is these words, or else starts with them, or else holds them.
// It waits a while, since a live page may be about to show it.
func find(selector, words string) string {
	return fmt.Sprintf(`(async (selector, words) => {
		const nameOf = e => (e.ariaLabel || e.labels?.[0]?.textContent || e.textContent).replace(/\s+/g, " ").trim();
		for (let tries = 0; tries < 200; tries++) {
			const shown = [...document.querySelectorAll("main " + selector), ...document.querySelectorAll(selector)].filter(e => e.checkVisibility());
			const found = shown.find(e => nameOf(e) === words) ?? shown.find(e => nameOf(e).startsWith(words)) ?? shown.find(e => nameOf(e).includes(words));
			if (found) return found;
			await new Promise(resume => setTimeout(resume, 100));
		}
		throw new Error("no control named " + words + " in: " + document.body.innerText);
	})(%s, %s)`, rawjson.String(":is("+selector+")"), rawjson.String(words))
}

// fill sets a field or a select.
func (b *browser) fill(label, value string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`%s.then(e => { e.value = %s; e.dispatchEvent(new Event("change", {bubbles: true})); return "" })`,
		find("input, textarea, select", label), rawjson.String(value)))
}

// toggle clicks a checkbox, a radio button or a fold.
func (b *browser) toggle(label string) {
	b.t.Helper()
	b.eval(find("input, summary", label) + `.then(e => e.click() ?? "")`)
}

// press clicks a button or a link and waits for the next page.
func (b *browser) press(words string) {
	b.t.Helper()
	b.eval(find("button, a", words) + `.then(e => {
		if (e.form?.checkValidity() === false) throw new Error("the form is not filled in");
		window.left = true;
		setTimeout(() => e.click());
		return "";
	})`)
	b.awaitNextPage()
}

// awaitNextPage asks the page itself. On a busy machine, the browser's events may be those of the page before.
func (b *browser) awaitNextPage() {
	b.t.Helper()
	Eventually(b.t, "the next page has loaded", func() bool {
		loaded, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!window.left && document.readyState === "complete"`))
		return err == nil && loaded // it fails between two pages
	})
}

// inspect checks the page wide in light and narrow in dark: no serious fault of accessibility, and no sideways scroll.
func (b *browser) inspect(name string) {
	b.t.Helper()
	b.eval(b.axe + `;""`)
	for _, view := range []struct {
		label, scheme string
		width, height int64
	}{{"narrow", "dark", 390, 844}, {"wide", "light", 1440, 900}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}})
		Must(b.t, err)
		b.do(chromedp.EmulateViewport(view.width, view.height))
		faults := b.eval(`document.fonts.ready.then(() => axe.run({resultTypes: ["violations"], preload: false})).then(({violations}) => violations
			.filter(v => v.impact === "serious" || v.impact === "critical").map(v => v.id + ": " + v.nodes[0].html + " " + v.nodes[0].failureSummary)
			.concat(document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : []).concat(document.querySelector("img") ? ["text became markup"] : []).join("\n"))`)
		Equal(b.t, name+" "+view.label, faults, "")
		if folder := os.Getenv("BEHALF_TEST_SCREENSHOTS"); folder != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			Must(b.t, err)
			Must(b.t, os.WriteFile(filepath.Join(folder, name+"-"+view.label+".png"), picture, 0o600))
		}
	}
}
