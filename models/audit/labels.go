package audit

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// labelKind is one of the four things that calls have in common. Each is a column of call_index.
type labelKind string

const (
	callerKind  labelKind = "caller"
	sessionKind labelKind = "session"
	toolKind    labelKind = "tool"
	resultKind  labelKind = "result"
)

var labelKinds = []labelKind{callerKind, sessionKind, toolKind, resultKind}

// kindOfKey says which label answers a key of a query. Only ref and card have none.
var kindOfKey = map[string]labelKind{
	"user": callerKind, "client": callerKind, "grant": callerKind, "source": callerKind, "bot": callerKind,
	"session": sessionKind,
	"tool":    toolKind, "connection": toolKind,
	"env": resultKind, "status": resultKind, "error": resultKind, "gate": resultKind, "outcome": resultKind, "approver": resultKind,
}

// labelFields is the fields of a call that one kind of label has, as call_labels stores them.
type labelFields struct {
	UserID      string             `json:"userId,omitzero"`
	User        string             `json:"user,omitzero"`
	Client      string             `json:"client,omitzero"`
	Grant       string             `json:"grant,omitzero"`
	Source      models.Surface     `json:"source,omitzero"`
	Session     string             `json:"session,omitzero"`
	Tool        string             `json:"tool,omitzero"`
	Connection  string             `json:"connection,omitzero"`
	Environment models.Environment `json:"env,omitzero"`
	Status      models.Status      `json:"status,omitzero"`
	Error       string             `json:"error,omitzero"`
	Gate        int                `json:"gate,omitzero"`
	Outcome     Outcome            `json:"outcome,omitzero"`
	ApprovedBy  []string           `json:"approvedBy,omitempty"`
	Sent        bool               `json:"sent,omitzero"`
}

// labelKey is what tells a workspace's labels apart.
type labelKey struct {
	kind   labelKind
	fields string
}

func keyOf(kind labelKind, c *Call) labelKey {
	var l labelFields
	switch kind {
	case callerKind:
		l = labelFields{UserID: c.UserID, User: c.UserEmail, Client: c.Client, Grant: c.GrantID, Source: c.Source}
	case sessionKind:
		l = labelFields{Session: c.SessionID}
	case toolKind:
		l = labelFields{Tool: c.ToolName, Connection: c.Connection}
	case resultKind:
		l = labelFields{Environment: c.Environment, Status: c.Status, Error: c.Error, Gate: c.Gate, Outcome: c.Outcome, ApprovedBy: c.ApprovedBy}
		l.Sent = c.sent
	}
	return labelKey{kind, string(rawjson.Must(l))}
}

func sessionKey(sessionID string) labelKey {
	return keyOf(sessionKind, &Call{Action: models.Action{SessionID: sessionID}})
}

// label is a stored label, as a call that has only its fields. So the filter that decides on calls decides on labels too.
type label struct {
	*Call
	id, uses int64
}

func (l labelFields) call() *Call {
	return &Call{Outcome: l.Outcome, ApprovedBy: l.ApprovedBy, sent: l.Sent, Action: models.Action{
		UserID: l.UserID, UserEmail: l.User, Client: l.Client, GrantID: l.Grant, Source: l.Source, SessionID: l.Session,
		ToolName: l.Tool, Connection: l.Connection, Environment: l.Environment, Status: l.Status, Error: l.Error, Gate: l.Gate,
	}}
}

// labels is the labels of one workspace that a search has read so far.
type labels struct {
	q           models.Querier
	workspaceID string
	byID        map[int64]*label
	byKey       map[labelKey]*label
	whole       map[labelKind][]*label
}

func newLabels(q models.Querier, workspaceID string) *labels {
	return &labels{q, workspaceID, map[int64]*label{}, map[labelKey]*label{}, map[labelKind][]*label{}}
}

func (ls *labels) read(ctx context.Context, where string, args ...any) ([]*label, error) {
	var rows []struct {
		ID, Uses int64
		Kind     labelKind
		Fields   string
	}
	if err := ls.q.NewRaw("SELECT id, uses, kind, fields FROM call_labels WHERE "+where, args...).Scan(ctx, &rows); err != nil {
		return nil, err
	}
	found := make([]*label, len(rows))
	for i, row := range rows {
		var fields labelFields
		if err := json.Unmarshal([]byte(row.Fields), &fields); err != nil {
			return nil, err
		}
		found[i] = &label{fields.call(), row.ID, row.Uses}
		ls.byID[row.ID], ls.byKey[labelKey{row.Kind, row.Fields}] = found[i], found[i]
	}
	return found, nil
}

// all returns every label of a kind.
func (ls *labels) all(ctx context.Context, kind labelKind) ([]*label, error) {
	if found, known := ls.whole[kind]; known {
		return found, nil
	}
	found, err := ls.read(ctx, "workspace_id = ? AND kind = ?", ls.workspaceID, kind)
	if err == nil {
		ls.whole[kind] = found
	}
	return found, err
}

// sessions returns the labels of some sessions. A trail has too many to read them all for each search.
func (ls *labels) sessions(ctx context.Context, sessionIDs []string) ([]*label, error) {
	if len(sessionIDs) == 0 {
		return nil, nil
	}
	var keys []string
	for _, id := range slices.Compact(slices.Sorted(slices.Values(sessionIDs))) {
		keys = append(keys, sessionKey(id).fields)
	}
	return ls.read(ctx, "workspace_id = ? AND kind = ? AND fields IN (?)", ls.workspaceID, sessionKind, bun.List(keys))
}

// need reads those of some labels that it does not have yet.
func (ls *labels) need(ctx context.Context, ids []int64) error {
	ids = slices.DeleteFunc(ids, func(id int64) bool { return ls.byID[id] != nil })
	if len(ids) == 0 {
		return nil
	}
	_, err := ls.read(ctx, "id IN (?)", bun.List(ids))
	return err
}

// idOf is the id of a call's label. One that has not been read is taken not to be stored, and gets an id below zero.
func (ls *labels) idOf(kind labelKind, c *Call) int64 {
	key := keyOf(kind, c)
	if ls.byKey[key] == nil {
		made := &label{Call: c, id: -int64(len(ls.byID)) - 1}
		ls.byID[made.id], ls.byKey[key] = made, made
	}
	return ls.byKey[key].id
}
