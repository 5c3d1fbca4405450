package upstreamtest

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	modernVersion = "2026-07-28"
	legacyVersion = "2025-11-25"
	serverInfo    = `{"name":"upstreamtest","version":"1"}`

	codeParseError         = -32700
	codeInvalidRequest     = -32600
	codeMethodNotFound     = -32601
	codeInvalidParams      = -32602
	codeHeaderMismatch     = -32020
	codeUnsupportedVersion = -32022
)

type request struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Cursor    string         `json:"cursor"`
		RequestID jsontext.Value `json:"requestId"`
		Meta      struct {
			Version       string         `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities  jsontext.Value `json:"io.modelcontextprotocol/clientCapabilities"`
			ProgressToken jsontext.Value `json:"progressToken"`
			Traceparent   string         `json:"traceparent"`
		} `json:"_meta"`
	} `json:"params"`

	header http.Header
}

// lenient lets bad input through to be recorded, so that a test can see that it was sent.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func parseRequest(data []byte) (*request, error) {
	var r request
	err := json.Unmarshal(data, &r, lenient)
	return &r, err
}

// result puts the id last, as the TypeScript servers do.
func (r *request) result(members string) string {
	if r.Params.Meta.Version == modernVersion {
		members = strings.TrimSuffix(`"resultType":"complete",`+members, ",")
	}
	return `{"result":{` + members + `},"jsonrpc":"2.0","id":` + r.ID.String() + `}`
}

func (r *request) error(code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, r.ID.String(), code, quote(message))
}

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return string(quoted)
}

// peer is what a transport lends to a request.
type peer interface {
	notify(message string)
	record(Received)
	recordCancel()
	environment() string
	crash()
}

// server is the part of MCP that is the same on every transport.
type server struct {
	mu      sync.Mutex
	options Options
	running map[string]context.CancelFunc
}

// wrongEra returns the error for a request that belongs to the other era, or "".
func (s *server) wrongEra(r *request) string {
	meta := r.Params.Meta
	switch {
	case !s.options.Modern:
		return ""
	case meta.Version != modernVersion:
		return r.error(codeUnsupportedVersion, "unsupported protocol version")
	case meta.Capabilities.Kind() != '{':
		return r.error(codeInvalidParams, "missing client capabilities in _meta")
	}
	return ""
}

// answer returns the response to a request, or "" if it gets none.
func (s *server) answer(ctx context.Context, r *request, p peer) string {
	switch {
	case r.Method == "server/discover" && s.options.Modern:
		return r.result(`"supportedVersions":["` + modernVersion + `"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"private"`)
	case r.Method == "initialize" && !s.options.Modern:
		return r.result(`"protocolVersion":"` + legacyVersion + `","capabilities":{"tools":{}},"serverInfo":` + serverInfo)
	case r.Method == "ping" && !s.options.Modern:
		return r.result("")
	case r.Method == "tools/list":
		return s.list(r)
	case r.Method == "tools/call":
		p.record(Received{
			Tool: r.Params.Name, Arguments: string(r.Params.Arguments), Header: r.header,
			Traceparent: r.Params.Meta.Traceparent,
		})
		if result := s.options.Result; result != "" {
			return r.result(result[1 : len(result)-1])
		}
		return callTool(ctx, r, p)
	}
	return r.error(codeMethodNotFound, "method not found")
}

func (s *server) list(r *request) string {
	s.mu.Lock()
	tools := s.options.Tools
	s.mu.Unlock()
	if tools == nil {
		tools = standardTools
	}
	start := 0
	if r.Params.Cursor != "" {
		var err error
		if start, err = strconv.Atoi(r.Params.Cursor); err != nil || start < 0 || start > len(tools) {
			return r.error(codeInvalidParams, "bad cursor")
		}
	}
	end := len(tools)
	if s.options.PageSize > 0 {
		end = min(end, start+s.options.PageSize)
	}
	members := `"tools":[` + strings.Join(tools[start:end], ",") + `]`
	if end < len(tools) {
		members += fmt.Sprintf(`,"nextCursor":"%d"`, end)
	} else if s.options.StuckCursor {
		members += fmt.Sprintf(`,"nextCursor":"%d"`, start)
	}
	if s.options.Modern {
		members += `,"ttlMs":0,"cacheScope":"private"`
	}
	return r.result(members)
}

// track makes a request cancellable under key until the returned function is called.
func (s *server) track(ctx context.Context, key string) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		s.running = map[string]context.CancelFunc{}
	}
	s.running[key] = cancel
	return ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, key)
		cancel()
	}
}

func (s *server) cancel(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.running[key]; cancel != nil {
		cancel()
	}
}
