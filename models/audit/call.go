package audit

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// checkApproval is the tool with which an agent waits for a card.
const checkApproval = "check_approval"

// Call is one request by an agent. If it had a card, it is the row that parked, with the status, error, gate and
// duration of the row that ended the card. It holds no payload and no trace.
type Call struct {
	models.Action
	Outcome    Outcome
	ApprovedBy []string
	// LastRef is of the row that its outcome is from.
	LastRef string
	// Steps is the other rows of its card, oldest first. Only a timeline loads them.
	Steps []*models.Action

	words []string // of its arguments, if they were asked for
	sent  bool     // it went to its connection
}

// isFinal reports whether nothing can change the call any more.
func (c *Call) isFinal() bool {
	waits := c.Status == models.StatusAwaiting && c.ApprovalRef == c.Ref
	return c.Status != models.StatusRunning && !waits
}

// entry is a row of the trail, with the call that it belongs to.
type entry struct {
	row  *models.Action
	call *Call
	// approvedBy is on whose word this row ran.
	approvedBy []string
	// isFinal is true if neither the row, nor its call, nor which call that is, can change.
	isFinal bool
}

// isCall reports whether the row is the one that the call is counted by, and not a step of its card.
func (e entry) isCall() bool { return e.row.ID == e.call.ID }

// entriesOf works out the call of each row. With withWords, the rows must hold the start of their arguments.
func entriesOf(ctx context.Context, q models.Querier, rows []*models.Action, withWords bool) ([]entry, error) {
	known := cardRows{withWords: withWords, first: map[string]*models.Action{}, ending: map[string]*models.Action{}}
	if err := known.load(ctx, q, rows); err != nil {
		return nil, err
	}
	entries := make([]entry, len(rows))
	for i, row := range rows {
		call := known.callOf(known.firstRowOf(row))
		// A card's reads are written before the call that they are for.
		isEarlyRead := row.Preview && row.ApprovalRef != "" && known.first[row.ApprovalRef] == nil
		isFinal := call.isFinal() && row.Status != models.StatusRunning && !isEarlyRead
		entries[i] = entry{row, call, known.approversOf(row), isFinal}
	}
	return entries, nil
}

// cardRows is what it takes to fold some rows into calls, by the ref of their cards.
type cardRows struct {
	withWords bool
	// first is the row that has the card's ref, and ending the run, rejection, expiry or cancellation that ended it.
	first, ending map[string]*models.Action
	votes         []vote
}

type vote struct {
	Ref, Email string
	AllowHour  bool
}

func (k *cardRows) load(ctx context.Context, q models.Querier, rows []*models.Action) error {
	asked := map[string]bool{"": true}
	for {
		fresh := map[string]bool{}
		for _, row := range rows {
			if !asked[row.ApprovalRef] {
				asked[row.ApprovalRef], fresh[row.ApprovalRef] = true, true
			}
		}
		if len(fresh) == 0 {
			return nil
		}
		// A call that lost the race to park joins its twin's card, so a first row may name another.
		var err error
		if rows, err = k.loadCards(ctx, q, slices.Collect(maps.Keys(fresh))); err != nil {
			return err
		}
	}
}

// loadCards returns the first rows of the cards.
func (k *cardRows) loadCards(ctx context.Context, q models.Querier, refs []string) ([]*models.Action, error) {
	firsts, err := readRows(ctx, q, k.withWords, "ref IN (?)", bun.List(refs))
	if err != nil {
		return nil, err
	}
	for _, row := range firsts {
		k.first[row.Ref] = row
	}
	endings, err := readRows(ctx, q, false, `id IN (SELECT MIN(id) FROM ai_actions WHERE approval_ref <> '' AND approval_ref IN (?)
		AND ref <> approval_ref AND NOT preview AND status <> ? AND tool_name <> ? GROUP BY approval_ref)`,
		bun.List(refs), models.StatusAwaiting, checkApproval)
	if err != nil {
		return nil, err
	}
	for _, row := range endings {
		k.ending[row.ApprovalRef] = row
	}
	var votes []vote
	err = q.NewRaw("SELECT ref, email, allow_hour FROM approval_votes WHERE ref IN (?) ORDER BY created_at", bun.List(refs)).Scan(ctx, &votes)
	k.votes = append(k.votes, votes...)
	return firsts, err
}

// firstRowOf is the row that began a row's call. A step whose first row was purged stands for itself.
func (k *cardRows) firstRowOf(row *models.Action) *models.Action {
	for range 2 { // a read, for a call, that joined a card
		first := k.first[row.ApprovalRef]
		if first == nil || first.ID == row.ID || k.isOnAllowance(row) {
			break
		}
		row = first
	}
	return row
}

