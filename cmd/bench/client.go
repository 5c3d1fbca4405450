package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
)

// protocol is the newest revision that other gateways speak too.
const protocol = "2025-11-25"

// target is an MCP endpoint before the echo server.
type target struct {
	name, url string
	pid       int // 0 if it is not known
	tokens    []string
	tools     int
	prefix    string    // of its tools' names
	store     *store    // nil unless it is Behalf
	replicas  []*target // further ones, whose calls and CPU count as this one's
	distance  float64   // to its PostgreSQL, in milliseconds a round trip

	clients  []*client
	answered atomic.Int64
}

// client has one connection and one session.
type client struct {
	*target
	http   http.Client
	header http.Header
	body   bytes.Buffer
	id     int
}

func (t *target) connect(ctx context.Context, clients int) error {
	for i := range clients {
		c := &client{target: t, id: i * 1_000_003, http: http.Client{Transport: &http.Transport{DisableCompression: true}}, header: http.Header{
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {protocol},
		}}
		if token := t.tokens[i%len(t.tokens)]; token != "" {
			c.header.Set("Authorization", "Bearer "+token)
		}
		err := c.request(ctx, "initialize", `{"protocolVersion":"`+protocol+`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
		if err == nil {
			err = c.post(ctx, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		}
		if err != nil {
			return err
		}
		t.clients = append(t.clients, c)
	}
	for _, replica := range t.replicas {
		if err := replica.connect(ctx, clients); err != nil {
			return err
		}
		t.clients = append(t.clients, replica.clients...)
	}
	return nil
}

func (c *client) request(ctx context.Context, method, params string) error {
	c.id++
	return c.post(ctx, `{"jsonrpc":"2.0","id":`+strconv.Itoa(c.id)+`,"method":"`+method+`","params":`+params+"}")
}

func (c *client) post(ctx context.Context, message string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(message))
	if err != nil {
		return err
	}
	request.Header = c.header
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	c.body.Reset()
	_, err = c.body.ReadFrom(response.Body)
	if err = errors.Join(err, response.Body.Close()); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		return c.wrongReply(response.Status)
	}
	if session := response.Header.Get("Mcp-Session-Id"); session != "" && c.header.Get("Mcp-Session-Id") == "" {
		c.header = c.header.Clone()
		c.header.Set("Mcp-Session-Id", session)
	}
	return err
}

func (c *client) wrongReply(why string) error {
	return fmt.Errorf("%s gave a wrong reply (%s): %.300s", c.name, why, c.body.String())
}

// call sends a text that no other call has, to each tool in turn, and checks that it comes back as a result.
func (c *client) call(ctx context.Context) error {
	text := `"text":"call ` + strconv.Itoa(c.id) + ` of the benchmark"`
	if err := c.request(ctx, "tools/call", `{"name":"`+c.prefix+toolName(c.id%c.tools)+`","arguments":{`+text+"}}"); err != nil {
		return err
	}
	var reply struct {
		ID     int `json:"id"`
		Result struct {
			IsError bool `json:"isError"`
		} `json:"result"`
	}
	body := c.body.Bytes()
	message := body[max(0, bytes.IndexByte(body, '{')):] // it may be an event's data
	if json.Unmarshal(message, &reply) != nil || reply.ID != c.id || reply.Result.IsError || !bytes.Contains(message, []byte(text)) {
		return c.wrongReply("not the echo")
	}
	c.answered.Add(1)
	return nil
}

// list checks that every tool is listed.
func (c *client) list(ctx context.Context) error {
	if err := c.request(ctx, "tools/list", "{}"); err != nil {
		return err
	}
	if listed := bytes.Count(c.body.Bytes(), []byte("This is tool number")); listed != c.tools {
		return c.wrongReply(fmt.Sprintf("%d tools of %d", listed, c.tools))
	}
	return nil
}
