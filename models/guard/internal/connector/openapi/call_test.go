package openapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// api is a loopback server that logs what it gets.
type api struct {
	*httptest.Server
	mu  sync.Mutex
	got strings.Builder
}

func serve(t *testing.T, answer http.HandlerFunc) *api {
	a := new(api)
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		a.mu.Lock()
		fmt.Fprintf(&a.got, "%s %s\n", r.Method, r.RequestURI)
		_ = r.Header.Write(&a.got)
		fmt.Fprintf(&a.got, "<%s>\n", body)
		a.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(a.Close)
	return a
}

// log returns what came since the last look.
func (a *api) log() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.got.Reset()
	return a.got.String()
}

func (a *api) target() Target {
	return Target{URL: a.URL + "/v1/", Headers: map[string]string{"X-User": "alice"}, Transport: a.Client().Transport, MaxResultBytes: 1000}
}

func (a *api) call(t *testing.T, tool jsontext.Value, arguments string) string {
	t.Helper()
	must(t, check(tool, arguments))
	result, err := Call(t.Context(), a.target(), tool, jsontext.Value(arguments))
	must(t, err)
	return string(result)
}

const v2, v3 = "swagger: '2.0'\nbasePath: /ignored", "openapi: 3.1.0"

func toolFor(t testing.TB, version, route, operation string) jsontext.Value {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	tool := load(t, fmt.Sprintf("%s\npaths: {'%s': {%s: {%s}}}", version, path, method, operation), Options{Blocked: []string{"sudo"}})[0]
	holds(t, string(tool), "!behalf/problem")
	return tool
}

func TestStyles(t *testing.T) {
	const list, pairs = `["a","b"]`, `{"x":1,"y":"é"}`
	server := serve(t, nil)
	for _, c := range [][4]string{
		{v3, "in: path", `"a b/c?d#e"`, "/v1/a%20b%2Fc%3Fd%23e\n"},
		{v3, "in: path", `12345678901234567890`, "/v1/12345678901234567890\n"},
		{v3, "in: path", pairs, "/x,1,y,%C3%A9\n"},
		{v3, "in: path, explode: true", pairs, "/x=1,y=%C3%A9\n"},
		{v3, "in: path, style: label", list, "/.a,b\n"},
		{v3, "in: path, style: label, explode: true", list, "/.a.b\n"},
		{v3, "in: path, style: matrix", list, "/;p=a,b\n"},
		{v3, "in: path, style: matrix, explode: true", list, "/;p=a;p=b\n"},
		{v3, "in: path, style: matrix, explode: true", pairs, "/;x=1;y=%C3%A9\n"},
		{v3, "in: query", `"1&sudo=root"`, "?p=1%26sudo%3Droot\n"},
		{v3, "in: query", `1.50`, "?p=1.50\n"},
		{v3, "in: query", `null`, "/v1/r\n"},
		{v3, "in: query", list, "?p=a&p=b\n"},
		{v3, "in: query, schema: {properties: {x: {}, y: {}}}", pairs, "?x=1&y=%C3%A9\n"},
		{v3, "in: query, explode: false", pairs, "?p=x,1,y,%C3%A9\n"},
		{v3, "in: query, style: spaceDelimited", list, "?p=a%20b\n"},
		{v3, "in: query, style: pipeDelimited", list, "?p=a%7Cb\n"},
		{v3, "in: query, style: deepObject", `{"x":{"y":1}}`, "?p%5Bx%5D%5By%5D=1\n"},
		{v3, "in: query, content: {application/json: {}}", `{"x": 1.0}`, "?p=%7B%22x%22%3A1.0%7D\n"},
		{v3, "in: header", list, "P: a,b\r"},
		{v3, "in: cookie", `"a; admin=1"`, "Cookie: p=a%3B%20admin%3D1\r"},
		{v2, "in: query, type: array", list, "/v1/r?p=a,b\n"},
		{v2, "in: query, type: array, collectionFormat: multi", list, "?p=a&p=b\n"},
		{v2, "in: query, type: array, collectionFormat: tsv", list, "?p=a%09b\n"},
		{v2, "in: header, type: array, collectionFormat: ssv", list, "P: a b\r"},
	} {
		route := "get /r#variant"
		if strings.Contains(c[1], "path") {
			route = "get /{p}"
		}
		server.call(t, toolFor(t, c[0], route, "parameters: [{name: p, "+c[1]+"}]"), `{"p":`+c[2]+`}`)
		holds(t, server.log(), c[3], "X-User: alice")
	}
}

