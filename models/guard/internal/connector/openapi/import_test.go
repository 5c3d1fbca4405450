package openapi

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if lacked, negated := strings.CutPrefix(part, "!"); strings.Contains(text, lacked) == negated {
			t.Errorf("want %s in\n%s", part, text)
		}
	}
}

func object(value jsontext.Value) rawjson.Object {
	o, _ := rawjson.ParseObject(value)
	return o
}

func load(t testing.TB, document string, o Options) []jsontext.Value {
	t.Helper()
	tools, err := Import([]byte(document), o)
	must(t, err)
	return tools
}

func namesOf(tools []jsontext.Value) string {
	var names []string
	for _, tool := range tools {
		names = append(names, object(tool).Text("name"))
	}
	return strings.Join(names, " ")
}

func check(tool jsontext.Value, arguments string) error {
	_, _, err := policy.NewSchema(object(tool).Get("inputSchema")).Check(jsontext.Value(arguments), false)
	return err
}

const shelves = `openapi: 3.0.3
x-id: &id {name: id, in: path, required: true, schema: {type: integer, maximum: 9007199254740993}}
paths:
  /shelves/{id}:
    parameters: [*id]
    get: {summary: Café shelf, tags: [Shelves], responses: {200: {$ref: '#/nowhere'}}}
    delete: {operationId: dropShelf, tags: [Admin]}
    put:
      operationId: putShelf
      tags: [Shelves]
      parameters:
        - {<<: *id, in: query, required: false}
        - {name: body, in: query}
        - {name: Sudo, in: query}
        - {name: X-Forwarded-For, in: header}
      requestBody: {content: {application/xml: {}, application/json: {schema: {$ref: '#/components/schemas/Shelf'}}}}
components:
  schemas:
    Unused: {type: string}
    Shelf:
      type: object
      required: [serial, width]
      properties:
        serial: {type: string, readOnly: true}
        width: {type: number, minimum: 0, exclusiveMinimum: true}
        code: {type: string, format: password, writeOnly: true, pattern: '(?<=a)('}
        size: {type: string, enum: [1.10, wide], nullable: true}
        above: {$ref: '#/components/schemas/Shelf', nullable: true}
        thing: {$ref: '#/components/schemas/Thing'}
    Thing: {required: [kind], discriminator: {propertyName: kind}, oneOf: [{$ref: '#/components/schemas/Book'}]}
    Book: {allOf: [{$ref: '#/components/schemas/Thing'}, {properties: {pages: {type: integer}}}]}
`