// isOnAllowance reports whether the row is a new call, which names a card only because that allowed its tool for an hour.
func (k *cardRows) isOnAllowance(row *models.Action) bool {
	ending, approval := k.ending[row.ApprovalRef], approvalOf(row)
	if ending == nil || approval == nil || !approval.OnAllowance {
		return false
	}
	repeatsCard := row.Status == models.StatusAwaiting || row.ReplayOf == ending.Ref
	return row.ID > ending.ID && !repeatsCard
}

func (k *cardRows) callOf(first *models.Action) *Call {
	call := &Call{Action: *first}
	last := first
	if ending := k.ending[first.Ref]; ending != nil {
		last = ending
		call.Status, call.Error, call.Gate, call.DurationMS = last.Status, last.Error, last.Gate, last.DurationMS
	}
	call.Outcome, call.ApprovedBy, call.LastRef = outcomeOf(last), k.approversOf(last), last.Ref
	call.sent = wasSent(last)
	if k.withWords {
		call.words = summaryOf(first.InputsJSON)
	}
	call.InputsJSON, call.ResultJSON, call.Trace = "", "", ""
	return call
}

// approversOf names those on whose word the row ran. Where its trace only counts them, they are the card's voters.
func (k *cardRows) approversOf(row *models.Action) []string {
	approval := approvalOf(row)
	if approval == nil || row.Preview || row.ReplayOf != "" || row.Status == models.StatusAwaiting {
		return nil
	}
	if len(approval.By) > 0 {
		return approval.By
	}
	var voters []string
	for _, v := range k.votes {
		if v.Ref == row.ApprovalRef && (v.AllowHour || !approval.OnAllowance) {
			voters = append(voters, v.Email)
		}
	}
	return voters
}

func approvalOf(row *models.Action) *policy.Approval {
	if row.ApprovalRef == "" {
		return nil
	}
	trace, _ := policy.ParseTrace(row.Trace) // one that was tampered with names nobody, and verify reports it
	return trace.Approval()
}

// readRows reads rows without their payloads, and with a trace only if they have a card.
// With withWords, InputsJSON holds the start of the arguments.
func readRows(ctx context.Context, q models.Querier, withWords bool, where string, args ...any) (found []*models.Action, err error) {
	inputs := "''"
	if withWords {
		inputs = "SUBSTR(inputs_json, 1, " + strconv.Itoa(summaryLength) + ")"
	}
	rows, err := q.QueryContext(ctx, `SELECT id, ref, workspace_id, created_at, user_id, user_email, client, grant_id, session_id,
		source, tool_name, connection, environment, status, error, gate, preview, approval_ref, replay_of, duration_ms,
		CASE WHEN approval_ref = '' THEN '' ELSE trace END, `+inputs+" FROM ai_actions WHERE "+where, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	for rows.Next() {
		a := new(models.Action)
		err := rows.Scan(&a.ID, &a.Ref, &a.WorkspaceID, &a.CreatedAt, &a.UserID, &a.UserEmail, &a.Client, &a.GrantID, &a.SessionID,
			(*string)(&a.Source), &a.ToolName, &a.Connection, (*string)(&a.Environment), (*string)(&a.Status), &a.Error, &a.Gate,
			&a.Preview, &a.ApprovalRef, &a.ReplayOf, &a.DurationMS, &a.Trace, &a.InputsJSON)
		if err != nil {
			return nil, err
		}
		found = append(found, a)
	}
	return found, rows.Err()
}

// readEntries is readRows, with the call of each.
func readEntries(ctx context.Context, q models.Querier, withWords bool, where string, args ...any) ([]entry, error) {
	rows, err := readRows(ctx, q, withWords, where, args...)
	if err != nil {
		return nil, err
	}
	return entriesOf(ctx, q, rows, withWords)
}

// CallOf returns the call that a row belongs to.
func CallOf(ctx context.Context, q models.Querier, row *models.Action) (*Call, error) {
	entries, err := entriesOf(ctx, q, []*models.Action{row}, false)
	if err != nil {
		return nil, err
	}
	return entries[0].call, nil
}

// loadSteps gives each call the other rows of its card.
func loadSteps(ctx context.Context, q models.Querier, calls []*Call) error {
	byRef := map[string]*Call{"": nil}
	for _, call := range calls {
		byRef[call.Ref] = call
	}
	refs := slices.Collect(maps.Keys(byRef))
	entries, err := readEntries(ctx, q, false, "approval_ref <> '' AND approval_ref IN (?) ORDER BY id + 0", bun.List(refs))
	for _, e := range entries {
		if call := byRef[e.call.Ref]; call != nil && !e.isCall() {
			call.Steps = append(call.Steps, e.row)
		}
	}
	return err
}
