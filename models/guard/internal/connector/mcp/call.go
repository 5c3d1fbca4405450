package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Call is one request that the gates have allowed.
type Call struct {
	// Method is tools/call unless it is set.
	Method models.Method
	// Tool is the name of the tool or the prompt, or the URI of the resource or the template.
	Tool string
	// Completing is the argument that a completion is for, and IsPrompt whether that is a prompt's.
	Completing string
	IsPrompt   bool
	Subscriber connector.Subscriber
	// Arguments is a JSON object, or nil for none. Only its whitespace is changed.
	Arguments jsontext.Value
	// InputSchema says which arguments are mirrored in Mcp-Param-* headers. It may be nil.
	InputSchema jsontext.Value
	// ReadOnly allows one resend after a broken connection.
	ReadOnly bool
	// Traceparent, if set, goes in _meta and over HTTP also in a header.
	Traceparent string
	// OnProgress runs on the caller's goroutine, so never after Pool.Call has returned.
	// A slow one may miss updates. It may be nil.
	OnProgress func(connector.Progress)
	// OnReset hears, before the call is sent, that the owner's earlier process or session is gone.
	// If it is nil, their next call hears instead.
	OnReset func(Reset)
	connector.Relay
	Memory connector.Memory
}

// Call runs a tool and returns the raw result object. The error, if any, is a *connector.Error.
func (p *Pool) Call(ctx context.Context, t Target, c Call) (connector.Result, error) {
	for range maxRounds {
		answer, f := p.round(ctx, t, &c)
		var asked *inputRequired
		if f == nil && !c.Rounds {
			asked, f = askedFor(answer.result)
		}
		if asked != nil {
			c.Memory.Release() // the room is not kept while a person thinks
			f = p.fulfil(ctx, &c, asked)
		}
		if f != nil {
			if f.lacking != nil && c.OnLacking != nil {
				c.OnLacking(f.lacking)
			}
			return connector.Result{}, t.present(f)
		}
		if asked == nil {
			return connector.Result{JSON: answer.result, Parsed: answer.parsed}, nil
		}
	}
	endless := &failure{summary: fmt.Sprintf("the tool still asked for input after the limit of %d rounds", maxRounds)}
	return connector.Result{}, t.present(endless)
}

func (p *Pool) round(ctx context.Context, t Target, c *Call) (answer reply, _ *failure) {
	params, err := callParams(c)
	if err != nil {
		return reply{}, &failure{summary: "the tool's name or arguments cannot be sent as JSON", detail: err.Error()}
	}
	f := p.do(ctx, t, c.ReadOnly, func(ctx context.Context, in *instance, timeout *time.Timer) *failure {
		l := in.link
		p.beginCall(in, c)
		r := &request{dialect: l.dialect, method: string(c.method()), params: params, call: c, progress: func(update connector.Progress) {
			if c.OnProgress != nil {
				timeout.Stop() // the caller's slowness is not the upstream's
				c.OnProgress(update)
			}
			timeout.Reset(p.options.CallTimeout)
		}}
		r.memory = connector.Memory{Budget: c.Memory.Budget, Wait: func(size int) error {
			if size > inflight.Small && timeout.Stop() { // waiting for room is no silence of the upstream's
				defer timeout.Reset(p.options.CallTimeout)
			}
			return c.Memory.Take(size)
		}}
		if c.OnLog != nil {
			l.wantLogs(ctx)
		}
		if c.Ask != nil && !r.modern() {
			asking, stop := context.WithCancel(ctx)
			r.questions = &questions{ctx: asking, ask: c.Ask, alive: func() { timeout.Reset(p.options.CallTimeout) }}
			defer r.questions.waiting.Wait()
			defer stop()
		}
		var f *failure
		answer, f = p.perform(ctx, in, r)
		p.endCall(in, answer.result, f, ctx.Err() == nil)
		return f
	})
	if f == nil && len(answer.result) > p.options.MaxResultBytes {
		f = tooLarge(p.options.MaxResultBytes)
	}
	return answer, f
}

// endCall notes that an instance was used, and any denied path that its answer complains of.
func (p *Pool) endCall(in *instance, result jsontext.Value, f *failure, answered bool) {
	denial := in.link.denied(result, f)
	p.mu.Lock()
	defer p.mu.Unlock()
	in.lastUsed = time.Now()
	in.calls--
	in.doubted = !answered
	if answered {
		in.answered = in.lastUsed
	}
	in.noteDenial(denial)
}

// perform does what a call asks for. Only some of the methods are one request and its answer.
func (p *Pool) perform(ctx context.Context, in *instance, r *request) (reply, *failure) {
	l := in.link
	switch method := r.call.method(); {
	case method == models.MethodSubscribe:
		return reply{result: jsontext.Value("{}")}, p.subscribe(ctx, in, r, r.call.Subscriber)
	case method == models.MethodComplete && !l.dialect.completes:
		return reply{result: jsontext.Value(`{"completion":{"values":[]}}`)}, nil
	case method == models.MethodOwnResources:
		resources, f := resourceList.read(ctx, l, p.options.MaxTools)
		resources = resources[:min(len(resources), p.options.MaxTools)]
		return reply{result: rawjson.Object{{Key: resourceList.key, Value: rawjson.Array(resources)}}.JSON()}, f
	}
	answer, f := l.send(ctx, r)
	if f != nil && r.call.method() == models.MethodRead {
		own := *f // it may be shared
		own.askedURI = r.call.Tool
		return reply{}, &own
	}
	return answer, f
}
