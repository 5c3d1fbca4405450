package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// stdioTransport multiplexes requests over one process's pipes. One goroutine writes and one
// reads, so a caller only ever waits on channels and can always leave.
type stdioTransport struct {
	*multiplexer
	process   *process
	run       *sandbox.Run
	maxResult int

	outbox   chan outgoing // unbuffered: what the writer has not taken was never sent
	consumed int64         // how much of stdin the process read; set before done
}

type outgoing struct {
	frame  []byte
	offset *int64 // takes where a request begins in stdin; nil for a notification
}

func startStdio(ctx context.Context, t Target, maxResult int, stderr *stderrTail, pool hooks) (*stdioTransport, *failure) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx, false)
	}
	run, err := pool.prepare()
	if err != nil {
		return nil, notStarted(t.Command[0], err)
	}
	p, err := startProcess(run.Cmd, stderr)
	if err != nil {
		return nil, notStarted(t.Command[0], errors.Join(err, run.Close()))
	}
	s := &stdioTransport{
		multiplexer: newMultiplexer(t, pool),
		process:     p,
		run:         run,
		maxResult:   maxResult,
		outbox:      make(chan outgoing),
	}
	s.roots = rootsResult(run.Roots)
	jobs.Go(func() { s.supervise(stderr) })
	return s, nil
}

func notStarted(program string, err error) *failure {
	f := &failure{fault: faultUnreachable, summary: "the upstream could not be started", detail: err.Error()}
	if _, lookedFor := errors.AsType[*exec.Error](err); !lookedFor {
		return f
	}
	switch {
	case errors.Is(err, exec.ErrNotFound):
		f.detail = "the command " + program + " was not found on Behalf's PATH: install it, or give its full path"
	case errors.Is(err, fs.ErrNotExist):
		f.detail = "the command " + program + " was not found: install it on Behalf's machine, or correct the path"
	default:
		f.detail = "the command " + program + " cannot be run: it must be a file that Behalf's user may execute"
	}
	return f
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
		if next.offset != nil {
			*next.offset = total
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
		line := frame{Spool: s.budget.NewSpool(), limit: s.maxResult + envelopeBytes, outlines: true}
		if err := line.addLine(r); err != nil {
			line.Close()
			return
		}
		s.deliverFrame(line)
	}
}

func (s *stdioTransport) send(ctx context.Context, r *request) (reply, *failure) {
	if s.roots != nil && r.modern() {
		return s.sendWithRoots(ctx, r)
	}
	return s.sendOnce(ctx, r)
}

func (s *stdioTransport) sendOnce(ctx context.Context, r *request) (reply, *failure) {
	w := s.expect(r)
	defer s.leave(w)
	var offset int64 // read only after done
	if f := s.enqueue(ctx, outgoing{r.encode(w.id), &offset}); f != nil {
		return reply{}, f
	}
	answer, f := s.await(ctx, r, w)
	switch {
	case f != nil && f.fault == faultExited:
		exit := *f
		exit.mayHaveRun = s.consumed > offset
		return reply{}, &exit
	case w.unanswered && r.cancellable():
		jobs.Go(func() { s.notify(context.WithoutCancel(ctx), r.dialect, cancelledNotice(w.id)) })
	}
	return answer, f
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

func (s *stdioTransport) pid() int { return s.process.pid }

func (s *stdioTransport) close(dialect) {
	s.process.stop()
	<-s.done
}
