package openapi

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const v32 = "openapi: 3.2.0"

func TestTheMethodsOfOpenAPI32(t *testing.T) {
	const paths = `
paths:
  /r:
    get: {}
    query: {requestBody: {content: {application/json: {}}}}
    additionalOperations: {PURGE: {}, Link: {operationId: link}, post: {}, CONNECT: {}, track: {}, "A B": {}}`
	if got := namesOf(load(t, v3+paths, Options{})); got != "get_r" {
		t.Errorf("3.1 has no such fields, but got %s", got)
	}
	tools := load(t, v32+paths, Options{})
	holds(t, namesOf(tools), "get_r query_r purge_r link post_r connect_r track_r a_b_r")
	holds(t, string(tools[1]), `"readOnlyHint":true`)
	holds(t, string(tools[2]), `"destructiveHint":true`)
	for i, reason := range []string{"cannot be a method", "tunnel", "echo", "cannot be a method"} {
		holds(t, object(tools[4+i]).Text("behalf/problem"), reason)
	}
	server := serve(t, nil)
	server.call(t, tools[1], `{"body":{"q":1}}`)
	server.call(t, tools[2], `{}`)
	server.call(t, tools[3], `{}`)
	holds(t, server.log(), "QUERY /v1/r\n", `<{"q":1}>`, "PURGE /v1/r\n", "Link /v1/r\n")
}

func TestAQueryFollowsRedirects(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/old":
			http.Redirect(w, r, "/v1/new", http.StatusPermanentRedirect)
		case "/v1/new":
			http.Redirect(w, r, "/v1/result", http.StatusSeeOther)
		}
	})
	holds(t, server.call(t, toolFor(t, v32, "query /old", bodyOf(jsonType, "")), `{"body":7}`), "HTTP 200")
	sent := server.log()
	holds(t, sent, "QUERY /v1/new\n", "GET /v1/result\n")
	if strings.Count(sent, "<7>") != 2 {
		t.Errorf("sent %s", sent)
	}
}

func wholeQueryOf(mediaType, media string) string {
	return "parameters: [{name: q, in: querystring, content: {'" + mediaType + "': {" + media + "}}}]"
}

func TestTheParametersOfOpenAPI32(t *testing.T) {
	server := serve(t, nil)
	form := wholeQueryOf(formType, "schema: {required: [sudo], properties: {a: {}, key: {}, d: {}, sudo: {}}}, encoding: {d: {style: deepObject}}")
	const cookie = "parameters: [{name: q, in: cookie, style: cookie, schema: {properties: {a: {}, b: {}}}}]"
	const nothing = "!GET"
	for _, c := range [][4]string{
		{form, "", `{"a":"x + y","d":{"k":[1]}}`, "/r?a=x%20%2B%20y&d%5Bk%5D%5B0%5D=1\n"},
		{form, "?key=k", `{"a":1}`, "/r?key=k&a=1\n"},
		{form, "?key=k", `{"key":"mine"}`, nothing},
		{form, "", `{"sudo":"root"}`, nothing},
		{form, "", `{"other":1}`, nothing},
		{wholeQueryOf(formType, ""), "", `{"other":1}`, "/r?other=1\n"},
		{wholeQueryOf(formType, ""), "", `{"SUDO[]":1}`, nothing},
		{wholeQueryOf(jsonType, ""), "", `{"n": [1,2]}`, "/r?%7B%22n%22%3A%5B1%2C2%5D%7D\n"},
		{wholeQueryOf(jsonType, ""), "?key=k", `{}`, nothing},
		{wholeQueryOf("application/jsonpath", ""), "", `"$.a&sudo=1"`, "/r?%24.a%26sudo%3D1\n"},
		{wholeQueryOf("text/plain", ""), "", `"sudo"`, nothing},
		{cookie, "", `"a%20b/c="`, "Cookie: q=a%20b/c=\r"},
		{cookie, "", `{"a":1,"b":2}`, "Cookie: a=1; b=2\r"},
		{cookie, "", `"a; admin=1"`, nothing},
		{cookie, "", `"\"open"`, nothing},
	} {
		tool, target, arguments := toolFor(t, v32, "get /r", c[0]), server.target(), `{"q":`+c[2]+`}`
		target.URL += c[1]
		must(t, check(tool, arguments))
		result, err := Call(t.Context(), target, tool, jsontext.Value(arguments))
		must(t, err)
		holds(t, server.log(), c[3])
		if refused := strings.Contains(string(result), "Nothing was sent"); refused != (c[3] == nothing) {
			t.Errorf("%s gave %s", arguments, result)
		}
	}
	for parameters, want := range map[string]string{
		"{name: q, in: querystring}":                                         `needs "content"`,
		"{in: querystring, content: {text/plain: {}}}, {name: a, in: query}": "cannot stand beside",
	} {
		tools := load(t, v32+"\npaths: {/r: {get: {parameters: ["+parameters+"]}}}", Options{})
		holds(t, object(tools[0]).Text("behalf/problem"), want)
	}
}

