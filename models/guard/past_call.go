package guard

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// PastCall is a row of the trail as one reader may see it, with what has become of it since.
type PastCall struct {
	*models.Action
	Steps        policy.Trace
	WithPayloads bool
	// Now is what the gates would make of the call now, under its own grant.
	Now policy.Answer
	// Fixes is what must still change. It is empty unless the call was refused or cancelled, or its system failed.
	Fixes []policy.Fix
	// Card is the card that the row belongs to, or nil.
	Card *CardView
	// Reasons is why it ended as it did. ReasonsWithheld is true if there are some that the reader may not see.
	Reasons         []string
	ReasonsWithheld bool
}

// Recall describes a row that audit has found for the reader.
// They see its payloads if it is their own, or if they have revealed it and still could.
func (g *Guard) Recall(ctx context.Context, reader models.Actor, row *models.Action, revealed bool) (*PastCall, error) {
	past := &PastCall{Action: row, WithPayloads: revealed && reader.Can(models.AuditPayloads) || row.UserID == reader.UserID}
	var err error
	if past.Steps, err = policy.ParseTrace(row.Trace); err != nil {
		return nil, err
	}
	if err := g.decideAgain(ctx, past); err != nil {
		return nil, err
	}
	if !past.WithPayloads {
		row.InputsJSON, row.ResultJSON = "", ""
	}
	return past, g.addCard(ctx, reader, past)
}

func (g *Guard) decideAgain(ctx context.Context, past *PastCall) error {
	snap, err := g.states.Current(ctx, past.WorkspaceID)
	if err != nil {
		return err
	}
	sent, err := g.rowWithArguments(ctx, past.Action)
	if err != nil {
		return err
	}
	caller := Caller{WorkspaceID: past.WorkspaceID, UserID: past.UserID, Surface: past.Source}
	in := inquiry{
		purpose: forQuestion, caller: caller.as(past.GrantID, past.SessionID),
		call:             policy.Call{Tool: past.ToolName, Arguments: jsontext.Value(sent.InputsJSON)},
		withoutArguments: !sent.InputsExact || sent.InputsJSON == "",
	}
	in.call.Wrapping = snap.Search.WrappingOf(past.Action)
	if past.ToolName == policy.UnknownResource {
		arguments, _ := rawjson.ParseObject(in.call.Arguments) // without them there is no URI
		in.uri = arguments.Text("uri")                         // it may lead somewhere by now
	}
	if policy.IsRefusedConnection(past.Action) {
		in.purpose, in.withoutArguments = forConnecting, false
	}
	ruled, err := g.decider.decide(ctx, snap, &in)
	if err != nil {
		return err
	}
	past.Now = ruled.answer(past.UserEmail)
	if past.Now.Obstacle != nil {
		if code := policy.Code(past.Error); past.Gate != 0 || code == policy.CodeUpstreamError || code == policy.CodeCancelled {
			past.Fixes = past.Now.Fixes
		}
		if past.Now.Obstacle.Gate == policy.GateToken && past.Gate != 0 && !policy.Gate(past.Gate).JudgesCaller() {
			return g.addFixesForNewGrant(ctx, snap, past, in)
		}
		return nil
	}
	doubt, remedy := doubtAbout(past.Action, past.Now, in.withoutArguments)
	past.Now.Doubt = doubt
	if remedy != "" {
		past.Fixes = []policy.Fix{ruled.facts.Fix(policy.Remedy{Kind: remedy}, past.UserEmail)}
	}
	return nil
}

// addFixesForNewGrant adds what would refuse the call once its client has connected again.
func (g *Guard) addFixesForNewGrant(ctx context.Context, snap *snapshot.Snapshot, past *PastCall, in inquiry) error {
	in.caller = Caller{WorkspaceID: past.WorkspaceID, UserID: past.UserID, Surface: past.Source, anyClient: true}
	ruled, err := g.decider.decide(ctx, snap, &in)
	if err != nil {
		return err
	}
	for _, fix := range policy.Ask(ruled.facts, past.UserEmail).Fixes {
		if !slices.ContainsFunc(past.Fixes, func(known policy.Fix) bool { return known.Kind == fix.Kind }) {
			past.Fixes = append(past.Fixes, fix)
		}
	}
	return nil
}

