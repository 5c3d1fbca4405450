package models

import (
	"time"

	"github.com/uptrace/bun"
)

// Status is how far an action got.
type Status string

// The statuses of an action.
const (
	StatusRunning   Status = "running"
	StatusAutoRun   Status = "auto_run"
	StatusErrored   Status = "errored"
	StatusCancelled Status = "cancelled"
	StatusUnknown   Status = "unknown"
	StatusAwaiting  Status = "awaiting_user_approval"
	StatusApproved  Status = "approved" // ran after approval
	StatusRejected  Status = "rejected"
	StatusExpired   Status = "expired"
)

// Action is one tool call in the trail.
type Action struct {
	bun.BaseModel `bun:"table:ai_actions"`

	ID          int64 `bun:",pk,autoincrement"`
	Ref         string
	WorkspaceID string
	ReplicaID   string
	CreatedAt   time.Time
	UserID      string
	UserEmail   string
	Client      string
	GrantID     string
	SessionID   string
	Source      Surface
	ToolName    string
	Connection  string
	Environment Environment
	RiskTier    Risk
	Status      Status
	Error       string // the code
	Gate        int    // the gate that refused, or 0
	Preview     bool
	ApprovalRef string
	ReplayOf    string // the ref of the call whose outcome this one returned
	Untrusted   bool   // it returned content that strangers may have written
	RecordCount int64
	DurationMS  int64 `bun:"duration_ms"`
	InputsExact bool  // InputsJSON is what the caller sent: nothing masked, cut or left out
	Trace       string
	InputsJSON  string `bun:"inputs_json"`
	ResultJSON  string `bun:"result_json"`

	// Via is set for a call on reader, which is stored as a ReaderEvent instead.
	Via ReaderSource `bun:"-"`
}
