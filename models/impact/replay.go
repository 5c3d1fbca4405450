package impact

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// Window is how far back calls are replayed.
	Window    = 7 * 24 * time.Hour
	maxListed = 200
	// CannotTell is the verdict on a call that the change touches, but whose arguments were not stored whole.
	CannotTell = "cannot tell"
)

// Replay counts the recent calls that the two states decide differently.
type Replay struct {
	Replayed int
	// Refused would newly be refused, Admitted would pass instead, and Otherwise would gain or lose a preview or a card.
	Refused, Admitted, Otherwise int
	Unknown                      int
	Calls                        []Call // the newest of them
}

// Call is one past call, as it is decided now and as it would be.
type Call struct {
	Ref, User, Tool string
	At              time.Time
	Before, After   string
}

// Different is how many calls are known to go differently.
func (r Replay) Different() int { return r.Refused + r.Admitted + r.Otherwise }

func (r Replay) summary() string {
	text := "no call in the last 7 days would have gone differently"
	switch calls := models.Plural(r.Different(), "call") + " in the last 7 days would have "; r.Different() {
	case 0:
		if r.Unknown > 0 {
			return "cannot tell for " + models.Plural(r.Unknown, "call") + " in the last 7 days"
		}
	case r.Refused:
		text = calls + "been refused"
	case r.Admitted:
		text = calls + "passed"
	default:
		text = calls + "gone differently"
	}
	if r.Unknown > 0 {
		text += fmt.Sprintf(", and for %d more we cannot tell", r.Unknown)
	}
	return text
}

// caller is what a decision knows of a call besides its arguments.
type caller struct {
	userID, grantID, client, tool string
	surface                       models.Surface
	// tainted is whether the caller had read untrusted content, by each state's marks.
	tainted [2]bool
}

type pastCall struct {
	caller
	id             int64
	at             time.Time
	sessionID      string
	gate           policy.Gate
	preview, exact bool
	arguments      sql.RawBytes
}

type listedCall struct {
	id            int64
	before, after string
}

