package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// subscription is one subscriber's, on one instance. It keeps the instance from going idle, but not from making room.
type subscription struct {
	uri          string
	onUpdate     func()
	acknowledged chan struct{}
	end          context.CancelFunc
}

var noSubscriptions = &failure{summary: "the upstream does not tell when its resources change", answer: &rpcError{Code: codeNoSuchMethod}}

// subscribe returns once the upstream has agreed. The subscription lasts until its subscriber or the instance ends.
func (p *Pool) subscribe(ctx context.Context, in *instance, r *request, subscriber connector.Subscriber) *failure {
	if !in.link.dialect.subscribes {
		return noSubscriptions
	}
	life, end := context.WithCancel(subscriber.Context)
	s := &subscription{uri: r.call.Tool, onUpdate: subscriber.OnUpdate, acknowledged: make(chan struct{}, 1), end: end}
	var f *failure
	if r.modern() {
		f = p.listenTo(ctx, life, in, s)
	} else {
		f = p.askFor(ctx, in, r, s)
	}
	if f != nil {
		end()
		p.dropSubscription(in, s)
		return f
	}
	p.running.Go(func() {
		defer subscriber.OnEnd()
		defer end()
		select {
		case <-in.ctx.Done():
		case <-in.ended:
		case <-life.Done():
			p.unsubscribe(in, s)
		}
	})
	return nil
}

func (p *Pool) askFor(ctx context.Context, in *instance, r *request, s *subscription) *failure {
	in.subscribing.RLock()
	defer in.subscribing.RUnlock()
	p.locked(func() { in.subscriptions = append(in.subscriptions, s) })
	_, f := in.link.send(ctx, r)
	return f
}

// listenTo opens a modern upstream's stream for one resource, and waits for its acknowledgement.
func (p *Pool) listenTo(ctx, life context.Context, in *instance, s *subscription) *failure {
	p.locked(func() { in.subscriptions = append(in.subscriptions, s) })
	params := fmt.Appendf(nil, `"notifications":{"resourceSubscriptions":[%s]}`, rawjson.String(s.uri))
	closed := make(chan *failure, 1)
	p.running.Go(func() {
		defer s.end()
		defer context.AfterFunc(in.ctx, s.end)()
		_, f := in.link.send(life, &request{dialect: in.link.dialect, method: methodListen, params: params})
		if f == nil {
			f = noSubscriptions
		}
		closed <- f
	})
	select {
	case <-s.acknowledged:
		return nil
	case f := <-closed:
		return f
	case <-ctx.Done():
		return interrupted(ctx, false)
	}
}

// unsubscribe tells a legacy upstream once the resource's last subscriber has left.
func (p *Pool) unsubscribe(in *instance, s *subscription) {
	in.subscribing.Lock()
	defer in.subscribing.Unlock()
	if isLast := p.dropSubscription(in, s); !isLast || in.link.dialect.modern() {
		return
	}
	ctx, cancel := context.WithTimeout(in.ctx, noticeTimeout)
	defer cancel()
	params := append([]byte(`"uri":`), rawjson.String(s.uri)...)
	in.link.send(ctx, &request{dialect: in.link.dialect, method: "resources/unsubscribe", params: params})
}

func (p *Pool) dropSubscription(in *instance, s *subscription) (isLast bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in.subscriptions = slices.DeleteFunc(slices.Clone(in.subscriptions), func(other *subscription) bool { return other == s })
	in.idle.Reset(time.Until(in.lastUsed.Add(p.options.IdleTimeout)))
	return !slices.ContainsFunc(in.subscriptions, func(other *subscription) bool { return other.uri == s.uri })
}

func (p *Pool) subscriptionsOf(in *instance) []*subscription {
	p.mu.Lock()
	defer p.mu.Unlock()
	return in.subscriptions
}

// tellSubscribers includes those of a resource that the updated one is a part of.
func (p *Pool) tellSubscribers(in *instance, uri string) {
	for _, s := range p.subscriptionsOf(in) {
		rest, isWithin := strings.CutPrefix(uri, s.uri)
		if isWithin && (rest == "" || strings.HasSuffix(s.uri, "/") || strings.IndexAny(rest, "/#") == 0) {
			s.onUpdate()
		}
	}
}

func (p *Pool) acknowledge(in *instance, uris []jsontext.Value) {
	for _, s := range p.subscriptionsOf(in) {
		if slices.ContainsFunc(uris, func(uri jsontext.Value) bool { return rawjson.Plain(uri) == s.uri }) {
			select {
			case s.acknowledged <- struct{}{}:
			default:
			}
		}
	}
}
