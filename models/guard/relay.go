package guard

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/upstream"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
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

// Answer is a caller's JSON-RPC result or error. With neither, the request is declined.
type Answer struct{ Result, Error jsontext.Value }

// relayed is what passed between the upstream and the caller during one call.
type relayed struct {
	continues *round // the round that this call answers
	lacking   jsontext.Value

	mu      sync.Mutex
	answers []jsontext.Value // for the trail
}

// relay connects the upstream's requests and logs to the caller, with the connection's secrets masked.
func (c *call) relay(masker secrets.Masker) upstream.Relay {
	relay := upstream.Relay{Caller: c.Caller.holder(), Capabilities: c.Capabilities, Rounds: c.Rounds, LogLevel: c.LogLevel}
	// Answers that come without our state were not asked for, and are left out.
	if round := c.relayed.continues; round != nil {
		if relay.State, relay.Responses = round.State, c.Responses; c.Responses != nil {
			c.relayed.keep(c.Responses)
		}
	}
	if c.Rounds {
		relay.OnLacking = func(required jsontext.Value) { c.relayed.lacking = masker.JSON(required) }
	}
	if c.OnLog != nil {
		relay.OnLog = func(params jsontext.Value) { c.OnLog(masker.JSON(params)) }
	}
	if c.Ask != nil {
		relay.Ask = func(ctx context.Context, method string, params jsontext.Value) upstream.Answer {
			params = masker.JSON(params)
			answer := c.Ask(ctx, method, params)
			if answer.Result != nil {
				c.relayed.keep(rawjson.Object{{Key: "method", Value: rawjson.String(method)}, {Key: "params", Value: params}, {Key: "result", Value: answer.Result}}.JSON())
			}
			return upstream.Answer(answer)
		}
	}
	return relay
}

// refuseRequest refuses a call that the gates would allow, for what came with it.
func (c *call) refuseRequest(reason, advice string) (Reply, error) {
	failure := c.failure(policy.CodeInvalidRequest, reason+" "+advice)
	failure.Gate = policy.GateRun
	c.decision.Trace = append(c.decision.Trace, policy.Step{Gate: policy.GateRun, Verdict: policy.Refused, Detail: reason})
	return c.record(outcome{status: models.StatusErrored, failure: failure}, nil)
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
