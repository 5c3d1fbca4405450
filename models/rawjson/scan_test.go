package rawjson

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// plainReplace is Replace by a decoder.
func plainReplace(value jsontext.Value, fn func(key string, token jsontext.Value) jsontext.Value) jsontext.Value {
	decoder := read(value, Lenient)
	defer decoder.release()
	var out []byte
	copied, key := 0, ""
	for {
		container, length := decoder.StackIndex(decoder.StackDepth())
		token, replacement, err := offerNext(&decoder.Decoder, key, fn)
		if err != nil {
			break
		}
		key = ""
		if container == '{' && length%2 == 0 && token.Kind() == '"' {
			name, _ := jsontext.AppendUnquote(nil, token) // bytes that are not UTF-8 become U+FFFD
			key = string(name)
		}
		if replacement != nil {
			end := int(decoder.InputOffset())
			out = append(append(out, value[copied:end-len(token)]...), replacement...)
			copied = end
		}
	}
	if out == nil {
		return value
	}
	return append(out, value[copied:]...)
}

// offerNext reads one token, or a whole object or array if fn replaces it.
func offerNext(
	decoder *jsontext.Decoder, key string, fn func(string, jsontext.Value) jsontext.Value,
) (token, replacement jsontext.Value, err error) {
	switch kind := decoder.PeekKind(); kind {
	case '{', '[':
		if replacement = fn(key, jsontext.Value{byte(kind)}); replacement != nil {
			token, err = decoder.ReadValue()
			return token, replacement, err
		}
		fallthrough
	case '}', ']':
		_, err = decoder.ReadToken()
		return nil, nil, err
	}
	if token, err = decoder.ReadValue(); err != nil {
		return nil, nil, err
	}
	return token, fn(key, token), nil
}

// plainChildren splits an object or an array by a decoder.
func plainChildren(value jsontext.Value) (children Object, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), Lenient)
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() != value.Kind()+2 {
		var child Member
		if value.Kind() == '{' {
			token, err := decoder.ReadToken()
			if err != nil {
				return children, err
			}
			child.Key = token.String()
		}
		if child.Value, err = decoder.ReadValue(); err != nil {
			return children, err
		}
		children = append(children, child)
	}
	return children, nil
}

func same[T any](t *testing.T, what string, text []byte, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s of %.300q: got %.300q, want %.300q", what, text, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func compareWithDecoder(t *testing.T, text jsontext.Value) {
	same(t, "validity", text, isValid(text), text.IsValid(Lenient))
	quoted, _ := jsontext.AppendQuote(nil, text)
	same(t, "AppendQuote", text, string(AppendQuote(nil, text)), string(quoted))

	var unquoter Unquoter
	replaced := func(replace func(jsontext.Value, func(string, jsontext.Value) jsontext.Value) jsontext.Value) []string {
		var offers []string
		out := replace(text, func(key string, token jsontext.Value) jsontext.Value {
			if token.Kind() == '"' {
				same(t, "the text", token, string(unquoter.Text(token)), Plain(token))
			}
			offers = append(offers, key, string(token))
			if key == "a" || string(token) == `"b"` {
				return jsontext.Value(`"x"`)
			}
			return nil
		})
		if !text.IsValid(Lenient) {
			offers = nil // a decoder also offers a bracket that stands where a key should
		}
		return append(offers, string(out))
	}
	same(t, "Replace", text, replaced(Replace), replaced(plainReplace))
	if kind := text.Kind(); kind == '{' || kind == '[' {
		compareChildren(t, text)
	}
}

func compareChildren(t *testing.T, text jsontext.Value) {
	want, fault := plainChildren(text)
	var children Object
	for key, value := range Children(text) {
		children = append(children, Member{key, value})
	}
	same(t, "Children", text, children, want)
	var lengths []int
	if text.Kind() == '[' {
		if fault == nil {
			lengths = []int{len(want)}
		}
		same(t, "ListLengths", text, ListLengths(text), lengths)
		return
	}
	object, err := ParseObject(text)
	same(t, "ParseObject", text, object, want)
	same(t, "a fault", text, err != nil, fault != nil)
	same(t, "Pieces", text, string(slices.Concat(object.Pieces()...)), string(object.JSON()))
	var wantInner Object
	for _, member := range want {
		if member.Key == "a" {
			wantInner, _ = ParseObject(member.Value)
		}
		if member.Value.Kind() == '[' && fault == nil {
			lengths = append(lengths, Length(member.Value))
		}
	}
	same(t, "ListLengths", text, ListLengths(text), lengths)
	envelope, inner, err := ParseEnvelope(text, "a")
	same(t, "a whole envelope", text, err == nil, text.IsValid(Lenient))
	if err == nil {
		same(t, "ParseEnvelope", text, []Object{envelope, inner}, []Object{want, wantInner})
	}
}

var (
	stringParts = []string{
		"a", "b", "some longer text", " ", "!#]", "é", "東京", "\x7f", "\xff", "\xe6\x9d", `\"`, `\\`, `\/`,
		`\n`, `\b`, `\u0061`, `\u00E9`, `\u0000`, `\ufffd`, `\ud83d\ude00`, `\ud83d`, `\ude00`,
	}
	scalars = strings.Fields("true false null 0 -0 12 1.5 -1e9 2E+03 0.0e-1")
	faults  = strings.Split("{ } [ ] , : \" \\ \\u12 \\x . e - + 0 tru \n \x00 \x1f \v", " ")
)

func randomJSON(random *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	text := func() string {
		quoted := `"`
		for range random.IntN(2) * random.IntN(8) {
			quoted += pick(stringParts...)
		}
		return quoted + pick("", "a", "b") + `"`
	}
	kind := random.IntN(4)
	switch {
	case kind < 2 && depth < 4:
	case kind == 2:
		return pick(scalars...)
	default:
		return text()
	}
	children := make([]string, random.IntN(4))
	for i := range children {
		children[i] = pick("", "", " ", "\r\n\t") + randomJSON(random, depth+1) + pick("", " ")
		if kind == 0 {
			children[i] = text() + pick(":", " :") + children[i]
		}
	}
	return "{["[kind:kind+1] + strings.Join(children, ",") + "}]"[kind:kind+1]
}

func TestScanningAgreesWithADecoder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 30_000 {
		text := randomJSON(random, 0)
		switch at := random.IntN(len(text) + 1); random.IntN(6) {
		case 0:
			text = text[:at] + faults[random.IntN(len(faults))] + text[at:]
		case 1:
			text = text[:at] + text[min(len(text), at+1):]
		case 2:
			text += "\n" + randomJSON(random, 0)
		}
		compareWithDecoder(t, jsontext.Value(text))
	}
	for _, depth := range []int{maxNesting - 1, maxNesting} {
		compareWithDecoder(t, jsontext.Value(`{"c":`+strings.Repeat("[", depth)+`"b"`+strings.Repeat("]", depth)+"}"))
	}
}

func FuzzScanningAgreesWithADecoder(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text []byte) { compareWithDecoder(t, text) })
}
