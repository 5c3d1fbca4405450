package mcp

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// list is one of the protocol's lists.
type list struct {
	method string
	key    string // of the result's member that holds it
}

var (
	toolList     = list{methodList, "tools"}
	promptList   = list{"prompts/list", "prompts"}
	resourceList = list{"resources/list", "resources"}
	templateList = list{"resources/templates/list", "resourceTemplates"}
)

const codeNoSuchMethod = -32601

// List returns all that the upstream offers. The error, if any, is a *connector.Error.
func (p *Pool) List(ctx context.Context, t Target) (connector.Offer, error) {
	var found catalogue
	var mayBePrivate bool
	lister := p.listedBy(t)
	f := p.listWith(ctx, lister, func(ctx context.Context, in *instance) (f *failure) {
		found, f = readCatalogue(ctx, in.link, p.options.MaxTools, t.OwnCredentials)
		p.locked(func() { mayBePrivate = in.served && in.slot.owner != "" })
		return f
	})
	// What a member's calls have added to their own process or session is not the connection's to offer.
	if f == nil && mayBePrivate && !t.OwnCredentials && !p.areCommon(t, found.resources) {
		f = p.listWith(ctx, t, func(ctx context.Context, in *instance) *failure {
			return found.readResources(ctx, in.link)
		})
	}
	if f != nil {
		err := t.present(f)
		err.MayHaveRun = false
		return connector.Offer{}, err
	}
	p.locked(func() { p.slotOf(t).connection.commonResources = digestOf(found.resources) })
	return connector.Offer{Tools: found.tools, Others: found.offerings()}, nil
}

func (p *Pool) listWith(ctx context.Context, t Target, read func(context.Context, *instance) *failure) *failure {
	defer p.stopListing(t)
	return p.do(ctx, t, true, func(ctx context.Context, in *instance, _ *time.Timer) *failure {
		p.locked(func() { in.listings++ })
		defer p.locked(func() { in.listings-- })
		return read(ctx, in)
	})
}

// areCommon reports whether the resources are those that were last listed for the connection as a whole.
func (p *Pool) areCommon(t Target, resources []jsontext.Value) bool {
	digest := digestOf(resources)
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(resources) == 0 || p.slotOf(t).connection.commonResources == digest
}

func digestOf(resources []jsontext.Value) string { return rawjson.Digest(rawjson.Array(resources)) }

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

// read returns the entries of every page. It stops at the first page that takes it past the limit.
func (which list) read(ctx context.Context, l *link, limit int) ([]jsontext.Value, *failure) {
	var entries []jsontext.Value
	var params []byte
	seenCursors, seenEntries := map[string]bool{}, map[string]bool{}
	for {
		answer, f := l.send(ctx, &request{dialect: l.dialect, method: which.method, params: params})
		if f != nil {
			return nil, f
		}
		page, err := rawjson.ParseObject(answer.result)
		if listed := page.Get(which.key); err != nil || listed != nil && listed.Kind() != '[' && listed.Kind() != 'n' {
			return nil, malformed(fmt.Sprintf("its answer to %s holds no list", which.method))
		}
		for _, entry := range rawjson.Elements(page.Get(which.key)) {
			// A cursor that never advances serves one page twice before it shows.
			if !seenEntries[string(entry)] {
				seenEntries[string(entry)] = true
				entries = append(entries, slices.Clone(entry))
			}
		}
		cursor := page.Get("nextCursor")
		if len(entries) > limit || cursor.Kind() != '"' || seenCursors[string(cursor)] {
			return entries, nil
		}
		seenCursors[string(cursor)] = true
		params = append([]byte(`"cursor":`), cursor...)
	}
}

// readAll refuses a list that is over the limit.
func (which list) readAll(ctx context.Context, l *link, limit int) ([]jsontext.Value, *failure) {
	entries, f := which.read(ctx, l, limit)
	if len(entries) > limit {
		return nil, &failure{summary: fmt.Sprintf("the upstream offers more than the limit of %d %s", limit, which.key)}
	}
	return entries, f
}
