package guard

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/redact"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// filter is the one exit. All that a tool says passes it on the way to a caller: results, errors, progress,
// logs and requests for input. The trail, and what is kept for a replay, get the filtered form too.
type filter struct {
	// secrets is the connection's and the member's own, once they have been opened. A call may renew a token.
	secrets func() secrets.Masker
	// redact is what an admin has asked to hide, or nil. hidden counts what it found.
	redact *redact.Set
	hidden redact.Tally
	// searched spares the trail a second search of the same result.
	searched secrets.Searched
}

// newFilter takes the tool that will speak, which may be nil.
func newFilter(tool *policy.Tool) *filter {
	f := &filter{secrets: func() secrets.Masker { return nil }}
	if tool != nil {
		f.redact = tool.Redact
	}
	return f
}

func (f *filter) text(text string) string { return f.redact.Text(f.secrets().Text(text), &f.hidden) }

func (f *filter) result(result jsontext.Value) jsontext.Value {
	result, f.searched = f.secrets().Search(result)
	return f.redact.Result(result, &f.hidden)
}

func (f *filter) params(params jsontext.Value) jsontext.Value {
	return f.redact.Params(f.secrets().JSON(params), &f.hidden)
}

// answer filters what a tool says at its end.
func (f *filter) answer(answered toolAnswer) toolAnswer {
	if answered.failure != nil {
		failure := *answered.failure
		failure.Message = f.text(failure.Message)
		failure.Detail = f.redact.Text(f.secrets().Text(failure.Detail), nil) // for the log, so it is not counted
		failure.Summary = f.secrets().Text(failure.Summary)
		if failure.RPCData != nil {
			failure.RPCData = f.params(failure.RPCData)
		}
		return toolAnswer{failure: &failure, reset: answered.reset}
	}
	answered.Replace(f.result(answered.JSON))
	preview := models.Preview{Summary: f.text(answered.Effect.Summary)}
	for _, effect := range answered.Effect.Effects {
		preview.Effects = append(preview.Effects, f.text(effect))
	}
	answered.Effect = connector.Effect{Preview: preview}
	return answered
}

// listening filters what a tool says while it runs.
func (f *filter) listening(request connector.Request) connector.Request {
	relay := request.Relay
	if onProgress := request.OnProgress; onProgress != nil {
		request.OnProgress = func(p Progress) {
			p.Message = f.text(p.Message)
			onProgress(p)
		}
	}
	if relay.OnLog != nil {
		request.Relay.OnLog = func(params jsontext.Value) { relay.OnLog(f.params(params)) }
	}
	if relay.OnLacking != nil {
		request.Relay.OnLacking = func(required jsontext.Value) { relay.OnLacking(f.secrets().JSON(required)) }
	}
	if relay.Ask != nil {
		request.Relay.Ask = func(ctx context.Context, method string, params jsontext.Value) Answer {
			return relay.Ask(ctx, method, f.params(params))
		}
	}
	return request
}
