package mcpserver

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// We route by our reading of a message, and the SDK answers on its own.
// A case-blind decoder stands for anything in front of both.
func FuzzAnAcceptedMessageReadsOneWay(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[1e9]},"_meta":{"progressToken":"p"}}}`,
		`{"jsonrpc":"2.0","id":"\u0061","method":"tools\/call","params":{"n\u0061me":"a"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","Arguments":{}}}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`, `{"jsonrpc":"2.0","id":-999999999999999,"method":"tools/list"}`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, `{"jsonrpc":"2.0","id":"q","result":{}}`,
		`[{"jsonrpc":"2.0","id":1.5,"method":"ping"}]`, `{"id":"\ud800","method":"tools/call","params":{"name":`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		m := parseMessage(body, 64)
		if m.id != nil && !json.Valid(m.id) {
			t.Fatalf("%q would be answered with the id %q", body, m.id)
		}
		if m.fault != nil {
			return
		}
		if !json.Valid(body) {
			t.Fatalf("%q was accepted", body)
		}
		decoded, _ := jsonrpc.DecodeMessage(m.withoutArguments()) // what the SDK refuses is refused
		if request, ok := decoded.(*jsonrpc.Request); ok && request.Method != m.method {
			t.Fatalf("%q is %q to us and %q to the SDK", body, m.method, request.Method)
		}
		if m.method != methodCall {
			return
		}
		var blind struct {
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		if err := json.Unmarshal(body, &blind); err != nil || blind.Method != m.method || blind.Params.Name != m.name || !bytes.Equal(blind.Params.Arguments, m.arguments) {
			t.Fatalf("%q calls %q with %q, but also reads as %q (%v)", body, m.name, m.arguments, blind, err)
		}
	})
}
