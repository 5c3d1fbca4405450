package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	longMember     = "alexandra.featherstonehaugh-w"
	longConnection = "customer-support-knowledge"
	longTool       = "customer_support_knowledge_search_all_articles"
)

const longNames = `
roles: [{name: regional-customer-support-leads, permissions: [audit.read]}]
members: [{email: ` + longMember + `@example.com, roles: [editor, {role: regional-customer-support-leads, until: 2099-01-15T18:00:00Z}]}]
webhooks: [{name: security-operations-alerts, url: "%[1]s"}]
connections:
  - name: ` + longConnection + `
    url: %[1]s
    environment: production
    accept_tools: true
    access: {` + longMember + `@example.com: {level: edit, until: 2099-01-15T18:00:00Z, then: view}, admin@example.com: own}
`

// demoWithLongNames adds to the demo a member, a client and a tool whose names are as long as real ones get.
func demoWithLongNames(t *testing.T) *server {
	s := install(t).demo()
	upstream := upstreamtest.NewHTTP(t, upstreamtest.Options{Tools: []string{
		`{"name":"search_all_articles","description":"Searches every article of the help centre, in all languages.",
			"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`,
		`{"name":"archive_articles","description":"Archives articles.","inputSchema":{"type":"object"}}`,
	}})
	s.feed(fmt.Sprintf(longNames, upstream.URL), "apply", "-")
	client := s.client(s.token(longMember, "Visual Studio Code - Insiders"))
	client.Call(longTool, `{}`)
	client.Call("list_members", `{}`)
	s.run("ban", longMember+"@example.com", "--reason", "A lost laptop", "--for", "48h")
	client.Call(longTool, `{}`)
	// A time is wider than "Just now".
	s.exec("UPDATE ai_actions SET created_at = ?", models.Now().Add(-time.Hour))
	return s
}

// layoutFaults lists what a person could not read or reach. Code is shown as it is, and only the table of roles,
// which has a column for each, may scroll sideways.
const layoutFaults = `document.fonts.ready.then(() => {
	const shown = selector => [...document.querySelectorAll(selector)].filter(e => e.checkVisibility());
	const words = e => (e.ariaLabel || e.textContent).trim().slice(0, 60);
	const overflows = e => e.scrollWidth > e.clientWidth + 1;
	const isOutside = e => e.getBoundingClientRect().right > innerWidth + 1 || e.getBoundingClientRect().left < 0;
	const isCut = e => overflows(e) && getComputedStyle(e).overflowX === "hidden" && !e.closest(".sr, thead");
	const rawTime = /\d{4}-\d\d-\d\dT\d\d:\d\d|\d\d:\d\d UTC/;
	const hasRawTime = e => [...e.childNodes].some(n => n.nodeType === Node.TEXT_NODE && rawTime.test(n.data));
	return [
		...shown("html, .scroll:not(:has(.grid))").filter(overflows).map(() => "it scrolls sideways"),
		...shown("main :is(button, .btn, select):not(.grid *)").filter(isOutside).map(e => "off screen: " + words(e)),
		...shown("main *:not(input)").filter(isCut).map(e => "cut: " + words(e)),
		...shown("main *:not(pre, code, .code, pre *, code *, .code *)").filter(hasRawTime).map(e => "raw time: " + words(e)),
	].filter((fault, i, all) => all.indexOf(fault) === i).join("\n");
})`

// checkLayout looks at the open page on a laptop and on a phone.
func (b *browser) checkLayout(path string) {
	b.t.Helper()
	for _, width := range []int64{1280, 390} {
		b.do(chromedp.EmulateViewport(width, 900))
		if faults := b.eval(layoutFaults); faults != "" {
			b.t.Errorf("%s at %d px:\n%s", path, width, faults)
		}
		if folder := os.Getenv("BEHALF_TEST_SCREENSHOTS"); folder != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			Must(b.t, err)
			name := fmt.Sprintf("layout%s-%d.png", regexp.MustCompile(`\W`).ReplaceAllString(path, "-"), width)
			Must(b.t, os.WriteFile(filepath.Join(folder, name), picture, 0o600))
		}
	}
}

// isPage tells a page from a download, a redirect or an answer to a script.
func (b *browser) isPage(path string) bool {
	const script = `fetch(%q, {redirect: "manual"}).then(r => r.text().then(text => String(r.ok && text.includes("<main"))))`
	return b.eval(fmt.Sprintf(script, path)) == "true"
}

// linkTo returns a path of the route, which is none of the fixed ones.
func linkTo(route string, links, fixed []string) string {
	pattern := regexp.MustCompile("^" + registry.PathParameter.ReplaceAllString(route, "[^/]+") + "$")
	for _, link := range links {
		if pattern.MatchString(link) && !slices.Contains(fixed, link) {
			return link
		}
	}
	return ""
}

func TestEveryPageFitsALaptopAndAPhone(t *testing.T) {
	t.Parallel()
	s := demoWithLongNames(t)
	b := signInFrom(t, "Asia/Tokyo", s.url, "admin")
	links := []string{"/connections/" + longConnection, "/tools/named/" + longTool, "/pages/release-notes"}
	visit := func(path string) {
		b.open(path)
		b.checkLayout(path)
		links = append(links, strings.Fields(b.eval(`[...document.links].map(a => a.pathname).join(" ")`))...)
	}

	var fixed, withParameters []string
	for _, page := range web.Pages {
		if page.Method == http.MethodGet && strings.Contains(page.Path, ":") {
			withParameters = append(withParameters, page.Path)
		} else if page.Method == http.MethodGet {
			fixed = append(fixed, page.Path)
		}
	}
	views := []string{
		"/approvals?show=waiting", "/audit?log=admin", "/audit?log=readers",
		"/audit?view=flat", "/audit?view=timeline", "/site/demo",
		"/explain?user=" + longMember + "@example.com&tool=" + longTool,
	}
	for _, path := range slices.Concat(fixed, views) {
		if b.isPage(path) {
			visit(path)
		}
	}
	var unlinked []string
	for _, route := range withParameters {
		if path := linkTo(route, links, fixed); path != "" {
			visit(path)
		} else {
			unlinked = append(unlinked, route)
		}
	}
	// The demo has no chat, and no connection that takes a member's own account.
	// The test of forty cards has a group and a passkey, and looks at their pages.
	const absent = "/account/passkeys/:id/remove /approvals/:ref/group " +
		"/assistant/:id /accounts/:name /accounts/:name/callback/:workspace"
	Equal(t, "routes not seen", strings.Join(unlinked, " "), absent)

	b.open("/members")
	b.press(longMember)
	b.checkLayout("a banned member")
	b.do(chromedp.EmulateViewport(1280, 900))
	b.press("Sign out")
	b.signIn("approver")
	b.open("/approvals")
	b.press("Schedule")
	b.sees("scheduled for")
	b.checkLayout("a card with a time")
}