func bodyOf(mediaType, media string) string {
	return "requestBody: {content: {'" + mediaType + "': {" + media + "}}}"
}

func TestBodies(t *testing.T) {
	server := serve(t, nil)
	for _, c := range [][]string{
		{v3, bodyOf("application/merge-patch+json", "schema: {oneOf: [{type: object}, {type: array}]}"), `{ "n": 1.10e2, "s":"\u00e9" }`, `<{ "n": 1.10e2, "s":"\u00e9" }>`, "Type: application/merge-patch+json"},
		{v3, bodyOf("application/xml", "schema: {type: object}"), `"<a/>"`, "<<a/>>"},
		{v3, bodyOf("image/png", ""), `"AAEC"`, "<\x00\x01\x02>", "Type: image/png"},
		{v3, bodyOf(formType, "schema: {required: [sudo], properties: {a: {}, b: {}, c: {}, sudo: {}}}, encoding: {b: {explode: false}}"), `{"a":["1 &",2],"b":[1,2],"c":{}}`, "<a=1%20%26&a=2&b=1,2&c=%7B%7D>"},
		{v3, bodyOf(multipartType, "schema: {properties: {f: {type: array, items: {format: binary}}, m: {}}}, encoding: {f: {contentType: image/png}}"), `{"f":["aGk="],"m":{"a":1}}`, "filename=\"f\"\r\nContent-Type: image/png\r\n\r\nhi\r", "application/json\r\n\r\n{\"a\":1}\r"},
		{v2, "parameters: [{name: b, in: body, schema: {type: array}}]", `[1]`, "<[1]>", "Type: application/json"},
		{v2, "parameters: [{name: a, in: formData, type: array}]", `{"a":[1,2]}`, "<a=1,2>", formType},
		{v2, "parameters: [{name: f, in: formData, type: file, required: true}, {name: a, in: formData}]", `{"f":"aGk=","a":"x y"}`, "\r\nhi\r", "name=\"a\"\r\n\r\nx y\r", multipartType},
	} {
		server.call(t, toolFor(t, c[0], "post /r", c[1]), `{"body":`+c[2]+`}`)
		holds(t, server.log(), c[3:]...)
	}
}

func TestRefusedArgumentsSendNothing(t *testing.T) {
	server := serve(t, nil)
	cases := [][3]string{
		{"get /{p}", "parameters: [{name: p, in: path, style: label}]", `{"p":"."}`},
		{"get /.{p}", "", `{"p":";x"}`},
		{"get /r", "parameters: [{name: x_user, in: header}]", `{"x_user":"root"}`},
		{"get /r", "parameters: [{name: p, in: header}]", `{"p":"a\r\nX-User: root"}`},
		{"get /r", "parameters: [{name: p, in: query}]", `{"p":{"other":1}}`},
		{"get /r", "parameters: [{name: p, in: query}]", `{"p":[[1]]}`},
		{"get /r", "parameters: [{name: p, in: query, style: pipeDelimited}]", `{"p":["a|b"]}`},
		{"get /r", "parameters: [{name: p, in: query, schema: {properties: {sudo: {}}}}]", `{"p":{"sudo":"root"}}`},
		{"get /r", "parameters: [{name: p, in: query, schema: {properties: {q: {}}}}, {name: q, in: query}]", `{"p":{"q":1}}`},
		{"get /r", "parameters: [{name: p, in: query, style: deepObject}]", `{"p":{"a]&sudo[":1}}`},
		{"get /r", "parameters: [{name: p, in: query, style: deepObject, schema: {properties: {a: {}}}}]", `{"p":{"b":1}}`},
		{"post /r", bodyOf(formType, ""), `{"body":{"SUDO[]":"root"}}`},
		{"post /r", bodyOf(formType, ""), `{"body":{"_method":"DELETE"}}`},
		{"post /r", bodyOf(multipartType, "schema: {properties: {a: {}}}"), `{"body":{"b":1}}`},
		{"post /r", bodyOf(bytesType, ""), `{"body":"not base64!"}`},
	}
	for _, value := range []string{"", ".", "..", "/", "%2e%2E", "%252e%252e", "a/../b", `..\a`, "..;x", "a\x00"} {
		cases = append(cases, [3]string{"delete /r/{p}", "", `{"p":` + string(rawjson.String(value)) + `}`})
	}
	for _, c := range cases {
		holds(t, server.call(t, toolFor(t, v3, c[0], c[1]), c[2]), "Nothing was sent", `"isError":true`)
		if got := server.log(); got != "" {
			t.Errorf("%s sent %s", c[2], got)
		}
	}
}

