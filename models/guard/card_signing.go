package guard

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

var (
	errUnsigned = models.Forbidden("this approval must be signed with a passkey, so nothing was approved. " +
		"Signing needs JavaScript, and a passkey under Your account")
	errSignedOther = models.Forbidden("the passkey signed for other cards, arguments or effects than these, " +
		"so nothing was approved: look again")
	errNoPasskey = models.Conflict("you have no passkey yet: add one under Your account")
)

// Challenge returns what the member's browser needs to have a passkey sign the approval of the verdict's cards.
func (cs *Cards) Challenge(
	ctx context.Context, workspaceID string, actor models.Actor, verdict Verdict,
) (jsontext.Value, error) {
	open, err := cs.openToApprove(ctx, workspaceID, actor, &verdict)
	if err != nil {
		return nil, err
	}
	statement, err := cs.statementOf(workspaceID, actor, open.Cards, verdict)
	if err != nil {
		return nil, err
	}
	return cs.guard.config.Passkeys.Ask(ctx, cs.db, actor.UserID, statement.String())
}

// statementOf says what the actor must sign, for those of the cards that need it, as the cards are now.
func (cs *Cards) statementOf(
	workspaceID string, actor models.Actor, views []*CardView, verdict Verdict,
) (approval.Statement, error) {
	var signed []approval.SignedCard
	for _, view := range views {
		if !view.NeedsPasskey() {
			continue
		}
		arguments, err := cs.signedTerms(view.Card, verdict)
		if err != nil {
			return approval.Statement{}, err
		}
		signed = append(signed, approval.SignedCard{
			Ref: view.Ref, Tool: view.ToolName,
			Arguments: approval.SaltedDigest(view.Preview.Salt, arguments),
			Preview:   approval.SaltedDigest(view.Preview.Salt, view.asShown()),
		})
	}
	return approval.NewStatement(workspaceID, actor.Email, verdict.AllowHour, signed), nil
}

// signedTerms is a call's arguments, or a request with the length that the verdict grants.
func (cs *Cards) signedTerms(card *approval.Card, verdict Verdict) (jsontext.Value, error) {
	if card.Access == nil {
		return cs.key.Open(card.SealedArguments, argumentsPlace(card.Ref))
	}
	length, err := verdict.grantedLength(card)
	return rawjson.Must(map[string]string{
		"user": card.UserEmail, "connection": card.Connection, "level": string(card.Access.Wanted.Level),
		"for": models.FormatDuration(length), "reason": card.Access.Why,
	}), err
}

// asShown is what the card tells this member of its call, besides the arguments.
func (v *CardView) asShown() jsontext.Value {
	preview := v.Preview
	preview.Headline, preview.Unchecked = v.Headline, ""
	return rawjson.Must(struct {
		User, Client, Connection string
		Environment              models.Environment
		Call, Stamp              string
		Preview                  CardPreview
	}{v.UserEmail, v.Client, v.Connection, v.Environment, v.Digest, v.PreviewStamp, preview})
}

// takeSignature checks and records the verdict's assertion, and returns the ref of its event.
// It refuses a verdict that would add an unsigned approval to a card that needs a passkey.
func (cs *Cards) takeSignature(ctx context.Context, c *models.Change, views []*CardView, verdict Verdict) (string, error) {
	if verdict.Assertion == "" {
		if slices.ContainsFunc(views, func(view *CardView) bool { return view.MustBeSignedBy(c.Actor.UserID) }) {
			return "", errUnsigned
		}
		return "", nil
	}
	due, err := cs.statementOf(c.Workspace.ID, c.Actor, views, verdict)
	if err != nil {
		return "", err
	}
	assertion, err := cs.guard.config.Passkeys.Verify(ctx, c, c.Actor.UserID, verdict.Assertion)
	if err != nil {
		return "", err
	}
	if !due.IsSignedIn(assertion) {
		return "", errSignedOther
	}
	if len(due.Cards) == 0 {
		return "", nil // the only cards of a group that needed it were not ticked
	}
	return approval.RecordSignature(ctx, c, assertion, len(due.Cards))
}

// MustBeSignedBy reports whether the user's approval of the card is still to be given, and needs a passkey.
func (v *CardView) MustBeSignedBy(userID string) bool {
	return v.NeedsPasskey() && !v.HasVoteOf(userID)
}

// Signing is whether a member can sign here.
type Signing struct {
	// Obstacle says why they cannot, or is empty.
	Obstacle string
	// LacksKey is true if adding a passkey would take it away.
	LacksKey bool
}

// Signing tells a page what to offer the member.
func (cs *Cards) Signing(ctx context.Context, userID string) (Signing, error) {
	if obstacle := cs.guard.config.Passkeys.Obstacle(); obstacle != "" {
		return Signing{Obstacle: obstacle}, nil
	}
	keys, err := passkey.Count(ctx, cs.db, userID)
	if err != nil || keys > 0 {
		return Signing{}, err
	}
	return Signing{Obstacle: errNoPasskey.Error(), LacksKey: true}, nil
}
