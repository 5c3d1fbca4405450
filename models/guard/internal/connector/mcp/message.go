package mcp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	methodDiscover    = "server/discover"
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodList        = "tools/list"
	methodCall        = "tools/call"
	methodProgress    = "notifications/progress"

	clientInfo = `{"name":"behalf","version":"1"}`
	modernMeta = `"io.modelcontextprotocol/protocolVersion":"` + modernVersion + `",` +
		`"io.modelcontextprotocol/clientInfo":` + clientInfo
)

// lenient reads what real servers write, such as a string cut in the middle of a surrogate pair.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// request is a JSON-RPC request that has no id yet.
type request struct {
	dialect
	method    string
	params    []byte // object members, without the braces
	call      *Call
	progress  func(connector.Progress) // nil if the request asks for none
	questions *questions               // nil if its caller cannot be asked
	hasRoots  bool                     // the gateway answers a modern request for roots
}

// isOpening reports whether the request begins a handshake, and so does nothing that could be done twice.
func (r *request) isOpening() bool { return r.method == methodDiscover || r.method == methodInitialize }

func (r *request) traceparent() string {
	if r.call == nil {
		return ""
	}
	return r.call.Traceparent
}

// reply is a successful answer.
type reply struct {
	result  jsontext.Value
	session string
}

// encode returns the request as one line. Its id doubles as the progress token.
func (r *request) encode(id int64) []byte {
	b := append(make([]byte, 0, len(r.params)+len(modernMeta)+210), `{"jsonrpc":"2.0","id":`...)
	b = strconv.AppendInt(b, id, 10)
	b = append(append(append(b, `,"method":"`...), r.method...), `","params":{`...)
	b = append(b, r.params...)
	traceparent := r.traceparent()
	if r.modern() || r.progress != nil || traceparent != "" {
		b = append(separate(b), `"_meta":{`...)
		if r.modern() {
			b = r.appendCaller(append(b, modernMeta...))
		}
		if r.progress != nil {
			b = strconv.AppendInt(append(separate(b), `"progressToken":`...), id, 10)
		}
		if traceparent != "" {
			b = strconv.AppendQuote(append(separate(b), `"traceparent":`...), traceparent)
		}
		b = append(b, '}')
	}
	return append(b, "}}\n"...)
}

// appendCaller adds to a modern request's _meta what its caller can be asked and wants to be told.
func (r *request) appendCaller(b []byte) []byte {
	if r.call != nil && r.call.OnLog != nil {
		b = append(append(b, `,"io.modelcontextprotocol/logLevel":`...), rawjson.String(r.call.LogLevel)...)
	}
	b = append(b, `,"io.modelcontextprotocol/clientCapabilities":`...)
	return append(b, oneLine(r.capabilities())...)
}

// capabilities adds the gateway's own to the caller's. A call declares views as a listing does,
// or a server might not know the tool that it listed.
func (r *request) capabilities() jsontext.Value {
	var declared rawjson.Object
	if r.call != nil {
		declared, _ = rawjson.ParseObject(r.call.Capabilities) // a caller may declare none
	}
	extensions := declared.Object("extensions").With(viewsExtension, jsontext.Value(viewsSettings))
	declared = declared.With("extensions", extensions.JSON())
	if r.hasRoots {
		declared = declared.With("roots", jsontext.Value("{}"))
	}
	return declared.JSON()
}

// separate adds the comma that the next object member needs, if any.
func separate(b []byte) []byte {
	if b[len(b)-1] == '{' {
		return b
	}
	return append(b, ',')
}

func cancelledNotice(id int64) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", id)
}

// message is anything that an upstream sends.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`
	Result  jsontext.Value `json:"result"`
	Error   *rpcError      `json:"error"`

	// unreadable is set when only the envelope could be made out.
	unreadable *failure
}

type rpcError struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data"`
}

func parseMessage(data []byte) (*message, error) {
	var m message
	if err := json.Unmarshal(data, &m, lenient); err != nil {
		return nil, err
	}
	if m.Version != "2.0" {
		return nil, errors.New("not a JSON-RPC message")
	}
	return &m, nil
}

// parseID reads one of our ids, also if it came back as a string. It returns 0 for anything else.
func parseID(raw jsontext.Value) int64 {
	id, err := strconv.ParseInt(strings.Trim(string(raw), `"`), 10, 64)
	if err != nil {
		return 0
	}
	return id
}

func (m *message) isResponse() bool { return m.Method == "" }
func (m *message) isRequest() bool {
	return m.Method != "" && (m.ID.Kind() == '"' || m.ID.Kind() == '0')
}

// outcome interprets a response.
func (m *message) outcome() (reply, *failure) {
	switch {
	case m.unreadable != nil:
		return reply{}, m.unreadable
	case m.Error != nil:
		return reply{}, m.Error.failure()
	case m.Result.Kind() != '{':
		return reply{}, malformed("the result is not an object")
	}
	return reply{result: m.Result}, nil
}

func (e *rpcError) failure() *failure {
	f := &failure{summary: fmt.Sprintf("the upstream answered with error %d", e.Code), quote: e.Message, answer: e}
	if data, err := rawjson.ParseObject(e.Data); err == nil && e.Code == codeMissingCapability {
		f.lacking = data.Get("requiredCapabilities")
	}
	return f
}

// progress returns the update in a progress notification and its request's id, or else id 0.
func (m *message) progress() (int64, connector.Progress) {
	var params struct {
		Token    jsontext.Value `json:"progressToken"`
		Progress float64        `json:"progress"`
		Total    float64        `json:"total"`
		Message  string         `json:"message"`
	}
	if m.Method != methodProgress || json.Unmarshal(m.Params, &params, lenient) != nil {
		return 0, connector.Progress{}
	}
	return parseID(params.Token), connector.Progress{Progress: params.Progress, Total: params.Total, Message: params.Message}
}

// answer responds to a request that no caller answers. The gateway itself answers ping, and that there are no roots.
func (m *message) answer() []byte {
	outcome := `"error":{"code":-32601,"message":"the gateway does not support this request, or has no caller to put it to"}`
	switch m.Method {
	case methodPing:
		outcome = `"result":{}`
	case methodRoots:
		outcome = `"result":` + noRoots
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID, outcome)
}
