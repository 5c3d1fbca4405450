package web_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const strictTool = `{"name":"put","annotations":{"destructiveHint":false},"inputSchema":{"type":"object","properties":{"path":{"type":"string"}}}}`

func TestEachGateRefusesTheNextCall(t *testing.T) {
	t.Parallel()
	Core(t)
	cases := []struct {
		name   string
		change func(*App)
		gate   int
		code   string
		status int
	}{
		{"revoked grant", func(a *App) { a.Revoke("editor") }, 1, "invalid_token", 401},
		{"ban", func(a *App) { a.Ban("editor") }, 2, "user_banned", 403},
		{"removal", func(a *App) { a.Remove("editor") }, 3, "no_cms_membership", 403},
		{"no plan", func(a *App) { a.Apply("plan: none") }, 4, "mcp_ineligible_tier", 403},
		{"unknown plan", func(a *App) { a.Exec("UPDATE workspaces SET plan = 'gold', version = version + 1") }, 4, "mcp_ineligible_tier", 403},
		{"hidden tool", func(a *App) { a.Connect("up", "tools: {put: {surfaces: [assistant]}}") }, 5, "unknown_tool", 0},
		{"empty delegation", func(a *App) { a.Delegate("editor") }, 6, "not_delegated", 200},
		{"view only", func(a *App) { a.AddMember("editor", "viewer") }, 7, "no_connection_access", 200},
		{"admin without access", func(a *App) { a.AddMember("editor", "admin") }, 7, "no_connection_access", 200},
	}
	for i, c := range cases {
		version := []string{Legacy, Modern}[i%2]
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			app := New(t)
			upstream := app.ConnectHTTP("up", upstreamtest.Options{Tools: []string{strictTool}})
			client := app.Client("editor")
			client.Version = version
			Equal(t, "before", client.Call("up_put", `{"path":"first"}`).Code(), "ok")

			c.change(app)
			requests := upstream.Requests()
			answer := client.Call("up_put", `{"path":"second"}`)
			Equal(t, "code", answer.Code(), c.code)
			if c.status != 0 {
				Equal(t, "status", answer.Status, c.status)
			}
			Equal(t, "requests upstream", upstream.Requests(), requests)
			row := app.LastAction()
			Equal(t, "listed", len(client.List().Tools()["up_put"]), 0)

			Equal(t, "row", fmt.Sprint(row.Ref, row.UserEmail, row.Client, row.Status, row.Error, row.Gate),
				fmt.Sprint(answer.Refusal().Text("ref"), "editor@example.com", "test-client", models.StatusErrored, c.code, c.gate))
			Equal(t, "url", answer.Refusal().Text("url"), app.URL+"/audit/"+row.Ref)
			Equal(t, "arguments stored", strings.Contains(row.InputsJSON, "second"), c.gate > 4)
			if c.gate > 4 {
				Equal(t, "id", string(answer.Message.Get("id")), "7")
			}
		})
	}
}

