package web_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

const callsDocument = `openapi: 3.2.0
paths:
  /calls:
    get:
      operationId: list
      parameters: [{name: "DateCreated<", in: query, schema: {type: string}}, {name: $sudo, in: query}]
    query:
      operationId: find
      parameters: [{name: q, in: querystring, content: {application/x-www-form-urlencoded: {schema: {type: object}}}}]
      requestBody: {content: {application/json: {schema: {type: object}}}}
`

// callsAPI serves that document, and notes every other request. Its answers link to a next page.
func callsAPI(seen *Buffer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/spec":
			_, _ = io.WriteString(w, callsDocument)
		case "/docs":
			_, _ = io.WriteString(w, "<!DOCTYPE html><title>Swagger UI</title>")
		case "/calls":
			body, _ := io.ReadAll(r.Body)
			_, _ = fmt.Fprintf(seen, "%s %s %s\n", r.Method, r.RequestURI, body)
			w.Header().Set("Link", `<http://`+r.Host+`/calls?page=2&key=`+r.Header.Get("X-Api-Key")+`>; rel="next"`)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, "[]")
		default:
			http.Error(w, "<html><h1>Not here</h1></html>", http.StatusNotFound)
		}
	})
}

func connectCalls(t *testing.T, settings ...string) (*App, *Buffer) {
	app, seen := New(t), new(Buffer)
	server := httptest.NewServer(callsAPI(seen))
	t.Cleanup(server.Close)
	app.Connect("phone", append(settings, "kind: openapi", "url: "+server.URL, "spec: "+server.URL+"/spec")...)
	return app, seen
}

func TestALinkReachesTheAgentWithoutTheConnectionsSecrets(t *testing.T) {
	t.Parallel()
	app, _ := connectCalls(t, "headers: {X-Api-Key: a-long-secret-0123456789}")
	answer := app.Client("viewer").Call("phone_list", `{}`)
	Contains(t, answer.Result().Object("structuredContent").Object("behalf/headers").Text("Link"), "/calls?page=2", `rel="next"`)
	Lacks(t, answer.Body, "a-long-secret", "127.0.0.1")
}

func TestABlockedNameIsRefusedInEverySpellingOfACall(t *testing.T) {
	t.Parallel()
	app, seen := connectCalls(t, "operations: {block: [sudo, $sudo]}")
	viewer := app.Client("viewer")
	for _, arguments := range []string{`{"q":{"sudo":1}}`, `{"q":"{\"sudo\":1}"}`, `{"body":"{\"sudo\":1}"}`} {
		Contains(t, viewer.Call("phone_find", arguments).Text(), "is blocked")
	}
	Lacks(t, viewer.List().Body, "sudo")
	Equal(t, "sent so far", seen.String(), "")
	viewer.Call("phone_find", `{"q":"{\"a\":1}","body":"{\"b\":2}"}`)
	Equal(t, "sent", seen.String(), "QUERY /calls?a=1 {\"b\":2}\n")
}

func TestAToolKeepsTheNamesThatWereAcceptedUntilTheSafeOnesAre(t *testing.T) {
	t.Parallel()
	app, seen := connectCalls(t)
	// An earlier release named each argument as the document does.
	app.Exec("UPDATE tools SET accepted = REPLACE(accepted, 'DateCreated_lt', 'DateCreated<')")
	app.Exec("UPDATE tools SET offered = accepted")
	app = app.Restart()
	admin, viewer := app.SignIn("admin"), app.Client("viewer")
	admin.Post("/connections/phone/test")
	Equal(t, "the accepted name", viewer.Call("phone_list", `{"DateCreated<":"a"}`).Code(), "ok")
	Contains(t, admin.Get("/connections/phone").Words(), "DateCreated_lt")

	admin.Save(admin.Press("/connections/phone", "Accept selected"))
	Equal(t, "the safe name", viewer.Call("phone_list", `{"DateCreated_lt":"b"}`).Code(), "ok")
	Contains(t, seen.String(), "GET /calls?DateCreated%3C=a \n", "GET /calls?DateCreated%3C=b \n")
}

func TestAnAPIIsTrustedByItsOwnConnectionsCA(t *testing.T) {
	t.Parallel()
	app, seen := New(t), new(Buffer)
	server := httptest.NewUnstartedServer(callsAPI(seen))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := fmt.Sprintf("ca: %q", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	file := filepath.Join(t.TempDir(), "calls.yaml")
	Must(t, os.WriteFile(file, []byte(callsDocument), 0o600))
	app.Connect("trusting", "kind: openapi", "url: "+server.URL, "spec: "+server.URL+"/spec", ca)
	app.Connect("fetching", "kind: openapi", "url: "+server.URL, "spec: "+server.URL+"/spec")
	app.Connect("stored", "kind: openapi", "url: "+server.URL, "spec: "+file)

	viewer := app.Client("viewer")
	Equal(t, "with the CA", viewer.Call("trusting_list", `{}`).Code(), "ok")
	Equal(t, "without", viewer.Call("stored_list", `{}`).Code(), "upstream_error")
	Equal(t, "sent", seen.String(), "GET /calls \n")
	admin := app.SignIn("admin")
	for _, name := range []string{"fetching", "stored"} {
		Contains(t, admin.Get("/connections/"+name).Words(), "certificate is not trusted", "ca: setting")
	}
}

func TestADocumentThatCannotBeHadIsExplained(t *testing.T) {
	t.Parallel()
	app, server := New(t), httptest.NewServer(callsAPI(new(Buffer)))
	defer server.Close()
	admin := app.SignIn("admin")
	for path, want := range map[string]string{
		"docs":    "this is a web page, not an OpenAPI document",
		"missing": "HTTP status 404: nothing is served there: check the URL's path",
	} {
		app.Connect(path, "kind: openapi", "url: "+server.URL, "spec: "+server.URL+"/"+path)
		words := admin.Get("/connections/" + path).Words()
		Contains(t, words, want)
		Lacks(t, words, "<html", "<title")
	}
}
