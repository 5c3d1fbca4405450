package audit

import (
	"strconv"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// ActionRecord is a row as it is exported. Its field names are a public contract.
type ActionRecord struct {
	Ref         string                 `json:"ref"`
	CreatedAt   time.Time              `json:"createdAt"`
	User        string                 `json:"user"`
	ToolName    string                 `json:"toolName"`
	Connection  string                 `json:"connection"`
	Environment models.Environment     `json:"environment"`
	Source      models.Surface         `json:"source"`
	Status      models.Status          `json:"status"`
	RiskTier    models.Risk            `json:"riskTier"`
	Client      string                 `json:"client"`
	GrantID     string                 `json:"grantId"`
	SessionID   string                 `json:"sessionId"`
	InputsJSON  string                 `json:"inputsJson"`
	ResultJSON  string                 `json:"resultJson"`
	RecordCount int64                  `json:"recordCount"`
	Error       string                 `json:"error"`
	Preview     bool                   `json:"preview"`
	ApprovalRef string                 `json:"approvalRef"`
	DurationMS  int64                  `json:"durationMs"`
	Gate        int                    `json:"gate"`
	Trace       []policy.ExplainedStep `json:"trace"`
	ReplayOf    string                 `json:"replayOf"`
	ApprovedBy  []string               `json:"approvedBy"`
	// Call is the ref of the call's first row, and Outcome the call's outcome so far.
	Call    string  `json:"call"`
	Outcome Outcome `json:"outcome"`
	Bot     bool    `json:"bot"`
	Cursor  string  `json:"cursor"`
}

func actionRecord(e entry) (ActionRecord, error) {
	a := e.row
	trace, err := policy.ParseTrace(a.Trace)
	return ActionRecord{
		Ref: a.Ref, CreatedAt: a.CreatedAt.UTC(), User: a.UserEmail, ToolName: a.ToolName, Connection: a.Connection,
		Environment: a.Environment, Source: a.Source, Status: a.Status, RiskTier: a.RiskTier, Client: a.Client, GrantID: a.GrantID,
		SessionID: a.SessionID, InputsJSON: a.InputsJSON, ResultJSON: a.ResultJSON, RecordCount: a.RecordCount, Error: a.Error,
		Preview: a.Preview, ApprovalRef: a.ApprovalRef, DurationMS: a.DurationMS, Gate: a.Gate, Trace: trace.Named(),
		ReplayOf: a.ReplayOf, Cursor: strconv.FormatInt(a.ID, 10), ApprovedBy: e.approvedBy, Call: e.call.Ref, Outcome: e.call.Outcome,
		Bot: models.IsBotGrant(a.GrantID),
	}, err
}

// EventRecord is an admin event as it is exported.
type EventRecord struct {
	Ref       string         `json:"ref"`
	CreatedAt time.Time      `json:"createdAt"`
	User      string         `json:"user"`
	Source    models.Surface `json:"source"`
	Action    string         `json:"action"`
	Target    string         `json:"target"`
	Before    models.Fields  `json:"before"`
	After     models.Fields  `json:"after"`
	// SystemUser is who ran the command, if the event is from one.
	SystemUser string `json:"systemUser"`
	Cursor     string `json:"cursor"`
}

func eventRecord(e *models.AdminEvent) EventRecord {
	who, systemUser := e.By()
	return EventRecord{
		Ref: e.Ref, CreatedAt: e.CreatedAt.UTC(), User: who, Source: e.Source, Action: e.Action, Target: e.Target,
		Before: e.Before, After: e.After, Cursor: strconv.FormatInt(e.ID, 10), SystemUser: systemUser,
	}
}
