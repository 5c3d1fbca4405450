package web_test

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const shelvesDocument = `openapi: 3.0.3
info: {title: Shelves, version: "1"}
paths:
  /shelves/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: sudo, in: query, schema: {type: string}}
      - {name: X-User, in: header, schema: {type: string}}
    get: {operationId: getShelf, tags: [shelf], responses: {"200": {description: ok}}}
    delete: {operationId: dropShelf, tags: [shelf], responses: {"204": {description: ok}}}
  /books:
    get: {tags: [book], responses: {"200": {description: ok}}}
    post:
      operationId: addBook
      requestBody: {content: {application/json: {schema: {oneOf: [{$ref: "#/components/schemas/Book"}, {type: array}]}}}}
      responses: {"200": {description: ok}}
    put:
      operationId: broken
      requestBody: {content: {application/json: {schema: {$ref: "other.yaml#/Book"}}}}
      responses: {"200": {description: ok}}
components:
  schemas:
    Book: {type: object, properties: {id: {type: integer}, sequel: {$ref: "#/components/schemas/Book"}}}
`

// shelves is an API that notes each request, and answers by the last segment of its path.
type shelves struct {
	URL  string
	Seen Buffer
}

func newShelves(t testing.TB) *shelves {
	s := new(shelves)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/spec.yaml" {
			_, _ = io.WriteString(w, shelvesDocument)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(&s.Seen, "%s %s user=%s auth=%s %s\n", r.Method, r.RequestURI, r.Header.Get("X-User"), r.Header.Get("Authorization"), body)
		w.Header().Set("Content-Type", "application/json")
		switch last := path.Base(r.URL.Path); {
		case strings.Contains(r.Header.Get("Authorization"), "revoked"):
			w.WriteHeader(http.StatusUnauthorized)
		case last == "private":
			http.Error(w, "not yours", http.StatusForbidden)
		case last == "empty":
			w.WriteHeader(http.StatusNoContent)
		case last == "bytes":
			w.Header().Set("Content-Type", "application/zip")
			_, _ = w.Write([]byte{0, 0xff})
		case last == "books":
			_, _ = io.WriteString(w, `[{"id":9007199254740993}]`)
		default:
			_, _ = fmt.Fprintf(w, `{"auth":%q}`, r.Header.Get("Authorization"))
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *shelves) connect(app *App, settings ...string) {
	app.Connect("lib", append(settings, "kind: openapi", "url: "+s.URL+"/v1", "spec: "+s.URL+"/spec.yaml")...)
}

func TestOperationsAreToolsThatSendOnlyWhatIsDeclared(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	api.connect(app, "identity: {header: X-User, value: email_local, domain: example.com}", "operations: {block: [sudo]}")
	editor := app.Client("editor")
	Equal(t, "tools", fmt.Sprint(namesFrom(editor.List(), "lib_")), "[lib_addBook lib_dropShelf lib_getShelf lib_get_books]")
	Equal(t, "a viewer's", fmt.Sprint(namesFrom(app.Client("viewer").List(), "lib_")), "[lib_getShelf lib_get_books]")
	Contains(t, app.SignIn("admin").Get("/connections/lib").Words(), "lib_broken", "Cannot be served", "other.yaml")

	for _, arguments := range []string{`{"name":".."}`, `{"name":""}`, `{"name":"a","sudo":"root"}`, `{"name":"a","X-User":"root"}`, `{"name":"a","other":1}`} {
		Equal(t, arguments+" is an error", editor.Call("lib_getShelf", arguments).Result().IsTrue("isError"), true)
	}
	Contains(t, editor.Call("lib_addBook", `{"body":{"id":1,"sudo":"root"}}`).Text(), "is blocked")
	Equal(t, "a delete", editor.Call("lib_dropShelf", `{"name":"a"}`).Code(), "preview")
	Equal(t, "sent so far", api.Seen.String(), "")

	editor.Call("lib_getShelf", `{"name":"a/b c?d"}`)
	added := editor.Call("lib_addBook", `{"body":{"id":9007199254740993,"sequel":{"id":2}}}`)
	Equal(t, "sent", api.Seen.String(), "GET /v1/shelves/a%2Fb%20c%3Fd user=editor auth= \nPOST /v1/books user=editor auth= {\"id\":9007199254740993,\"sequel\":{\"id\":2}}\n")
	Equal(t, "an array", string(added.Result().Get("structuredContent")), `{"items":[{"id":9007199254740993}]}`)

	legacy := app.SDK("editor", Legacy, nil)
	for name, isError := range map[string]bool{"empty": false, "bytes": false, "private": true} {
		result, err := legacy.CallTool(t.Context(), &mcp.CallToolParams{Name: "lib_getShelf", Arguments: map[string]string{"name": name}})
		Must(t, err)
		Equal(t, name, fmt.Sprint(result.IsError, len(result.Content) > 0), fmt.Sprint(isError, true))
	}
	Contains(t, editor.Call("lib_getShelf", `{"name":"private"}`).Text(), "HTTP 403", "not yours")
}

func TestATrustedHeaderNamesOnlyVerifiedAddressesOfItsDomain(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	api.connect(app, "identity: {header: X-User, value: email_local, domain: example.com}")
	app.Exec("UPDATE users SET verified = FALSE WHERE email = 'viewer@example.com'")
	Contains(t, app.Client("viewer").Call("lib_get_books", `{}`).Text(), "is not verified")
	api.connect(app, "identity: {header: X-User, value: email_local, domain: example.org}")
	Contains(t, app.Client("editor").Call("lib_get_books", `{}`).Text(), "is not at example.org")
	Equal(t, "sent", api.Seen.String(), "")
}

// addByForm adds a connection as an admin who is not the operator, with the document as an upload.
func addByForm(app *App, pairs ...string) Response {
	admin := app.SignIn("second-admin")
	form := admin.Form(admin.Get("/connections/_new?kind=openapi"), "Add").With("environment", "development").With(pairs...)
	var body bytes.Buffer
	writer := multipart.NewWriter(&body)
	for name := range form.Values {
		Must(app.T, writer.WriteField(name, form.Get(name)))
	}
	if form.Get("spec") == "" {
		file, err := writer.CreateFormFile("document", "shelves.yaml")
		Must(app.T, err)
		_, err = io.WriteString(file, "\uFEFF"+strings.ReplaceAll(shelvesDocument, "\n", "\r\n"))
		Must(app.T, err)
	}
	Must(app.T, writer.Close())
	return admin.Do(http.MethodPost, "/connections", writer.FormDataContentType(), body.String())
}

func TestAnAdminsAddressMustNotBePrivateUnlessAllowed(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	app.AddMember("second-admin", "admin")
	server := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	addByForm(app, "name", "fetched", "url", api.URL, "spec", api.URL+"/spec.yaml")
	addByForm(app, "name", "uploaded", "url", api.URL, "tags", "book")
	admin := app.SignIn("second-admin")
	admin.Post("/connections", "name", "server", "kind", "mcp", "environment", "staging", "url", server.URL)
	for _, name := range []string{"fetched", "server"} {
		Contains(t, admin.Get("/connections/"+name).Words(), "--allow-private")
	}
	admin.Save(admin.Press("/connections/uploaded", "Accept selected"))
	client := app.Client("second-admin")
	Equal(t, "picked by tag", fmt.Sprint(namesFrom(client.List(), "uploaded_")), "[uploaded_get_books]")
	Equal(t, "a call", client.Call("uploaded_get_books", `{}`).Code(), "upstream_error")
	Equal(t, "requests", fmt.Sprint(api.Seen.String(), server.Requests()), "0")

	before := app.Dump("admin_events", "browser_sessions", "seals", "replicas", "connection_health", "notifications", "call_index", "call_labels", "call_counts", "call_words", "settings")
	Contains(t, addByForm(app, "name", "asserts", "url", api.URL, "mode", "header", "header", "X-User").Words(), "Only the operator may set an identity header")
	Contains(t, admin.Post("/connections", "name", "file", "kind", "sql", "environment", "staging", "dsn", "sqlite:"+filepath.Join(t.TempDir(), "a.db")).Words(), "operator")
	Equal(t, "connections", strings.Count(app.Dump(), "\nconnections "), strings.Count(before, "\nconnections "))

	app = app.Restart(func(c *web.Config) { c.AllowPrivate = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} })
	Equal(t, "once allowed", app.Client("second-admin").Call("uploaded_get_books", `{}`).Code(), "ok")
}

func TestADocumentOverTheLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Limits.DocumentBytes = 512 })
	app.AddMember("second-admin", "admin")
	Contains(t, addByForm(app, "name", "large", "url", "https://api.example.com").Words(), "larger than the limit of 512")
	Lacks(t, app.Dump(), "\nconnections ")
}

func TestARedirectDoesNotInheritTheOperatorsTrust(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	// The same test server, under a name that the operator did not give.
	redirect := httptest.NewServer(http.RedirectHandler(strings.Replace(api.URL, "127.0.0.1", "localhost", 1)+"/books", http.StatusFound))
	defer redirect.Close()
	app.Connect("lib", "kind: openapi", "url: "+api.URL, "spec: "+redirect.URL)
	Contains(t, app.SignIn("admin").Get("/connections/lib").Words(), "--allow-private")
	Equal(t, "sent", api.Seen.String(), "")
}

func TestPickingOperationsLetsInADocumentThatExpandsTooFar(t *testing.T) {
	t.Parallel()
	app, api := New(t), newShelves(t)
	document := "openapi: 3.0.3\nx-shared: {get: {description: " + strings.Repeat("a", 1<<20) + "}}\npaths:\n  /books: {get: {tags: [book]}}\n"
	for i := range 130 {
		document += fmt.Sprintf("  /copy%d: {$ref: '#/x-shared'}\n", i)
	}
	file := filepath.Join(t.TempDir(), "wide.yaml")
	Must(t, os.WriteFile(file, []byte(document), 0o600))
	app.Connect("lib", "kind: openapi", "url: "+api.URL, "spec: "+file)
	Contains(t, app.SignIn("admin").Get("/connections/lib").Words(), "pick fewer operations")
	app.Connect("lib", "operations: {tags: [book]}")
	Equal(t, "tools", fmt.Sprint(namesFrom(app.Client("editor").List(), "lib_")), "[lib_get_books]")
}
