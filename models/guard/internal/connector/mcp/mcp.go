// Package mcp is a thin MCP client, over Streamable HTTP, HTTP+SSE and stdio, and the pool that keeps
// their processes and sessions. Arguments, results and tool definitions pass through
// as raw JSON, so numbers and unknown fields arrive as they were sent.
//
// A Pool holds a connection for each Target.ID, with a slot for each Owner. A slot runs an instance: a transport, and the
// dialect (2026-07-28, or a legacy revision with its session) agreed over it. An instance that is
// outdated or broken is retired: it takes no new calls, and ends when its last call does.
//
// A request is sent again only when it is known not to have run, or when it is read-only.
package mcp

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/netguard"
)

// Options configures a Pool. A limit left at zero takes its default.
type Options struct {
	// IdleTimeout is how long a process or session may go unused before it is stopped.
	IdleTimeout time.Duration
	// CallTimeout bounds a call that reports no progress, the first contact with a URL, and a whole listing.
	CallTimeout time.Duration
	// StartTimeout bounds a process's start, which may include its download. The default is never under two minutes.
	StartTimeout   time.Duration
	MaxResultBytes int
	MaxTools       int
	// MaxProcesses bounds the processes that one connection runs for its members.
	MaxProcesses int
	// InFlight is where the messages of a stream that calls share arrive. It may be nil.
	InFlight *inflight.Budget
	// Host prepares processes. A pool that reaches only URLs needs none.
	Host *sandbox.Host
	// OnHealth hears, in order, of each revision's first contact and of every later change between working and failing,
	// but not of targets with OwnCredentials. err is nil or a *connector.Error. No lock is held. It may be nil.
	OnHealth func(id string, err error)
	// OnToolsChanged hears that an upstream says its tools changed. It must not block. It may be nil.
	OnToolsChanged func(id string)
}

// Target says how to reach a connection: by Command or by URL, never both.
type Target struct {
	// ID names the connection. All callers with one ID and Owner share a process or session.
	ID, WorkspaceID string
	// Revision retires the running process or session when it differs from that one's.
	Revision int64
	// Owner is the one user whose process or session this is. It is empty for one that all share, or that only lists.
	Owner string
	// OwnCredentials is whether the headers or variables speak for the owner, so that they differ from everyone else's.
	OwnCredentials bool
	// Stamp identifies the owner's credential, and retires the process or session as Revision does.
	Stamp string
	// Shared is whether calls are made without an Owner too.
	Shared bool
	// Dialling says which addresses may be reached, and which authorities are trusted.
	Dialling netguard.Policy

	Command    []string
	Env        map[string]string
	Paths      models.Paths
	Unconfined bool

	URL     string
	Headers map[string]string
	// Token, if not nil, gives each request its Authorization, in place of the one in Headers.
	Token connector.Token

	// Mask hides the connection's secrets in stderr and error texts. It may be nil.
	Mask func(string) string
}

// State describes a connection's processes or sessions.
type State struct {
	// Running and PID are of the one without an owner. PID is zero for HTTP.
	Running bool
	PID     int
	// Members counts those that have an owner.
	Members int
	// Since is when the one that would be listed began, or zero if it has ended.
	Since time.Time
}

// The homes of processes without an owner.
const (
	SharedHome  = "shared"
	ListingHome = "listing"
)

func (t Target) home() string {
	switch {
	case t.Owner != "":
		return t.Owner
	case t.Shared:
		return SharedHome
	}
	return ListingHome
}

func (t Target) mask(text string) string {
	if t.Token != nil {
		text = t.Token.Masker().Text(text)
	}
	if t.Mask == nil {
		return text
	}
	return t.Mask(text)
}

func targetOf(t connector.Target) Target {
	return Target{
		ID: t.ID, WorkspaceID: t.WorkspaceID, Revision: t.Revision,
		Owner: t.Owner, OwnCredentials: !t.Identity.IsShared(), Stamp: t.Stamp, Shared: t.Sharing == models.SharingShared,
		Command: t.Command, Env: t.Env, Paths: t.Paths, Unconfined: t.Unconfined,
		URL: t.URL, Headers: t.Headers, Token: t.Token, Dialling: t.Dialling(t.ByOperator),
		Mask: t.Masker.Text,
	}
}
