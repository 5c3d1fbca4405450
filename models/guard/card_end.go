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
	if card.Access != nil {
		return cs.endRequest(card, ending)
	}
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
	case progress.Left == 0 && card.IsLimited():
		return fmt.Sprintf("It had its approvals, but the limit of the rule %q had no room for it in time.", card.LimitedBy)
	case progress.Left == 0 && card.Unchecked:
		return "It had its approvals, but what it would change could not be checked in time."
	case progress.Left == 0:
		return "It had its approvals, but expired before it could run."
	}
	const partly = "It expired with %d of %d approvals, and still needed %s."
	return fmt.Sprintf(partly, progress.Have, progress.Want(), progress.Who())
}
