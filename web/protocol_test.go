package web_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// The gateway checks lists and calls itself, but the SDK is the judge: an upgrade that changes a verdict fails here.
func TestListsAndCallsAreJudgedAsTheSDKJudgesThem(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply("plan: unlimited")
	gateway, judge := app.Client("editor"), bareSDKServer(t, "up_echo")
	requests := requestMaker{rand.New(rand.NewPCG(11, 0))}
	verdicts := map[protocolVerdict]int{}
	calls, accepted, rows := 0, 0, len(app.Actions())
	for range 2000 {
		request := requests.next()
		want := request.verdictOf(t, judge)
		if got := request.verdictOf(t, gateway); got != want {
			t.Errorf("got %+v, but the SDK says %+v, to\n%v\n%s", got, want, request.header, request.body)
		}
		verdicts[want]++
		if request.isCall {
			calls++
		}
		if request.isCall && want.accepted {
			accepted++
		}
	}
	Equal(t, "calls upstream", len(up.Calls()), accepted)
	Equal(t, "calls on the record", len(app.Actions())-rows, calls)
	Equal(t, "kinds of verdict", len(verdicts), 7)
	for kind, count := range verdicts {
		Equal(t, fmt.Sprintf("%+v is common", kind), count >= 10, true)
	}
}

func bareSDKServer(t *testing.T, tool string) *Client {
	server := mcp.NewServer(&mcp.Implementation{Name: "judge", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: tool, InputSchema: map[string]string{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return new(mcp.CallToolResult), nil
		})
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	served := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
	t.Cleanup(served.Close)
	return &Client{T: t, URL: served.URL}
}

type protocolVerdict struct {
	accepted bool
	status   int
	code     string
}

type madeRequest struct {
	header http.Header
	body   string
	isCall bool
}

func (r madeRequest) verdictOf(t *testing.T, server *Client) protocolVerdict {
	answer, err := server.PostContext(t.Context(), r.body, r.header)
	Must(t, err)
	code := string(answer.Message.Object("error").Get("code"))
	if server.Token == "" && answer.Message == nil {
		code = fmt.Sprint(jsonrpc.CodeInvalidRequest) // what the SDK says in plain text, the gateway says by this code
	}
	return protocolVerdict{answer.Result() != nil, answer.Status, code}
}

// requestMaker makes lists and calls with a few faults each. They pass the gateway's own stricter reading of JSON.
type requestMaker struct{ random *rand.Rand }

// mostly picks the usual choice, or now and then another.
func (m requestMaker) mostly(usual string, others ...string) string {
	if m.random.IntN(10) > 0 {
		return usual
	}
	return m.oneOf(others...)
}

func (m requestMaker) oneOf(choices ...string) string { return choices[m.random.IntN(len(choices))] }

// value is mostly the usual JSON value, or else any other, or "" for none.
func (m requestMaker) value(usual string, others ...string) string {
	return m.mostly(usual, append(others, "", "null", "7", "true", `""`, "[]", "{}")...)
}

// jsonObject joins keys and values, leaving out the keys whose value is "".
func jsonObject(pairs ...string) string {
	var members []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			members = append(members, fmt.Sprintf("%q:%s", pairs[i], pairs[i+1]))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (m requestMaker) next() madeRequest {
	version := m.mostly(m.oneOf(Legacy, Modern, Modern), "", "2024-11-05", "2025-06-18", "2020-01-01", "2099-01-01", "x")
	method := m.oneOf("tools/call", "tools/list")
	isCall := method == "tools/call"
	params := []string{"_meta", m.value(m.meta(version)), "vendor", m.value("")}
	id := m.oneOf("7", `"a"`)
	if isCall {
		params = append(params, "name", `"up_echo"`, "arguments", `{"n":[9007199254740993,"<é>"]}`)
		params = append(params, m.continuation(version)...)
	} else {
		params = append(params, "cursor", m.value("", `"x"`), "requestState", m.value(""))
		id = m.mostly(id, id, "")
	}
	paramsText := jsonObject(params...)
	if !isCall {
		paramsText = m.value(paramsText)
	}
	body := jsonObject("jsonrpc", `"2.0"`, "id", id, "method", `"`+method+`"`, "params", paramsText,
		m.oneOf("error", "result", "extra"), m.value("", `{"code":"x"}`, `{"code":1,"message":"m"}`))
	return madeRequest{m.header(version, method), body, isCall}
}

// continuation has no well-formed state or answer of a modern client, since those are the guard's to judge.
func (m requestMaker) continuation(version string) []string {
	answers := []string{`{"a":7}`, `{"a":{}}`, `{"a":null}`, `{"a":{"action":7}}`, `{"a":{"roots":7}}`, "7", "[]", "null"}
	states := []string{"7", "null", `""`, "{}"}
	if version < Modern {
		answers = append(answers, `{"a":{"action":"accept"}}`, `{"a":{"roots":[]}}`, "{}")
		states = append(states, `"s"`)
	}
	return []string{"requestState", m.mostly("", states...), "inputResponses", m.mostly("", answers...)}
}

func (m requestMaker) meta(version string) string {
	stated := fmt.Sprintf("%q", version)
	if version < Modern {
		stated = m.oneOf("", "", stated)
	}
	icons := "[" + jsonObject("src", m.value(`"s"`), "sizes", m.value(`["any"]`, "[7]"), "theme", m.value("")) + "]"
	info := jsonObject(m.mostly("name", "Name"), m.value(`"c"`), "version", m.value(`"1"`), "icons", m.oneOf("", icons))
	capabilities := jsonObject(
		m.oneOf("experimental", "extensions", "vendor"), m.value("", `{"a":7}`),
		m.oneOf("roots", "Roots"), m.value("", `{"listChanged":true}`, `{"listChanged":7}`),
		"sampling", m.value("", `{"tools":{}}`, `{"context":7}`),
		"elicitation", m.value(`{"form":{}}`, `{"url":true}`, `{"form":null}`),
	)
	return jsonObject(
		mcp.MetaKeyProtocolVersion, m.value(stated, `"`+Legacy+`"`, `"`+Modern+`"`, `"2099-01-01"`),
		mcp.MetaKeyClientInfo, m.value(m.oneOf("", info)),
		mcp.MetaKeyClientCapabilities, m.value(capabilities),
		"io.modelcontextprotocol/logLevel", m.value("", `"loud"`),
		"progressToken", m.value(""),
		"vendor/trace", m.value("", "1e999", `{"a":[-1e999]}`),
	)
}

func (m requestMaker) header(version, method string) http.Header {
	// A bar separates the values of a repeated header.
	values := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '|' }) }
	encoded := func(name string) string { return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(name)) + "?=" }
	return http.Header{
		"Content-Type": values(m.mostly("application/json", "Application/JSON; charset=utf-8", "application/json;",
			"application/json; =", "text/plain", "application/json|text/plain", "")),
		"Mcp-Protocol-Version": values(m.mostly(version, version+"|"+version, Legacy, Modern, "")),
		"Mcp-Method":           values(m.mostly(method, "ping", strings.ToUpper(method), method+"|"+method, "")),
		"Mcp-Name": values(m.mostly(m.oneOf("up_echo", encoded("up_echo")), "other", encoded("other"), "",
			"up_echo|up_echo", "=?base64?dXBfZWNobw?=", "=?BASE64?dXBfZWNobw==?=", "=?base64?dXBfZWNobw==")),
		"Last-Event-Id": values(m.mostly("", "", "", "1")),
	}
}
