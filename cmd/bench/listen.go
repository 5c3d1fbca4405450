package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

type listenCommand struct {
	Streams   int           `default:"2000" help:"Open streams, half of each revision."`
	Members   int           `default:"500" help:"Members who open them, each with a grant of their own."`
	Tools     int           `default:"4900" help:"Tools in each list."`
	Idle      time.Duration `default:"20s" help:"How long the idle CPU is measured."`
	Distinct  bool          `help:"Give each member a list of their own, so that no work on lists is shared."`
	placement `embed:""`
}

const (
	modernProtocol = "2026-07-28"
	listenRequest  = `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{` +
		`"notifications":{"toolsListChanged":true},"_meta":{"io.modelcontextprotocol/protocolVersion":"` +
		modernProtocol + `","io.modelcontextprotocol/clientCapabilities":{}}}}`
	streamsPerMember = 32
	streamPatience   = 2 * time.Minute
)

// stream is one open listener.
type stream struct {
	member int
	told   atomic.Int32 // of a change to its tools
	closed chan time.Time
}

func (c *listenCommand) Run(ctx context.Context, l *lab) error {
	if c.Members < 3 || c.Streams < c.Members || c.Streams > c.Members*streamsPerMember || c.Tools < 1 {
		return fmt.Errorf("give a tool, 3 or more members, and 1 to %d streams for each of them", streamsPerMember)
	}
	upstream, _, err := l.echo(ctx, anyPort, c.Tools)
	if err != nil {
		return err
	}
	l.Clients = c.Members
	gateway, err := c.behalf(ctx, l, setup{name: "Behalf", upstream: upstream, members: c.Members})
	if err != nil {
		return err
	}
	for i := 0; c.Distinct && i < c.Members; i++ {
		_, err := gateway.store.run(ctx, nil, "delegate", email(i), toolName(0), toolName(i%c.Tools))
		if err != nil {
			return err
		}
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	fmt.Printf("idle without streams: %.1f%% of a core\n", gateway.idleShare(ctx, c.Idle/4))
	start, cpu := time.Now(), gateway.cpuTime()
	streams, err := c.open(ctx, gateway)
	if err != nil {
		return err
	}
	fmt.Printf("opening %d streams: %.1f s, %.1f s of CPU\n",
		len(streams), time.Since(start).Seconds(), (gateway.cpuTime() - cpu).Seconds())
	fmt.Printf("idle with them: %.1f%% of a core, %.0f MB resident\n",
		gateway.idleShare(ctx, c.Idle), gateway.memory("VmRSS"))
	return c.disturb(ctx, gateway, streams)
}

func (t *target) idleShare(ctx context.Context, length time.Duration) (percent float64) {
	start, cpu := time.Now(), t.cpuTime()
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return 100 * float64(t.cpuTime()-cpu) / float64(time.Since(start))
}

func (c *listenCommand) open(ctx context.Context, gateway *target) ([]*stream, error) {
	streams := make([]*stream, c.Streams)
	var opening errgroup.Group
	opening.SetLimit(8)
	for i := range streams {
		streams[i] = &stream{member: i % c.Members, closed: make(chan time.Time, 1)}
		isModern := (i+i/c.Members)%2 == 0
		opening.Go(func() error { return streams[i].open(ctx, gateway, isModern) })
	}
	return streams, opening.Wait()
}

func (s *stream) open(ctx context.Context, gateway *target, isModern bool) error {
	method, body, version := http.MethodGet, "", protocol
	if isModern {
		method, body, version = http.MethodPost, listenRequest, modernProtocol
	}
	request, err := http.NewRequestWithContext(ctx, method, gateway.url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + gateway.tokens[s.member]}, "Mcp-Protocol-Version": {version},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	if isModern {
		request.Header.Set("Mcp-Method", "subscriptions/listen")
	}
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // Its reader closes it.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "text/event-stream" {
		return errors.Join(fmt.Errorf("a stream was answered with %s", response.Status), response.Body.Close())
	}
	go func() {
		defer func() { _ = response.Body.Close() }() // only read
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if strings.Contains(lines.Text(), "notifications/tools/list_changed") {
				s.told.Add(1)
			}
		}
		s.closed <- time.Now()
	}()
	return nil
}

// disturb bans one member, then changes every list and at once bans another. It checks what each stream was told.
func (c *listenCommand) disturb(ctx context.Context, gateway *target, streams []*stream) error {
	streams, err := ban(ctx, gateway, streams, c.Members-1, "a ban closes its streams after")
	if err != nil {
		return err
	}
	gateway.settle()
	if err := checkTold(streams, 0); err != nil {
		return err
	}
	const hideOne = "connections: [{name: echo, tools: {echo0: {surfaces: []}}}]"
	cpu := gateway.cpuTime()
	if _, err := gateway.store.run(ctx, []byte(hideOne), "apply", "-"); err != nil {
		return err
	}
	changed := time.Now()
	if streams, err = ban(ctx, gateway, streams, c.Members-2, "the same, just after every list changed:"); err != nil {
		return err
	}
	for checkTold(streams, 1) != nil && time.Since(changed) < streamPatience && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	took := time.Since(changed)
	gateway.settle()
	if err := checkTold(streams, 1); err != nil {
		return err
	}
	fmt.Printf("all %d others were told, once, within %.2f s; the two changes took %.1f s of CPU\n",
		len(streams), took.Seconds(), (gateway.cpuTime() - cpu).Seconds())
	return nil
}

// ban prints how long the member's last stream outlived the start of the command, and returns the other streams.
func ban(ctx context.Context, gateway *target, streams []*stream, member int, what string) ([]*stream, error) {
	start := time.Now()
	if _, err := gateway.store.run(ctx, nil, "ban", email(member), "--reason", "benchmark"); err != nil {
		return nil, err
	}
	var others []*stream
	var longest time.Duration
	for _, s := range streams {
		if s.member != member {
			others = append(others, s)
			continue
		}
		select {
		case closed := <-s.closed:
			longest = max(longest, closed.Sub(start))
		case <-time.After(streamPatience):
			return nil, errors.New("a banned member's stream stayed open")
		}
	}
	fmt.Printf("%s %.2f s\n", what, longest.Seconds())
	return others, nil
}

func checkTold(streams []*stream, times int32) error {
	for _, s := range streams {
		if len(s.closed) > 0 {
			return fmt.Errorf("a stream of %s was closed without a cause", email(s.member))
		}
		if told := s.told.Load(); told != times {
			return fmt.Errorf("a stream of %s was told of %d changes, not %d", email(s.member), told, times)
		}
	}
	return nil
}
