package webtest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// ModelKey is the key that the scripted model expects.
const ModelKey = "the-model-key-0123456789"

// Model is a scripted server of Chat Completions streams. Each request gets the script's next step.
type Model struct {
	URL string

	mu       sync.Mutex
	script   []Step
	requests []string
}

// Step answers one request.
type Step func(http.ResponseWriter, *http.Request)

// NewModel starts a scripted model.
func NewModel(t testing.TB) *Model {
	m := new(Model)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut request fails the test's own checks
		step := Fails(http.StatusTeapot, "the script has ended")
		m.mu.Lock()
		if m.requests = append(m.requests, string(body)); r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+ModelKey {
			step = Fails(http.StatusUnauthorized, "wrong path or key")
		} else if len(m.script) > 0 {
			step, m.script = m.script[0], m.script[1:]
		}
		m.mu.Unlock()
		step(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL = server.URL + "/v1"
	return m
}

// Settings is the apply file that selects the model.
func (m *Model) Settings() string {
	return fmt.Sprintf("assistant: {base_url: %q, model: scripted, api_key: %s}", m.URL, ModelKey)
}

// Then adds steps to the script.
func (m *Model) Then(steps ...Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = append(m.script, steps...)
}

// Requests returns the body of every request so far.
func (m *Model) Requests() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Last returns the body of the latest request.
func (m *Model) Last() string {
	requests := m.Requests()
	return requests[len(requests)-1]
}

// Streams sends deltas, and then the finish reason. With none, the stream is cut.
func Streams(finish string, deltas ...string) Step {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		const chunk = `data: {"id":"c","object":"chat.completion.chunk","choices":[{"index":0,"delta":%s,"finish_reason":%s}]}` + "\n\n"
		for _, delta := range deltas {
			_, _ = fmt.Fprintf(w, chunk, delta, "null")
			_ = http.NewResponseController(w).Flush()
		}
		if finish != "" {
			_, _ = fmt.Fprintf(w, chunk+"data: [DONE]\n\n", "{}", rawjson.String(finish))
		}
	}
}

func textDeltas(text string) (deltas []string) {
	for word := range strings.SplitAfterSeq(text, " ") {
		deltas = append(deltas, fmt.Sprintf(`{"content":%s}`, rawjson.String(word)))
	}
	return deltas
}

// Says streams text, a word at a time.
func Says(text string) Step { return Streams("stop", textDeltas(text)...) }

// Stalls streams text, and then nothing until the client leaves.
func Stalls(text string) Step {
	return func(w http.ResponseWriter, r *http.Request) {
		Streams("", textDeltas(text)...)(w, r)
		<-r.Context().Done()
	}
}

// CallDeltas asks for tools, given as name, arguments pairs. Their arguments come in interleaved halves.
func CallDeltas(pairs ...string) []string {
	var first, second []string
	for i := 0; i < len(pairs); i += 2 {
		half := len(pairs[i+1]) / 2
		first = append(first, fmt.Sprintf(`{"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]}`, i/2, models.NewID("call"), pairs[i], rawjson.String(pairs[i+1][:half])))
		second = append(second, fmt.Sprintf(`{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}`, i/2, rawjson.String(pairs[i+1][half:])))
	}
	return append(first, second...)
}

// Calls is a whole stream of CallDeltas.
func Calls(pairs ...string) Step { return Streams("tool_calls", CallDeltas(pairs...)...) }

// CheckTool is the tool that the settings' check offers.
const CheckTool = provider.CheckTool

// PassesCheck is the script that the settings' check needs.
func PassesCheck() []Step { return []Step{Calls(CheckTool, `{}`), Says("OK")} }

// Fails answers with a provider's error.
func Fails(status int, message string) Step {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"error":{"message":%q,"type":"error"}}`, message)
	}
}

// AwaitChats waits until every chat is idle, or waits for an open card.
func (a *App) AwaitChats() {
	a.T.Helper()
	Eventually(a.T, "the chats are at rest", func() bool {
		busy, err := a.DB.NewSelect().Table("chats").Where("state <> 'idle' AND card_ref NOT IN (SELECT ref FROM approvals WHERE state = 'open')").Exists(a.T.Context())
		return err == nil && !busy
	})
}