func TestOperationsBecomeTools(t *testing.T) {
	tools := load(t, shelves, Options{Blocked: []string{"SUDO"}})
	holds(t, namesOf(tools), "get_shelves_by_id putShelf dropShelf")
	holds(t, string(tools[0]), `"readOnlyHint":true`, `"title":"Café shelf"`, `"behalf/tags":["Shelves"]`, "!$defs", "!outputSchema")
	holds(t, string(tools[1]), `"readOnlyHint":false,"destructiveHint":false`, `"format":"password","writeOnly":true`, "!Unused", "!Sudo", "!Forwarded", "!pattern")
	holds(t, string(tools[2]), `"destructiveHint":true`)
	for arguments, valid := range map[string]bool{
		`{"id":9007199254740993,"id_query":1,"body_query":"x"}`: true,
		`{"id":9007199254740994}`:                               false,
		`{}`:                                                    false,
		`{"id":1,"sudo":"root"}`:                                false,
		`{"id":1,"body":{"width":0}}`:                           false,
		`{"id":1,"body":{"width":1,"size":null,"above":{"width":2,"size":"1.10","above":null}}}`: true,
		`{"id":1,"body":{"width":1,"above":{}}}`:                                                 false,
		`{"id":1,"body":{"width":1,"thing":{"kind":"Book","pages":3}}}`:                          true,
		`{"id":1,"body":{"width":1,"thing":{"kind":"Book","pages":"3"}}}`:                        false,
	} {
		if err := check(tools[1], arguments); (err == nil) != valid {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}

func TestPicking(t *testing.T) {
	for want, o := range map[string]Options{
		"get_shelves_by_id putShelf": {Tags: []string{"shelves", "other"}},
		"get_shelves_by_id":          {Search: "CAFÉ"},
		"dropShelf":                  {Tags: []string{"admin"}, Search: "/shelves/"},
		"":                           {Tags: []string{"admin"}, Search: "put"},
	} {
		if got := namesOf(load(t, shelves, o)); got != want {
			t.Errorf("%+v picks %q", o, got)
		}
	}
}

func TestTwinNamesIgnoreOrder(t *testing.T) {
	a, b := "  /a: {get: {operationId: list}}\n", "  /b: {get: {operationId: list}}\n"
	one, other := load(t, "openapi: 3.1.0\npaths:\n"+a+b, Options{}), load(t, "openapi: 3.1.0\npaths:\n"+b+a, Options{})
	slices.Reverse(other)
	if namesOf(one) != namesOf(other) || namesOf(one[:1]) == namesOf(one[1:]) {
		t.Errorf("%s, then %s", namesOf(one), namesOf(other))
	}
}

func TestEncodings(t *testing.T) {
	for _, document := range []string{shelves, "{\n\t\"swagger\": \"2.0\",\n\t\"paths\": {\"\\/a\": {\"get\": {\"summary\": \"é\"}}}\n}\n"} {
		want := rawjson.Array(load(t, document, Options{}))
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(document)
		must(t, err)
		for _, variant := range []string{"\uFEFF" + document, wide, strings.ReplaceAll(document, "\n", "\r\n")} {
			holds(t, string(rawjson.Array(load(t, variant, Options{}))), string(want), "!behalf/problem")
		}
	}
}

func TestUnreadableDocuments(t *testing.T) {
	bomb := "openapi: 3.0.0\na0: &a0 [x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for document, want := range map[string]string{
		"":                     "empty",
		"<html>Sign in</html>": "not an OpenAPI document",
		"openapi: 4.0.0":       `"4.0.0"`,
		"openapi: 3.0.0":       "no operations",
		"{\n\"a\": 1,\n}":      "not valid JSON: line",
		"a: 1\nb: c: d":        "line 2",
		"a: 1\nb: caf\xe9":     "line 2 is not UTF-8",
		"```yaml\na: 1\n```":   "code fence",
		"// note\n{}":          "not valid JSON: line 1",
		"a: &a [*a]":           "contains itself",
		"a: 1\n---\nb: 2":      "line 2: a second document",
		"a:\n\tb: 1":           "line 2 is indented with a tab",
		"a:\u00a01\nb: 2":      "line 1 has a no-break space",
		"openapi: 3.0.0\npaths:\n  /a: {}\n  /a: {}": `line 4: the key "/a" is repeated`,
		`{"a":` + strings.Repeat("[", 500):           "nests deeper",
		bomb:                                         "aliases expand",
	} {
		_, err := Import([]byte(document), Options{})
		holds(t, fmt.Sprint(err), want)
	}
}

func TestAProblemSinksOneOperation(t *testing.T) {
	schemas := "components:\n  schemas:\n    Self: {allOf: [{$ref: '#/components/schemas/Self'}]}\n    s0: {}\n"
	for i := range 30 {
		schemas += fmt.Sprintf("    s%d: {allOf: [{$ref: '#/components/schemas/s%d'}, {$ref: '#/components/schemas/s%[2]d'}]}\n", i+1, i)
	}
	schemas += "    Wide: {prefixItems: [" + strings.Repeat("{},", maxSubschemas) + "]}\n"
	server := serve(t, nil)
	file := filepath.Join(t.TempDir(), "schema.json")
	must(t, os.WriteFile(file, []byte(`{}`), 0o600))
	with := func(ref string) string {
		return "/a: {post: {requestBody: {content: {application/json: {schema: {properties: {p: {$ref: '" + ref + "'}}}}}}}}"
	}
	for path, want := range map[string]string{
		with(server.URL + "/s.json"):      "outside the document",
		with("file://" + file):            "outside the document",
		with("#/components/schemas/Wide"): "5000 parts",
		with("#/missing"):                 "names nothing",
		with("#/components/schemas/Self"): "defined as itself",
		with("#/components/schemas/s30"):  "combines more than",
		"/a: {$ref: other.yaml}":          "outside the document",
		"'/a/{sudo}': {get: {}}":          "blocked",
		"/a/../b: {get: {}}":              "dot segment",
		"'@host/a': {get: {}}":            "must start with /",
		"/a: {trace: {}}":                 "credentials",
		"/a: {get: {parameters: [{name: p, in: query, style: matrix}]}}": "style",
		"/a: {post: {requestBody: {content: {multipart/mixed: {}}}}}":    "cannot be sent",
	} {
		tools := load(t, "openapi: 3.0.0\npaths:\n  "+path+"\n  /fine: {get: {}}\n"+schemas, Options{Blocked: []string{"sudo"}})
		holds(t, string(tools[0]), "behalf/problem", want, "!inputSchema")
		must(t, check(tools[1], `{}`))
	}
	holds(t, server.log(), "!GET")
}

func TestDocumentsInAFolder(t *testing.T) {
	dir := os.Getenv("BEHALF_TEST_OPENAPI_DIR")
	if dir == "" {
		t.Skip("BEHALF_TEST_OPENAPI_DIR is not set")
	}
	files, err := os.ReadDir(dir)
	must(t, err)
	files = slices.DeleteFunc(files, func(f os.DirEntry) bool {
		return !slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(f.Name()))
	})
	if len(files) == 0 {
		t.Fatal("it holds no documents")
	}
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			document, err := os.ReadFile(filepath.Join(dir, file.Name()))
			must(t, err)
			start := time.Now()
			tools := load(t, string(document), Options{})
			t.Logf("%d tools, %d bytes, %s", len(tools), len(rawjson.Array(tools)), time.Since(start))
			for _, tool := range tools {
				holds(t, string(tool), "!behalf/problem")
			}
		})
	}
}

func FuzzImport(f *testing.F) {
	f.Add([]byte(shelves))
	f.Add([]byte(styled))
	f.Add([]byte("swagger: '2.0'\npaths: {/a: {$ref: '#/paths/~1a'}, /b: {put: &p {operationId: A, parameters: [{name: f, in: formData, type: file}]}, get: {<<: *p, operationId: a}}}"))
	f.Add([]byte("openapi: 3.0.0\npaths: {/a: {post: {requestBody: {content: {application/json: {schema: {nullable: true, allOf: [{maximum: 0x10, exclusiveMaximum: true}], enum: [.inf, ~]}}}}}}}"))
	f.Add([]byte(`{"swagger":"2.0","paths":{"/a/{b}":{"post":{"parameters":[{"name":"f","in":"formData","type":"file"},{"name":"q","in":"query","type":"array","items":{"$ref":"#/paths"}}]}}}}`))
	f.Fuzz(func(t *testing.T, document []byte) {
		tools, _ := Import(document, Options{Blocked: []string{"sudo"}})
		seen := map[string]bool{}
		for _, tool := range tools {
			d := object(tool)
			if !tool.IsValid() || d.Text("name") == "" || seen[d.Text("name")] {
				t.Fatalf("%s", tool)
			}
			if seen[d.Text("name")] = true; d.Text("behalf/problem") == "" {
				must(t, policy.NewSchema(d.Get("inputSchema")).Err())
			}
		}
	})
}
