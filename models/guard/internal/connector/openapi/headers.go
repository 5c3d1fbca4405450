package openapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// headersKey holds the headers in structuredContent, which is all that some clients show.
const headersKey = "behalf/headers"

var (
	// pagingHeaders say where the rest of an answer is, or when to ask again.
	pagingHeaders = []string{
		"Link", "Retry-After", "Content-Range", "X-Next-Page", "X-Next-Cursor", "X-Ms-Continuation",
		"X-Total", "X-Total-Count", "X-Total-Pages",
	}
	// rateHeaders come with every answer, and matter only in a refusal.
	rateHeaders = []string{"RateLimit", "RateLimit-Reset", "X-RateLimit-Remaining", "X-RateLimit-Reset"}
)

// relayedHeaders returns the headers without which an agent could not go on. No other is shown: it may be a credential.
func relayedHeaders(response *http.Response, base *url.URL) (headers rawjson.Object) {
	names := pagingHeaders
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests || code == http.StatusForbidden:
		names = slices.Concat(names, rateHeaders)
	case (code == http.StatusCreated || code == http.StatusAccepted) && response.ContentLength == 0:
		names = slices.Concat(names, []string{"Location", "Operation-Location"})
	}
	for _, name := range names {
		if value := strings.Join(response.Header.Values(name), ", "); value != "" {
			value = withoutAddress(strings.ToValidUTF8(value, "\uFFFD"), base)
			headers = append(headers, rawjson.Member{Key: name, Value: rawjson.String(value)})
		}
	}
	return headers
}

// withHeaders leaves the text of a body as it came. An error is one text, since clients may show no more of it.
func (r result) withHeaders(headers rawjson.Object) result {
	if len(headers) == 0 {
		return r
	}
	var lines []string
	for _, header := range headers {
		lines = append(lines, header.Key+": "+rawjson.Plain(header.Value))
	}
	if r.IsError {
		return textResult(r.Content[0].Text+"\n"+strings.Join(lines, "\n"), true)
	}
	r.Content = append(r.Content, content{Type: "text", Text: strings.Join(lines, "\n")})
	if members, err := rawjson.ParseObject(r.Structured); err == nil {
		r.Structured = members.With(headersKey, headers.JSON()).JSON()
	}
	return r
}
