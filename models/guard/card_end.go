package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
)

// end ends an open card without running it, in the same commit as a row that says so.
func (cs *Cards) end(state *policy.State, card *approval.Card, ending approval.Ending, trace policy.Trace) error {
	detail := models.Sentence(string(ending.State))
	if ending.By != "" {
		detail = models.Sentence(string(ending.State) + " by " + ending.By)
	} else if ending.Reason != "" {
		detail = ending.Reason
	}
	if trace.Last().Verdict != policy.Refused {
		trace = policy.Trace{{Gate: policy.GateApproval, Verdict: policy.Refused, Detail: detail}}
	}
	redactor := audit.Redactor{Limit: cs.guard.config.Limits.TrailPayloadBytes}
	ending.SealedPreview, redactor.Record = cs.lastingPreview(state, card, "")
	// The status and the code are both named like the state.
	result := audit.Result{
		Client: card.Client, Code: policy.Code(ending.State), Message: cmp.Or(ending.Reason, detail), Refused: ending.By == "",
	}
	row := &models.Action{
		Ref: models.NewRef(), WorkspaceID: card.WorkspaceID, CreatedAt: models.Now(), ApprovalRef: card.Ref,
		UserID: card.UserID, UserEmail: card.UserEmail, Client: card.Client, GrantID: card.GrantID, SessionID: card.SessionID,
		Source: card.Source, ToolName: card.ToolName, Connection: card.Connection, Environment: card.Environment,
		RiskTier: card.Risk, Status: models.Status(ending.State), Error: string(ending.State), Trace: trace.String(),
		ResultJSON: redactor.Result(result),
	}
	endCard := func(ctx context.Context, tx bun.Tx) error { return card.End(ctx, tx, ending) }
	return cs.guard.config.Trail.Insert(row, audit.AnyVersion, endCard)
}

// recordings is ordered by how much each keeps.
var recordings = []models.Recording{models.RecordMetadata, models.RecordArguments, models.RecordEverything}

// recordingOf is how much may be kept of a card's call: no more than its connection recorded when it parked, or does now.
func recordingOf(state *policy.State, card *approval.Card, whenParked models.Recording) models.Recording {
	if card.Connection == "" {
		return models.RecordEverything
	}
	known := []models.Recording{whenParked}
	if connection := state.Connection(card.Connection); connection != nil {
		known = append(known, connection.Record)
	}
	for _, recording := range recordings {
		if slices.Contains(known, recording) {
			return recording
		}
	}
	return models.RecordMetadata
}

// lastingPreview is what an ended card keeps of its preview: no more of any text than the trail would.
func (cs *Cards) lastingPreview(state *policy.State, card *approval.Card, result string) ([]byte, models.Recording) {
	preview, err := cs.openPreview(card)
	recording := recordingOf(state, card, preview.Record)
	if err != nil {
		return nil, recording
	}
	bare := CardPreview{Kind: FromArguments, Headline: card.Title, Unrecorded: true}
	switch recording {
	case models.RecordMetadata:
		return cs.sealPreview(card.Ref, bare), recording
	case models.RecordArguments:
		bare.Headline, bare.Salt = preview.Headline, preview.Salt
		return cs.sealPreview(card.Ref, bare), recording
	}
	limit := cs.guard.config.Limits.TrailPayloadBytes
	preview.Result, preview.Before = models.Clip(result, limit), models.Clip(preview.Before, limit)
	if preview.After != nil {
		preview.After = new(models.Clip(*preview.After, limit))
	}
	for i, change := range preview.Changes {
		preview.Changes[i].Before = models.Clip(change.Before, limit)
		preview.Changes[i].After = models.Clip(change.After, limit)
	}
	return cs.sealPreview(card.Ref, preview), recording
}

// expire ends a card whose time is up, with how far it had come.
func (cs *Cards) expire(ctx context.Context, card *approval.Card) error {
	state, err := cs.guard.State(ctx, card.WorkspaceID)
	if err != nil {
		return err
	}
	reason := whyExpired(card, state.Progress(card.Clearance(), card.UserID, time.Now()))
	return ignoreMoved(cs.end(state, card, approval.Ending{State: approval.Expired, Reason: reason}, nil))
}

