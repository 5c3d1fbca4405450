package guard

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const precedingCalls = 5

// CardView is a card as one member may see it.
type CardView struct {
	*approval.Card
	Headline string
	// IsParty is true for the requester and for those whom the card's rules name. Others, who read the trail, see no payload.
	IsParty   bool
	MayDecide bool
	Progress  policy.Progress
	// IsLast is true if this member's approval would complete the card's.
	IsLast bool
	// IsCovered is true if an allowance would let the same call run without a card.
	IsCovered bool

	Preview CardPreview
	// Withheld is true if the preview and the result hold data that this member could not read themselves.
	Withheld  bool
	Arguments jsontext.Value
	Masked    bool // some of Arguments

	// Request is of a request for access. All but its InForce is set by View only.
	Request RequestView

	// The rest is set by View only.
	Result    *Reply
	Preceding []*models.Action
	Signing   Signing // if this member's approval needs a passkey
	Alike     int     // the other cards from its client for its tool that wait for this member
}

// KeepsEffect reports whether the card still has its preview and result to show.
func (v *CardView) KeepsEffect() bool { return len(v.SealedPreview) > 0 && !v.Preview.Unrecorded }

// summarise is what can be said of a card without its payloads.
func summarise(snap *snapshot.Snapshot, reader models.Actor, card *approval.Card) *CardView {
	now := time.Now()
	view := &CardView{Card: card, Headline: card.Title, MayDecide: snap.MayDecide(reader.UserID, card.Needs, card.UserID, now)}
	view.IsParty = view.MayDecide || reader.UserID == card.UserID
	clearance := card.Clearance()
	view.Progress = snap.Progress(clearance, card.UserID, now)
	if !slices.Contains(clearance.Approvers, reader.UserID) {
		clearance.Approvers = append(clearance.Approvers, reader.UserID)
	}
	view.IsLast = snap.IsMet(clearance, card.UserID, now)
	view.IsCovered = card.State == approval.Open && !card.RejectedBefore && snap.Covers(card.Holder, card.ToolName, card.Needs, now)
	if card.Access != nil && card.State == approval.Done {
		_, entry := snap.GivenBy(card.Ref)
		view.Request.InForce = entry != nil
	}
	return view
}

// addPreview gives a party to the card as much of its preview as they could have read themselves.
func (cs *Cards) addPreview(snap *snapshot.Snapshot, reader models.Actor, view *CardView) error {
	if !view.IsParty || len(view.SealedPreview) == 0 {
		return nil
	}
	whole, err := cs.openPreview(view.Card)
	if err != nil {
		return err
	}
	view.Preview, view.Withheld = whole, !mayRead(snap.State, reader, view.Card, whole)
	if !view.Withheld || whole.Kind != FromDryRun {
		view.Headline = whole.Headline
	}
	if view.Withheld {
		// An estimate of rows is a count, and holds no data.
		view.Preview = CardPreview{
			Kind: whole.Kind, Rows: whole.Rows, Salt: whole.Salt, At: whole.At,
			Refreshed: whole.Refreshed, WasUnread: whole.WasUnread, Unrecorded: whole.Unrecorded,
		}
	}
	return nil
}

// mayRead reports whether the reader could have read, by themselves, what the card's preview and result show.
func mayRead(state *policy.State, reader models.Actor, card *approval.Card, preview CardPreview) bool {
	tool := state.ToolsByName[card.ToolName]
	switch {
	case reader.UserID == card.UserID:
		return true
	case tool == nil:
		return false
	case tool.Connection == nil:
		return reader.Can(tool.ReadPermission) && tool.ReadPermission != models.AnyMember
	case !tool.Connection.Identity.IsShared():
		return false // only the system knows what the reader's own account may read
	case tool.Connection.Name != card.Connection || !tool.Connection.Access.LevelOf(reader).Includes(models.LevelView):
		return false
	}
	own, now := state.Undelegated(reader.UserID), time.Now()
	facts := policy.NewFacts(own, own.AnyClient(reader.UserID, card.Source, now), now)
	facts.Unpaused = true
	if tool.Effect == models.EffectRead {
		// The call is itself the read. Its arguments are gone once it has run, so a rule that needs them counts against.
		decision := policy.Decide(facts.AboutTool(tool.Name))
		return decision.Outcome == policy.Allow && decision.Unsure == nil
	}
	read := policy.Call{Tool: preview.ReadTool, Arguments: preview.ReadArguments}
	return preview.ReadTool == "" || policy.Decide(facts.AboutCall(read)).Outcome == policy.Allow
}

