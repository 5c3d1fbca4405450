package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// stdioTransport multiplexes requests over one process's pipes. One goroutine writes and one
// reads, so a caller only ever waits on channels and can always leave.
type stdioTransport struct {
	process   *process
	run       *sandbox.Run
	maxResult int
	lastID    atomic.Int64
	personal  bool
	announced func(*message)

	outbox  chan outgoing // unbuffered: what the writer has not taken was never sent
	answers chan []byte   // responses to the upstream's own requests

	mu      sync.Mutex
	waiting map[int64]*waiter
	// abandoned is the callers who left a call unanswered on a personal process. It may still be running, and ask.
	abandoned map[string]bool

	done     chan struct{} // closed once the process is gone and its output is delivered
	consumed int64         // how much of stdin the process read; set before done
	exit     *failure      // set before done
}

type outgoing struct {
	frame  []byte
	waiter *waiter // nil for a notification
}

type waiter struct {
	response chan *message
	progress chan connector.Progress
	inbox    chan *message // requests and logs; nil unless the call may get them
	caller   string
	offset   int64 // where the request begins in stdin; read only after done
}

func startStdio(ctx context.Context, t Target, maxResult int, stderr *stderrTail, pool hooks) (*stdioTransport, *failure) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx, false)
	}
	run, err := pool.prepare()
	if err != nil {
		return nil, notStarted(err)
	}
	p, err := startProcess(run.Cmd, stderr)
	if err != nil {
		return nil, notStarted(errors.Join(err, run.Close()))
	}
	s := &stdioTransport{
		process:   p,
		run:       run,
		maxResult: maxResult,
		personal:  t.Owner != "",
		announced: pool.announced,
		abandoned: map[string]bool{},
		outbox:    make(chan outgoing),
		answers:   make(chan []byte, 64),
		waiting:   map[int64]*waiter{},
		done:      make(chan struct{}),
	}
	jobs.Go(func() { s.supervise(stderr) })
	return s, nil
}

func notStarted(err error) *failure {
	return &failure{fault: faultUnreachable, summary: "the upstream could not be started", detail: err.Error()}
}

func (s *stdioTransport) supervise(stderr *stderrTail) {
	s.exit = &failure{fault: faultExited, summary: "the upstream process exited"}
	defer close(s.done)
	outputRead, written := make(chan struct{}), make(chan int64)
	jobs.Go(func() {
		defer close(written)
		written <- s.write()
	})
	jobs.Go(func() {
		defer close(outputRead)
		s.read()
	})
	select {
	case <-outputRead:
		s.process.stop()
	case <-s.process.exited:
	}
	s.process.sweep(outputRead)
	s.consumed = <-written
	s.consumed -= s.process.unreadInput()

	s.exit.detail = s.process.status
	if cause := stderr.cause(); cause != "" {
		s.exit.detail += ": " + cause
	}
	s.exit.denial = s.run.Denied(stderr.unmasked())
	_ = s.run.Close() // what it leaves is found again as an orphan's
}

// maxComplaint is the longest result that is searched for a denied path. An error's text is short.
const maxComplaint = 16 << 10

func (s *stdioTransport) denied(result jsontext.Value, f *failure) *sandbox.Denial {
	if f != nil {
		return s.run.Denied(f.quote)
	}
	if len(result) > maxComplaint || !bytes.Contains(result, []byte(`"isError"`)) {
		return nil
	}
	fields, _ := rawjson.ParseObject(result) // what is no object is no error result either
	if !fields.IsTrue("isError") {
		return nil
	}
	var texts []string
	for _, element := range rawjson.Elements(fields.Get("content")) {
		item, _ := rawjson.ParseObject(element)
		texts = append(texts, item.Text("text"))
	}
	return s.run.Denied(strings.Join(texts, "\n"))
}

// write feeds stdin until the process is gone, and returns the number of bytes written.
func (s *stdioTransport) write() (total int64) {
	for {
		var next outgoing
		select {
		case next = <-s.outbox:
		case next.frame = <-s.answers:
		case <-s.process.exited:
			return total
		}
		if next.waiter != nil {
			next.waiter.offset = total
		}
		n, err := s.process.stdin.Write(next.frame)
		total += int64(n)
		if err != nil {
			return total
		}
	}
}

func (s *stdioTransport) read() {
	r := bufio.NewReaderSize(s.process.stdout, 64<<10)
	for {
		var envelope outline
		line, err := readLine(r, s.maxResult+envelopeBytes, &envelope)
		if errors.Is(err, errTooLarge) {
			s.deliver(envelope.message(tooLarge(s.maxResult)))
			continue
		}
		if err != nil {
			return
		}
		m, err := parseMessage(line)
		if err != nil {
			// Usually a log line. But if it is a garbled answer, its caller should not wait in vain.
			envelope.add(line)
			m = envelope.message(malformed(err.Error()))
		}
		s.deliver(m)
	}
}

