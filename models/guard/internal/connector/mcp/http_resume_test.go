package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

func TestAStreamThatTheSDKClosesIsResumed(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	server := sdk.NewServer(&sdk.Implementation{Name: "polling", Version: "1"}, nil)
	server.AddTool(&sdk.Tool{Name: "work", InputSchema: jsontext.Value(`{"type":"object"}`)},
		func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			runs.Add(1)
			r.Extra.CloseSSEStream(sdk.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
			update := &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "done"}}}, r.Session.NotifyProgress(ctx, update)
		})
	options := &sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)}
	c := clientOf(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options).ServeHTTP)
	for _, readOnly := range []bool{true, false} {
		updates := 0
		call := mcp.Call{Tool: "work", ReadOnly: readOnly, OnProgress: func(connector.Progress) { updates++ }}
		result, err := c.Call(t.Context(), c.target, call)
		equal(t, "error", err, nil)
		contains(t, string(result.JSON), "done")
		equal(t, "updates", updates, 1)
		equal(t, "runs", runs.Swap(0), 1)
	}
}

// cutCalls closes each call's stream after the event "first". Resume is given the event that answers the call.
func cutCalls(t *testing.T, resume func(w http.ResponseWriter, lastID, answer string)) (*client, *atomic.Int32) {
	t.Helper()
	behind := newBehind(t, upstreamtest.Options{})
	var calls atomic.Int32
	var answer atomic.Value
	return clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch p, lastID := peek(r), r.Header.Get("Last-Event-ID"); {
		case p.Method == "tools/call":
			calls.Add(1)
			answer.Store(fmt.Sprintf(`data: {"jsonrpc":"2.0","id":%s,"result":{"content":[{"text":"done"}]}}`+"\n\n", p.ID))
			stream(w, "id: first\nretry: 1\ndata:\n\n")
		case lastID != "":
			equal(t, "the session is named", r.Header.Get("Mcp-Session-Id") != "", true)
			resume(w, lastID, fmt.Sprint(answer.Load()))
		default:
			behind.pass(w, r)
		}
	}), &calls
}

func TestResumingGoesOnFromTheLastWholeEvent(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 4)
	c, calls := cutCalls(t, func(w http.ResponseWriter, lastID, answer string) {
		asked <- lastID
		switch len(asked) {
		case 1:
			w.WriteHeader(http.StatusBadGateway)
		case 2:
			stream(w, "id: second\n\nid: third\n"+answer[:20])
		case 3:
			stream(w, ": nothing yet\n\n")
			panic(http.ErrAbortHandler)
		default:
			stream(w, "id: third\n"+answer)
		}
	})
	equal(t, "the result", c.text("write", ""), "done")
	equal(t, "calls", calls.Load(), 1)
	equal(t, "the ids", fmt.Sprintln(<-asked, <-asked, <-asked, <-asked), "first first second second\n")
	c.wantHealth("up")
}

func TestAWriteThatCannotBeResumedIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusOK} {
		c, calls := cutCalls(t, func(w http.ResponseWriter, _, _ string) { w.WriteHeader(status) })
		err := c.fails("write", "", "broke before it answered")
		contains(t, err.Detail, "did not let it be resumed")
		equal(t, "MayHaveRun", err.MayHaveRun, true)
		equal(t, "calls", calls.Load(), 1)
	}
}

func TestResumingEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c, calls := cutCalls(t, func(w http.ResponseWriter, _, _ string) {
		stream(w, ": nothing yet\n\n")
		cancel()
	})
	_, err := c.call(ctx, "write", "")
	equal(t, "MayHaveRun", wantError(t, err, "cancelled").MayHaveRun, true)
	equal(t, "calls", calls.Load(), 1)
}
