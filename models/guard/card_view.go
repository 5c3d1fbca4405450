package guard

import (
	"bytes"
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

	// The rest is set by View only.
	Preview CardPreview
	// Withheld is true if the preview and the result hold data that this member could not read themselves.
	Withheld  bool
	Arguments jsontext.Value
	Masked    bool // some of Arguments
	Result    *Reply
	Preceding []*models.Action
}

// KeepsEffect reports whether the card still has its preview and result to show.
func (v *CardView) KeepsEffect() bool { return len(v.SealedPreview) > 0 && !v.Preview.Unrecorded }

func (cs *Cards) summarise(snap *snapshot.Snapshot, reader models.Actor, card *approval.Card) (*CardView, error) {
	now := time.Now()
	view := &CardView{Card: card, Headline: card.Title, MayDecide: snap.MayDecide(reader.UserID, card.Needs, card.UserID, now)}
	view.IsParty = view.MayDecide || reader.UserID == card.UserID
	clearance := card.Clearance()
	view.Progress = snap.Progress(clearance, card.UserID, now)
	clearance.Approvers = append(slices.DeleteFunc(clearance.Approvers, func(id string) bool { return id == reader.UserID }), reader.UserID)
	view.IsLast = snap.IsMet(clearance, card.UserID, now)
	if !view.IsParty || len(card.SealedPreview) == 0 {
		return view, nil
	}
	var err error
	view.Preview, err = cs.openPreview(card)
	if view.Withheld = !mayRead(snap.State, reader, card, view.Preview); !view.Withheld || view.Preview.Kind != FromDryRun {
		view.Headline = view.Preview.Headline
	}
	if view.Withheld {
		view.Preview = CardPreview{Kind: view.Preview.Kind, At: view.Preview.At, Refreshed: view.Preview.Refreshed, Unrecorded: view.Preview.Unrecorded}
	}
	return view, err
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
	view, err := cs.summarise(snap, reader, card)
	if err == nil && !view.IsParty && !reader.Can(models.AuditRead) {
		return nil, approval.ErrNoCard
	}
	return view, err
}

// Inbox lists cards for a member.
func (cs *Cards) Inbox(ctx context.Context, workspaceID string, reader models.Actor, filter approval.Filter) ([]*CardView, error) {
	snap, err := cs.guard.states.Current(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	cards, err := approval.List(ctx, cs.db, workspaceID, reader, filter)
	views := make([]*CardView, len(cards))
	for i := 0; err == nil && i < len(cards); i++ {
		views[i], err = cs.summarise(snap, reader, cards[i])
	}
	return views, err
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
	return view, cs.openPayloads(ctx, view, revealed && view.mayReveal())
}

func (cs *Cards) openPayloads(ctx context.Context, view *CardView, reveal bool) error {
	snap, err := cs.guard.states.Current(ctx, view.WorkspaceID)
	if err != nil {
		return err
	}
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
	if len(view.SealedArguments) == 0 {
		return nil
	}
	whole, err := cs.key.Open(view.SealedArguments, argumentsPlace(view.Ref))
	// A connection's own secrets are never shown, whoever asks.
	if view.Arguments = redactor.Masker.JSON(whole); !reveal {
		masked := redactor.Learn(whole)
		view.Arguments, view.Masked = masked, !bytes.Equal(masked, view.Arguments)
	}
	return err
}
