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

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// privateProvider serves itself and its systems by TLS, with a certificate that only the returned one vouches for.
func privateProvider(t *testing.T) (p *provider, certificate string) {
	p = newProvider(t, providerScript{start: func(handler http.Handler) *httptest.Server {
		server := httptest.NewUnstartedServer(handler)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		return server
	}})
	return p, certificate
}

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "root.pem")
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestAConnectionsCAHoldsForItsServerAndItsProviderAlone(t *testing.T) {
	t.Parallel()
	app, server := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	p, certificate := privateProvider(t)
	address, ca := "url: "+p.protect(server.URL)+"/mcp", "ca: "+fileWith(t, "Our root\r\n"+certificate)
	admin, editor := app.SignIn("admin"), app.Client("editor")

	app.Connect("own", address, ownOAuth, ca)
	app.Connect("client", address, p.asClient(clientSecret), ca)
	p.signIn(app.SignIn("editor"), "own")
	exportChangesNothing(app, admin)
	p.end("access-")
	Equal(t, "calls", editor.Call("own_echo", `{}`).Code()+" "+editor.Call("client_echo", `{}`).Code(), "ok ok")
	Contains(t, admin.Get("/connections/own").Words(), "Also trusts", "Acme Co")

	(&shelves{URL: p.protect(newShelves(t).URL)}).connect(app, p.asClient(clientSecret), ca)
	Equal(t, "an API and its document", editor.Call("lib_getShelf", aShelf).Code(), "ok")

	app.Connect("without", address, ownOAuth)
	Contains(t, app.SignIn("editor").Press("/accounts/without", "Connect").Words(), "certificate is not trusted", "ca:")
	app.Connect("client", `ca: ""`)
	Contains(t, editor.Call("client_echo", `{}`).Text(), "certificate is not trusted")
	Equal(t, "calls that ran", len(server.Calls()), 2)
}

func TestOnlyTheOperatorSetsACAAndOnlyToCertificates(t *testing.T) {
	t.Parallel()
	app := New(t)
	_, certificate := privateProvider(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	const key = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0IGtleQ==\n-----END PRIVATE KEY-----\n"
	for entry, want := range map[string]string{
		"name: up, ca: " + fileWith(t, certificate+key):              "holds a private key",
		"name: up, ca: " + fileWith(t, certificate[:200]):            "cut off or damaged",
		"name: up, ca: " + fileWith(t, "<html>"):                     "holds no certificate",
		"name: up, ca: " + fileWith(t, ""):                           "is empty",
		"name: up, ca: " + filepath.Join(t.TempDir(), "absent"):      "no such file",
		"name: new, command: [cat], ca: " + fileWith(t, certificate): "ca belongs to a url",
	} {
		Contains(t, fmt.Sprint(app.TryApply("connections: [{"+entry+"}]", false)), want)
	}

	app.AddMember("second", "admin")
	const edit = "/connections/up/edit"
	second, operator := app.SignIn("second"), app.SignIn("admin")
	Lacks(t, second.Get(edit).Words(), "Certificates to trust")
	Contains(t, second.Press(edit, "Save", "ca", certificate).Words(), "Only the operator")
	refused := operator.Press(edit, "Save", "ca", key)
	Contains(t, refused.Words(), "holds a private key")
	Lacks(t, refused.Body, "c2VjcmV0IGtleQ")
	Equal(t, "the ca after all that", app.Connection("up").CA, "")

	operator.Press(edit, "Save", "ca", certificate)
	second.Press(edit, "Save", "headers", "X-Team: a")
	saved := app.Connection("up")
	Equal(t, "after another admin's edit", fmt.Sprint(saved.HeaderNames, saved.CA == certificate), "[X-Team] true")
}
