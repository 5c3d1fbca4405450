package mcp

import (
	"net/url"
	"testing"
)

// Nothing here dials.
func TestWithinOrigin(t *testing.T) {
	base, _ := url.Parse("https://mcp.example/a/sse")
	for reference, want := range map[string]string{
		"/b?s=1":                            "https://mcp.example/b?s=1",
		"messages":                          "https://mcp.example/a/messages",
		"?s=1":                              "https://mcp.example/a/sse?s=1",
		"https://MCP.example:443/b":         "https://mcp.example/b",
		"https://user:pass@mcp.example/b":   "https://mcp.example/b",
		"http://mcp.example/b":              "https://mcp.example/b",
		"http://mcp.example:8000/b":         "",
		"https://mcp.example:8443/b":        "",
		"//other.example/b":                 "",
		"https://sub.mcp.example/b":         "",
		"https://mcp.example@other.example": "",
		"file:///b":                         "",
		"":                                  "",
	} {
		got := ""
		if next := withinOrigin(base, reference); next != nil {
			got = next.String()
		}
		if got != want {
			t.Errorf("%q leads to %q, want %q", reference, got, want)
		}
	}
}
