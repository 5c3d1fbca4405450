package redact_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/redact"
)

func checkJSON(t *testing.T, method func(jsontext.Value, *redact.Tally) jsontext.Value, cases map[string]string) {
	t.Helper()
	check(t, func(text string) string { return string(method(jsontext.Value(text), nil)) }, cases)
}

func TestJSON(t *testing.T) {
	checkJSON(t, compile(t, allKinds).JSON, map[string]string{
		`{ "a" : "\u00e9", "n": 1.50, "to" : [ "ana\u0040example.com" ] }`: "" +
			`{ "a" : "\u00e9", "n": 1.50, "to" : [ "<E>" ] }`,

		`{"card":` + visa + `,"float":` + visa + `.0}`:     `{"card":"<C>","float":"<C>"}`,
		`{"order_id":` + visa + `,"ids":["` + visa + `"]}`: "",

		`"{\"note\": \"hi\\nana@example.com\", \"n\": ` + visa + `}"`: `"{\"note\": \"hi\\n<E>\", \"n\": \"<C>\"}"`,

		`"{\"password\":1}\n{\"password\":2}\n"`: `"{\"password\":\"<S>\"}\n{\"password\":\"<S>\"}\n"`,

		`{"a@example.com":1,"b@example.com":2,"<E>":3}`: `{"<E>":1,"<E>(2)":2,"<E>(3)":3}`,

		`{"password":"x","credentials":{"pin":[1234],"set":true}}`: "" +
			`{"password":"<S>","credentials":{"pin":["<S>"],"set":true}}`,

		`[{"name":"API_KEY","value":"x"},{"name":"REGION","value":"eu"}]`: "" +
			`[{"name":"API_KEY","value":"<S>"},{"name":"REGION","value":"eu"}]`,

		`{"token":"[masked]","password":"","secret":null,"nextPageToken":"a","page_token":"b","key":"ABC-1"}`: "",
		`{"cut":"ana@example.com`: `"<S>"`,
	})
	checkJSON(t, compile(t, patterns(`\d+`)).JSON, map[string]string{
		`{"1":2,"3":"a4","id":5}`: `{"<P>":"<P>","<P>(2)":"a<P>","id":"<P>"}`,
	})
}

func TestWhatIsTooDeepIsHiddenWhole(t *testing.T) {
	set := compile(t, allKinds)
	nested := func(depth int) string {
		return strings.Repeat("[", depth) + `"\u0061na@example.com"` + strings.Repeat("]", depth)
	}
	quoted := `["ana@example.com"]`
	for range 12 {
		quoted = "[" + string(rawjson.String(quoted)) + "]"
	}
	for _, value := range []string{
		nested(900), nested(5000), nested(50_000), quoted, string(rawjson.String(nested(50_000))),
	} {
		got := set.JSON(jsontext.Value(value), nil)
		if !got.IsValid() || strings.Contains(string(got), "example") || string(set.JSON(got, nil)) != string(got) {
			t.Errorf("%d bytes became %.80s", len(value), got)
		}
	}
}

func blob(mimeType, text string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(masks.Replace(text)))
	return `{"content":[{"resource":{"blob":"` + encoded + `","mimeType":"` + mimeType + `"},"type":"resource"}]}`
}

// both marks with « » what a pattern must hide in a text whose other bytes must stay.
func both(texts ...string) map[string]string {
	cases := map[string]string{}
	for _, text := range texts {
		plain := strings.NewReplacer("«", "", "»", "").Replace(text)
		cases[plain] = strings.NewReplacer("«x»", "<P>", "«7»", `"<P>"`).Replace(text)
	}
	return cases
}

const (
	elicitation = `{"mode":"form","message":"«x»",
		"requestedSchema":{"type":"object","required":["password"],"properties":{
		"password":{"type":"string","format":"email","maxLength":9,"title":"«x»"},
		"type":{"type":"array","items":{"anyOf":[{"const":"«x»"}]},"default":["«x»"]}}}}`
	sampling = `{"maxTokens":9,"temperature":0.5,"systemPrompt":"«x»","includeContext":"none",
		"toolChoice":{"mode":"auto"},
		"modelPreferences":{"hints":[{"name":"small"}],"costPriority":1},
		"tools":[{"name":"a","inputSchema":{"type":"object"}}],
		"messages":[{"role":"user","content":{"type":"text","text":"«x»"}},{"role":"assistant","content":[
		{"type":"tool_use","id":"c1","name":"a","input":{"«x»":«7»}},
		{"type":"tool_result","toolUseId":"c1","content":[{"type":"image","data":"abc1AAAA"}]}]}]}`
)

