package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
)

// Call runs a tool and returns the raw result object. The error, if any, is a *connector.Error.
func (p *Pool) Call(ctx context.Context, t Target, c Call) (jsontext.Value, error) {
	for range maxRounds {
		result, f := p.round(ctx, t, &c)
		var asked *inputRequired
		if f == nil && !c.Rounds {
			asked, f = askedFor(result)
		}
		if asked != nil {
			f = p.fulfil(ctx, &c, asked)
		}
		if f != nil {
			if f.lacking != nil && c.OnLacking != nil {
				c.OnLacking(f.lacking)
			}
			return nil, t.present(f)
		}
		if asked == nil {
			return result, nil
		}
	}
	return nil, t.present(&failure{summary: fmt.Sprintf("the tool still asked for input after the limit of %d rounds", maxRounds)})
}

func (p *Pool) round(ctx context.Context, t Target, c *Call) (result jsontext.Value, _ *failure) {
	params, err := callParams(c)
	if err != nil {
		return nil, &failure{summary: "the tool's name or arguments cannot be sent as JSON", detail: err.Error()}
	}
	f := p.do(ctx, t, c.ReadOnly, func(ctx context.Context, in *instance, timeout *time.Timer) *failure {
		l := in.link
		p.beginCall(in, c)
		r := &request{dialect: l.dialect, method: methodCall, params: params, call: c, progress: func(update connector.Progress) {
			if c.OnProgress != nil {
				timeout.Stop() // the caller's slowness is not the upstream's
				c.OnProgress(update)
			}
			timeout.Reset(p.options.CallTimeout)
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
		answer, f := l.send(ctx, r)
		result = answer.result
		p.endCall(in, result, f, ctx.Err() == nil)
		return f
	})
	if f == nil && len(result) > p.options.MaxResultBytes {
		f = tooLarge(p.options.MaxResultBytes)
	}
	return result, f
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

// ListTools returns the raw tool objects of every page. The error, if any, is a *connector.Error.
func (p *Pool) ListTools(ctx context.Context, t Target) ([]jsontext.Value, error) {
	var tools []jsontext.Value
	t = p.listedBy(t)
	f := p.do(ctx, t, true, func(ctx context.Context, in *instance, _ *time.Timer) (f *failure) {
		p.locked(func() { in.listings++ })
		defer p.locked(func() { in.listings-- })
		tools, f = listPages(ctx, in.link, p.options.MaxTools)
		return f
	})
	p.stopListing(t)
	if f != nil {
		err := t.present(f)
		err.MayHaveRun = false
		return nil, err
	}
	return tools, nil
}

// listedBy spares a listing a process of its own while a member's is running.
func (p *Pool) listedBy(t Target) Target {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.connections[t.ID]; t.Owner == "" && c != nil && c.hasLatest(t.Revision) {
		t.Owner = c.latest.target.Owner
	}
	return t
}

// stopListing ends a process that was started only to list, since no call will use it.
func (p *Pool) stopListing(t Target) {
	if t.Owner != "" || t.Shared || len(t.Command) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if in := p.slotOf(t).current; in != nil && in.users == 0 {
		in.retire(ResetIdle)
	}
}

func listPages(ctx context.Context, l *link, maxTools int) ([]jsontext.Value, *failure) {
	var tools []jsontext.Value
	var params []byte
	seenCursors, seenTools := map[string]bool{}, map[string]bool{}
	for {
		answer, f := l.send(ctx, &request{dialect: l.dialect, method: methodList, params: params})
		if f != nil {
			return nil, f
		}
		var page struct {
			Tools      []jsontext.Value `json:"tools"`
			NextCursor jsontext.Value   `json:"nextCursor"`
		}
		if err := json.Unmarshal(answer.result, &page, lenient); err != nil {
			return nil, malformed(err.Error())
		}
		for _, tool := range page.Tools {
			// A cursor that never advances serves one page twice before it shows.
			if !seenTools[string(tool)] {
				seenTools[string(tool)] = true
				tools = append(tools, tool)
			}
		}
		if len(tools) > maxTools {
			return nil, &failure{summary: fmt.Sprintf("the upstream offers more than the limit of %d tools", maxTools)}
		}
		if page.NextCursor.Kind() != '"' || seenCursors[string(page.NextCursor)] {
			return tools, nil
		}
		seenCursors[string(page.NextCursor)] = true
		params = append([]byte(`"cursor":`), page.NextCursor...)
	}
}

// operation is work on a started instance. ctx ends when timeout fires.
type operation func(ctx context.Context, in *instance, timeout *time.Timer) *failure

// maxAttempts allows for a broken connection, then a lost session, then the request that works.
const maxAttempts = 3

// do holds the whole resend policy.
func (p *Pool) do(ctx context.Context, t Target, readOnly bool, op operation) *failure {
	mayHaveRun := false
	for attempt := 1; ; attempt++ {
		in, f := p.responsive(ctx, t)
		if f == nil {
			f = p.attempt(ctx, in, op)
		}
		if f == nil {
			return nil
		}
		transient := f.fault == faultBroken || f.fault == faultExited || f.fault == faultSessionLost
		safe := !f.mayHaveRun || (readOnly && !mayHaveRun)
		resend := transient && safe && attempt < maxAttempts
		// One dropped connection is no change of health if the resend works.
		if in != nil && (!resend || f.fault != faultBroken) {
			p.observe(in, f)
		}
		mayHaveRun = mayHaveRun || f.mayHaveRun
		if !resend {
			last := *f
			last.mayHaveRun = mayHaveRun
			return &last
		}
	}
}

// attempt runs op under the time limit, and releases the instance.
func (p *Pool) attempt(ctx context.Context, in *instance, op operation) *failure {
	defer p.release(in)
	if in.ctx.Err() != nil {
		return interrupted(in.ctx, false)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(in.ctx, func() { cancel(errStopped) })()
	limit := p.options.CallTimeout
	timeout := time.AfterFunc(limit, func() { cancel(timeoutError{"answer", limit}) })
	defer timeout.Stop()

	began := time.Now()
	f := op(ctx, in, timeout)
	_, timedOut := errors.AsType[timeoutError](context.Cause(ctx))
	switch {
	case f == nil:
		p.observe(in, nil)
	case f.fault != faultRequest && in.ctx.Err() != nil:
		// Our own doing: a resend would start again what was just stopped.
		return interrupted(in.ctx, f.mayHaveRun)
	case timedOut:
		p.replaceIfHung(in, began)
	}
	return f
}
