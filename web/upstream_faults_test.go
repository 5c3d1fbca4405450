//go:build unix

package web_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// bystander connects a sound upstream, and returns a check that it, a built-in tool and the dashboard all serve.
func bystander(app *App) (serves func()) {
	app.ConnectHTTP("sound", upstreamtest.Options{})
	client, admin := app.Client("editor"), app.SignIn("admin")
	return func() {
		app.T.Helper()
		Equal(app.T, "another connection", client.Call("sound_write", `{}`).Code(), "ok")
		Equal(app.T, "a built-in tool", client.Call("whoami", `{}`).Code(), "ok")
		Equal(app.T, "the list", len(client.List().Tools()["broken_write"]) > 0, true)
		Equal(app.T, "the broken connection's page", admin.Get("/connections/broken").Status, http.StatusOK)
	}
}

func TestAHungProcessWithAFullQueueHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	app := New(t)
	process, serves := app.ConnectStdio("broken", upstreamtest.Options{SpawnChild: true}, "sharing: shared"), bystander(app)
	client, pid := app.Client("editor"), process.PIDs()[0]
	Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	// More calls than the connection has places or the database connections, and more bytes than a pipe holds.
	var calls []<-chan Answer
	for n := range 80 {
		calls = append(calls, client.Start(t.Context(), "broken_write", fmt.Sprintf(`{"n":%d,"text":%q}`, n, strings.Repeat("x", 2000))))
	}
	Eventually(t, "all have their intent", func() bool { return len(app.Actions()) == len(calls) })
	serves()

	Must(t, syscall.Kill(pid, syscall.SIGKILL))
	serves()
	ran := 0
	for _, call := range calls {
		if answer := <-call; answer.Code() == "ok" {
			ran++
		} else {
			Equal(t, "a call that was lost", answer.Code(), "upstream_error")
		}
	}
	Equal(t, "effects, by the next process", len(process.Calls()), ran)
	Equal(t, "rows left running", countRows(app, "ai_actions WHERE status = 'running'"), 0)
	Equal(t, "the connection afterwards", client.Call("broken_echo", `{}`).Code(), "ok")
	Eventually(t, "the killed process's child has ended", func() bool { return noneAlive(process.ChildPIDs()[:1]) })
}

func TestAProcessThatFloodsItsOutputHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, flood := range map[string]string{
		"stderr":           `yes noise >&2`,
		"a line":           `cat /dev/zero`,
		"requests":         `yes '{"jsonrpc":"2.0","id":1,"method":"ping"}'`,
		"changes of tools": `yes '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'`,
	} {
		t.Run(name, func(t *testing.T) {
			app := New(t)
			process, dir := upstreamtest.NewStdio(t, upstreamtest.Options{}), t.TempDir()
			script := `(until [ -e "$0/go" ]; do sleep 0.05; done; exec sh -c 'echo $$ >"$0/pid"; exec '"$1" "$0") & shift; exec "$@"`
			app.Connect("broken", "command: "+strings.ReplaceAll(string(rawjson.Must(append([]string{"sh", "-c", script, dir, flood}, process.Command...))), "${", "$${"))
			serves := bystander(app)
			running := app.Client("editor").Start(t.Context(), "broken_wait", forever)
			Eventually(t, "a call runs", func() bool { return len(process.Calls()) == 1 })
			Must(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
			var flooder int
			Eventually(t, "the flood begins", func() bool {
				text, _ := os.ReadFile(filepath.Join(dir, "pid")) // it may not be there yet
				_, err := fmt.Sscanln(string(text), &flooder)
				return err == nil
			})
			for range 3 {
				serves()
			}
			Equal(t, "the flood goes on", upstreamtest.Alive(flooder), true)

			app.Apply("connections: [{name: broken, disabled: true}]")
			Equal(t, "the flooded call ends in a failure", (<-running).Result().IsTrue("isError"), true)
			Eventually(t, "disabling ends the processes", func() bool { return noneAlive(append(process.PIDs(), flooder)) })
		})
	}
}

func TestAnAnswerWithoutEndFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	const events, plain = "text/event-stream", "application/json"
	for name, c := range map[string]struct {
		status            int
		kind, chunk, told string
	}{
		"silence":       {http.StatusOK, plain, "", "time limit"},
		"a body":        {http.StatusOK, plain, strings.Repeat(" ", 4096), "65536 bytes"},
		"an error":      {http.StatusInternalServerError, plain, strings.Repeat("x", 4096), "500"},
		"an event":      {http.StatusOK, events, strings.Repeat("data: x\n", 512), "65536 bytes"},
		"comments":      {http.StatusOK, events, ": still here\n\n", "time limit"},
		"notifications": {http.StatusOK, events, `data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info"}}` + "\n\n", "time limit"},
		"requests":      {http.StatusOK, events, `data: {"jsonrpc":"2.0","id":"p","method":"ping"}` + "\n\n", "time limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := New(t, func(c *web.Config) { c.Limits.ResultBytes, c.Limits.CallTimeout = 64<<10, 3*time.Second })
			sound := upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: true}).URL)
			var sent, open atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Mcp-Name") != "write" {
					sound.ServeHTTP(w, r)
					return
				}
				_, _ = io.Copy(io.Discard, r.Body)
				open.Add(1)
				defer open.Add(-1)
				sent.Add(1)
				w.Header().Set("Content-Type", c.kind)
				w.WriteHeader(c.status)
				pour(r.Context(), w, c.chunk)
			}))
			t.Cleanup(server.Close)
			app.Connect("broken", "url: "+server.URL)
			serves, client := bystander(app), app.Client("editor")

			running := client.Start(t.Context(), "broken_write", `{}`)
			Eventually(t, "the call arrives", func() bool { return sent.Load() > 0 })
			serves()
			Contains(t, (<-running).Text(), "upstream_error", c.told)
			Equal(t, "its row", app.Actions()[0].Status, models.StatusUnknown)
			Equal(t, "times it was sent", sent.Load(), 1)
			Eventually(t, "the gateway hangs up", func() bool { return open.Load() == 0 })
			Equal(t, "the connection's next call", client.Call("broken_echo", `{}`).Code(), "ok")
		})
	}
}

// pour writes the chunk over and over until the reader leaves. It pauses, to leave the processors to other tests.
func pour(ctx context.Context, w http.ResponseWriter, chunk string) {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		_, _ = io.WriteString(w, strings.Repeat(chunk, 20))
		_ = http.NewResponseController(w).Flush()
	}
}