func whyExpired(card *approval.Card, progress policy.Progress) string {
	switch {
	case len(card.Votes) == 0:
		return "Nobody approved it in time."
	case progress.Left == 0 && card.Unchecked:
		return "It had its approvals, but what it would change could not be checked in time."
	case progress.Left == 0:
		return "It had its approvals, but expired before it could run."
	}
	const partly = "It expired with %d of %d approvals, and still needed %s."
	return fmt.Sprintf(partly, progress.Have, progress.Want(), policy.Who(progress.Missing))
}

// cancel ends a card whose call may no longer wait.
func (cs *Cards) cancel(ctx context.Context, c *call, reason string) error {
	card := c.inquiry.card
	by, err := cs.whoCancelled(ctx, c)
	if err != nil {
		return err
	}
	ending := approval.Ending{State: approval.Cancelled, Reason: reason}
	if by != "" {
		ending.Reason += " " + by
	}
	return ignoreMoved(cs.end(c.snap.State, card, ending, c.ruling.Trace))
}

// cause is a kind of admin event that takes a card's access away, and the sentence that names its actor.
type cause struct {
	actions  []string
	target   string // empty for any
	grantID  string // empty for any
	sentence string
}

func causeOf(c *call) cause {
	card := c.inquiry.card
	remedy := policy.Remedy{Kind: policy.ChangeRule}
	if len(c.ruling.Remedies) > 0 {
		remedy = c.ruling.Remedies[0]
	} else if unseen := card.Clearance().Unseen(c.ruling.Needs); unseen != nil {
		remedy.Subject = unseen.Rule
	} else {
		return cause{}
	}
	ofRequester := func(action, did string) cause {
		return cause{actions: []string{action}, target: card.UserEmail, sentence: did + " " + card.UserEmail + "."}
	}
	switch remedy.Kind {
	case policy.LiftBan, policy.LiftServerBan:
		return ofRequester("ban.create", "banned")
	case policy.Invite:
		return ofRequester("member.remove", "removed")
	case policy.GiveRole:
		return ofRequester("member.roles", "changed the roles of")
	case policy.Delegate:
		return ofRequester("delegation.set", "changed the delegation of")
	case policy.Reconnect:
		return cause{actions: []string{"grant.revoke"}, grantID: card.GrantID, sentence: "revoked it."}
	case policy.Resume:
		action := "connection.pause"
		if remedy.Subject == "" {
			action = "workspace.pause"
		}
		return cause{actions: []string{action}, target: remedy.Subject, sentence: "paused them."}
	case policy.ChangeRule:
		return cause{actions: []string{"rule.create", "rule.update"}, target: remedy.Subject, sentence: "saved that rule."}
	}
	return cause{}
}

// causesSearched bounds the search for a cause. A card is cancelled within a second of it, so it is among the newest events.
const causesSearched = 1000

// whoCancelled names whoever has, since the call parked, made the change that cancels its card. It returns "" if nobody did.
func (cs *Cards) whoCancelled(ctx context.Context, c *call) (string, error) {
	card, cause := c.inquiry.card, causeOf(c)
	if cause.actions == nil {
		return "", nil
	}
	var events []*models.AdminEvent
	const newest = "id IN (SELECT id FROM admin_events WHERE workspace_id = ? ORDER BY id DESC LIMIT ?)"
	query := cs.db.NewSelect().Model(&events).Where(newest, card.WorkspaceID, causesSearched).
		Where("created_at >= ?", card.CreatedAt).Where("action IN (?)", bun.List(cause.actions)).Order("id DESC")
	if cause.target != "" {
		query.Where("target = ?", cause.target)
	}
	if err := query.Scan(ctx); err != nil {
		return "", err
	}
	for _, event := range events {
		if cause.grantID != "" && event.Before["grant"] != cause.grantID {
			continue
		}
		who, _ := event.By()
		switch event.Source {
		case models.SurfaceServer:
			who = "Behalf"
		case models.SurfaceCLI:
			who = "The operator"
		}
		return who + " " + cause.sentence, nil
	}
	return "", nil
}
