package upstream

import (
	"bytes"
	"encoding/base64"
	"maps"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	headerSession = "Mcp-Session-Id"
	headerVersion = "Mcp-Protocol-Version"
)

// baseHeader holds what every request carries. Configured headers cannot replace the protocol's.
func baseHeader(u *url.URL, configured map[string]string) http.Header {
	header := http.Header{"User-Agent": {"behalf"}}
	if u.User != nil {
		password, _ := u.User.Password()
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for name, value := range configured {
		header.Set(name, value)
	}
	header.Del(headerSession)
	header.Del(headerVersion)
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	return header
}

func (h *httpTransport) dialectHeader(d dialect) http.Header {
	header := maps.Clone(h.header)
	if d.version != "" {
		header.Set(headerVersion, d.version)
	}
	if d.session != "" {
		header.Set(headerSession, d.session)
	}
	return header
}

func (h *httpTransport) requestHeader(r *request) http.Header {
	header := h.dialectHeader(r.dialect)
	if !r.modern() {
		return header
	}
	header.Set("Mcp-Method", r.method)
	if r.call != nil {
		header.Set("Mcp-Name", headerValue(r.call.Tool))
		// What cannot be mirrored is left for the upstream to refuse.
		eachMarked(r.call.InputSchema, r.call.Arguments, func(name string, value jsontext.Value) {
			if text, ok := primitiveText(value); ok {
				header.Set(name, headerValue(text))
			}
		})
	}
	return header
}

var headerToken = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

// eachMarked visits the properties, at any depth, that are mirrored in a header. The value of an absent one is nil.
func eachMarked(schema, value jsontext.Value, visit func(header string, value jsontext.Value)) {
	var node struct {
		Header     string                    `json:"x-mcp-header"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	if !bytes.Contains(schema, []byte("x-mcp-header")) || json.Unmarshal(schema, &node, lenient) != nil {
		return
	}
	if headerToken.MatchString(node.Header) {
		visit("Mcp-Param-"+node.Header, value)
	}
	var members map[string]jsontext.Value
	if len(node.Properties) > 0 {
		_ = json.Unmarshal(value, &members, lenient) // anything but an object has none
	}
	for name, property := range node.Properties {
		eachMarked(property, members[name], visit)
	}
}

// Mismatch names an Mcp-Param-* header that does not say what its argument says, or returns "".
func Mismatch(header http.Header, schema, arguments jsontext.Value) (wrong string) {
	eachMarked(schema, arguments, func(name string, value jsontext.Value) {
		sent := header.Values(name)
		text, mirrored := primitiveText(value)
		if mirrored && (len(sent) != 1 || !says(sent[0], text)) || (value == nil || value.Kind() == 'n') && len(sent) > 0 {
			wrong = name
		}
	})
	return wrong
}

// says allows for a client that wraps more in Base64 than it must.
func says(sent, text string) bool { return sent == headerValue(text) || sent == wrapped(text) }

func primitiveText(value jsontext.Value) (string, bool) {
	switch value.Kind() {
	case '"':
		var text string
		err := json.Unmarshal(value, &text, lenient)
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

// headerValue wraps text in Base64 if a header could not carry it unchanged.
func headerValue(text string) string {
	plain := strings.TrimSpace(text) == text &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) &&
		(!strings.HasPrefix(text, base64Prefix) || !strings.HasSuffix(text, base64Suffix))
	if plain {
		return text
	}
	return wrapped(text)
}
