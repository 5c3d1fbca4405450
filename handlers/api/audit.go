package api

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
)

// AuditQuery is a search of the trail.
type AuditQuery struct {
	Window
	Before int64 `json:"before"`
}

// FoundCall is a call as an agent may know of it. It is built field by field, so that no payload can slip in.
type FoundCall struct {
	Ref         string         `json:"ref"`
	CreatedAt   time.Time      `json:"createdAt"`
	User        string         `json:"user"`
	Client      string         `json:"client"`
	GrantID     string         `json:"grantId"`
	SessionID   string         `json:"sessionId"`
	Source      models.Surface `json:"source"`
	ToolName    string         `json:"toolName"`
	Connection  string         `json:"connection"`
	Status      models.Status  `json:"status"`
	Error       string         `json:"error"`
	Gate        int            `json:"gate"`
	ApprovalRef string         `json:"approvalRef"`
}

// FoundCalls is a page of calls, newest first.
type FoundCalls struct {
	Calls []FoundCall `json:"calls"`
	// Before asks for the next page, if there is one.
	Before int64 `json:"before,omitzero"`
}

// SearchAudit searches the calls that the caller may see.
func SearchAudit(r *Request, in AuditQuery) (found FoundCalls, err error) {
	query, err := audit.ParseQuery(in.Query)
	if err != nil {
		return found, err
	}
	calls, err := audit.SearchActions(r.ctx, r.DB, r.Session.WorkspaceID, r.Actor, query, audit.Page{Before: in.Before, Size: in.size() + 1})
	if len(calls) > in.size() {
		calls, found.Before = calls[:in.size()], calls[in.size()-1].ID
	}
	for _, a := range calls {
		found.Calls = append(found.Calls, FoundCall{a.Ref, a.CreatedAt.UTC(), a.UserEmail, a.Client, a.GrantID, a.SessionID, a.Source, a.ToolName, a.Connection, a.Status, a.Error, a.Gate, a.ApprovalRef})
	}
	return found, err
}
