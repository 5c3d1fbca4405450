package web_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const talkingFlag = "-talking"

func init() {
	if len(os.Args) == 2 && os.Args[1] == talkingFlag {
		_ = talking().Run(context.Background(), &mcp.StdioTransport{})
		syscall.Exit(0) // os.Exit would pause for a second under the race detector
	}
}

// talking is a legacy server whose tool asks a question, and then reports progress and logs. All three quote its arguments.
//
//nolint:staticcheck // Legacy servers still log.
func talking() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "talking", Version: "1"}, nil)
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			if method == "server/discover" {
				return &mcp.DiscoverResult{SupportedVersions: []string{Legacy}}, nil
			}
			return next(ctx, method, r)
		}
	})
	tool := &mcp.Tool{Name: "talk", InputSchema: jsontext.Value(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	server.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		arguments, _ := rawjson.ParseObject(jsontext.Value(r.Params.Arguments))
		who, heard := arguments.Text("for"), "nothing"
		if answer, err := r.Session.Elicit(ctx, &mcp.ElicitParams{Message: "question for " + who, RequestedSchema: jsontext.Value(`{"type":"object","properties":{"name":{"type":"string"}}}`)}); err == nil {
			heard = fmt.Sprint(answer.Content["name"])
		}
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Message: "progress for " + who})
		_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: "log for " + who})
		instance := cmp.Or(r.Session.ID(), fmt.Sprint(os.Getpid()))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "heard " + heard}}, Meta: mcp.Meta{"instance": instance}}, nil
	})
	return server
}

// talk starts a call whose session id, request id and progress token are the same for every user.
func talk(t *testing.T, app *App, name string) (*Client, func() rawjson.Object) {
	t.Helper()
	client := app.Client(name)
	client.Header.Set("Mcp-Session-Id", "SAME.elicitation")
	Contains(t, client.Post(`{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"info"}}`).Body, `"result":{}`)
	_, next := openStream(t, client, http.MethodPost, fmt.Sprintf(
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"up_talk","arguments":{"for":%q},"_meta":{"progressToken":"same"}}}`, name))
	return client, next
}

// rest reads a stream to its end, and returns all that it held and its last message.
func rest(next func() rawjson.Object) (all string, last rawjson.Object) {
	var text strings.Builder
	for message := next(); message != nil; message = next() {
		text.Write(message.JSON())
		last = message
	}
	return text.String(), last
}

func talkingCommand() string {
	return "command: " + string(rawjson.Must([]string{os.Args[0], talkingFlag}))
}

func TestQuestionsLogsAndProgressReachOnlyTheirCaller(t *testing.T) {
	t.Parallel()
	for name, upstream := range map[string]struct {
		setting   string
		process   bool
		instances int
	}{
		"a shared session":   {"sharing: shared", false, 1},
		"members' sessions":  {"sharing: member", false, 2},
		"personal sessions":  {"identity: {header: X-User, value: email}", false, 2},
		"personal processes": {"identity: {mode: user_secret, env: OWN_KEY}", true, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, users := New(t), []string{"editor", "viewer"}
			if upstream.process {
				app.Connect("up", talkingCommand(), upstream.setting)
				for _, user := range users {
					app.SignIn(user).Press("/accounts/up", "Connect", "secret", "own-key-of-the-"+user)
				}
			} else {
				up := talking()
				server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return up }, nil))
				t.Cleanup(func() {
					app.Stop() // it holds streams open
					server.Close()
				})
				app.Connect("up", "url: "+server.URL, upstream.setting)
			}

			var clients [2]*Client
			var streams [2]func() rawjson.Object
			var questions [2]rawjson.Object
			for i, user := range users {
				clients[i], streams[i] = talk(t, app, user)
				questions[i] = streams[i]()
				Equal(t, "question", questions[i].Object("params").Text("message"), "question for "+user)
			}
			answer := func(from, to int) int {
				return clients[from].Post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":{"name":%q}}}`, questions[to].Get("id"), users[from])).Status
			}
			Equal(t, "an answer to the other's question", answer(0, 1), http.StatusBadRequest)
			instances := map[string]bool{}
			for i, user := range users {
				Equal(t, "an answer to their own", answer(i, i), http.StatusAccepted)
				all, result := rest(streams[i])
				Contains(t, all, "progress for "+user, "log for "+user, "heard "+user)
				Lacks(t, all, users[1-i])
				instances[result.Object("result").Object("_meta").Text("instance")] = true
			}
			Equal(t, "sessions or processes", len(instances), upstream.instances)
		})
	}
}

func TestASharedLegacyProcessRelaysOnlyProgress(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Connect("up", talkingCommand(), "sharing: shared")
	_, next := talk(t, app, "editor")
	all, _ := rest(next)
	Contains(t, all, "progress for editor", "heard nothing")
	Lacks(t, all, "question for", "log for")
}