func (cs *Cards) cardFor(ctx context.Context, workspaceID string, reader models.Actor, ref string) (*CardView, error) {
	snap, err := cs.guard.states.Current(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	card, err := approval.Get(ctx, cs.db, workspaceID, ref)
	if err != nil {
		return nil, err
	}
	view := summarise(snap, reader, card)
	isOfTheirList := card.Access != nil && card.MayTakeBack(snap.State, reader, time.Now())
	if !view.IsParty && !isOfTheirList && !reader.Can(models.AuditRead) {
		return nil, approval.ErrNoCard
	}
	return view, cs.addPreview(snap, reader, view)
}

func (v *CardView) mayReveal() bool { return v.IsParty && v.State == approval.Open }

// Reveal records that the reader is to see the values of a card that were masked for their key.
func (cs *Cards) Reveal(ctx context.Context, workspaceID string, reader models.Actor, ref string) (*CardView, error) {
	view, err := cs.cardFor(ctx, workspaceID, reader, ref)
	if err != nil {
		return nil, err
	}
	if !view.mayReveal() {
		return nil, models.Forbidden("only the requester and the approvers of an open card can reveal its arguments")
	}
	return view, cs.db.Change(ctx, workspaceID, reader, func(c *models.Change) error {
		return c.Note(ctx, "approval.reveal", view.Ref, nil, models.Fields{"user": view.UserEmail, "tool": view.ToolName})
	})
}

// View returns a card in full. If the reader has revealed it, and still could, it has its masked values.
func (cs *Cards) View(ctx context.Context, workspaceID string, reader models.Actor, ref string, revealed bool) (*CardView, error) {
	view, err := cs.cardFor(ctx, workspaceID, reader, ref)
	if err != nil {
		return nil, err
	}
	snap, err := cs.guard.states.Current(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	if view.Access != nil {
		return view, cmp.Or(cs.addRequest(ctx, snap.State, reader, view), cs.addChoices(ctx, snap.State, reader, view))
	}
	if parked, err := audit.ActionByRef(ctx, cs.db, view.Ref); err == nil {
		if view.Preceding, err = audit.Preceding(ctx, cs.db, parked, view.UntrustedRef, precedingCalls); err != nil {
			return nil, err
		}
		if view.IsParty {
			view.Arguments = jsontext.Value(parked.InputsJSON)
		}
	} else if !models.HasCode(err, models.CodeNotFound) {
		return nil, err
	}
	if !view.IsParty {
		return view, nil
	}
	if err := cs.addChoices(ctx, snap.State, reader, view); err != nil {
		return nil, err
	}
	return view, cs.openPayloads(snap, view, revealed && view.mayReveal())
}

// addChoices adds what a member who can decide the card needs to know before they do.
func (cs *Cards) addChoices(ctx context.Context, state *policy.State, reader models.Actor, view *CardView) (err error) {
	if !view.MayDecide || !view.IsOpenAt(time.Now()) {
		return nil
	}
	if view.Alike, err = approval.Count(ctx, cs.db, state, reader, approval.Filter{Like: view.Card}); err != nil {
		return err
	}
	if !view.HasVoteOf(reader.UserID) {
		view.Alike = max(view.Alike-1, 0)
	}
	if view.MustBeSignedBy(reader.UserID) {
		view.Signing, err = cs.Signing(ctx, reader.UserID)
	}
	return err
}

func (cs *Cards) openPayloads(snap *snapshot.Snapshot, view *CardView, reveal bool) error {
	redactor := trailRedactor(cs.guard.config, snap, view.UserID, snap.ToolsByName[view.ToolName])
	if view.Preview.Result != "" {
		view.Result = &Reply{Result: connector.TextResult(view.Preview.Result)}
	} else if view.State == approval.Done && !view.Withheld && view.KeepsEffect() {
		result, err := keptResult(cs.guard.config, view.RunRef, view.SealedReply, newFilter(nil))
		if result, _ = rawjson.ParseObject(redactor.MaskResult(result.JSON())); err != nil {
			return err
		}
		view.Result = &Reply{Result: result}
	}
	return cs.addArguments(snap, view, reveal)
}

// addArguments gives a card that has not ended its whole arguments, in place of the trail's.
func (cs *Cards) addArguments(snap *snapshot.Snapshot, view *CardView, reveal bool) error {
	if len(view.SealedArguments) == 0 {
		return nil
	}
	redactor := trailRedactor(cs.guard.config, snap, view.UserID, snap.ToolsByName[view.ToolName])
	whole, err := cs.key.Open(view.SealedArguments, argumentsPlace(view.Ref))
	// A connection's own secrets are never shown, whoever asks.
	if view.Arguments = redactor.Masker.JSON(whole); !reveal {
		masked := redactor.Learn(whole)
		view.Arguments, view.Masked = masked, !bytes.Equal(masked, view.Arguments)
	}
	return err
}
