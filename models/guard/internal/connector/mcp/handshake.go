package mcp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/jobs"
)

const modernVersion = "2026-07-28"

// legacyVersions lists the revisions that open with initialize, newest first.
var legacyVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

const (
	// How long server/discover may go unanswered before initialize is sent as well.
	stdioPatience = 300 * time.Millisecond
	httpPatience  = 2 * time.Second
	// stragglerWait is how long the second opening may take once the first has been answered.
	stragglerWait = 2 * time.Second
)

// transport carries messages to one process or URL.
type transport interface {
	send(ctx context.Context, r *request) (reply, *failure)
	notify(ctx context.Context, d dialect, frame []byte) *failure
	// readStandalone reads, to its end, the stream that a legacy session has apart from its calls.
	// It reports whether that is worth opening again, which it is not if everything comes on one stream.
	readStandalone(ctx context.Context, d dialect) bool
	// exited is closed when the transport ends by itself; exitFailure then says why.
	exited() <-chan struct{}
	exitFailure() *failure
	pid() int
	// denied returns the path that a failed request complains of, if the sandbox explains it.
	denied(result jsontext.Value, f *failure) *sandbox.Denial
	// tellsCallers reports whether a request from the upstream can ever be traced to one call.
	tellsCallers() bool
	// hasRoots reports whether the gateway has folders to name to the upstream.
	hasRoots() bool
	close(d dialect)
}

// link is a transport whose handshake is done.
type link struct {
	transport
	dialect dialect
	logging atomic.Bool // set once the session has been given a log level
	// hasCookies is whether the handshake was given any. They may stand for a session.
	hasCookies bool
}

// keepsState reports whether the upstream can tell this link's requests from another's.
func (l *link) keepsState() bool { return l.dialect.session != "" || l.hasCookies }

// hooks are what a transport needs of the pool.
type hooks struct {
	prepare func() (*sandbox.Run, error)
	// announced hears a notification that belongs to no call. It does not block.
	announced func(*message)
	budget    *inflight.Budget
}

func connect(ctx context.Context, t Target, maxResult int, stderr *stderrTail, pool hooks) (*link, *failure) {
	if (t.URL == "") == (len(t.Command) == 0) {
		return nil, &failure{summary: "the connection needs either a command or a URL"}
	}
	if t.URL != "" {
		l, f := connectURL(ctx, t, maxResult, pool)
		return l, t.explainOpening(ctx, f)
	}
	return connectProcess(ctx, t, maxResult, stderr, pool)
}

func connectProcess(ctx context.Context, t Target, maxResult int, stderr *stderrTail, pool hooks) (*link, *failure) {
	s, f := startStdio(ctx, t, maxResult, stderr, pool)
	if f != nil {
		return nil, f
	}
	d, f := negotiate(ctx, s, stdioPatience)
	if f != nil && f.fault == faultExited {
		// Some legacy servers exit when the first thing they read is not initialize.
		if s, f = startStdio(ctx, t, maxResult, stderr, pool); f != nil {
			return nil, f
		}
		d, f = initialize(ctx, s)
	}
	l, f := finishHandshake(ctx, s, d, f)
	if f != nil {
		return nil, explainStart(ctx, f, s.run.Denied(stderr.unmasked()), s.run.StartAdvice())
	}
	s.awaitRoots(ctx, d)
	return l, nil
}

// explainStart adds what to change to the failure of a process's handshake.
func explainStart(ctx context.Context, f *failure, denial *sandbox.Denial, advice []string) *failure {
	explained := *f
	explained.denial = cmp.Or(f.denial, denial)
	switch {
	case explained.denial != nil: // it has its own advice
	case f.fault == faultExited && len(advice) > 0:
		explained.detail += "\n" + strings.Join(advice, "\n")
	case f.fault == faultExited:
		explained.detail += "\nIt ended before it answered: check the command's arguments and the connection's variables"
	case hasTimedOut(ctx):
		explained.detail = "check that the command speaks MCP on its standard input and output, and waits for no sign-in; " +
			"a server that listens on a port is connected by its URL"
	}
	return &explained
}

func hasTimedOut(ctx context.Context) bool {
	_, timedOut := errors.AsType[timeoutError](context.Cause(ctx))
	return timedOut
}

