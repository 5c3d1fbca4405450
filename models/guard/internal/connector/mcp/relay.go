package mcp

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	methodElicit   = "elicitation/create"
	methodSample   = "sampling/createMessage"
	methodLog      = "notifications/message"
	methodSetLevel = "logging/setLevel"

	// legacyQuestions leaves out URL elicitation: a server keeps what it yields for the whole session.
	legacyQuestions = `"elicitation":{},"sampling":{}`
	// viewsExtension has a server offer the views of MCP Apps, which some keep from other clients.
	viewsExtension = "io.modelcontextprotocol/ui"
	viewsSettings  = `{"mimeTypes":["text/html;profile=mcp-app"]}`

	// maxQuestions bounds one call's requests for input, and maxRounds its retries on behalf of a legacy caller.
	maxQuestions = 64
	maxRounds    = 10
)

func isQuestion(method string) bool { return method == methodElicit || method == methodSample }

// oneLine keeps a value within a stdio frame. In JSON, a raw line break is only ever whitespace.
func oneLine(value []byte) []byte {
	return bytes.ReplaceAll(bytes.ReplaceAll(value, []byte("\n"), nil), []byte("\r"), nil)
}

// questions is a running call's requests for input. Each waits on its own goroutine, so that the call can end meanwhile.
type questions struct {
	ctx     context.Context
	ask     func(context.Context, string, jsontext.Value) connector.Answer
	alive   func() // restarts the call's time limit
	count   int
	waiting sync.WaitGroup
}

// hear acts on a request or notification that is known to belong to r. respond takes a frame back to the upstream.
func (r *request) hear(m *message, respond func(frame []byte)) {
	switch q := r.questions; {
	case !m.isRequest():
		if m.Method == methodLog && r.call != nil && r.call.OnLog != nil && m.Params.Kind() == '{' {
			r.call.OnLog(m.Params)
		}
	case q == nil || !isQuestion(m.Method) || m.Params.Kind() != '{' || q.count == maxQuestions:
		respond(m.answer())
	default:
		q.count++
		q.alive()
		q.waiting.Add(1)
		jobs.Go(func() {
			var answer connector.Answer // which declines, if asking panics
			_ = jobs.Run(func() { answer = q.ask(q.ctx, m.Method, m.Params) })
			q.alive()
			q.waiting.Done()
			respond(m.answerWith(answer))
		})
	}
}

func (m *message) answerWith(a connector.Answer) []byte {
	switch {
	case a.Result != nil:
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.ID, oneLine(a.Result))
	case a.Error != nil:
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`+"\n", m.ID, oneLine(a.Error))
	}
	return m.answer()
}

// wantLogs has a legacy session log everything, from the first call that listens. Each caller filters for itself.
func (l *link) wantLogs(ctx context.Context) {
	if l.dialect.logs && l.tellsCallers() && !l.logging.Load() {
		_, f := l.send(ctx, &request{dialect: l.dialect, method: methodSetLevel, params: []byte(`"level":"debug"`)})
		l.logging.Store(f == nil || f.fault == faultRequest && ctx.Err() == nil)
	}
}

// inputRequired is a modern upstream's way to ask.
type inputRequired struct {
	ResultType string         `json:"resultType"`
	Requests   jsontext.Value `json:"inputRequests"`
	State      jsontext.Value `json:"requestState"`
}

// askedFor returns what a result asks for, or nil if it is complete.
func askedFor(result jsontext.Value) (*inputRequired, *failure) {
	// The search spares almost every result a second parse. That for a few bytes is by far the faster.
	const resultType, part = "input_required", "t_req"
	if !bytes.Contains(result, []byte(part)) || !bytes.Contains(result, []byte(resultType)) {
		return nil, nil
	}
	var asked inputRequired
	if err := json.Unmarshal(result, &asked, lenient); err != nil {
		return nil, malformed("its request for input does not have the form that the protocol gives")
	}
	if asked.ResultType != resultType {
		return nil, nil
	}
	return &asked, nil
}

var unanswered = &failure{summary: "the tool asked for input, which this caller did not or cannot give"}

// fulfil puts a modern upstream's requests to a legacy caller, one by one, and readies c for the retry.
func (p *Pool) fulfil(ctx context.Context, c *Call, asked *inputRequired) *failure {
	requests, _ := rawjson.ParseObject(asked.Requests) // a round may carry only state
	if len(requests) > maxQuestions || len(requests) == 0 && (asked.State == nil || c.Ask == nil) {
		return unanswered
	}
	var responses rawjson.Object
	for _, member := range requests {
		question, _ := rawjson.ParseObject(member.Value) // anything else has no method
		if question.Text("method") == methodRoots {
			// Where there are any, the transport has answered.
			responses = append(responses, rawjson.Member{Key: member.Key, Value: jsontext.Value(noRoots)})
			continue
		}
		if c.Ask == nil || !isQuestion(question.Text("method")) || question.Get("params").Kind() != '{' {
			return unanswered
		}
		patience, cancel := context.WithTimeout(ctx, p.options.CallTimeout)
		answer := c.Ask(patience, question.Text("method"), question.Get("params"))
		cancel()
		if answer.Result == nil {
			return unanswered
		}
		responses = append(responses, rawjson.Member{Key: member.Key, Value: answer.Result})
	}
	if c.Responses, c.State = nil, asked.State; responses != nil {
		c.Responses = responses.JSON()
	}
	return nil
}
