package httpargs

import (
	"bytes"
	"encoding/base64"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

var headerToken = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

// eachMarked visits the properties, at any depth, that are mirrored in a header. The value of an absent one is nil.
func eachMarked(schema, value jsontext.Value, visit func(header string, value jsontext.Value)) {
	var node struct {
		Header     string                    `json:"x-mcp-header"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	if !bytes.Contains(schema, []byte("x-mcp-header")) || json.Unmarshal(schema, &node, rawjson.Lenient) != nil {
		return
	}
	if headerToken.MatchString(node.Header) {
		visit("Mcp-Param-"+node.Header, value)
	}
	var members map[string]jsontext.Value
	if len(node.Properties) > 0 {
		_ = json.Unmarshal(value, &members, rawjson.Lenient) // anything but an object has none
	}
	for name, property := range node.Properties {
		eachMarked(property, members[name], visit)
	}
}

// Mirror sets the Mcp-Param-* header of each marked argument. What cannot be mirrored is left for the upstream to refuse.
func Mirror(schema, arguments jsontext.Value, set func(header, value string)) {
	eachMarked(schema, arguments, func(name string, value jsontext.Value) {
		if text, ok := primitiveText(value); ok {
			set(name, HeaderValue(text))
		}
	})
}

// Headers returns the values that a request has under a header's name.
type Headers func(name string) []string

// Mismatch names an Mcp-Param-* header that does not say what its argument says, or returns "".
func Mismatch(headers Headers, schema, arguments jsontext.Value) (wrong string) {
	eachMarked(schema, arguments, func(name string, value jsontext.Value) {
		sent := headers(name)
		text, mirrored := primitiveText(value)
		if mirrored && (len(sent) != 1 || !says(sent[0], text)) || (value == nil || value.Kind() == 'n') && len(sent) > 0 {
			wrong = name
		}
	})
	return wrong
}

// says allows for a client that wraps more in Base64 than it must.
func says(sent, text string) bool { return sent == HeaderValue(text) || sent == wrapped(text) }

func primitiveText(value jsontext.Value) (string, bool) {
	switch value.Kind() {
	case '"':
		var text string
		err := json.Unmarshal(value, &text, rawjson.Lenient)
		return text, err == nil
	case 't', 'f':
		return string(value), true
	case '0':
		if !bytes.ContainsAny(value, ".eE") {
			return string(value), true
		}
		n, err := strconv.ParseFloat(string(value), 64)
		return strconv.FormatFloat(n, 'f', -1, 64), err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53
	default:
		return "", false
	}
}

const base64Prefix, base64Suffix = "=?base64?", "?="

func wrapped(text string) string {
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(text)) + base64Suffix
}

// HeaderValue wraps text in Base64 if a header could not carry it unchanged.
func HeaderValue(text string) string {
	plain := strings.TrimSpace(text) == text &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) &&
		(!strings.HasPrefix(text, base64Prefix) || !strings.HasSuffix(text, base64Suffix))
	if plain {
		return text
	}
	return wrapped(text)
}
