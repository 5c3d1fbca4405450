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
	Outcome     audit.Outcome  `json:"outcome"`
	ApprovedBy  []string       `json:"approvedBy,omitempty"`
	Bot         bool           `json:"bot,omitzero"`
}

// FoundCalls is the numbers of all the matches, and a page of them, newest first.
type FoundCalls struct {
	Total    int64       `json:"total"`
	Outcomes audit.Tally `json:"outcomes"`
	// Groups is the clients that were seen last, of Clients in all.
	Clients int           `json:"clients"`
	Groups  []ClientCount `json:"groups"`
	// Histogram leaves out the bars that have no call.
	Histogram []BarCount  `json:"histogram"`
	Calls     []FoundCall `json:"calls"`
	// Before asks for the next page, if there is one.
	Before int64 `json:"before,omitzero"`
}

// ClientCount is one client's matches.
type ClientCount struct {
	Client   string      `json:"client"`
	Total    int64       `json:"total"`
	Outcomes audit.Tally `json:"outcomes"`
}

// BarCount is how many matches a span has.
type BarCount struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Total int64     `json:"total"`
}

// SearchAudit searches the calls that the caller may see.
func SearchAudit(r *Request, in AuditQuery) (FoundCalls, error) {
	query, err := audit.ParseQuery(in.Query)
	if err != nil {
		return FoundCalls{}, err
	}
	search := audit.Search{WorkspaceID: r.Session.WorkspaceID, Reader: r.Actor, Query: query}
	view := audit.View{Page: audit.Page{Before: in.Before, Size: in.size()}, Counting: audit.CountAlways, Zone: time.UTC}
	explored, err := search.Explore(r.ctx, r.DB, view)
	if err != nil {
		return FoundCalls{}, err
	}
	counts := explored.Counts
	found := FoundCalls{Total: counts.Total.Calls(), Outcomes: counts.Total, Clients: counts.Groups.Size}
	for _, client := range counts.Groups.Children {
		found.Groups = append(found.Groups, ClientCount{client.Value, client.Calls(), client.Tally})
	}
	for _, bar := range counts.Histogram.Bars {
		if bar.Calls() > 0 {
			found.Histogram = append(found.Histogram, BarCount{bar.Since, bar.Until, bar.Calls()})
		}
	}
	for _, c := range explored.Calls {
		found.Calls = append(found.Calls, FoundCall{
			c.Ref, c.CreatedAt.UTC(), c.UserEmail, c.Client, c.GrantID, c.SessionID, c.Source, c.ToolName, c.Connection,
			c.Status, c.Error, c.Gate, c.ApprovalRef, c.Outcome, c.ApprovedBy, models.IsBotGrant(c.GrantID),
		})
		if explored.HasOlder {
			found.Before = c.ID
		}
	}
	return found, nil
}
