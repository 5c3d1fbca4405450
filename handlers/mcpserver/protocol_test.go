package mcpserver

import (
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Each sound request is its headers, an empty line and its body. "~" stands for the protocol's prefix in _meta.
const (
	legacyList = "Content-Type: application/json\nMcp-Protocol-Version: 2025-11-25\n\n" +
		`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}`
	modernCall = "Content-Type: application/json\nMcp-Protocol-Version: 2026-07-28\n" +
		"Mcp-Method: tools/call\nMcp-Name: echo\n\n" +
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","_meta":` +
		`{"~protocolVersion":"2026-07-28","~clientInfo":{"name":"c"},"~clientCapabilities":{}}}}`
)

func parseRequest(t *testing.T, text string) (http.Header, message) {
	head, body, _ := strings.Cut(strings.ReplaceAll(text, "~", "io.modelcontextprotocol/"), "\n\n")
	header := http.Header{}
	for line := range strings.SplitSeq(head, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	m := parseMessage([]byte(body), 64)
	if m.fault != nil {
		t.Fatal(m.fault)
	}
	return header, m
}

func TestCheckProtocol(t *testing.T) {
	const (
		request     = jsonrpc.CodeInvalidRequest
		params      = jsonrpc.CodeInvalidParams
		mismatch    = mcp.CodeHeaderMismatch
		unsupported = mcp.CodeUnsupportedProtocolVersion
	)
	for name, c := range map[string]struct {
		sound, old, new string
		status          int
		code            int64
	}{
		"a legacy list":           {legacyList, "", "", 0, 0},
		"a modern call":           {modernCall, "", "", 0, 0},
		"a charset":               {legacyList, "/json", "/JSON; charset=utf-8", 0, 0},
		"no version":              {legacyList, "Mcp-Protocol-Version", "Other", 0, 0},
		"no params":               {legacyList, `,"params":{}`, "", 0, 0},
		"a name in Base64":        {modernCall, ": echo", ": =?base64?ZWNobw==?=", 0, 0},
		"another content type":    {legacyList, "application/json", "text/plain", 415, request},
		"an unknown old version":  {legacyList, "2025-11-25", "2020-01-01", 400, request},
		"an unknown new version":  {modernCall, "2026-07-28", "2099-01-01", 400, unsupported},
		"a resumed POST":          {legacyList, "\n\n", "\nLast-Event-ID: 1\n\n", 400, request},
		"no id":                   {legacyList, `"id":1,`, "", 400, request},
		"a broken error member":   {legacyList, `"id":1`, `"id":1,"error":7`, 400, request},
		"no version in _meta":     {modernCall, "~protocolVersion", "other", 400, params},
		"two different versions":  {modernCall, ": 2026-07-28", ": 2025-11-25", 400, mismatch},
		"a repeated version":      {legacyList, "\n\n", "\nMcp-Protocol-Version: 2025-11-25\n\n", 400, mismatch},
		"no method header":        {modernCall, "Mcp-Method", "Other", 400, mismatch},
		"another method":          {modernCall, ": tools/call", ": ping", 400, mismatch},
		"no name header":          {modernCall, "Mcp-Name", "Other", 400, mismatch},
		"another name":            {modernCall, ": echo", ": other", 400, mismatch},
		"a repeated name":         {modernCall, "\n\n", "\nMcp-Name: echo\n\n", 400, mismatch},
		"unpadded Base64":         {modernCall, ": echo", ": =?base64?ZWNobw?=", 400, mismatch},
		"a numeric state":         {modernCall, `"_meta"`, `"requestState":7,"_meta"`, 400, mismatch},
		"an answer of no kind":    {modernCall, `"_meta"`, `"inputResponses":{"a":{}},"_meta"`, 400, mismatch},
		"a numeric client name":   {modernCall, `"c"`, "7", 400, params},
		"no capabilities":         {modernCall, "~clientCapabilities", "other", 400, params},
		"a mistyped capability":   {modernCall, "{}", `{"sampling":true}`, 400, params},
		"params in an array":      {legacyList, "{}", "[]", 200, params},
		"a numeric cursor":        {legacyList, "{}", `{"cursor":7}`, 200, params},
		"a numeric _meta":         {legacyList, "{}", `{"_meta":7}`, 200, params},
		"a number beyond a float": {legacyList, "{}", `{"_meta":{"a":[1e999]}}`, 200, params},
	} {
		t.Run(name, func(t *testing.T) {
			var got rpcError
			if fault := checkProtocol(parseRequest(t, strings.ReplaceAll(c.sound, c.old, c.new))); fault != nil {
				got = *fault
			}
			if got.status != c.status || got.code != c.code {
				t.Errorf("got %d and %d (%s), want %d and %d", got.status, got.code, got.message, c.status, c.code)
			}
		})
	}
}
