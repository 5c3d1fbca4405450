package audit

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// outcomeJSON is a row's outcome as write_trail takes it. Its keys are the columns' names.
type outcomeJSON struct {
	Ref         string         `json:"ref"`
	Source      models.Surface `json:"source"`
	Status      models.Status  `json:"status"`
	Error       string         `json:"error"`
	Gate        int            `json:"gate"`
	RecordCount int64          `json:"record_count"`
	DurationMS  int64          `json:"duration_ms"`
	ResultJSON  string         `json:"result_json"`
	ApprovalRef string         `json:"approval_ref"`
	Untrusted   bool           `json:"untrusted"`
	Trace       string         `json:"trace"`
}

func newOutcomeJSON(a *models.Action) outcomeJSON {
	return outcomeJSON{
		Ref: a.Ref, Source: a.Source, Status: a.Status, Error: a.Error, Gate: a.Gate, RecordCount: a.RecordCount,
		DurationMS: a.DurationMS, ResultJSON: a.ResultJSON, ApprovalRef: a.ApprovalRef, Untrusted: a.Untrusted, Trace: a.Trace,
	}
}

// rowJSON is a new row, with what must hold for it to be written.
type rowJSON struct {
	outcomeJSON
	WorkspaceID string              `json:"workspace_id"`
	CreatedAt   time.Time           `json:"created_at"`
	UserID      string              `json:"user_id"`
	UserEmail   string              `json:"user_email"`
	Client      string              `json:"client"`
	GrantID     string              `json:"grant_id"`
	SessionID   string              `json:"session_id"`
	ToolName    string              `json:"tool_name"`
	Connection  string              `json:"connection"`
	Environment models.Environment  `json:"environment"`
	RiskTier    models.Risk         `json:"risk_tier"`
	Preview     bool                `json:"preview"`
	InputsExact bool                `json:"inputs_exact"`
	InputsJSON  string              `json:"inputs_json"`
	ReplayOf    string              `json:"replay_of"`
	Via         models.ReaderSource `json:"via,omitzero"`
	Version     int64               `json:"version"`
	Counts      []countJSON         `json:"counts,omitzero"`
}

type countJSON struct {
	Counter string `json:"counter"`
	Calls   int    `json:"calls"`
	Per     int64  `json:"per"` // microseconds
	Waived  bool   `json:"waived"`
}

func newRowJSON(item *write) rowJSON {
	a := item.action
	row := rowJSON{
		outcomeJSON: newOutcomeJSON(a), WorkspaceID: a.WorkspaceID, CreatedAt: a.CreatedAt.Truncate(time.Microsecond),
		UserID: a.UserID, UserEmail: a.UserEmail, Client: a.Client, GrantID: a.GrantID, SessionID: a.SessionID,
		ToolName: a.ToolName, Connection: a.Connection, Environment: a.Environment, RiskTier: a.RiskTier, Preview: a.Preview,
		InputsExact: a.InputsExact, InputsJSON: a.InputsJSON, ReplayOf: a.ReplayOf, Via: a.Via, Version: item.version,
	}
	for _, count := range item.counts {
		row.Counts = append(row.Counts, countJSON{count.Counter, count.Calls, count.Per.Microseconds(), count.Waived})
	}
	return row
}
