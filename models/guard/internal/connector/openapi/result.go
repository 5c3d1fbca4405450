package openapi

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

type result struct {
	Content    []content      `json:"content"`
	Structured jsontext.Value `json:"structuredContent,omitzero"`
	IsError    bool           `json:"isError,omitzero"`
}

type content struct {
	Type     string    `json:"type"`
	Text     string    `json:"text,omitempty"`
	Data     []byte    `json:"data,omitempty"`
	MimeType string    `json:"mimeType,omitempty"`
	Resource *resource `json:"resource,omitzero"`
}

type resource struct {
	URI      string `json:"uri"`
	MimeType string `json:"mimeType"`
	Blob     []byte `json:"blob"`
}

func textResult(text string, isError bool) result {
	return result{Content: []content{{Type: "text", Text: text}}, IsError: isError}
}

func readResult(
	ctx context.Context, response *http.Response, base *url.URL, limit int, memory connector.Memory,
) (jsontext.Value, error) {
	code, status := response.StatusCode, statusOf(response)
	headers := relayedHeaders(response, base)
	encode := func(r result) jsontext.Value { return rawjson.Must(r.withHeaders(headers)) }
	if isRedirect(code) {
		// 303 is how a write says that it is done.
		done := code == http.StatusSeeOther && !reads(response.Request.Method)
		return encode(textResult(status+": the redirect was not followed.", !done)), nil
	}
	spool := memory.Budget.NewSpool()
	defer spool.Close()
	_, err := spool.ReadFrom(io.LimitReader(response.Body, int64(limit)+1))
	if err != nil && code >= 400 {
		return encode(textResult(status+": its body was cut off.", true)), nil
	} else if err != nil {
		return nil, broken(ctx, err, true)
	}
	if spool.Len() <= limit {
		data, err := memory.Load(spool, 2*spool.Len()) // a result holds JSON twice
		if err != nil {
			return nil, connector.NotLoaded(err)
		}
		if encoded := encode(present(response, data, base)); len(encoded) <= limit {
			return encoded, nil
		}
	}
	tooLarge := fmt.Sprintf("larger than the limit of %d bytes", limit)
	if code >= 400 { // not shortened: a secret cut in two would escape masking
		return encode(textResult(status+": its body is "+tooLarge+".", true)), nil
	}
	return nil, failure("the result is "+tooLarge, nil, true)
}

func statusOf(response *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
}

func present(response *http.Response, data []byte, base *url.URL) result {
	status, failed, contentType := statusOf(response), response.StatusCode >= 400, response.Header.Get("Content-Type")
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	mediaType = cmp.Or(mediaType, bytesType)
	_, isSequence := framing(mediaType)
	textual := contentType == "" || isSequence || encodingOf(mediaType) != "base64" || parameters["charset"] != ""
	text := data
	if charset, err := htmlindex.Get(parameters["charset"]); err == nil && !strings.EqualFold(parameters["charset"], "utf-8") {
		text, _ = charset.NewDecoder().Bytes(data) // these decoders replace what they cannot read
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	summary := fmt.Sprintf("%s: %d bytes of %s", status, len(data), mediaType)
	switch {
	case len(text) == 0:
		return textResult(status, failed)
	case failed && bytes.IndexByte(text, 0) >= 0:
		return textResult(summary, true)
	case failed:
		words := strings.ToValidUTF8(string(text), "\uFFFD")
		if isWebPage(mediaType, text) {
			words = explainPage(response, words)
		}
		return textResult(status+"\n"+withoutAddress(words, base), true)
	case strings.HasPrefix(mediaType, "image/") && encodingOf(mediaType) == "base64":
		return result{Content: []content{{Type: "text", Text: summary}, {Type: "image", Data: data, MimeType: mediaType}}}
	case !textual || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return result{Content: []content{{Type: "text", Text: summary}, {Type: "resource", Resource: &resource{"behalf:response", mediaType, data}}}}
	}
	r := textResult(string(text), false)
	r.Structured = structured(text, contentType == "" || encodingOf(mediaType) == "json")
	return r
}

// structured is a body as structured content, or nil. A body that reads as a JSON value other than an object is
// wrapped even if it is plain text: Gemini CLI would take it for structured content, and fail a call that has run.
func structured(body jsontext.Value, isJSON bool) jsontext.Value {
	switch kind := body.Kind(); {
	case !body.IsValid() || kind == '{' && !isJSON:
		return nil
	case kind == '{':
		return body
	case !isJSON:
		return rawjson.Object{{Key: "value", Value: rawjson.String(string(body))}}.JSON()
	case kind == '[':
		return rawjson.Object{{Key: "items", Value: body}}.JSON()
	}
	return rawjson.Object{{Key: "value", Value: body}}.JSON()
}

// withoutAddress removes the base URL, also as JSON writers escape it, and its host as a whole word.
func withoutAddress(text string, base *url.URL) string {
	quote := func(s string) string { return strings.ReplaceAll(regexp.QuoteMeta(s), "/", `\\?/`) }
	host := `\b` + quote(base.Hostname()) + `\b`
	if strings.Contains(base.Hostname(), ":") {
		host = `\[?` + quote(base.Hostname()) + `\]?`
	}
	pattern := `(?i)(https?:` + quote("//") + `)?` + host + `(:\d+)?(` + quote(strings.TrimRight(base.EscapedPath(), "/")) + `)?`
	if base.RawQuery != "" {
		pattern += "|" + quote(base.RawQuery)
	}
	address, err := regexp.Compile(pattern)
	if err != nil {
		return ""
	}
	return address.ReplaceAllLiteralString(text, "[address]")
}
