package web_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const forever = `{"ms":600000}`

func noneAlive(pids []int) bool { return !slices.ContainsFunc(pids, upstreamtest.Alive) }

func TestAProcessStartsAfterTheGatesAndStopsWhenIdle(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.Limits.IdleTimeout = 200 * time.Millisecond })
	process := app.ConnectStdio("up", upstreamtest.Options{SpawnChild: true, Noise: true})
	Eventually(t, "the process and its child have ended", func() bool { return noneAlive(process.PIDs()) && noneAlive(process.ChildPIDs()) })

	viewer := app.Client("viewer")
	Equal(t, "listed", len(viewer.List().Tools()["up_echo"]) > 0, true)
	Equal(t, "refused", viewer.Call("up_write", `{}`).Code(), "no_connection_access")
	Equal(t, "starts after a list and a refusal", len(process.PIDs()), 1)
	// A running call keeps the process from idling out, so the listing that follows a start needs none of its own.
	viewer.Start(t.Context(), "up_wait", forever)
	Eventually(t, "the call has arrived", func() bool { return len(process.Calls()) == 1 })
	Equal(t, "allowed", viewer.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "starts after a call", len(process.PIDs()), 2)
}

func TestAProcessGetsOnlyItsOwnEnvironment(t *testing.T) {
	t.Setenv("BEHALF_SECRET_KEY", "the gateway's own")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "the gateway's own")
	t.Setenv("npm_config_registry", "https://registry.example.com")
	app := New(t)
	app.ConnectStdio("up", upstreamtest.Options{}, "env: {GIVEN: 'yes'}")
	environment := app.Client("editor").Call("up_env", `{}`).Text()
	Contains(t, environment, "GIVEN=yes", "npm_config_registry=https://registry.example.com")
	Lacks(t, environment, "the gateway's own")
}

func TestBrokenUpstreamsRecoverAndAffectNoOther(t *testing.T) {
	t.Parallel()
	app := New(t)
	process := app.ConnectStdio("pipe", upstreamtest.Options{SpawnChild: true})
	server := app.ConnectHTTP("web", upstreamtest.Options{})
	app.Connect("missing", "command: [/no/such/program]")
	client, admin := app.Client("editor"), app.SignIn("admin")
	Contains(t, admin.Get("/connections/missing").Words(), "Failing", "/no/such/program")

	Equal(t, "before a kill", client.Call("pipe_echo", `{}`).Code(), "ok")
	child, err := os.FindProcess(process.PIDs()[1])
	Must(t, err)
	Must(t, child.Kill())
	Eventually(t, "no orphan is left", func() bool { return noneAlive(process.ChildPIDs()) })
	Equal(t, "after a kill", client.Call("pipe_write", `{}`).Code(), "ok")

	server.ForgetSessions()
	Equal(t, "after a restart", client.Call("web_write", `{}`).Code(), "ok")
	Equal(t, "times it ran", len(server.Calls()), 1)

	server.Down()
	answer := client.Call("web_echo", `{}`)
	Equal(t, "while down", answer.Code(), "upstream_error")
	address, err := url.Parse(server.URL)
	Must(t, err)
	Lacks(t, answer.Body+app.LastAction().ResultJSON, address.Host)
	Equal(t, "the other connection", client.Call("pipe_echo", `{}`).Code(), "ok")
	Eventually(t, "the page says so", func() bool { return strings.Contains(admin.Get("/connections/web").Words(), "Failing") })

	server.Up()
	Equal(t, "once it is back", client.Call("web_echo", `{}`).Code(), "ok")
	Eventually(t, "the page says so", func() bool { return strings.Contains(admin.Get("/connections/web").Words(), "Healthy") })

	app.Stop()
	Eventually(t, "shutdown leaves no process", func() bool { return noneAlive(process.PIDs()) && noneAlive(process.ChildPIDs()) })
}

