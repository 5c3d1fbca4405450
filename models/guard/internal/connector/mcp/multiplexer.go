package mcp

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/inflight"
)

// multiplexer hands out what an upstream sends on one stream for all requests, as over stdio and HTTP+SSE.
type multiplexer struct {
	lastID           atomic.Int64
	personal, shared bool
	announced        func(*message)
	budget           *inflight.Budget
	answers          chan []byte // responses to the upstream's own requests, which the transport sends
	// roots is the answer to roots/list, or nil if the gateway offers none.
	roots      jsontext.Value
	rootsAsked atomic.Bool

	mu      sync.Mutex
	waiting map[int64]*waiter
	// abandoned is the callers who left a call unanswered on a personal stream. It may still be running, and ask.
	abandoned map[string]bool

	done chan struct{} // closed once the stream has ended and its messages are delivered
	exit *failure      // set before done
}

// waiter is a request that has an id.
type waiter struct {
	id         int64
	response   chan *message
	progress   chan connector.Progress
	inbox      chan *message // requests and logs; nil unless the call may get them
	caller     string
	unsent     chan *failure // why the request did not go out; nil if that is known before the wait
	unanswered bool          // its caller gave up
}

func newMultiplexer(t Target, pool hooks) *multiplexer {
	return &multiplexer{
		personal:  t.Owner != "",
		shared:    t.Shared,
		announced: pool.announced,
		budget:    pool.budget,
		answers:   make(chan []byte, 64),
		waiting:   map[int64]*waiter{},
		abandoned: map[string]bool{},
		done:      make(chan struct{}),
	}
}

// expect gives a request its id, before it is sent. The caller must leave.
func (x *multiplexer) expect(r *request) *waiter {
	w := &waiter{id: x.lastID.Add(1), response: make(chan *message, 1)}
	if r.progress != nil {
		w.progress = make(chan connector.Progress, 16)
	}
	if x.personal && r.call != nil {
		w.inbox = make(chan *message, maxQuestions)
		w.caller = r.call.Caller
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.waiting[w.id] = w
	return w
}

// await relays what belongs to a request until its answer comes. If the stream ends first, the failure is x.exit.
func (x *multiplexer) await(ctx context.Context, r *request, w *waiter) (reply, *failure) {
	for {
		select {
		case update := <-w.progress:
			r.progress(update)
		case m := <-w.inbox:
			r.hear(m, x.respond)
		case m := <-w.response:
			r.questions = nil // too late to ask, but not to log
			for range len(w.inbox) {
				r.hear(<-w.inbox, x.respond)
			}
			for len(w.progress) > 0 {
				r.progress(<-w.progress)
			}
			return r.outcomeOf(m)
		case f := <-w.unsent:
			if len(w.response) == 0 {
				w.unanswered = f.mayHaveRun
				return reply{}, f
			}
		case <-x.done:
			if len(w.response) == 0 {
				return reply{}, x.exit
			}
		case <-ctx.Done():
			if len(w.response) > 0 {
				return r.outcomeOf(<-w.response)
			}
			w.unanswered = true
			return reply{}, interrupted(ctx, true)
		}
	}
}

// deliverFrame takes one line or event. It never waits for room: the response's own call does.
func (x *multiplexer) deliverFrame(f frame) {
	if f.overflow != nil {
		x.deliver(f.overflow.message(tooLarge(f.limit - envelopeBytes)))
		return
	}
	m := messageIn(f.Spool)
	if m != nil && m.isResponse() && f.Len() > inflight.Small {
		m.spool = f.Spool
	} else {
		f.Close()
	}
	x.deliver(m)
}

// messageIn returns nil if the spool holds no message. It leaves a response on disk.
func messageIn(spool *inflight.Spool) *message {
	if spool.IsOnDisk() {
		if m := outlineOf(spool).message(nil); m != nil && m.isResponse() {
			return m
		}
	}
	data, _ := spool.Take() // if it is lost, so is the id
	m, err := parseMessage(data)
	if err != nil {
		// Usually a log line. But if it is a garbled answer, its caller should not wait in vain.
		var envelope outline
		envelope.add(data)
		m = envelope.message(malformed(notJSONRPC))
	}
	return m
}

// deliver never blocks: the reader serves every caller.
func (x *multiplexer) deliver(m *message) {
	switch {
	case m == nil:
	case m.isRequest() && m.Method == methodRoots && x.roots != nil:
		x.respond(m.answerWith(connector.Answer{Result: x.roots}))
		x.rootsAsked.Store(true)
	case m.isRequest():
		if !x.handToSoleCall(m) {
			x.respond(m.answer())
		}
	case m.Method == methodLog:
		x.handToSoleCall(m)
	case m.isAnnouncement():
		x.announced(m)
	case m.isResponse():
		x.handToWaiter(m)
	default:
		id, update := m.progress()
		if w := x.waiterFor(id); w != nil {
			offer(w.progress, update)
		}
	}
}

// handToWaiter holds the lock, so that a response is either refused here or found by leave.
func (x *multiplexer) handToWaiter(response *message) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if w := x.waiting[parseID(response.ID)]; w == nil || !offer(w.response, response) {
		response.spool.Close()
	}
}

func offer[T any](to chan<- T, value T) (taken bool) {
	select {
	case to <- value:
		return true
	default:
		return false
	}
}

func (x *multiplexer) respond(frame []byte) { offer(x.answers, frame) }

// A process or session that only lists declares what the members' do, or it might be offered other tools.
func (x *multiplexer) tellsCallers() bool { return x.personal || !x.shared }

// handToSoleCall passes on a message that names no call, if only one client's call can have caused it.
func (x *multiplexer) handToSoleCall(m *message) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	var sole *waiter
	for _, w := range x.waiting {
		switch {
		case w.inbox == nil: // the gateway's own request, such as a listing
		case sole != nil:
			return false
		default:
			sole = w
		}
	}
	if sole == nil {
		return false
	}
	noOther := len(x.abandoned) == 0 || len(x.abandoned) == 1 && x.abandoned[sole.caller]
	return noOther && offer(sole.inbox, m)
}

// leave ends a wait, and declines the requests that it had not yet taken up.
func (x *multiplexer) leave(w *waiter) {
	x.mu.Lock()
	delete(x.waiting, w.id)
	if w.unanswered && w.inbox != nil && len(x.abandoned) < 2 {
		x.abandoned[w.caller] = true
	}
	x.mu.Unlock()
	if len(w.response) > 0 {
		(<-w.response).spool.Close()
	}
	for len(w.inbox) > 0 {
		if m := <-w.inbox; m.isRequest() {
			x.respond(m.answer())
		}
	}
}

func (x *multiplexer) waiterFor(id int64) *waiter {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.waiting[id]
}

func (x *multiplexer) hasRoots() bool          { return x.roots != nil }
func (x *multiplexer) exited() <-chan struct{} { return x.done }
func (x *multiplexer) exitFailure() *failure   { return x.exit }

// The one stream is always read.
func (*multiplexer) readStandalone(context.Context, dialect) bool { return false }
