package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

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
