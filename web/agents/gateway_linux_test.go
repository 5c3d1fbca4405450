package agents

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// gateway is Behalf with some systems behind it. The tools of files, the real filesystem server, have closed output
// schemas. Those of up answer with their arguments, and broken's with an error.
type gateway struct {
	*App
	user *Visitor
	// listing is what the user chooses for a new grant.
	listing models.ToolListing
	folder  string
	up      *upstreamtest.HTTPServer
}

const rules = `
rules:
  - {name: no secrets, when: 'has(args.path) && args.path.endsWith("secret")', then: deny}
  - {name: contracts, when: 'has(args.path) && args.path.endsWith("contract")', then: approve}
`

const outOfPaper = `{"isError":true,"content":[{"type":"text","text":"{\"fault\":\"out of paper\"}"}]}`

var closed = tool("closed", `,"outputSchema":{"type":"object","properties":{"text":{"type":"string"}},`+
	`"required":["text"],"additionalProperties":false}`)

func tool(name, more string) string {
	return `{"name":"` + name + `","description":"A tool for tests.","annotations":{"destructiveHint":false},` +
		`"inputSchema":{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"},` +
		`"text":{"type":"string"}}}` + more + `}`
}

func newGateway(t *testing.T, listing models.ToolListing) *gateway {
	t.Helper()
	needAgents(t)
	g := &gateway{App: New(t), listing: listing, folder: t.TempDir()}
	g.Connect("files", fmt.Sprintf("command: [%q, %q]", filesystemServer, g.folder),
		"tools: {write_file: {confirm: false, exempt: a scratch folder}}")
	g.up = g.ConnectHTTP("up", upstreamtest.Options{Tools: []string{tool("write", ""), closed}})
	g.ConnectHTTP("broken", upstreamtest.Options{Tools: []string{tool("print", "")}, Result: outOfPaper})
	g.connectAPI(t)
	g.Apply(rules)
	g.user = g.SignIn("editor")
	g.put("note", "the note's words")
	return g
}

const bareValue = "31337"

// connectAPI connects an API with one operation, which answers with bareValue.
func (g *gateway) connectAPI(t *testing.T) {
	const document = `{"openapi":"3.0.0","info":{"title":"Counter","version":"1"},
		"paths":{"/count":{"post":{"operationId":"count","responses":{"200":{"description":"The count"}}}}}}`
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, map[string]string{"/openapi.json": document, "/count": bareValue}[r.URL.Path])
	}))
	t.Cleanup(api.Close)
	g.Connect("api", "kind: openapi", "url: "+api.URL, "spec: "+api.URL+"/openapi.json")
}

func (g *gateway) path(name string) string { return filepath.Join(g.folder, name) }

func (g *gateway) put(name, text string) {
	g.T.Helper()
	Must(g.T, os.WriteFile(g.path(name), []byte(text), 0o600))
}

// file returns what a file of the filesystem server holds, or "" if there is none.
func (g *gateway) file(name string) string {
	text, _ := os.ReadFile(g.path(name))
	return string(text)
}

// approve has the user approve a card, and returns the row of its run.
func (g *gateway) approve(ref string) *models.Action {
	g.T.Helper()
	g.user.Press("/approvals/"+ref, "Approve")
	Eventually(g.T, "the approved call has run", func() bool { return g.LastAction().Status == models.StatusApproved })
	return g.LastAction()
}