// rowWithArguments is the row itself, or for the end of a card the call that was parked.
func (g *Guard) rowWithArguments(ctx context.Context, row *models.Action) (*models.Action, error) {
	if row.InputsJSON != "" || row.ApprovalRef == "" || row.Preview || row.Status == models.StatusApproved {
		return row, nil
	}
	parked, err := audit.ActionByRef(ctx, g.config.DB, row.ApprovalRef)
	if models.HasCode(err, models.CodeNotFound) || err == nil && parked.ToolName != row.ToolName {
		return row, nil
	}
	return parked, err
}

// doubtAbout says why a call that now meets no obstacle may still fare as it did, and what would then help.
func doubtAbout(past *models.Action, now policy.Answer, withoutArguments bool) (string, policy.RemedyKind) {
	const (
		notWhole  = "Its arguments were masked, or not stored whole. "
		unseen    = notWhole + "It would pass every gate that does not read them."
		pastGates = "It would pass the gates. It failed after them, and only a new call can show whether it would again."
	)
	switch code := policy.Code(past.Error); {
	case code == policy.CodeInvalidRequest:
		return "The request around the call was at fault, and is not stored. " + otherGates(withoutArguments), policy.CorrectCall
	case couldNotWait(past) && now.Outcome == policy.Approve:
		return "It was a completion or a subscription. It still needs an approval, for which those cannot wait.", policy.ChangeRule
	case couldNotWait(past):
		return now.Doubt, ""
	case code == policy.CodeUpstreamError && now.Tool.Connection != nil:
		return pastGates, policy.TestConnection
	case withoutArguments && code == policy.CodeInvalidArguments:
		return unseen, policy.CorrectCall
	case withoutArguments && code == policy.CodeDeniedByRule && len(now.Unsure) > 0:
		return notWhole + now.Doubt, policy.ChangeRule
	case withoutArguments && len(now.Unsure) > 0:
		return notWhole + now.Doubt, ""
	case now.Doubt != "":
		return now.Doubt, ""
	case withoutArguments:
		return unseen, ""
	case failedInTool(past):
		return pastGates, ""
	}
	return "", ""
}

func otherGates(withoutArguments bool) string {
	if withoutArguments {
		return "It would pass every gate that does not read its arguments."
	}
	return "No other gate refuses it."
}

func couldNotWait(past *models.Action) bool {
	isRefused := policy.Gate(past.Gate) == policy.GateRun && policy.Code(past.Error) == policy.CodeForbidden
	return isRefused && models.KindOfName(past.ToolName) != models.OfferTool
}

// failedInTool reports whether a call passed the gates, and its tool or route then turned it down.
func failedInTool(past *models.Action) bool {
	switch policy.Code(past.Error) {
	case policy.CodeRejected, policy.CodeExpired, policy.CodeCancelled, policy.CodeNotConnected, policy.CodeAuditUnavailable:
		return false
	}
	return past.Status == models.StatusErrored && (past.Gate == 0 || policy.Gate(past.Gate) == policy.GateRun)
}

func (g *Guard) addCard(ctx context.Context, reader models.Actor, past *PastCall) error {
	if past.ApprovalRef == "" {
		return nil
	}
	card, err := g.Cards.cardFor(ctx, past.WorkspaceID, reader, past.ApprovalRef)
	if models.HasCode(err, models.CodeNotFound) {
		return nil // it was purged, or the call never came to be parked
	} else if err != nil {
		return err
	}
	past.Card, past.Reasons = card, reasonsFor(card.Card)
	// What a person wrote may quote the arguments.
	byPeople := card.EndedBy != "" || card.RunRef != ""
	if byPeople && len(past.Reasons) > 0 && !card.IsParty && !past.WithPayloads {
		past.Reasons, past.ReasonsWithheld = nil, true
	}
	return nil
}

// reasonsFor is the comments of those who approved a card that ran, or else the reason for its end.
func reasonsFor(card *approval.Card) []string {
	reasons := []string{card.Reason}
	if card.RunRef != "" {
		for _, vote := range card.Votes {
			reasons = append(reasons, vote.Comment)
		}
	}
	return slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
}

// EndedCard is the card, if it has ended and the row is a call that waited for it or the row of its end.
func (p *PastCall) EndedCard() *CardView {
	if p.Card == nil || p.Card.State == approval.Open || p.Preview {
		return nil
	}
	ranOnAllowance := p.Status == models.StatusApproved && p.Card.RunRef != p.Ref
	if ranOnAllowance {
		return nil
	}
	return p.Card
}
