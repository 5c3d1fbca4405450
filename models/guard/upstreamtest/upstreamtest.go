// Package upstreamtest is a scriptable MCP server for tests, over HTTP and stdio. It writes
// JSON-RPC by hand, so that it can misbehave, and shares no code with the client that it tests.
//
// The standard tools are:
//
//	echo        read         returns its raw arguments as text and as structuredContent
//	write       write        like echo
//	wipe        (no hints)   like echo
//	big         read         returns {bytes} bytes of text
//	wait        read         sleeps {ms}, with progress every {progressMs}; then like echo
//	slow_write  write        like wait
//	fail        read         has an outputSchema; returns isError with the text "it failed"
//	env         read         returns the environment (stdio, also to stderr) or the request's headers
//	crash       write        exits, or drops the connection, without answering
//
// A stdio server that is asked for a tool named freeze never reads or answers again.
package upstreamtest

import "net/http"

// Options scripts a server. The zero value is a well-behaved legacy server.
type Options struct {
	// Modern speaks only 2026-07-28. Otherwise the server is legacy only, with sessions on HTTP.
	Modern bool
	// Tools is the raw JSON of each listed tool; nil lists the standard tools.
	// A call to any name that is not a standard one behaves like echo.
	Tools []string `json:",omitzero"`
	// Result, if set, is the raw JSON object with which every call is answered.
	Result string
	// PageSize splits the list into pages; zero means one page.
	PageSize int
	// StuckCursor makes the last page point to itself.
	StuckCursor bool
	// SSE answers HTTP requests with event streams. A call that sends progress always gets one.
	SSE bool
	// OnlySSE makes an HTTP server speak only HTTP+SSE, of 2024-11-05.
	OnlySSE bool
	// Noise makes a stdio server log to stdout.
	Noise bool
	// SpawnChild makes a stdio server start a long-lived child that holds its pipes.
	SpawnChild bool
}

// Received is a tools/call as it arrived.
type Received struct {
	Tool      string
	Arguments string
	// Header is nil on stdio.
	Header http.Header `json:",omitzero"`
	// Traceparent is the one in _meta.
	Traceparent string `json:",omitzero"`
}
