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
	cardRef        string
	kind           rowKind
}

type listedCall struct {
	id            int64
	before, after string
}

// pastCalls leaves out what no change of access undoes: a dead token, a ban or a pause. A malformed request names no
// tool. A card's later steps are not calls, but the limits count its run.
const pastCalls = `SELECT id, created_at, user_id, grant_id, session_id, client, tool_name, source, gate, preview,
		inputs_exact, inputs_json, approval_ref,
		CASE WHEN approval_ref NOT IN ('', ref) THEN ?0 WHEN replay_of <> '' OR trace LIKE ?1 THEN ?2 ELSE ?3 END
	FROM ai_actions WHERE workspace_id = ?4 AND created_at >= ?5 AND gate NOT IN (1, 2, 4) AND error <> ?6
		AND (approval_ref IN ('', ref) OR NOT preview AND trace LIKE ?7 AND trace NOT LIKE ?1)
	ORDER BY created_at`

// replayer decides past calls in order, under both states.
type replayer struct {
	*comparison
	grants  map[string]*models.Grant // by id
	states  [2]*policy.State
	windows [2]*windows
	byTool  map[caller]*decisions // nil for those that the change cannot matter to
	since   time.Time             // earlier calls only fill the limits' windows
	counts  *Replay
}

func (c *comparison) replay(ctx context.Context, q models.Querier, reader models.Actor, replay *Replay) error {
	grants, err := pastGrants(ctx, q, c.before.Workspace.ID)
	if err != nil {
		return err
	}
	r := replayer{
		comparison: c, grants: grants, byTool: map[caller]*decisions{}, since: c.now.Add(-Window), counts: replay,
		states: [2]*policy.State{c.before, c.after}, windows: [2]*windows{windowsOf(c.before), windowsOf(c.after)},
	}
	from := r.since.Add(-max(r.windows[0].longest(), r.windows[1].longest()))
	rows, err := q.QueryContext(ctx, pastCalls, approvedRun, "%"+policy.RecordedBeforeRun+policy.AsRoundAfter+"%",
		repeatCall, ownCall, c.before.Workspace.ID, from, policy.CodeInvalidRequest, "%"+policy.RecordedBeforeRun+"%")
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	var listed []listedCall
	var call pastCall
	reads := untrustedReads{{}, {}}
	for rows.Next() {
		err := rows.Scan(&call.id, &call.at, &call.userID, &call.grantID, &call.sessionID, &call.client, &call.tool,
			(*string)(&call.surface), (*int)(&call.gate), &call.preview, &call.exact, &call.arguments, &call.cardRef,
			(*int)(&call.kind))
		if err != nil {
			return err
		}
		reads.follow(&call, c.before, c.after)
		verdicts, differs := r.next(&call)
		if differs && (reader.Can(models.AuditRead) || call.userID == reader.UserID) {
			listed = append(listed[max(0, len(listed)-maxListed+1):], verdicts)
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	replay.Calls, err = describe(ctx, q, listed)
	return err
}

// next replays one row, and reports whether it is worth listing.
func (r *replayer) next(call *pastCall) (listedCall, bool) {
	isJudged := call.kind != approvedRun && !call.at.Before(r.since)
	if isJudged {
		r.counts.Replayed++
	}
	ofTool, known := r.byTool[call.caller]
	if !known {
		ofTool = r.touches(call)
		r.byTool[call.caller] = ofTool
	}
	if ofTool == nil {
		return listedCall{}, false
	}
	both := *ofTool
	var full [2]fullness
	for side := range both {
		if both[side].ReadsClock {
			both[side] = r.decide(side, call, nil, false)
		}
		full[side] = r.windows[side].fullFor(call, both[side])
		if full[side].full != nil {
			both[side] = r.decide(side, call, full[side].full, false)
		}
	}
	limitsDiffer := both[0].Outcome != policy.Refuse && !full[0].isAlike(full[1])
	isJudged = isJudged && (limitsDiffer || mayDiffer(both[0], both[1]))
	for side := range both {
		if (isJudged || mayCount(both[side])) && call.exact && needsArguments(call, both[side]) {
			both[side] = r.decide(side, call, full[side].full, true)
		}
		r.windows[side].count(call, both[side], full[side])
	}
	if !isJudged {
		return listedCall{}, false
	}
	return r.judge(call, both, full)
}

// needsArguments reports whether they could overturn what was decided without them.
func needsArguments(call *pastCall, decision policy.Decision) bool {
	return call.gate != 0 || decision.Unsure != nil || decision.Outcome == policy.Confirm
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

// pastGrants returns the scope and the client's id of the grants for which either can matter, by id.
func pastGrants(ctx context.Context, q models.Querier, workspaceID string) (map[string]*models.Grant, error) {
	var grants []*models.Grant
	err := q.NewSelect().Model(&grants).Column("id", "scope", "client_id").Where("workspace_id = ?", workspaceID).
		Where("scope <> ? OR client_id NOT IN ('', ?)", string(rawjson.Must(models.Everything())), models.TokenClient).Scan(ctx)
	byID := make(map[string]*models.Grant, len(grants))
	for _, grant := range grants {
		byID[grant.ID] = grant
	}
	return byID, err
}

// decide asks one of the states about the call, as if its grant were still live.
func (r *replayer) decide(side int, call *pastCall, full policy.FullLimits, withArguments bool) policy.Decision {
	caller := r.before.AnyClient(call.userID, call.surface, r.now)
	var clientID string
	if grant := caller.Grant; grant != nil {
		grant.ID, grant.Client = call.grantID, call.client
		if stored := r.grants[call.grantID]; stored != nil {
			grant.Scope, clientID = stored.Scope, stored.ClientID
		}
	}
	state := r.states[side]
	facts := r.facts(state, withBotList(state, caller, call.client)).MadeAt(call.at).MadeBy(clientID)
	facts.History = policy.History{Previewed: !call.preview, ReadUntrusted: call.tainted[side], Full: full}
	if !withArguments {
		return policy.Decide(facts.AboutTool(call.tool))
	}
	checked := call.gate == 0 || policy.GateArguments.Precedes(call.gate)
	sent := policy.Call{Tool: call.tool, Arguments: jsontext.Value(call.arguments), Checked: checked}
	return policy.Decide(facts.AboutCall(sent))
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
type decisions [2]policy.Decision

// touches returns those decisions if the change, a call's time or its count could matter to them, and otherwise nil.
func (r *replayer) touches(call *pastCall) *decisions {
	before, after := r.decide(0, call, nil, false), r.decide(1, call, nil, false)
	varies := before.ReadsClock || after.ReadsClock || mayCount(before) || mayCount(after)
	if !varies && !mayDiffer(before, after) {
		return nil
	}
	return &decisions{before, after}
}

func mayDiffer(before, after policy.Decision) bool {
	return !alike(before, after) || before.Outcome != policy.Refuse && !slices.EqualFunc(before.Unsure, after.Unsure, func(a, b *policy.Rule) bool {
		asksAlike := a.RoleID == b.RoleID && a.Approvals == b.Approvals && a.Passkey == b.Passkey
		return a.Expression == b.Expression && a.Verdict == b.Verdict && a.Over == b.Over && asksAlike
	})
}

// judge counts the call, and reports whether it is worth listing.
func (r *replayer) judge(call *pastCall, both decisions, full [2]fullness) (listedCall, bool) {
	before, after, replay := both[0], both[1], r.counts
	if full[0].unknown != nil || full[1].unknown != nil {
		replay.Unknown++
		return listedCall{call.id, CannotTell, CannotTell}, true
	}
	if !call.exact && !isSettledByLimit(call, both) {
		replay.Unknown++
		return listedCall{call.id, wordWithoutArguments(before, call), CannotTell}, true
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
func wordWithoutArguments(decision policy.Decision, call *pastCall) string {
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
