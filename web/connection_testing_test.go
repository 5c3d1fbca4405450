package web_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// silentUntil returns the address of a server that answers only once it is told to.
func silentUntil(t *testing.T, then http.Handler) (address string, answer func()) {
	told := make(chan struct{})
	answer = sync.OnceFunc(func() { close(told) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-told
		then.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(answer)
	return server.URL, answer
}

func addAndTest(admin *Visitor, address string) Response {
	return admin.Press("/connections/_new", "Add and test", "name", "slow", "environment", "staging", "url", address)
}

func resultOfTest(t *testing.T, visitor *Visitor) (page Response) {
	Eventually(t, "the test has a result", func() bool {
		page = visitor.Get("/connections/slow")
		return !strings.Contains(page.Words(), "Testing this connection")
	})
	Lacks(t, page.Body, `http-equiv="refresh"`)
	return page
}

func TestASlowTestIsFollowedOnEveryReplica(t *testing.T) {
	t.Parallel()
	app := New(t)
	other := Serve(t, app.Storage()).SignIn("admin")
	address, answer := silentUntil(t, upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL))
	admin := app.SignIn("admin")

	page := admin.Follow(addAndTest(admin, address))
	Contains(t, page.Words(), "Added slow.", "Testing this connection")
	Contains(t, page.Body, `<noscript><meta http-equiv="refresh"`)
	Contains(t, other.Follow(other.Press("/connections/slow", "Test")).Words(), "Testing this connection")
	admin.Header.Set(views.ShownHeader, views.TestingStamp)
	Equal(t, "a poll meanwhile", admin.Get("/connections/slow").Status, http.StatusNoContent)

	answer()
	Contains(t, resultOfTest(t, other).Words(), "passed. Its tools are listed below.", "slow_echo", "Healthy")
	Contains(t, admin.Get("/connections/slow").Words(), "passed.")
}

func TestASlowTestSaysWhyItFailed(t *testing.T) {
	t.Parallel()
	app := New(t)
	address, answer := silentUntil(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	admin := app.SignIn("admin")
	Contains(t, admin.Follow(addAndTest(admin, address)).Words(), "Testing this connection")
	answer()
	Contains(t, resultOfTest(t, admin).Words(), "failed", "502", "Failing")

	admin.Save(admin.Press("/connections/slow/edit", "Delete"))
	Lacks(t, app.Dump(), "connection_test:")
}

func TestATestDoesNotOutliveItsReplica(t *testing.T) {
	t.Parallel()
	app := New(t)
	address, _ := silentUntil(t, http.NotFoundHandler())
	addAndTest(app.SignIn("admin"), address)
	app = app.Restart()
	admin := app.SignIn("admin")
	Contains(t, admin.Get("/connections/slow").Words(), models.TestInterrupted)

	// One that is killed stores no result, and only stops renewing the test.
	connection, now := app.Connection("slow"), models.Now()
	lapsed := models.ConnectionTest{Revision: connection.Revision, BeganAt: now, HeldUntil: now}
	Must(t, app.DB.BeginTest(t.Context(), connection.ID, lapsed))
	Contains(t, admin.Get("/connections/slow").Words(), models.TestInterrupted)
}

func TestACrashIsShownByItsCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ program, script, cause string }{
		{"sh", "echo starting >&2\nno_such_server", "no_such_server: "},
		{"node", `throw new Error("TOKEN is not set")`, "exit status 1: Error: TOKEN is not set"},
		{"python3", "import no_such_module", "exit status 1: ModuleNotFoundError: No module named 'no_such_module'"},
	} {
		t.Run(c.program, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(c.program); err != nil {
				t.Skip("this case needs " + c.program)
			}
			script := filepath.Join(t.TempDir(), "server")
			Must(t, os.WriteFile(script, []byte(c.script), 0o600))
			app := New(t)
			app.Connect("slow", "command: "+string(rawjson.Must([]string{c.program, script})))
			admin := app.SignIn("admin")
			admin.Press("/connections/slow", "Test")
			_, failure, _ := strings.Cut(resultOfTest(t, admin).Words(), "Why it is failing")
			Contains(t, failure, c.cause)
			Lacks(t, failure, "Node.js v")
		})
	}
}
