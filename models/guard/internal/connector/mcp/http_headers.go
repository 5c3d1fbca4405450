package mcp

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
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

func (c *httpClient) dialectHeader(d dialect) http.Header {
	header := maps.Clone(c.header)
	if d.version != "" {
		header.Set(headerVersion, d.version)
	}
	if d.session != "" {
		header.Set(headerSession, d.session)
	}
	return header
}

// streamHeader asks for a stream, from after a position if there is one.
func (c *httpClient) streamHeader(d dialect, after position) http.Header {
	header := c.dialectHeader(d)
	header.Del("Content-Type")
	header.Set("Accept", "text/event-stream")
	if after.lastID != "" {
		header.Set("Last-Event-ID", after.lastID)
	}
	return header
}

func (c *httpClient) requestHeader(r *request) http.Header {
	header := c.dialectHeader(r.dialect)
	connector.SetTraceparent(header, r.traceparent())
	if !r.modern() {
		return header
	}
	header.Set("Mcp-Method", r.method)
	if r.call != nil {
		r.call.mirror(header.Set)
	}
	return header
}