func TestAConnectionThatWasDownAtFirstIsDiscoveredLater(t *testing.T) {
	t.Parallel()
	app := New(t)
	server := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	server.Down()
	app.Connect("late", "url: "+server.URL)
	client := app.Client("editor")
	Equal(t, "tools while down", len(namesFrom(client.List(), "late_")), 0)
	server.Up()
	Eventually(t, "its tools are listed", func() bool { return len(namesFrom(client.List(), "late_")) > 0 })
}

func TestASlowFirstContactIsNotMadeTwice(t *testing.T) {
	t.Parallel()
	app := New(t)
	behind := upstreamtest.ProxyTo(t, upstreamtest.NewHTTP(t, upstreamtest.Options{Modern: true}).URL)
	var listings atomic.Int64
	slow, release := context.WithCancel(t.Context())
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "tools/list" {
			listings.Add(1)
			<-slow.Done()
		}
		behind.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	defer release()
	applied := make(chan error, 1)
	go func() {
		applied <- app.TryApply("connections: [{name: slow, environment: staging, url: '"+front.URL+"'}]", false)
	}()
	Eventually(t, "the first contact has begun", func() bool { return listings.Load() > 0 })

	// Once the upkeep has come round to a later connection, it has passed this one.
	later := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	later.Down()
	app.Connect("later", "url: "+later.URL)
	later.Up()
	Eventually(t, "the later one is listed", func() bool { return !app.Connection("later").DiscoveredAt.IsZero() })
	release()
	Must(t, <-applied)
	Equal(t, "listings", listings.Load(), 1)
}

func TestAWriteWithNoAnswerIsUnknownAndNotSentAgain(t *testing.T) {
	t.Parallel()
	app := New(t)
	server, process := app.ConnectHTTP("web", upstreamtest.Options{}), app.ConnectStdio("pipe", upstreamtest.Options{})
	client := app.Client("editor")
	for tool, calls := range map[string]func() []upstreamtest.Received{"web_crash": server.Calls, "pipe_crash": process.Calls} {
		answer := client.Call(tool, `{}`)
		Equal(t, tool, answer.Code(), "upstream_error")
		Contains(t, answer.Text(), "not known whether it took effect")
		Equal(t, "status", app.LastAction().Status, models.StatusUnknown)
		Equal(t, "times it was sent", len(calls()), 1)
	}
}

func TestOneUsersCancelEndsOnlyTheirCall(t *testing.T) {
	t.Parallel()
	for _, version := range []string{Legacy, Modern} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			process := app.ConnectStdio("up", upstreamtest.Options{}, "sharing: shared")
			editor, viewer := app.Client("editor"), app.Client("viewer")
			editor.Version = version
			viewer.Start(t.Context(), "up_wait", forever)
			Eventually(t, "the first call runs", func() bool { return len(process.Calls()) == 1 })
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			editor.Start(ctx, "up_slow_write", forever)
			Eventually(t, "the second call runs", func() bool { return len(process.Calls()) == 2 })

			if version == Modern {
				hangUp()
			} else {
				editor.Post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`)
			}
			Eventually(t, "the write ends as unknown", func() bool { return app.LastAction().Status == models.StatusUnknown })
			Eventually(t, "the upstream is told", func() bool { return process.Cancelled() == 1 })
			Equal(t, "the other call", app.Actions()[0].Status, models.StatusRunning)
			Equal(t, "processes", len(process.PIDs()), 1)
		})
	}
}

func TestARestartedUpstreamIsListedAgain(t *testing.T) {
	t.Parallel()
	app := New(t)
	server := app.ConnectHTTP("up", upstreamtest.Options{Tools: readTools("get")})
	server.SetTools([]string{`{"name":"get","inputSchema":{"type":"object"}}`})
	server.ForgetSessions()
	viewer := app.Client("viewer")
	Eventually(t, "the tool that no longer only reads is withheld", func() bool { return viewer.Call("up_get", `{}`).Code() == "unknown_tool" })
}
