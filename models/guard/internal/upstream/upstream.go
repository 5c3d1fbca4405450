// Package upstream is a thin MCP client, over Streamable HTTP and stdio, and the pool that keeps
// one process or session for each connection. Arguments, results and tool definitions pass through
// as raw JSON, so numbers and unknown fields arrive as they were sent.
//
// A Pool holds one connection per Target.ID and Owner. A connection runs an instance: a transport, and the
// dialect (2026-07-28, or a legacy revision with its session) agreed over it. An instance that is
// outdated or broken is retired: it takes no new calls, and ends when its last call does.
//
// A request is sent again only when it is known not to have run, or when it is read-only.
package upstream

import (
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Options configures a Pool. A limit left at zero takes its default.
type Options struct {
	// IdleTimeout is how long a process or session may go unused before it is stopped.
	IdleTimeout time.Duration
	// CallTimeout bounds a call that reports no progress, a start-up, and a whole listing.
	CallTimeout    time.Duration
	MaxResultBytes int
	MaxTools       int
	// MaxPersonal bounds the processes that one connection runs for its users.
	MaxPersonal int
	// OnHealth hears, of shared connections only and in order, of each revision's first contact and of every later change between
	// working and failing. err is nil or an *Error. No lock is held. It may be nil.
	OnHealth func(id string, err error)
	// OnToolsChanged hears that an upstream says its tools changed. It must not block. It may be nil.
	OnToolsChanged func(id string)
}

// Target says how to reach a connection: by Command or by URL, never both.
type Target struct {
	// ID names the connection. All callers with one ID share a process or session.
	ID string
	// Revision retires the running process or session when it differs from that one's.
	Revision int64
	// Owner is the one user whose process or session this is, if it is not shared.
	// Stamp identifies their credential, and retires it as Revision does.
	Owner, Stamp string
	// Control judges each address before it is dialled. It may be nil.
	Control func(network, address string, c syscall.RawConn) error

	Command []string
	Env     map[string]string

	URL     string
	Headers map[string]string

	// Mask hides the connection's secrets in stderr and error texts. It may be nil.
	Mask func(string) string
}

// Call is one tools/call request.
type Call struct {
	Tool string
	// Arguments is a JSON object, or nil for none. Only its whitespace is changed.
	Arguments jsontext.Value
	// InputSchema says which arguments are mirrored in Mcp-Param-* headers. It may be nil.
	InputSchema jsontext.Value
	// ReadOnly allows one resend after a broken connection.
	ReadOnly bool
	// OnProgress runs on the caller's goroutine, so never after Pool.Call has returned.
	// A slow one may miss updates. It may be nil.
	OnProgress func(Progress)
	Relay
}

// Progress is a tool's report on a running call.
type Progress struct {
	Progress, Total float64
	Message         string
}

// State describes a connection's process or session.
type State struct {
	Running bool
	// PID is zero for HTTP.
	PID   int
	Since time.Time
	// Stderr is the masked end of what the latest process wrote. It is kept after exit.
	Stderr string
}

func (t Target) mask(text string) string {
	if t.Mask == nil {
		return text
	}
	return t.Mask(text)
}
