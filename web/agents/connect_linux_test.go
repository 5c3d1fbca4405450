package agents

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// setup is what Connect a client says for one client.
type setup struct {
	// named is the file or the command that its instructions name, if any.
	named   string
	snippet string
}

var (
	inlineCode = regexp.MustCompile(`<code>([^<]*)</code>`)
	codeBlock  = regexp.MustCompile(`(?s)<pre class="code">(.*?)</pre>`)
	flagMarkup = regexp.MustCompile(`</?span[^>]*>`)
)

func setupOn(t *testing.T, page Response, client string) (found setup) {
	t.Helper()
	fold := regexp.MustCompile(`(?s)>\s*` + client + `\s*</summary>.*?</details>`).FindString(page.Body)
	snippet := codeBlock.FindStringSubmatch(fold)
	if snippet == nil {
		t.Fatalf("no snippet for %s on this page: %s", client, page.Words())
	}
	Lacks(t, fold, "untried")
	found.snippet = html.UnescapeString(flagMarkup.ReplaceAllString(snippet[1], ""))
	if named := inlineCode.FindStringSubmatch(fold); named != nil {
		found.named = html.UnescapeString(named[1])
	}
	return found
}

// consent waits for a program to open the browser, allows what it asks, and sends the browser back to it.
func (g *gateway) consent(c *computer, program *process) {
	c.t.Helper()
	program.until("it opens the browser", func() bool { return len(c.opened()) > 0 })
	path, isOurs := strings.CutPrefix(c.opened()[0], g.URL)
	Equal(c.t, "the browser opens Behalf", isOurs, true)
	page := g.user.Get(path)
	if page.Status == http.StatusSeeOther {
		page = g.user.Follow(page)
	}
	allowed := g.user.Form(page, "Allow").With("listing", string(g.listing)).Submit()
	callback, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, allowed.Header.Get("Location"), nil)
	Must(c.t, err)
	_, err = Send(g.user.HTTP, callback)
	Must(c.t, err)
}

// connectByOAuth does what Connect a client says.
func (g *gateway) connectByOAuth(i installed) {
	i.t.Helper()
	steps := setupOn(i.t, g.user.Get("/connect"), i.name)
	commands := i.terminal(steps.snippet)
	if i.signIn == nil {
		g.consent(i.computer, commands)
		commands.wait()
		return
	}
	commands.wait()
	i.signIn(i.computer, steps.named, func(agent *process) { g.consent(i.computer, agent) })
}

// newToken makes a token, and returns what its page says for this client.
func (g *gateway) newToken(t *testing.T, client string) setup {
	t.Helper()
	page := g.user.Press("/connect", "Create token", "client", client, "listing", string(g.listing))
	return setupOn(t, page, client)
}

// connectByToken does what the page of a new token says.
func (g *gateway) connectByToken(i installed) {
	i.t.Helper()
	steps := g.newToken(i.t, i.name)
	file, isUsersOwn := strings.CutPrefix(steps.named, "~/")
	Equal(i.t, steps.named+" is the user's own", isUsersOwn, true)
	i.add(file, steps.snippet)
}
