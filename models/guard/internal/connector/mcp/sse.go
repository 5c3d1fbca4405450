package mcp

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models/jobs"
)

const (
	eventEndpoint = "endpoint"
	// endpointPatience is how long a stream may take to name its endpoint.
	endpointPatience = 10 * time.Second
)

// sseTransport speaks HTTP+SSE, of 2024-11-05. One GET stream is the session, and carries all that the server sends.
// Its first event names the endpoint to which messages are posted.
type sseTransport struct {
	*multiplexer
	noProcess
	client   *httpClient
	endpoint *url.URL
	life     context.Context // ends with the stream
	end      context.CancelFunc
}

// openSSE opens the stream. Where the URL has none, the failure is refused: that of Streamable HTTP.
func openSSE(ctx context.Context, client *httpClient, x *multiplexer, maxResult int, refused *failure) (*sseTransport, *failure) {
	s := &sseTransport{multiplexer: x, client: client}
	s.life, s.end = context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, s.end)()
	defer time.AfterFunc(endpointPatience, s.end).Stop()

	header := client.streamHeader(dialect{}, position{})
	get := httpRequest{method: http.MethodGet, url: client.url, header: header, jar: client.cookies.link}
	response, f := client.do(s.life, get)
	if f != nil {
		s.end()
		return nil, refused
	}
	events := newEventReader(response.Body, maxResult+envelopeBytes, new(position), x.budget)
	if s.endpoint, f = findEndpoint(get, response, events, refused); f != nil {
		_ = response.Body.Close()
		s.end()
		return nil, f
	}
	client.postTo.Store(s.endpoint)
	jobs.Go(func() {
		defer func() { _ = response.Body.Close() }()
		s.read(events)
	})
	jobs.Go(s.postAnswers)
	return s, nil
}

func findEndpoint(get httpRequest, response *http.Response, events *eventReader, refused *failure) (*url.URL, *failure) {
	// The stream may be guarded where the POST was merely out of place.
	if status := response.StatusCode; status == http.StatusUnauthorized || status == http.StatusForbidden && refused.status == 0 {
		return nil, get.refusal(response, dialect{})
	}
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return nil, refused
	}
	for {
		next, err := events.next()
		if err != nil {
			silent := *refused
			silent.detail += ". Its event stream named no endpoint: check that nothing in front of the server holds it back"
			return nil, &silent
		}
		data, _ := next.data.Take() // if it is lost, it names no endpoint
		next.data.Close()
		if next.name != eventEndpoint {
			continue
		}
		if endpoint := withinOrigin(response.Request.URL, strings.TrimSpace(string(data))); endpoint != nil {
			return endpoint, nil
		}
		return nil, foreignEndpoint(string(data))
	}
}

func foreignEndpoint(named string) *failure {
	f := &failure{
		summary: "the upstream wants its messages sent to another origin, which the gateway does not do",
		detail:  "have the server name a path as its endpoint, or set the connection's URL to the origin that it names",
	}
	if endpoint, err := url.Parse(strings.TrimSpace(named)); err == nil {
		f.said = withoutSecrets(endpoint)
	}
	return f
}

func (s *sseTransport) read(events *eventReader) {
	// A balancer closes idle streams, so the end says nothing of the server's health.
	s.exit = &failure{
		fault:      faultSessionLost,
		summary:    "the connection to the upstream broke before it answered",
		detail:     s.client.url.Host + ": the event stream ended: see the server's log, and the idle time limit of any proxy",
		mayHaveRun: true,
	}
	defer close(s.done)
	defer s.end()
	events.outlines = true
	for {
		next, err := events.next()
		if err != nil {
			return
		}
		s.deliverFrame(next.data)
	}
}

func (s *sseTransport) postAnswers() {
	for {
		select {
		case frame := <-s.answers:
			s.notifyDetached(frame)
		case <-s.done:
			return
		}
	}
}

var sessionEnded = &failure{fault: faultSessionLost, summary: "the upstream ended the session"}

func (s *sseTransport) send(ctx context.Context, r *request) (reply, *failure) {
	if ctx.Err() != nil {
		return reply{}, interrupted(ctx, false)
	}
	if s.life.Err() != nil {
		return reply{}, sessionEnded
	}
	w := s.expect(r)
	defer s.leave(w)
	// Some servers finish the POST only once they have answered, and may ask something first.
	posting, stopPosting := context.WithCancel(context.Background())
	defer func() { time.AfterFunc(lingerTimeout, stopPosting) }()
	w.unsent = make(chan *failure, 1)
	posted := make(chan struct{})
	post := r.asPost(w.id, s.client.cookies.link)
	d := r.dialect
	jobs.Go(func() {
		defer close(posted)
		if f := s.post(posting, post, d); f != nil && posting.Err() == nil {
			w.unsent <- f
		}
	})

	answer, f := s.await(ctx, r, w)
	if f != nil && f.fault == faultSessionLost && f.mayHaveRun {
		// The stream ended. A request that was turned away meanwhile has not run.
		if closesInTime(posted) && len(w.unsent) > 0 && !(<-w.unsent).mayHaveRun {
			return reply{}, sessionEnded
		}
	}
	if w.unanswered && r.cancellable() {
		jobs.Go(func() {
			<-posted // or the notice might overtake its request
			s.notifyDetached(cancelledNotice(w.id))
		})
	}
	answer.session = s.endpoint.String()
	return answer, f
}

func (s *sseTransport) notify(ctx context.Context, d dialect, frame []byte) *failure {
	return s.post(ctx, httpRequest{body: frame, jar: s.client.cookies.link}, d)
}

func (s *sseTransport) post(ctx context.Context, r httpRequest, d dialect) *failure {
	d.session = "" // the endpoint names it
	return s.client.post(ctx, r, d)
}

// notifyDetached sends a message whose loss nobody could act on.
func (s *sseTransport) notifyDetached(frame []byte) {
	ctx, cancel := context.WithTimeout(s.life, noticeTimeout)
	defer cancel()
	s.notify(ctx, dialect{}, frame)
}

func (s *sseTransport) close(dialect) {
	s.end()
	<-s.done
	s.client.close()
}