func TestTheTargetsOwnQueryAndCookiesStay(t *testing.T) {
	server := serve(t, nil)
	target := server.target()
	target.URL, target.Headers = target.URL+"?key=k", map[string]string{"cookie": "session=s"}
	tool := toolFor(t, v3, "get /r", "parameters: [{name: KEY, in: query}, {name: session, in: cookie}, {name: q, in: query}]")
	for arguments, want := range map[string]string{`{"KEY":1}`: "!GET", `{"session":1}`: "!GET", `{"q":1,"undeclared":2}`: "GET /v1/r?key=k&q=1\n"} {
		_, err := Call(t.Context(), target, tool, jsontext.Value(arguments))
		must(t, err)
		holds(t, server.log(), want)
	}
}

func TestResults(t *testing.T) {
	for _, c := range []struct {
		status          int
		mediaType, body string
		want            []string
	}{
		{200, "application/json", `{"n":12345678901234567890}`, []string{`"structuredContent":{"n":12345678901234567890}`, `"type":"text"`, "!isError"}},
		{200, "application/json", `[1]`, []string{`"structuredContent":{"items":[1]}`}},
		{200, "application/json", `7`, []string{`"text":"7"`, `"structuredContent":{"value":7}`}},
		{200, "text/plain", `1.10`, []string{`"text":"1.10"`, `"structuredContent":{"value":"1.10"}`}},
		{200, "text/plain", `{"a":1}`, []string{"!structured"}},
		{200, "application/json", `{"a":`, []string{`{\"a\":`, "!structured"}},
		{200, "text/plain; charset=iso-8859-1", "caf\xe9", []string{"café"}},
		{204, "", "", []string{"HTTP 204 No Content", "!isError"}},
		{200, "image/png", "\x00\x01\x02", []string{`"type":"image","data":"AAEC"`, `"type":"text"`}},
		{200, "application/zip", "\x00\x01\x02", []string{`"blob":"AAEC"`, `"type":"text"`}},
		{403, "application/json", `{"message":"no","url":"http://HOST/v1/docs"}`, []string{"HTTP 403 Forbidden", `\"[address]/docs`, "!127.0.0.1", `"isError":true`, "!structured"}},
		{500, "text/plain", strings.Repeat("x", 2000), []string{"HTTP 500", "1000 bytes", `"isError":true`}},
	} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", c.mediaType)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, strings.ReplaceAll(c.body, "HOST", r.Host))
		})
		holds(t, server.call(t, toolFor(t, v3, "get /r", ""), `{}`), c.want...)
	}
}

