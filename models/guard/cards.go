package guard

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Cards is the parked calls: who may see them, the votes on them, and their one run.
type Cards struct {
	guard    *Guard
	db       *models.DB
	key      *secrets.Key
	resuming jobs.Flights
}

func callerOf(card *approval.Card) Caller {
	return Caller{WorkspaceID: card.WorkspaceID, UserID: card.UserID, Surface: card.Source, GrantID: card.GrantID, SessionID: card.SessionID}
}

// ignoreMoved takes it for done if someone else has moved the card on.
func ignoreMoved(err error) error {
	if errors.Is(err, approval.ErrMoved) {
		return nil
	}
	return err
}

func argumentsPlace(ref string) string { return "arguments of card " + ref }
func previewPlace(ref string) string   { return "preview of card " + ref }

func (cs *Cards) openPreview(card *approval.Card) (preview CardPreview, err error) {
	plain, err := cs.key.Open(card.SealedPreview, previewPlace(card.Ref))
	if err == nil {
		err = json.Unmarshal(plain, &preview, rawjson.Lenient)
	}
	return preview, err
}

func (cs *Cards) sealPreview(ref string, preview CardPreview) []byte {
	return cs.key.Seal(rawjson.Must(preview), previewPlace(ref))
}

// recordingOf is how much may be kept of a card's call. With its connection gone, that is the least.
func (cs *Cards) recordingOf(card *approval.Card) models.Recording {
	if card.Connection == "" {
		return models.RecordEverything
	}
	if snap := cs.guard.states.Latest(card.WorkspaceID); snap != nil {
		if connection := snap.Connection(card.Connection); connection != nil {
			return connection.Record
		}
	}
	return models.RecordMetadata
}

// lastingPreview is what an ended card keeps of its preview: no more of any text than the trail would.
func (cs *Cards) lastingPreview(card *approval.Card, result string) []byte {
	preview, err := cs.openPreview(card)
	if err != nil {
		return nil
	}
	switch cs.recordingOf(card) {
	case models.RecordMetadata:
		return cs.sealPreview(card.Ref, CardPreview{Kind: FromArguments, Headline: card.Title, Unrecorded: true})
	case models.RecordArguments:
		return cs.sealPreview(card.Ref, CardPreview{Kind: FromArguments, Headline: preview.Headline, Unrecorded: true})
	}
	limit := cs.guard.config.Limits.TrailPayloadBytes
	preview.Result, preview.Before = models.Clip(result, limit), models.Clip(preview.Before, limit)
	if preview.After != nil {
		preview.After = new(models.Clip(*preview.After, limit))
	}
	for i, change := range preview.Changes {
		preview.Changes[i].Before, preview.Changes[i].After = models.Clip(change.Before, limit), models.Clip(change.After, limit)
	}
	return cs.sealPreview(card.Ref, preview)
}

// end ends an open card without running it, in the same commit as a row that says so.
func (cs *Cards) end(card *approval.Card, ending approval.Ending, trace policy.Trace) error {
	detail := models.Sentence(string(ending.State))
	if ending.By != "" {
		detail = models.Sentence(string(ending.State) + " by " + ending.By)
	} else if ending.Reason != "" {
		detail = ending.Reason
	}
	if trace.Last().Verdict != policy.Refused {
		trace = policy.Trace{{Gate: policy.GateApproval, Verdict: policy.Refused, Detail: detail}}
	}
	ending.SealedPreview = cs.lastingPreview(card, "")
	// The status and the code are both named like the state.
	result := audit.Result{Client: card.Client, Code: policy.Code(ending.State), Message: cmp.Or(ending.Reason, detail), Refused: ending.By == ""}
	redactor := audit.Redactor{Limit: cs.guard.config.Limits.TrailPayloadBytes, Record: cs.recordingOf(card)}
	row := &models.Action{
		Ref: models.NewRef(), WorkspaceID: card.WorkspaceID, CreatedAt: models.Now(), ApprovalRef: card.Ref,
		UserID: card.UserID, UserEmail: card.UserEmail, Client: card.Client, GrantID: card.GrantID, SessionID: card.SessionID,
		Source: card.Source, ToolName: card.ToolName, Connection: card.Connection, Environment: card.Environment, RiskTier: card.Risk,
		Status: models.Status(ending.State), Error: string(ending.State), Trace: trace.String(), ResultJSON: redactor.Result(result),
	}
	return cs.guard.config.Trail.Insert(row, audit.AnyVersion, func(ctx context.Context, tx bun.Tx) error { return card.End(ctx, tx, ending) })
}
