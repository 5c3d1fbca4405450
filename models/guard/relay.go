package guard

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Relay is what an MCP caller can be asked and told while its call runs. The zero value declines every request for input.
type Relay struct {
	// Capabilities is the JSON object of what the caller can be asked, or nil.
	Capabilities jsontext.Value
	// Rounds is set for a caller that takes an input_required result. Its retry brings RequestState, and Responses with it.
	Rounds       bool
	RequestState string
	Responses    jsontext.Value
	// Ask puts a request to a caller that takes them while it waits. It must return when ctx ends, and may run several times at once.
	Ask func(ctx context.Context, method string, params jsontext.Value) Answer
	// OnLog gets the params of the call's log notifications. LogLevel is the least that the caller wants.
	OnLog    func(params jsontext.Value)
	LogLevel string
	// Mirrored is the headers of a caller that must repeat marked arguments in them, or nil.
	Mirrored http.Header
}

// relayed is what passed between the upstream and the caller during one call.
type relayed struct {
	continues *round // the round that this call answers
	lacking   jsontext.Value

	mu      sync.Mutex
	answers []jsontext.Value // for the trail
}

// relay connects the upstream's requests and logs to the caller, and keeps the caller's answers for the trail.
func (c *call) relay() connector.Relay {
	offered := c.request.Relay
	relay := connector.Relay{
		Caller: c.request.Caller.holder(), Capabilities: offered.Capabilities, Rounds: offered.Rounds,
		OnLog: offered.OnLog, LogLevel: offered.LogLevel,
	}
	// Answers that come without our state were not asked for, and are left out.
	if round := c.relayed.continues; round != nil {
		relay.State, relay.Responses = round.State, offered.Responses
	}
	if relay.Responses != nil {
		c.relayed.keep(relay.Responses)
	}
	if offered.Rounds {
		relay.OnLacking = func(required jsontext.Value) { c.relayed.lacking = required }
	}
	if offered.Ask != nil {
		relay.Ask = func(ctx context.Context, method string, params jsontext.Value) Answer {
			answer := offered.Ask(ctx, method, params)
			if answer.Result != nil {
				c.relayed.keep(rawjson.Object{
					{Key: "method", Value: rawjson.String(method)}, {Key: "params", Value: params}, {Key: "result", Value: answer.Result},
				}.JSON())
			}
			return answer
		}
	}
	return relay
}

func (r *relayed) keep(answer jsontext.Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers = append(r.answers, answer)
}

// withAnswers adds what the caller answered to what the trail keeps of a result. They are masked as arguments are.
func (c *call) withAnswers(ended outcome) jsontext.Value {
	if len(c.relayed.answers) == 0 {
		return ended.body
	}
	body, _ := rawjson.ParseObject(ended.body) // a failure has none
	if ended.failure != nil {
		body = rawjson.Object{{Key: "code", Value: rawjson.String(string(ended.failure.Code))}, {Key: "message", Value: rawjson.String(ended.failure.Message)}}
	}
	return body.With("behalf/answers", c.redactor.Learn(rawjson.Array(c.relayed.answers))).JSON()
}