func TestOnlyOurTokensForThisResourcePass(t *testing.T) {
	t.Parallel()
	Core(t)
	at := func(url string) func(*web.Config) {
		return func(c *web.Config) { c.Address = grants.Address{URL: url, Public: true} }
	}
	app := New(t, at("https://behalf.example.com"))
	upstream := app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	good := client.Token
	parts := strings.Split(good, ".")
	sameKeyElsewhere := Serve(t, app.Storage(), at("https://other.example.com"))
	sameKeyElsewhere.WorkspaceID = app.WorkspaceID

	for name, token := range map[string]string{
		"none":           "",
		"opaque":         "d2hhdGV2ZXI",
		"alg none":       base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"at+jwt"}`)) + "." + parts[1] + ".",
		"other claims":   parts[0] + "." + strings.Split(app.Token("admin"), ".")[1] + "." + parts[2],
		"other gateway":  New(t, at("https://behalf.example.com")).Token("editor"),
		"other audience": sameKeyElsewhere.Token("editor"),
	} {
		client.Token = token
		answer := client.Call("up_echo", `{}`)
		Equal(t, name, answer.Status, http.StatusUnauthorized)
		Contains(t, answer.Header.Get("WWW-Authenticate"), `Bearer resource_metadata="https://behalf.example.com/.well-known/oauth-protected-resource/mcp"`)
	}
	Equal(t, "calls upstream", len(upstream.Calls()), 0)
	Contains(t, app.Stranger().Get("/.well-known/oauth-protected-resource/mcp").Body, `"resource":"https://behalf.example.com/mcp"`)

	client.Token = good
	Equal(t, "our token", client.Call("up_echo", `{}`).Code(), "ok")
	sum := sha256.Sum256([]byte(good))
	Equal(t, "session", app.LastAction().SessionID, "mcp:"+hex.EncodeToString(sum[:])[:32])
	Lacks(t, app.Dump()+fmt.Sprint(upstream.Calls()), parts[2])
}

func TestExpiry(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	expire := func(table string) {
		_, err := app.DB.WriteOne(t.Context(), "UPDATE "+table+" SET expires_at = ?", models.Now().Add(-time.Second))
		Must(t, err)
		app.Exec("UPDATE workspaces SET version = version + 1")
	}
	app.Ban("editor")
	expire("bans")
	Equal(t, "an expired ban", client.Call("up_echo", `{}`).Code(), "ok")
	app.Delegate("editor", "up_echo")
	expire("delegations")
	Equal(t, "an expired delegation", client.Call("up_echo", `{}`).Code(), "not_delegated")
	expire("grants")
	Equal(t, "an expired grant", client.Call("up_echo", `{}`).Code(), "invalid_token")
}

func TestWorkspacesDoNotCross(t *testing.T) {
	t.Parallel()
	Core(t)
	demo := New(t)
	other := demo.Another("other")
	other.AddMember("editor", "editor")
	demoUp, otherUp := demo.ConnectHTTP("up", upstreamtest.Options{}), other.ConnectHTTP("up", upstreamtest.Options{})
	inDemo, inOther := demo.Client("editor"), other.Client("editor")

	demo.Remove("editor")
	Equal(t, "the workspace that was left", inDemo.Call("up_echo", `{}`).Code(), "no_cms_membership")
	Equal(t, "the other one", inOther.Call("up_echo", `{}`).Code(), "ok")
	Equal(t, "calls upstream", [2]int{len(demoUp.Calls()), len(otherUp.Calls())}, [2]int{0, 1})

	demo.AddMember("editor", "editor")
	member := demo.Member("editor")
	demo.Ban("editor")
	Equal(t, "banned elsewhere", inOther.Call("up_echo", `{}`).Code(), "ok")
	demo.Change(func(ctx context.Context, c *models.Change) error {
		return c.Ban(ctx, member, models.BanTerms{WholeServer: true})
	})
	Equal(t, "banned from the server", inOther.Call("up_echo", `{}`).Code(), "user_banned")
}

func TestStandardPlanLimitsEachUser(t *testing.T) {
	t.Parallel()
	app := New(t)
	client := app.Client("editor")
	var answer Answer
	calls := 0
	for ; answer.Status != http.StatusTooManyRequests; calls++ {
		if calls > 3*models.StandardCallsPerMinute {
			t.Fatal("no call was limited")
		}
		answer = client.Call("nothing", `{}`)
	}
	Equal(t, "at least the allowance passed", calls > models.StandardCallsPerMinute, true)
	Equal(t, "has Retry-After", answer.Header.Get("Retry-After") != "", true)
	again := app.Client("editor").Call("nothing", `{}`)
	Equal(t, "the user's other client", again.Code(), "rate_limited")
	Equal(t, "both point at one row", again.Refusal().Text("ref"), app.LastAction().Ref)
	Equal(t, "rows", len(app.Actions()), calls)
	Equal(t, "another user", app.Client("viewer").Call("nothing", `{}`).Code(), "unknown_tool")
	app.Apply("plan: unlimited")
	Equal(t, "unlimited", client.Call("nothing", `{}`).Code(), "unknown_tool")
}

func TestHiddenAndAbsentToolsLookAlike(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{}, "tools: {echo: {surfaces: []}}")
	for _, version := range []string{Legacy, Modern} {
		client := app.Client("editor")
		client.Version = version
		shape := func(tool string) string {
			answer := client.Call(tool, `{"a":1,"a":2}`)
			Contains(t, answer.Body, `"code":-32602`, `"message":"unknown tool: `+tool+`"`)
			return fmt.Sprint(answer.Status, strings.NewReplacer(tool, "", answer.Refusal().Text("ref"), "").Replace(answer.Body))
		}
		Equal(t, version, shape("up_echo"), shape("up_nope"))
	}
	Equal(t, "calls upstream", len(upstream.Calls()), 0)
}

func TestOnlyATokenFromAnAllowedOriginOpensTheEndpoint(t *testing.T) {
	t.Parallel()
	Core(t)
	app := New(t)
	list := `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	Equal(t, "a cookie", app.SignIn("admin").Do(http.MethodPost, "/mcp", "application/json", list).Status, http.StatusUnauthorized)

	client := app.Client("editor")
	client.Header.Set("Origin", "https://elsewhere.example")
	Equal(t, "a foreign origin", client.Post(list).Status, http.StatusForbidden)
	client.Header.Set("Origin", app.URL)
	Equal(t, "our origin", client.Post(list).Status, http.StatusOK)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, app.URL+"/login", nil)
	Must(t, err)
	request.Host = "rebound.example"
	response, err := Send(http.DefaultClient, request)
	Must(t, err)
	Equal(t, "a foreign host", response.Status, http.StatusForbidden)
	Contains(t, response.Body, "--public-url")
}
