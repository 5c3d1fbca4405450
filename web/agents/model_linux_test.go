package agents

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

func newID() string { return rand.Text() }

// model holds each of an agent's requests until the test has answered it.
type model struct {
	wire  wire
	url   string
	turns chan turn
}

// turn is a request that waits for the events of its answer.
type turn struct {
	request rawjson.Object
	answer  chan []string
}

func newModel(t *testing.T, format wire) *model {
	m := &model{wire: format, turns: make(chan turn)}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request, err := rawjson.ParseObject(body)
	switch {
	case err != nil || !strings.HasSuffix(r.URL.Path, m.wire.path):
		http.NotFound(w, r)
	case len(rawjson.Elements(request.Get("tools"))) == 0: // a chore of the agent's, such as naming the chat
		stream(w, m.wire.done())
	default:
		stream(w, m.ask(r, request))
	}
}

// ask returns the test's answer, or nothing if the agent leaves first.
func (m *model) ask(r *http.Request, request rawjson.Object) []string {
	asked := turn{request, make(chan []string, 1)}
	select {
	case m.turns <- asked:
	case <-r.Context().Done():
	}
	select {
	case events := <-asked.answer:
		return events
	case <-r.Context().Done():
		return nil
	}
}

func stream(w http.ResponseWriter, events []string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if members, _ := rawjson.ParseObject(jsontext.Value(event)); members.Text("type") != "" {
			_, _ = fmt.Fprintf(w, "event: %s\n", members.Text("type"))
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

// chat is one run of an agent, in which the test plays the model.
type chat struct {
	t     *testing.T
	model *model
	agent *process
	// turn is the request that waits now.
	turn turn
}

func (c *chat) awaitTurn() {
	c.t.Helper()
	select {
	case c.turn = <-c.model.turns:
	case <-c.agent.ended:
		c.t.Fatal("the agent ended without asking its model")
	case <-time.After(patience):
		c.t.Fatal("the agent did not ask its model")
	}
}

// request is all that the model has been given so far.
func (c *chat) request() string { return string(c.turn.request.JSON()) }

// tools returns Behalf's tools that the model is offered, by the names that Behalf gave them.
func (c *chat) tools() map[string]definition {
	tools := map[string]definition{}
	for _, tool := range c.model.wire.tools(c.turn.request) {
		if _, name, isOurs := strings.Cut(tool.namespace+"_"+tool.name, "behalf_"); isOurs {
			tools[strings.TrimLeft(name, "_")] = tool
		}
	}
	return tools
}

// call has the model call one of Behalf's tools, and returns what it is then given to read.
func (c *chat) call(name, arguments string) string {
	c.t.Helper()
	tool, isOffered := c.tools()[name]
	if !isOffered {
		c.t.Fatalf("the model is not offered %s, among %d tools of Behalf's", name, len(c.tools()))
	}
	id := "call_" + newID()
	c.turn.answer <- c.model.wire.call(id, tool, arguments)
	c.awaitTurn()
	result := c.model.wire.result(c.turn.request, id)
	if result == nil {
		c.t.Fatalf("the model got no answer to its call of %s", name)
	}
	read := textIn(result)
	c.t.Logf("%s %s\n%.1500s", name, arguments, read)
	return read
}

func (c *chat) end() {
	c.t.Helper()
	c.turn.answer <- c.model.wire.done()
	c.agent.wait()
}