// deliver never blocks: the reader serves every caller.
func (s *stdioTransport) deliver(m *message) {
	switch {
	case m == nil:
	case m.isRequest():
		if !s.handToSoleCall(m) {
			s.respond(m.answer())
		}
	case m.Method == methodLog:
		s.handToSoleCall(m)
	case m.isAnnouncement():
		s.announced(m)
	case m.isResponse():
		if w := s.waiterFor(parseID(m.ID)); w != nil {
			offer(w.response, m)
		}
	default:
		id, update := m.progress()
		if w := s.waiterFor(id); w != nil {
			offer(w.progress, update)
		}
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

func (s *stdioTransport) respond(frame []byte) { offer(s.answers, frame) }

func (s *stdioTransport) tellsCallers() bool { return s.personal }

// handToSoleCall passes on a message that names no call, if only one client's call can have caused it.
func (s *stdioTransport) handToSoleCall(m *message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sole *waiter
	for _, w := range s.waiting {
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
	noOther := len(s.abandoned) == 0 || len(s.abandoned) == 1 && s.abandoned[sole.caller]
	return noOther && offer(sole.inbox, m)
}

// leave ends a wait, and declines the requests that it had not yet taken up.
func (s *stdioTransport) leave(id int64, w *waiter, abandoned bool) {
	s.mu.Lock()
	delete(s.waiting, id)
	if abandoned && s.personal && len(s.abandoned) < 2 {
		s.abandoned[w.caller] = true
	}
	s.mu.Unlock()
	for len(w.inbox) > 0 {
		if m := <-w.inbox; m.isRequest() {
			s.respond(m.answer())
		}
	}
}

func (s *stdioTransport) waiterFor(id int64) *waiter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting[id]
}

func (s *stdioTransport) send(ctx context.Context, r *request) (reply, *failure) {
	id := s.lastID.Add(1)
	w := &waiter{response: make(chan *message, 1)}
	if r.progress != nil {
		w.progress = make(chan connector.Progress, 16)
	}
	if s.personal && r.call != nil {
		w.inbox, w.caller = make(chan *message, maxQuestions), r.call.Caller
	}
	s.mu.Lock()
	s.waiting[id] = w
	s.mu.Unlock()
	abandoned := false
	defer func() { s.leave(id, w, abandoned) }()

	if f := s.enqueue(ctx, outgoing{r.encode(id), w}); f != nil {
		return reply{}, f
	}
	for {
		select {
		case update := <-w.progress:
			r.progress(update)
		case m := <-w.inbox:
			r.hear(m, s.respond)
		case m := <-w.response:
			r.questions = nil // too late to ask, but not to log
			for range len(w.inbox) {
				r.hear(<-w.inbox, s.respond)
			}
			for len(w.progress) > 0 {
				r.progress(<-w.progress)
			}
			return m.outcome()
		case <-s.done:
			if len(w.response) == 0 {
				f := *s.exit
				f.mayHaveRun = s.consumed > w.offset
				return reply{}, &f
			}
		case <-ctx.Done():
			if len(w.response) > 0 {
				return (<-w.response).outcome()
			}
			abandoned = r.call != nil
			if r.cancellable() {
				jobs.Go(func() { s.notify(context.WithoutCancel(ctx), r.dialect, cancelledNotice(id)) })
			}
			return reply{}, interrupted(ctx, true)
		}
	}
}

func (s *stdioTransport) enqueue(ctx context.Context, o outgoing) *failure {
	if ctx.Err() != nil {
		return interrupted(ctx, false)
	}
	select {
	case s.outbox <- o:
		return nil
	case <-s.done:
		return s.exit
	case <-ctx.Done():
		return interrupted(ctx, false)
	}
}

func (s *stdioTransport) notify(ctx context.Context, _ dialect, frame []byte) *failure {
	return s.enqueue(ctx, outgoing{frame: frame})
}

func (s *stdioTransport) exited() <-chan struct{} { return s.done }
func (s *stdioTransport) exitFailure() *failure   { return s.exit }
func (s *stdioTransport) pid() int                { return s.process.pid }

func (s *stdioTransport) close(dialect) {
	s.process.stop()
	<-s.done
}

// A process has one stream, which is always read.
func (*stdioTransport) readStandalone(context.Context, dialect) bool { return false }