func TestASequenceIsGivenAsAnArray(t *testing.T) {
	server := serve(t, nil)
	for mediaType, want := range map[string]string{
		"application/jsonl":        "<{\"a\":1}\n{\"a\":2.0}\n>",
		"application/x-ndjson":     "<{\"a\":1}\n{\"a\":2.0}\n>",
		"application/geo+json-seq": "<\x1e{\"a\":1}\n\x1e{\"a\":2.0}\n>",
	} {
		for _, media := range []string{"itemSchema: {required: [a]}", "schema: {items: {required: [a]}}"} {
			tool := toolFor(t, v32, "post /r", bodyOf(mediaType, media))
			server.call(t, tool, "{\"body\":[{\"a\":\n1},{\"a\":2.0}]}")
			holds(t, server.log(), want, "Type: "+mediaType)
			if check(tool, `{"body":[{}]}`) == nil {
				t.Errorf("%s does not hold for an item", media)
			}
		}
		holds(t, string(answering(t, 200, "1\n2\n", "Content-Type", mediaType).JSON()), `"text":"1\n2\n"`)
	}
	for version, media := range map[string]string{v3: "schema: {type: array}", v32: "schema: {type: string}"} {
		server.call(t, toolFor(t, version, "post /r", bodyOf("application/x-ndjson", media)), `{"body":"1\n"}`)
		holds(t, server.log(), "<1\n>")
	}
}

func TestADocumentMayReferToItselfByName(t *testing.T) {
	const components = "\ncomponents: {schemas: {N: {type: integer}}, mediaTypes: {M: {schema: {$ref: '#/components/schemas/N'}}}}"
	for _, c := range []struct {
		self, document string
		isItself       bool
	}{
		{"https://api.test/v1/doc", "https://api.test/v1/doc", true},
		{"https://api.test/v1/doc", "../v1/doc", true},
		{"specs/doc", "doc", true},
		{"urn:example:doc", "urn:example:doc", true},
		{"https://api.test/v1/doc", "other", false},
		{"https://api.test/v1/doc", "https://other.test/v1/doc", false},
		{"", "doc", false},
	} {
		media := "{application/json: {$ref: '" + c.document + "#/components/mediaTypes/M'}}"
		tool := load(t, v32+"\n$self: '"+c.self+"'"+components+
			"\npaths: {/r: {post: {parameters: [{name: p, in: query, content: "+media+"}], requestBody: {content: "+media+"}}}}", Options{})[0]
		if !c.isItself {
			holds(t, string(tool), "leads outside the document")
			continue
		}
		must(t, check(tool, `{"p":1,"body":2}`))
		if check(tool, `{"p":"a"}`) == nil || check(tool, `{"body":"a"}`) == nil {
			t.Errorf("%+v: the schema does not hold in %s", c, tool)
		}
	}
}
