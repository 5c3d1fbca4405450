package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
)

// MaxSubscriptions bounds the resources that one user follows on one replica.
const MaxSubscriptions = 256

// A subscription whose process or session has ended is made again, after a wait that doubles.
const (
	firstRenewalDelay = time.Second
	lastRenewalDelay  = 5 * time.Minute
)

// Subscriptions is the resources that one client follows. Each lasts only while the gates would let it be read.
type Subscriptions struct {
	// Updated yields when TakeUpdated has something.
	Updated chan struct{}

	guard *Guard
	life  context.Context
	end   context.CancelFunc

	mu      sync.Mutex
	open    map[string]*subscription // by URI, as the client wrote it
	updated map[string]bool
}

type subscription struct {
	caller Caller
	uri    string
	life   context.Context
	end    context.CancelFunc
}

// NewSubscriptions returns an empty set, which must be closed.
func (g *Guard) NewSubscriptions() *Subscriptions {
	s := &Subscriptions{Updated: make(chan struct{}, 1), guard: g, open: map[string]*subscription{}, updated: map[string]bool{}}
	s.life, s.end = context.WithCancel(g.life)
	return s
}

// Add subscribes, as a call on the record.
func (s *Subscriptions) Add(ctx context.Context, caller Caller, uri string) Reply {
	s.Remove(uri)
	release := s.guard.subscriptionRoom.TryTake(caller.userKey(), 1)
	if release == nil {
		full := fmt.Sprintf("your user has reached the limit of %d subscriptions", MaxSubscriptions)
		return s.guard.Call(ctx, Request{Caller: caller, Method: models.MethodSubscribe, URI: uri, Malformed: full})
	}
	life, cancel := context.WithCancel(s.life)
	one := &subscription{caller: caller, uri: uri, life: life}
	one.end = sync.OnceFunc(func() {
		cancel()
		release()
	})
	reply, agreed := s.subscribe(ctx, one)
	if agreed == nil {
		one.end()
		return reply
	}
	one.caller.TokenExpiresAt = time.Time{} // a token may end under it; its grant may not
	s.put(uri, one)
	jobs.Go(func() {
		defer s.forget(one)
		s.keep(agreed, one)
	})
	return reply
}

// subscribe returns a context that ends with the upstream's agreement or the caller's access, or nil if there is neither.
func (s *Subscriptions) subscribe(ctx context.Context, one *subscription) (Reply, context.Context) {
	upstream, end := context.WithCancel(one.life)
	c := newCall(s.guard, Request{Caller: one.caller, Method: models.MethodSubscribe, URI: one.uri}, forCaller)
	c.subscriber = connector.Subscriber{Context: upstream, OnUpdate: func() { s.noteUpdate(one.uri) }, OnEnd: end}
	reply := c.complete(ctx)
	if reply.Failure != nil {
		end()
		return reply, nil
	}
	agreed, finished := s.guard.subscribed.add(upstream, c)
	context.AfterFunc(agreed, func() {
		end()
		finished()
	})
	return reply, agreed
}

// keep renews a subscription that its upstream has dropped, until its client leaves or a gate refuses it.
func (s *Subscriptions) keep(agreed context.Context, one *subscription) {
	for delay := firstRenewalDelay; ; delay = min(2*delay, lastRenewalDelay) {
		if agreed != nil {
			began := time.Now()
			<-agreed.Done()
			if lostAccess := !errors.Is(context.Cause(agreed), context.Canceled); lostAccess {
				return
			}
			if time.Since(began) > lastRenewalDelay {
				delay = firstRenewalDelay
			}
		}
		if !jobs.Sleep(one.life, delay) {
			return
		}
		var reply Reply
		reply, agreed = s.subscribe(one.life, one)
		if agreed != nil {
			s.noteUpdate(one.uri) // it may have changed meanwhile
		} else if reply.Failure.Gate != 0 && reply.Failure.Code != policy.CodeRateLimited {
			return
		}
	}
}

// put replaces the subscription to a URI, with nil for none.
func (s *Subscriptions) put(uri string, one *subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.open[uri]; earlier != nil {
		earlier.end()
	}
	s.open[uri] = one
	if one == nil {
		delete(s.open, uri)
		delete(s.updated, uri)
	}
}

func (s *Subscriptions) forget(one *subscription) {
	one.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[one.uri] == one {
		delete(s.open, one.uri)
		delete(s.updated, one.uri)
	}
}

// Remove ends the subscription to a URI, if there is one.
func (s *Subscriptions) Remove(uri string) { s.put(uri, nil) }

// Close ends them all.
func (s *Subscriptions) Close() { s.end() }

// IsEmpty reports whether no resource is followed.
func (s *Subscriptions) IsEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open) == 0
}

func (s *Subscriptions) noteUpdate(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updated[uri] = true
	signal(s.Updated)
}

// TakeUpdated returns the URIs whose resources have changed since it was last called.
func (s *Subscriptions) TakeUpdated() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.updated)
	return slices.Sorted(maps.Keys(s.updated))
}
