package guard

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

func (cs *Cards) cardFailure(card *approval.Card, code policy.Code, message string) *Failure {
	return &Failure{Code: code, Message: message, Ref: card.Ref, URL: cs.guard.config.BaseURL + card.Path()}
}

func (cs *Cards) waiting(state *policy.State, card *approval.Card) outcome {
	var message string
	switch progress := state.Progress(card.Clearance(), card.UserID, time.Now()); {
	case card.State == approval.Running:
		message = "This call was approved and is running."
	case progress.Left == 0 && card.IsLimited():
		message = "Nothing has run yet. This call is approved. " + card.WhyLimited()
	case progress.Left == 0 && card.Unchecked:
		message = "Nothing has run. This call is approved, but what it would change could not be checked. That is being tried again."
	case progress.Left == 0:
		message = "Nothing has run yet. This call is approved, and waits its turn."
	default:
		message = "Nothing has run. This call waits for approval by " + progress.Who() + policy.How(card.Needs)
		if progress.Have > 0 {
			message += fmt.Sprintf(". It has %d of %d approvals", progress.Have, progress.Want())
		}
		if card.Reopened {
			message += ". " + approval.WhyReopened
		}
		message += "."
	}
	if models.KindOfName(card.ToolName) != models.OfferTool {
		message += " Give your user the url. Once it is approved, repeat the request, or call check_approval with this ref."
	} else if card.Source == models.SurfaceMCP {
		message += " Give your user the url, then call check_approval with this ref to wait for the outcome. Do not change the arguments to get round it."
	}
	return outcome{status: models.StatusAwaiting, failure: cs.cardFailure(card, policy.CodeAwaiting, message)}
}

// outcomeOf is what the requester's agent is told of a card.
func (cs *Cards) outcomeOf(state *policy.State, card *approval.Card, exit *filter) (outcome, error) {
	refusal := func(code policy.Code, message string) (outcome, error) {
		return errored(cs.cardFailure(card, code, message)), nil
	}
	switch card.State {
	case approval.Open, approval.Running:
		return cs.waiting(state, card), nil
	case approval.Rejected:
		return refusal(policy.CodeRejected, card.EndedBy+" rejected this call, and nothing ran. Reason: "+cmp.Or(card.Reason, "none given."))
	case approval.Expired:
		return refusal(policy.CodeExpired, strings.TrimSpace("The card expired, and nothing ran. "+card.Reason)+" Repeat the call to open a new card.")
	case approval.Cancelled:
		return refusal(policy.CodeCancelled, "The card was cancelled, and nothing ran. "+card.Reason)
	}
	if card.IsPurged() {
		return refusal(policy.CodeExpired, "This call "+howItRan(card)+". Its result is no longer kept.")
	}
	result, err := keptResult(cs.guard.config, card.RunRef, card.SealedReply, exit)
	mark := rawjson.Must(struct {
		Approved bool      `json:"approved"`
		Ref      string    `json:"ref"`
		RanAt    time.Time `json:"ranAt"`
		Message  string    `json:"message"`
	}{true, card.RunRef, card.EndedAt.UTC(), "This is the outcome of the call, which " + howItRan(card) + ". Nothing ran again."})
	return replayed(result, registry.ApprovalKey, mark), err
}

// howItRan says what became of a card that is done, as the rest of a sentence about its call.
func howItRan(card *approval.Card) string {
	switch card.RunStatus {
	case models.StatusApproved:
		return "was approved and ran once"
	case models.StatusUnknown:
		return "was approved and sent once, but it is not known whether it took effect"
	case models.StatusErrored:
		return "was approved, but failed"
	case models.StatusCancelled:
		return "was approved, and then cancelled"
	}
	return "was approved" // its row has been purged
}

const (
	cardWait         = 45 * time.Second
	cardPollInterval = 100 * time.Millisecond
)

// CardAnswer is what check_approval's route says: a card's state, and the tool result that stands for it.
type CardAnswer struct {
	Ref    string         `json:"ref"`
	Tool   string         `json:"tool"`
	State  approval.State `json:"state"`
	Result jsontext.Value `json:"result"`
}

// Await waits a while for a card to end. It answers only the grant that parked the call.
func (cs *Cards) Await(ctx context.Context, session Session, ref string) (CardAnswer, error) {
	card, err := cs.ownCard(ctx, session, ref)
	for deadline := time.Now().Add(cardWait); err == nil && card.EndedAt.IsZero() && time.Now().Before(deadline) && jobs.Sleep(cs.guard.life, cardPollInterval); {
		var ended bool
		if ended, err = approval.HasEnded(ctx, cs.db, card.Ref); ended {
			break
		}
	}
	if err == nil {
		card, err = cs.ownCard(ctx, session, ref) // the gates must hold when the outcome is handed over
	}
	if err != nil {
		return CardAnswer{}, err
	}
	reply, err := cs.Collect(ctx, card)
	return CardAnswer{card.Ref, card.ToolName, card.State, asToolResult(reply.Result).JSON()}, err
}

// Collect returns what the requester's agent is told of a card. After that, a repeat of an ended card's call opens a new one.
func (cs *Cards) Collect(ctx context.Context, card *approval.Card) (Reply, error) {
	state, err := cs.guard.State(ctx, card.WorkspaceID)
	if err != nil {
		return Reply{}, err
	}
	ended, err := cs.outcomeOf(state, card, newFilter(state.ToolsByName[card.ToolName]))
	if err == nil && !card.EndedAt.IsZero() && !card.Collected {
		err = ignoreMoved(cs.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return card.Collect(ctx, tx) }))
	}
	return ended.reply(), err
}

// ownCard holds a result back from a grant that may no longer use the tool. Any other card has no data to hold back.
func (cs *Cards) ownCard(ctx context.Context, session Session, ref string) (*approval.Card, error) {
	card, err := approval.Get(ctx, cs.db, session.WorkspaceID, ref)
	if err != nil || session.GrantID == "" || card.GrantID != session.GrantID {
		return nil, cmp.Or(err, approval.ErrNoCard)
	}
	if card.State != approval.Done {
		return card, nil
	}
	facts, err := cs.guard.currentFacts(ctx, callerOf(card))
	if err != nil {
		return nil, err
	}
	decision := policy.Decide(facts.AboutListing(card.ToolName))
	if decision.Outcome != policy.Refuse {
		return card, nil
	}
	code := decision.Code
	if code == policy.CodeUnknownTool {
		code = policy.CodeForbidden // or it would read as if check_approval were unknown
	}
	const heldBack = "This call %s. This client may no longer use %s, so it is not given the result"
	return nil, &models.Error{Code: models.Code(code), Message: fmt.Sprintf(heldBack, howItRan(card), card.ToolName)}
}

// relayCard turns the answer of check_approval's route into the tool result that it holds.
func (c *call) relayCard(answer rawjson.Object) outcome {
	tool, state := c.snap.ToolsByName[answer.Text("tool")], approval.State(answer.Text("state"))
	c.action.ApprovalRef = answer.Text("ref")
	c.action.Untrusted = state == approval.Done && (tool == nil || tool.IsUntrusted())
	result := answer.Object("result")
	ended := outcome{status: models.StatusAutoRun, result: result, body: answer.Without("result").JSON(), records: 1}
	if state == approval.Open || state == approval.Running {
		ended.status = models.StatusAwaiting
	}
	return ended
}
