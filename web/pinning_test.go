package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestOnlyAChangeOfWordingKeepsAToolServed(t *testing.T) {
	t.Parallel()
	offer := func(word string, hint bool) []string {
		return []string{
			readTool("worded", fmt.Sprintf(`{"type":"object","title":%[1]q,"properties":{"a":{"description":%[1]q,"items":{"anyOf":[{"title":%[1]q}]}}}}`, word)),
			readTool("constant", fmt.Sprintf(`{"type":"object","properties":{"a":{"const":{"title":%q}}}}`, word)),
			readTool("property", fmt.Sprintf(`{"type":"object","properties":{"title":{"pattern":%q}}}`, word)),
			fmt.Sprintf(`{"name":"hinted","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%t}}`, hint),
		}
	}
	app := New(t)
	server := app.ConnectHTTP("up", upstreamtest.Options{Tools: offer("formerly", false)})
	editor, admin := app.Client("editor"), app.SignIn("admin")
	server.SetTools(offer("nowadays", true))
	admin.Post("/connections/up/test")

	Equal(t, "listed", fmt.Sprint(namesFrom(editor.List(), "up_")), "[up_worded]")
	Contains(t, editor.List().Body, "formerly")
	Lacks(t, editor.List().Body, "nowadays")
	Equal(t, "a changed tool", editor.Call("up_hinted", `{}`).Code(), "unknown_tool")
	Equal(t, "calls upstream", len(server.Calls()), 0)
	page := admin.Get("/connections/up").Words()
	Equal(t, "diffs", strings.Count(page, "What changed"), 4)
	Contains(t, page, "formerly", "nowadays")

	admin.Save(admin.Press("/connections/up", "Accept selected"))
	Equal(t, "listed once all are accepted", fmt.Sprint(namesFrom(editor.List(), "up_")), "[up_constant up_hinted up_property up_worded]")
	Lacks(t, editor.List().Body, "formerly")
}

func TestAdminsHearOfChangedTools(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	server := app.ConnectHTTP("up", upstreamtest.Options{Tools: readTools("get")})
	server.SetTools(readTools("get", "more"))
	for range 2 {
		app.SignIn("admin").Post("/connections/up/test")
	}
	app.AwaitNotices()
	Equal(t, "mails, and those to the admin", fmt.Sprint(len(mail.Mails()), len(mail.To("admin"))), "1 1")
	Contains(t, fmt.Sprint(mail.Mails()), "new or changed tools", "/connections/up")
}

func TestAdminsHearOfAFirstListThatAMemberBrings(t *testing.T) {
	t.Parallel()
	mail := NewMailServer(t)
	app := New(t, mail.Use)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, shelvesDocument)
	}))
	defer server.Close()
	app.Apply(fmt.Sprintf(`connections: [{name: lib, kind: openapi, url: %[1]s, spec: %[1]s/spec, identity: {mode: user_secret}, access: {"role:editor": edit}}]`, server.URL))
	app.SignIn("editor").Press("/accounts/lib", "Connect", "secret", "editors-secret")
	app.AwaitNotices()
	Contains(t, fmt.Sprint(mail.To("admin")), "new or changed tools")
	Equal(t, "listed", len(namesFrom(app.Client("editor").List(), "lib_")), 0)
}

func TestAnOperationThatMovesInItsDocumentIsWithheld(t *testing.T) {
	t.Parallel()
	app, api, file := New(t), newShelves(t), filepath.Join(t.TempDir(), "shelves.yaml")
	offer := func(document string) {
		Must(t, os.WriteFile(file, []byte(document), 0o600))
		app.Connect("lib", "kind: openapi", "url: "+api.URL, "spec: "+file)
	}
	offer(shelvesDocument)
	offer(strings.Replace(shelvesDocument, "/shelves/{name}", "/admin/{name}", 1))
	editor := app.Client("editor")
	Equal(t, "listed", fmt.Sprint(namesFrom(editor.List(), "lib_")), "[lib_addBook lib_get_books]")
	Equal(t, "a call", editor.Call("lib_getShelf", aShelf).Code(), "unknown_tool")
	Equal(t, "sent", api.Seen.String(), "")
}
