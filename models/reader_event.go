package models

import (
	"time"

	"github.com/uptrace/bun"
)

// ReaderSource is the part of a site that a reader came through.
type ReaderSource string

// The sources.
const (
	DocsMCP      ReaderSource = "docs_mcp"
	SiteAgent    ReaderSource = "site_agent"
	ReaderSearch ReaderSource = "reader_search"
)

// ReaderEvent is a call on reader, or a refused sign-in. Its JSON is how it is exported, a public contract.
type ReaderEvent struct {
	bun.BaseModel `bun:"table:mcp_request_events,alias:event" json:"-"`

	Ref         string       `json:"ref"`
	WorkspaceID string       `json:"-"`
	ReplicaID   string       `json:"-"`
	CreatedAt   time.Time    `json:"createdAt"`
	Source      ReaderSource `json:"source"`
	ToolName    string       `json:"toolName"`
	Visitor     string       `json:"visitor"` // a proven address, or empty
	Client      string       `json:"client"`
	Status      Status       `json:"status"`
	Error       string       `json:"error"`
	RecordCount int64        `json:"recordCount"`
	DurationMS  int64        `bun:"duration_ms" json:"durationMs"`
	Denied      bool         `json:"denied"`
	Email       string       `json:"email"` // as typed at a refused sign-in, so not proven
	Domain      string       `json:"domain"`
	InputsJSON  string       `bun:"inputs_json" json:"inputsJson"`
	ID          int64        `bun:",pk,autoincrement" json:"cursor,string"`
}