func TestRedirects(t *testing.T) {
	other := serve(t, nil)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := map[string]string{"moved": "/v1/here", "away": other.URL, "loop": "/v1/loop"}[path.Base(r.URL.Path)]; to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		}
	})
	for _, c := range []struct {
		route, want string
		requests    int
	}{{"get /moved", "HTTP 200", 2}, {"post /moved", "isError", 1}, {"get /away", "isError", 1}, {"get /loop", "isError", 1 + maxRedirects}} {
		holds(t, server.call(t, toolFor(t, v3, c.route, ""), `{}`), c.want, "!127.0.0.1")
		if got := server.log(); strings.Count(got, "X-User: alice") != c.requests {
			t.Errorf("%s sent %s", c.route, got)
		}
	}
	holds(t, other.log(), "!GET")
}

func fails(ctx context.Context, t *testing.T, target Target, tool jsontext.Value, arguments, want string, mayHaveRun bool) {
	t.Helper()
	_, err := Call(ctx, target, tool, jsontext.Value(arguments))
	failed, ok := errors.AsType[*connector.Error](err)
	if !ok || failed.MayHaveRun != mayHaveRun {
		t.Fatalf("want %q, got %#v", want, err)
	}
	holds(t, failed.Message, want, "!127.0.0.1")
}

func TestAWriteIsNeverResent(t *testing.T) {
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			panic(http.ErrAbortHandler)
		}
	})
	for _, method := range []string{"post", "delete", "options"} {
		tool := toolFor(t, v3, method+" /write", "parameters: [{name: Idempotency-Key, in: header}], "+bodyOf("application/json", ""))
		for _, arguments := range []string{`{"Idempotency-Key":"k"}`, `{"Idempotency-Key":"k","body":1}`} {
			server.call(t, toolFor(t, v3, "get /warm", ""), `{}`) // only a reused connection is retried
			fails(t.Context(), t, server.target(), tool, arguments, "broke", true)
			if got := server.log(); strings.Count(got, "/write") != 1 || !strings.Contains(got, "Idempotency-Key: k") {
				t.Errorf("sent %s", got)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1001)) })
	tool, target := toolFor(t, v3, "post /r", ""), server.target()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	fails(cancelled, t, target, tool, `{}`, "cancelled", false)
	fails(t.Context(), t, target, jsontext.Value(`{"behalf/problem":"x"}`), `{}`, "no operation", false)
	for cause, want := range map[error]string{netguard.ErrPrivate: netguard.ErrPrivate.Error(), netguard.ErrForbidden: netguard.ErrForbidden.Error(), io.EOF: "could not be reached"} {
		target.Transport = &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return nil, fmt.Errorf("dial %s: %w", address, cause)
		}}
		fails(t.Context(), t, target, tool, `{}`, want, false)
	}
	holds(t, server.log(), "!POST")
	fails(t.Context(), t, server.target(), tool, `{}`, "limit of 1000 bytes", true)
}

func FuzzPath(f *testing.F) {
	for i, seed := range []string{"a b", "a/b", "..", ".", "", "%2e%2e", "//host", "a?b#c", "{q}", "é%"} {
		f.Add(seed, uint8(i))
	}
	base := &url.URL{Scheme: "http", Host: "api.test", Path: "/v1"}
	f.Fuzz(func(t *testing.T, text string, mode uint8) {
		style, value := styles["path"][mode%3], rawjson.String(text)
		op := operation{Method: "GET", Path: "/a/{p}/z", Parameters: []parameter{{Argument: "p", Name: "p", In: "path", Style: style, Explode: mode > 5}}}
		r, err := op.build(base, nil, rawjson.Object{{Key: "p", Value: value}})
		if err != nil {
			return
		}
		sent, err := url.Parse(r.url.String())
		must(t, err)
		want := "/v1/a/" + map[string]string{"label": ".", "matrix": ";p="}[style] + rawjson.Plain(value) + "/z"
		if sent.Host != base.Host || sent.RawQuery != "" || sent.Path != want || strings.Count(path.Clean(sent.EscapedPath()), "/") != 4 || strings.Contains(sent.Path, "/../") {
			t.Fatalf("%q went to %s", text, sent)
		}
	})
}
