package openapi

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

func TestADeepObjectNumbersItsArrays(t *testing.T) {
	server := serve(t, nil)
	inQuery := toolFor(t, v3, "get /r", "parameters: [{name: p, in: query, style: deepObject}]")
	inForm := toolFor(t, v3, "post /r", bodyOf(formType, "schema: {properties: {p: {}}}, encoding: {p: {style: deepObject}}"))
	for value, want := range map[string]string{
		`["a","b"]`:                       "p[0]=a&p[1]=b",
		`[{"price":"x","n":2},{"n":1.0}]`: "p[0][price]=x&p[0][n]=2&p[1][n]=1.0",
		`{"types":["card"],"gone":null}`:  "p[types][0]=card",
		`[[1],{"rates":[{"id":"r"}]}]`:    "p[0][0]=1&p[1][rates][0][id]=r",
		`""`:                              "p=",
	} {
		server.call(t, inQuery, `{"p":`+value+`}`)
		server.call(t, inForm, `{"body":{"p":`+value+`}}`)
		sent, err := url.PathUnescape(server.log())
		must(t, err)
		holds(t, sent, "/r?"+want+"\n", "<"+want+">")
	}
	for value, want := range map[string]string{
		`[null]`:           "null items",
		`[{"a]&sudo[":1}]`: "another parameter",
		`{"` + strings.Repeat("k", maxBracketedName) + `":[1]}`: "more than 512 bytes",
		`[` + strings.Repeat("0,", maxBracketedValues) + `0]`:   "more than 10000 values",
	} {
		holds(t, server.call(t, inQuery, `{"p":`+value+`}`), "Nothing was sent", want)
		holds(t, server.log(), "!GET")
	}
}

func TestAnObjectIsSentAsAMergePatch(t *testing.T) {
	server := serve(t, nil)
	const others = "application/strategic-merge-patch+json, application/apply-patch+yaml"
	for _, c := range [][4]string{
		{"object", jsonPatchType + ", " + mergeType + ", " + others, `{}`, mergeType},
		{"array", jsonPatchType + ", " + mergeType, `[]`, jsonPatchType},
		{"object", jsonPatchType, `{}`, jsonPatchType},
		{"object", jsonPatchType + ", " + mergeType + ", " + jsonType, `{}`, jsonType},
	} {
		patch := "\nx-patch: {type: " + c[0] + "}"
		const schema = "schema: {$ref: '#/x-patch'}"
		content := strings.ReplaceAll(c[1]+",", ",", ": {"+schema+"},")
		for _, tool := range []jsontext.Value{
			toolFor(t, v3+patch, "patch /r", "requestBody: {content: {"+content+"}}"),
			toolFor(t, v2+patch, "patch /r", "consumes: ["+c[1]+"], parameters: [{name: b, in: body, "+schema+"}]"),
		} {
			server.call(t, tool, `{"body":`+c[2]+`}`)
			holds(t, server.log(), "Content-Type: "+c[3]+"\r")
		}
	}
}

func TestArgumentsHaveNamesThatModelsTake(t *testing.T) {
	server := serve(t, nil)
	long := strings.Repeat("n", 70)
	for _, c := range []struct{ names, want string }{
		{"DateCreated DateCreated< DateCreated> size>= id!=", "DateCreated DateCreated_lt DateCreated_gt size_gte id_ne"},
		{"$.xgafv $filter ids[] page[size] api-version a.b", "xgafv filter ids page_size api-version a.b"},
		{"$top top", "top_" + shortHash("query $top") + " top"},
		{"$sudo $body", "sudo_" + shortHash("query $sudo") + " body_" + shortHash("query $body")},
		{"名前", "_" + shortHash("query 名前")},
		{long, long[:55] + "_" + shortHash("query "+long)},
	} {
		var declared, sent []string
		for i, name := range strings.Fields(c.names) {
			declared = append(declared, fmt.Sprintf("{name: '%s', in: query, required: true}", name))
			sent = append(sent, fmt.Sprint(escape(name), "=", i))
		}
		var arguments rawjson.Object
		for i, name := range strings.Fields(c.want) {
			arguments = arguments.With(name, rawjson.Must(i))
		}
		tool := toolFor(t, v3, "get /r", "parameters: ["+strings.Join(declared, ", ")+"]")
		server.call(t, tool, string(arguments.JSON()))
		holds(t, server.log(), "?"+strings.Join(sent, "&")+"\n")
	}
	tool := toolFor(t, v3, "get /{a b}", "parameters: [{name: 'a b', in: query, description: Picks.}]")
	holds(t, string(tool), `"a_b":{"type":"string","description":"The API calls it a b."}`, `Picks.\n\nThe API calls it a b.`)
}

func answering(t *testing.T, status int, body string, headers ...string) rawjson.Object {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Add(pair[0], strings.ReplaceAll(pair[1], "HOST", r.Host))
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	return object(jsontext.Value(server.call(t, toolFor(t, v3, "get /r", ""), `{}`)))
}

func TestHeadersThatSayHowToGoOnAreInTheResult(t *testing.T) {
	const links = `<[address]/r?page=2>; rel=\"next\", </r?page=9>; rel=\"last\"`
	page := answering(t, 200, `[1]`, "Content-Type", jsonType, "Set-Cookie", "session=s", "X-RateLimit-Remaining", "9",
		"Link", `<http://HOST/v1/r?page=2>; rel="next"`, "Link", `</r?page=9>; rel="last"`)
	want := `{"content":[{"type":"text","text":"[1]"},{"type":"text","text":"Link: ` + links + `"}],` +
		`"structuredContent":{"items":[1],"behalf/headers":{"Link":"` + links + `"}}}`
	if got := string(page.JSON()); got != want {
		t.Errorf("got %s", got)
	}
	limited := answering(t, 429, "slow down", "Retry-After", "30", "X-RateLimit-Reset", "99")
	holds(t, string(limited.JSON()), `Too Many Requests\nslow down\nRetry-After: 30\nX-RateLimit-Reset: 99"}],"isError":true`)
	holds(t, string(answering(t, 503, "", "Retry-After", "5").JSON()), `Unavailable\nRetry-After: 5`)
	holds(t, string(answering(t, 201, "", "Location", "http://HOST/v1/r/7").JSON()), "Location: [address]/r/7")
	holds(t, string(answering(t, 200, "a,b", "X-Total-Count", "7\xff").JSON()), "X-Total-Count: 7", "!structured")
	holds(t, string(answering(t, 200, "{}", "Content-Type", jsonType, "Etag", "1").JSON()), "!"+headersKey)
}

func TestAnErrorPageIsToldInWords(t *testing.T) {
	const page = `<!DOCTYPE html><title>Oops</title><style>h1{}</style><h1>Oops</h1><script>go()</script><p>a &amp; b</p>`
	holds(t, string(answering(t, 502, page).JSON()), "HTTP 502", "see its log", `It says:\nOops\na & b"`, "!<")
	holds(t, string(answering(t, 400, page, "Content-Type", jsonType).JSON()), `a web page. It says:\nOops`, "!<")
	const xml = `<?xml version="1.0"?><Error><Code>NoSuchKey</Code></Error>`
	holds(t, string(answering(t, 404, xml).JSON()), "<Code>NoSuchKey</Code>")
	holds(t, Check([]byte(page)).Error(), "a web page, not an OpenAPI document", "!<")
}