func (c *comparison) replay(ctx context.Context, q models.Querier, reader models.Actor, replay *Replay) error {
	scopes, err := narrowedGrants(ctx, q, c.before.Workspace.ID)
	if err != nil {
		return err
	}
	// No change of access undoes a dead token, a ban or a pause; a malformed request names no tool; a card's later steps are not calls.
	rows, err := q.QueryContext(ctx, `SELECT id, created_at, user_id, grant_id, session_id, client, tool_name, source, gate, preview, inputs_exact, inputs_json
		FROM ai_actions WHERE workspace_id = ? AND created_at >= ? AND gate NOT IN (1, 2, 4) AND error <> ? AND approval_ref IN ('', ref) ORDER BY created_at`,
		c.before.Workspace.ID, c.now.Add(-Window), policy.CodeInvalidRequest)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	var listed []listedCall
	var call pastCall
	touched, reads := map[caller]*decisions{}, untrustedReads{{}, {}}
	for rows.Next() {
		err := rows.Scan(&call.id, &call.at, &call.userID, &call.grantID, &call.sessionID, &call.client, &call.tool, (*string)(&call.surface), (*int)(&call.gate), &call.preview, &call.exact, &call.arguments)
		if err != nil {
			return err
		}
		replay.Replayed++
		reads.follow(&call, c.before, c.after)
		ofTool, known := touched[call.caller]
		if !known {
			ofTool = c.touches(call, scopes)
			touched[call.caller] = ofTool
		}
		if ofTool == nil {
			continue
		}
		if verdicts, differs := c.judge(call, ofTool, scopes, replay); differs && (reader.Can(models.AuditRead) || call.userID == reader.UserID) {
			listed = append(listed[max(0, len(listed)-maxListed+1):], verdicts)
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	replay.Calls, err = describe(ctx, q, listed)
	return err
}

// untrustedReads is, for each state, when each grant or chat last read what that state marks as untrusted.
type untrustedReads [2]map[string]time.Time

func (u untrustedReads) follow(call *pastCall, states ...*policy.State) {
	holder := cmp.Or(call.grantID, call.sessionID)
	for i, state := range states {
		last, read := u[i][holder]
		call.tainted[i] = read && (call.grantID == "" || call.at.Sub(last) <= audit.UntrustedWindow)
		if tool := state.ToolsByName[call.tool]; call.gate == 0 && !call.preview && tool != nil && tool.IsUntrusted() {
			u[i][holder] = call.at
		}
	}
}

func narrowedGrants(ctx context.Context, q models.Querier, workspaceID string) (map[string]models.Scope, error) {
	var grants []*models.Grant
	err := q.NewSelect().Model(&grants).Column("id", "scope").Where("workspace_id = ? AND scope <> ?", workspaceID, string(rawjson.Must(models.Everything()))).Scan(ctx)
	scopes := make(map[string]models.Scope, len(grants))
	for _, grant := range grants {
		scopes[grant.ID] = grant.Scope
	}
	return scopes, err
}

// decide asks both states about the call, as if its grant were still live.
func (c *comparison) decide(call pastCall, scopes map[string]models.Scope, withArguments bool) (before, after policy.Decision) {
	caller := c.before.AnyClient(call.userID, call.surface, c.now)
	if grant := caller.Grant; grant != nil {
		grant.ID, grant.Client = call.grantID, call.client
		if scope, narrowed := scopes[call.grantID]; narrowed {
			grant.Scope = scope
		}
	}
	checked := call.gate == 0 || policy.GateArguments.Precedes(call.gate)
	ask := func(state *policy.State, tainted bool) policy.Decision {
		facts := c.facts(state, withBotList(state, caller, call.client))
		facts.History = policy.History{Previewed: !call.preview, ReadUntrusted: tainted}
		if !withArguments {
			return policy.Decide(facts.AboutTool(call.tool))
		}
		return policy.Decide(facts.AboutCall(policy.Call{Tool: call.tool, Arguments: jsontext.Value(call.arguments), Checked: checked}))
	}
	return ask(c.before, call.tainted[0]), ask(c.after, call.tainted[1])
}

func alike(a, b policy.Decision) bool {
	if a.Outcome != b.Outcome || a.WaitsForPasskey() != b.WaitsForPasskey() {
		return false
	}
	return a.Outcome != policy.Approve || maps.Equal(approversOf(a), approversOf(b))
}

// approversOf counts the approvals that a decision needs, by role. It takes ids, since a role's new name changes nothing.
func approversOf(decision policy.Decision) map[string]int {
	counts := map[string]int{}
	for _, need := range decision.Needs {
		counts[need.RoleID] = max(counts[need.RoleID], need.Count)
	}
	return counts
}

// decisions is what both states make of a caller's calls of a tool, whatever their arguments.
type decisions struct{ before, after policy.Decision }

// touches returns those decisions if the change could matter to them, and otherwise nil.
func (c *comparison) touches(call pastCall, scopes map[string]models.Scope) *decisions {
	before, after := c.decide(call, scopes, false)
	if !mayDiffer(before, after) {
		return nil
	}
	return &decisions{before, after}
}

func mayDiffer(before, after policy.Decision) bool {
	return !alike(before, after) || before.Outcome != policy.Refuse && !slices.EqualFunc(before.Unsure, after.Unsure, func(a, b *policy.Rule) bool {
		asksAlike := a.RoleID == b.RoleID && a.Approvals == b.Approvals && a.Passkey == b.Passkey
		return a.Expression == b.Expression && a.Verdict == b.Verdict && asksAlike
	})
}

// judge counts the call, and reports whether it is worth listing.
func (c *comparison) judge(call pastCall, ofTool *decisions, scopes map[string]models.Scope, replay *Replay) (listedCall, bool) {
	before, after := ofTool.before, ofTool.after
	if !call.exact {
		replay.Unknown++
		return listedCall{call.id, wordWithoutArguments(before, call), CannotTell}, true
	}
	if call.gate != 0 || before.Unsure != nil || after.Unsure != nil || before.Outcome == policy.Confirm || after.Outcome == policy.Confirm {
		before, after = c.decide(call, scopes, true)
	}
	switch {
	case alike(before, after):
		return listedCall{}, false
	case after.Outcome == policy.Refuse:
		replay.Refused++
	case before.Outcome == policy.Refuse && after.Outcome != policy.Approve:
		replay.Admitted++
	default:
		replay.Otherwise++
	}
	return listedCall{call.id, before.Word(), after.Word()}, true
}

// wordWithoutArguments is the decision's word, unless the call's lost arguments could overturn it.
func wordWithoutArguments(decision policy.Decision, call pastCall) string {
	if decision.Outcome != policy.Refuse && (decision.Unsure != nil || call.gate != 0) {
		return CannotTell
	}
	return decision.Word()
}

func describe(ctx context.Context, q models.Querier, listed []listedCall) (calls []Call, err error) {
	ids, verdicts := []int64{0}, map[int64]listedCall{}
	for _, call := range listed {
		ids, verdicts[call.id] = append(ids, call.id), call
	}
	var actions []*models.Action
	err = q.NewSelect().Model(&actions).Column("id", "ref", "created_at", "user_email", "tool_name").Where("id IN (?)", bun.List(ids)).OrderExpr("id DESC").Scan(ctx)
	for _, a := range actions {
		calls = append(calls, Call{a.Ref, a.UserEmail, a.ToolName, a.CreatedAt, verdicts[a.ID].before, verdicts[a.ID].after})
	}
	return calls, err
}
