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
		if bytes.Contains(r.call.InputSchema, []byte("x-mcp-header")) {
			mirrorArguments(header, r.call.InputSchema, r.call.Arguments)
		}
	}
	return header
}

var headerToken = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

// mirrorArguments sets an Mcp-Param-* header for each marked property, at any depth, that has a
// value. What cannot be mirrored is left for the upstream to refuse.
func mirrorArguments(header http.Header, schema, value jsontext.Value) {
	var node struct {
		Header     string                    `json:"x-mcp-header"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	if json.Unmarshal(schema, &node, lenient) != nil {
		return
	}
	if text, ok := primitiveText(value); ok && headerToken.MatchString(node.Header) {
		header.Set("Mcp-Param-"+node.Header, headerValue(text))
	}
	var members map[string]jsontext.Value
	if len(node.Properties) == 0 || json.Unmarshal(value, &members, lenient) != nil {
		return
	}
	for name, member := range members {
		if property, ok := node.Properties[name]; ok {
			mirrorArguments(header, property, member)
		}
	}
}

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

// headerValue wraps text in Base64 if a header could not carry it unchanged.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	plain := strings.TrimSpace(text) == text &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) &&
		(!strings.HasPrefix(text, prefix) || !strings.HasSuffix(text, suffix))
	if plain {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