func TestTheProtocolsStructureStays(t *testing.T) {
	for _, set := range []*redact.Set{compile(t, allKinds, patterns(`[a-z]+`, `\d+`)), redact.Everything()} {
		checkJSON(t, set.Result, both(
			`{"content":[{"type":"text","text":"«x»","data":"«x»",
				"annotations":{"audience":["user"],"priority":1,"lastModified":"2030-01-15"}},
				{"data":"abc1AAAA","type":"image","mimeType":"image/png"},{"type":"audio","data":"abc1AAAA"},
				{"type":"resource_link","uri":"«x»","name":"«x»","description":"«x»","size":12},
				{"type":"resource","resource":{"uri":"«x»","text":"«x»","mimeType":"text/plain"}}],
				"structuredContent":{"«x»":«7»},"isError":false,"resultType":"complete","other":{"«x»":"«x»"},
				"_meta":{"«x»":"«x»","io.modelcontextprotocol/serverInfo":{"name":"«x»"}}}`,
			`{"resultType":"input_required","requestState":"abc1","inputRequests":{
				"q1":{"method":"elicitation/create","params":`+elicitation+`},
				"q2":{"method":"sampling/createMessage","params":`+sampling+`}}}`,
			blob("application/pdf", "abc\x00"),
		))
		checkJSON(t, set.Params, both(elicitation, sampling,
			`{"level":"info","logger":"«x»","data":{"«x»":«7»}}`))
	}
}

func TestResultHidesWhatOnlyLooksLikeStructure(t *testing.T) {
	checkJSON(t, compile(t, allKinds).Result, map[string]string{
		`{"structuredContent":{"type":"a@example.com","data":"a@example.com"}}`: "" +
			`{"structuredContent":{"type":"<E>","data":"<E>"}}`,

		blob("text/csv; charset=utf-8", "1,ana@example.com"): blob("text/csv; charset=utf-8", "1,<E>"),

		blob("application/ld+json", `{"password":1}`): blob("application/ld+json", `{"password":"<S>"}`),

		blob("", "ana@example.com"):               blob("", "<E>"),
		blob("image/png", "\x00 ana@example.com"): "",

		blob("application/octet-stream", "caf\xe9 ana@example.com"): blob("application/octet-stream", "caf\xe9 <E>"),

		`{"content":[{"type":"image","mimeType":"image/svg+xml","data":"PHQ+YUBiLm9yZzwvdD4="}]}`: "" +
			`{"content":[{"type":"image","mimeType":"image/svg+xml","data":"PHQ+W3JlZGFjdGVkOmVtYWlsXTwvdD4="}]}`,

		`{"content":[`: `{"content":[{"type":"text","text":"<S>"}]}`,
	})
}

func TestFindMask(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"a":"[x]","b":{"c":["see <E> and <C>"]}}`:        "b <E>",
		`{"a":"\u005Bredacted\u003acard\u005d","b":"<E>"}`: "a <C>",
		`{"a":{"<P>(2)":1}}`:                               "a <P>",
		`{"<I>":1}`:                                        "<I> <I>",
		`{"a":"{\"b\":\"\\u005bredacted:credential]\"}"}`:  "a <S>",
		`{"a":"[redacted] [redacted:name] [MASKED]"}`:      " ",
	} {
		argument, mask := redact.FindMask(jsontext.Value(masks.Replace(arguments)))
		if got := argument + " " + mask; got != masks.Replace(want) {
			t.Errorf("%s: got %q", arguments, got)
		}
	}
	if argument, mask := redact.FindMask([]byte(`{"a":"[masked]"}`)); argument != "a" || mask != "[masked]" {
		t.Errorf("got %q in %q", mask, argument)
	}
	clean := jsontext.Value(`{"a":"` + strings.Repeat(`[redacted \u005b\u0072 [m\n`, 1000) + `"}`)
	if allocations := testing.AllocsPerRun(5, func() { redact.FindMask(clean) }); allocations > 0 {
		t.Errorf("%v allocations without a mask", allocations)
	}
}

func TestATextInBase64IsReadWhereverItStands(t *testing.T) {
	file := func(encoding *base64.Encoding, text string) string {
		encoded := encoding.EncodeToString([]byte(masks.Replace(text)))
		return `{"structuredContent":{"content":"` + encoded + `"}}`
	}
	std, url := base64.StdEncoding, base64.URLEncoding
	const inLines = `{"structuredContent":{"content":"dG8gYW5hQGV4\nYW1wbGUuY29t\n"}}`
	checkJSON(t, compile(t, allKinds).Result, map[string]string{
		file(std, "to ana@example.com"):     file(std, "to <E>"),
		file(url, "??? ana@example.com"):    file(url, "??? <E>"),
		file(std, `{"password":"hunter2"}`): file(std, `{"password":"<S>"}`),
		inLines:                             file(std, "to <E>"),
		file(std, "nothing to hide here"):   "",
		file(std, "\x00 ana@example.com"):   "",
	})
}

func TestAMaskIsFoundInBase64(t *testing.T) {
	for _, mask := range strings.Fields(masks.Replace("<S> <C> <I> <E> <P> [masked]")) {
		for _, before := range []string{"", "a", "é", "abc"} {
			for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
				arguments := `{"path":"a","content":"` + encoding.EncodeToString([]byte(before+mask+before)) + `"}`
				if argument, found := redact.FindMask([]byte(arguments)); argument != "content" || found != mask {
					t.Errorf("%s: got %q in %q", arguments, found, argument)
				}
			}
		}
	}
	innocent := base64.StdEncoding.EncodeToString([]byte("[redacted] [redacted:name] masked"))
	if _, found := redact.FindMask([]byte(`{"a":"` + innocent + `"}`)); found != "" {
		t.Errorf("got %q", found)
	}
}
