package impact

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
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
	// Refused would newly be refused, Admitted would no longer be, and Otherwise would gain or lose a preview or a card.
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
}

type pastCall struct {
	caller
	id             int64
	preview, exact bool
	arguments      sql.RawBytes
}

func (c *comparison) replay(ctx context.Context, q models.Querier, reader models.Actor, replay *Replay) error {
	scopes, err := narrowedGrants(ctx, q, c.before.Workspace.ID)
	if err != nil {
		return err
	}
	// No change of access undoes a dead token, a ban or a pause, and a malformed request names no tool.
	rows, err := q.QueryContext(ctx, `SELECT id, user_id, grant_id, client, tool_name, source, preview, inputs_exact, inputs_json FROM ai_actions
		WHERE workspace_id = ? AND created_at >= ? AND gate NOT IN (1, 2, 4) AND error <> ? ORDER BY created_at DESC`,
		c.before.Workspace.ID, c.now.Add(-Window), policy.CodeInvalidRequest)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	touched, listed := map[caller]bool{}, map[int64]Call{}
	var call pastCall
	for rows.Next() {
		if err := rows.Scan(&call.id, &call.userID, &call.grantID, &call.client, &call.tool, (*string)(&call.surface), &call.preview, &call.exact, &call.arguments); err != nil {
			return err
		}
		replay.Replayed++
		isTouched, known := touched[call.caller]
		if !known {
			isTouched = c.touches(call, scopes)
			touched[call.caller] = isTouched
		}
		if !isTouched {
			continue
		}
		verdicts, differs := c.judge(call, scopes, replay)
		if differs && len(listed) < maxListed && (reader.Can(models.AuditRead) || call.userID == reader.UserID) {
			listed[call.id] = verdicts
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	replay.Calls, err = describe(ctx, q, listed)
	return err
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
func (c *comparison) decide(call pastCall, scopes map[string]models.Scope, question policy.Question) (before, after policy.Decision) {
	facts := policy.FactsOf(c.before, call.userID, call.surface, c.now)
	if scope, narrowed := scopes[call.grantID]; narrowed {
		facts.Grant.Scope = scope
	}
	facts.Question, facts.Tool, facts.Arguments = question, call.tool, jsontext.Value(call.arguments)
	facts.Previewed, facts.Untraced, facts.Unpaused = !call.preview, true, true
	before = policy.Decide(facts)
	facts.State = c.after
	return before, policy.Decide(facts)
}

// touches reports whether the change could matter to this caller's calls of this tool.
func (c *comparison) touches(call pastCall, scopes map[string]models.Scope) bool {
	before, after := c.decide(call, scopes, policy.AskTool)
	return before.Outcome != after.Outcome
}

// judge counts the call, and reports whether it is worth listing.
func (c *comparison) judge(call pastCall, scopes map[string]models.Scope, replay *Replay) (Call, bool) {
	if !call.exact {
		before, _ := c.decide(call, scopes, policy.AskTool)
		replay.Unknown++
		return Call{Before: before.Word(), After: CannotTell}, true
	}
	before, after := c.decide(call, scopes, policy.AskCall)
	switch {
	case before.Outcome == after.Outcome:
		return Call{}, false
	case after.Outcome == policy.Refuse:
		replay.Refused++
	case before.Outcome == policy.Refuse:
		replay.Admitted++
	default:
		replay.Otherwise++
	}
	return Call{Before: before.Word(), After: after.Word()}, true
}

func describe(ctx context.Context, q models.Querier, listed map[int64]Call) (calls []Call, err error) {
	if len(listed) == 0 {
		return nil, nil
	}
	var actions []*models.Action
	err = q.NewSelect().Model(&actions).Column("id", "ref", "created_at", "user_email", "tool_name").
		Where("id IN (?)", bun.List(slices.Collect(maps.Keys(listed)))).OrderExpr("id DESC").Scan(ctx)
	for _, action := range actions {
		call := listed[action.ID]
		call.Ref, call.At, call.User, call.Tool = action.Ref, action.CreatedAt, action.UserEmail, action.ToolName
		calls = append(calls, call)
	}
	return calls, err
}