// connectURL tries Streamable HTTP, and then HTTP+SSE.
func connectURL(ctx context.Context, t Target, maxResult int, pool hooks) (*link, *failure) {
	client, f := newHTTPClient(t)
	if f != nil {
		return nil, f
	}
	h := &httpTransport{client: client, maxResult: maxResult, announced: pool.announced}
	d, f := negotiate(ctx, h, httpPatience)
	if f == nil || !f.maySpeakSSE {
		l, f := finishHandshake(ctx, h, d, f)
		if f == nil {
			l.hasCookies = client.cookies.link.isUsed()
		}
		return l, f
	}
	s, f := openSSE(ctx, client, newMultiplexer(t, pool), maxResult, f)
	if f != nil {
		client.close()
		return nil, f
	}
	d, f = initialize(ctx, s)
	return finishHandshake(ctx, s, d, f)
}

// explainOpening completes the detail of a failed first contact with a URL.
func (t Target) explainOpening(ctx context.Context, f *failure) *failure {
	if f == nil {
		return nil
	}
	explained := *f
	explained.detail += t.quoteSaid(f)
	explained.said = ""
	if hasTimedOut(ctx) && f.detail == "" {
		explained.detail = "no answer came: check that the server is working, the URL's host, port and path, " +
			"and that nothing in front of it holds back event streams"
	}
	return &explained
}

func finishHandshake(ctx context.Context, tr transport, d dialect, f *failure) (*link, *failure) {
	if f == nil && !d.modern() {
		f = tr.notify(ctx, d, []byte(`{"jsonrpc":"2.0","method":"`+methodInitialized+`"}`+"\n"))
	}
	if f != nil {
		tr.close(d)
		return nil, f
	}
	return &link{transport: tr, dialect: d}, nil
}

type opening struct {
	dialect dialect
	failure *failure
}

// negotiate tries server/discover, then initialize. Silence may mean a server that ignores the
// first or one that is still starting, so after a short wait both are left open.
func negotiate(ctx context.Context, tr transport, patience time.Duration) (dialect, *failure) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	open := func(try func(context.Context, transport) (dialect, *failure)) <-chan opening {
		done := make(chan opening, 1)
		jobs.Go(func() {
			o := opening{failure: &failure{summary: jobs.ErrPanicked.Error()}}
			defer func() { done <- o }()
			o.dialect, o.failure = try(ctx, tr)
		})
		return done
	}

	discovered := open(discover)
	select {
	case o := <-discovered:
		if o.failure == nil || o.failure.fault == faultUnreachable {
			return o.dialect, o.failure
		}
		return initialize(ctx, tr)
	case <-time.After(patience):
	}

	// A server that accepts both has seen initialize last, so that one wins.
	initialized := open(initialize)
	var fallback opening
	var giveUp <-chan time.Time
	for discovered != nil || initialized != nil {
		select {
		case o := <-discovered:
			discovered = nil
			if o.failure == nil {
				fallback, giveUp = o, time.After(stragglerWait)
			}
		case o := <-initialized:
			initialized = nil
			if o.failure == nil {
				return o.dialect, nil
			}
			if !fallback.dialect.modern() {
				fallback, giveUp = o, time.After(stragglerWait)
			}
		case <-giveUp:
			return fallback.dialect, fallback.failure
		}
	}
	return fallback.dialect, fallback.failure
}

func discover(ctx context.Context, tr transport) (dialect, *failure) {
	modern := dialect{version: modernVersion}
	answer, f := tr.send(ctx, &request{dialect: modern, method: methodDiscover})
	if f != nil {
		return dialect{}, f
	}
	var result struct {
		Versions []string `json:"supportedVersions"`
	}
	if json.Unmarshal(answer.result, &result, lenient) != nil || !slices.Contains(result.Versions, modernVersion) {
		return dialect{}, unsupportedVersion("")
	}
	return agreed(modernVersion, answer), nil
}

func initialize(ctx context.Context, tr transport) (dialect, *failure) {
	capabilities := `"extensions":{"` + viewsExtension + `":` + viewsSettings + `}`
	if tr.tellsCallers() {
		capabilities += "," + legacyQuestions
	}
	if tr.hasRoots() {
		capabilities += `,"roots":{}`
	}
	params := `"protocolVersion":"` + legacyVersions[0] + `","capabilities":{` + capabilities + `},"clientInfo":` + clientInfo
	answer, f := tr.send(ctx, &request{method: methodInitialize, params: []byte(params)})
	if f != nil {
		return dialect{}, f
	}
	var result struct {
		Version string `json:"protocolVersion"`
	}
	if json.Unmarshal(answer.result, &result, lenient) != nil || !slices.Contains(legacyVersions, result.Version) {
		return dialect{}, unsupportedVersion(result.Version)
	}
	return agreed(result.Version, answer), nil
}

func unsupportedVersion(offered string) *failure {
	return &failure{summary: "the upstream speaks no supported version of MCP", detail: offered}
}
