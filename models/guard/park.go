package guard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// park is gate 12: it opens a card, and answers at once.
func (c *call) park(ctx context.Context) (Reply, error) {
	if c.previewOf != c.digest() {
		var failure *Failure
		if c.preview, failure = c.cardPreview(ctx, c.ref); failure != nil {
			// Nobody need decide a call that its route would refuse.
			return c.record(outcome{status: models.StatusErrored, failure: c.failure(failure.Code, failure.Message)}, nil)
		}
		c.previewOf = c.digest()
	}
	untrusted, err := audit.UntrustedRead(ctx, c.config.DB, c.Caller.GrantID, c.Caller.SessionID, "")
	if err != nil {
		return Reply{}, err
	}
	a := c.action
	card := &approval.Card{
		Ref: c.ref, WorkspaceID: a.WorkspaceID, UserID: a.UserID, UserEmail: a.UserEmail, Client: a.Client, GrantID: a.GrantID, SessionID: a.SessionID, Source: a.Source,
		Holder: c.Caller.holder(), ToolName: a.ToolName, Title: registry.Title(c.decision.Tool), Connection: a.Connection, Environment: a.Environment, Risk: a.RiskTier,
		Digest: c.digest(), Needs: c.decision.Needs, UntrustedRef: untrusted, CreatedAt: models.Now(), PreviewStamp: c.preview.stamp,
		SealedArguments: c.config.Key.Seal(c.decision.Arguments, argumentsPlace(c.ref)), SealedPreview: c.sealPreview(c.ref, c.preview),
	}
	a.ApprovalRef = c.ref
	return c.record(c.waiting(card), func(ctx context.Context, tx bun.Tx) error {
		if twin, err := approval.Pending(ctx, tx, card.Holder, card.Digest); err != nil || twin != "" {
			return cmp.Or(err, audit.ErrStale) // the same call came first, so this one will join its card
		}
		if err := c.roomForCard(ctx, tx); err != nil {
			return err
		}
		fresh := *card // the commit may be tried twice
		return fresh.Park(ctx, tx, c.snap.State)
	})
}

func (c *call) roomForCard(ctx context.Context, q models.Querier) error {
	open, err := approval.CountOpen(ctx, q, c.Caller.WorkspaceID, c.Caller.UserID)
	if err == nil && open >= c.config.Limits.OpenCards {
		return audit.ErrStale
	}
	return err
}

func (g *Guard) cardFailure(card *approval.Card, code policy.Code, message string) *Failure {
	return &Failure{Code: code, Message: message, Ref: card.Ref, URL: g.config.BaseURL + card.Path()}
}

func (g *Guard) waiting(card *approval.Card) outcome {
	message := "Nothing has run. This call waits for approval by " + policy.Who(card.Needs) + "."
	if card.State == approval.Running {
		message = "This call was approved and is running."
	}
	if card.Source == models.SurfaceMCP {
		message += " Give your user the url, then call check_approval with this ref to wait for the outcome. Do not change the arguments to get round it."
	}
	return outcome{status: models.StatusAwaiting, failure: g.cardFailure(card, policy.CodeAwaiting, message)}
}

// outcomeOf is what the requester's agent is told of a card.
func (g *Guard) outcomeOf(card *approval.Card) (outcome, error) {
	refusal := func(code policy.Code, message string) (outcome, error) {
		return outcome{status: models.StatusErrored, failure: g.cardFailure(card, code, message)}, nil
	}
	switch card.State {
	case approval.Open, approval.Running:
		return g.waiting(card), nil
	case approval.Rejected:
		return refusal(policy.CodeRejected, card.EndedBy+" rejected this call, and nothing ran. Reason: "+cmp.Or(card.Reason, "none given."))
	case approval.Expired:
		return refusal(policy.CodeExpired, "Nobody approved this call in time, and nothing ran. Repeat it to open a new card.")
	case approval.Cancelled:
		return refusal(policy.CodeCancelled, "The card was cancelled, and nothing ran. "+card.Reason)
	}
	if card.IsPurged() {
		return refusal(policy.CodeExpired, "This call was approved and ran once, but its outcome is no longer kept.")
	}
	result, err := g.keptResult(card.RunRef, card.SealedReply)
	mark := rawjson.Must(struct {
		Approved bool      `json:"approved"`
		Ref      string    `json:"ref"`
		RanAt    time.Time `json:"ranAt"`
		Message  string    `json:"message"`
	}{true, card.RunRef, card.EndedAt.UTC(), "This is the outcome of the approved call, which ran once. Nothing ran again."})
	return replayed(result, approvalKey, mark), err
}

// join answers a repeat of a parked call: it is still waiting, or it collects the outcome.
func (c *call) join() (Reply, error) {
	card := c.card
	ended, err := c.outcomeOf(card)
	if err == nil && ended.failure == nil {
		ended, err = c.repeated(ended, approvalKey, card.RunRef)
	}
	if err != nil {
		return Reply{}, err
	}
	c.action.ApprovalRef = card.Ref
	c.decision.Trace = append(c.decision.Trace, policy.Step{Gate: policy.GateRun, Verdict: policy.Skipped, Detail: "Not run: a repeat of the call on card " + card.Ref})
	if card.EndedAt.IsZero() {
		return c.record(ended, nil)
	}
	c.action.ReplayOf, c.action.Untrusted = card.RunRef, card.RunRef != "" && c.decision.Tool.IsUntrusted()
	return c.record(ended, func(ctx context.Context, tx bun.Tx) error { return card.Collect(ctx, tx) })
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

// AwaitCard waits a while for a card to end. It answers only the grant that parked the call, if that may still use the tool.
func (g *Guard) AwaitCard(ctx context.Context, session Session, ref string) (CardAnswer, error) {
	card, err := g.ownCard(ctx, session, ref)
	for deadline := time.Now().Add(cardWait); err == nil && card.EndedAt.IsZero() && time.Now().Before(deadline) && g.pause(cardPollInterval); {
		var ended bool
		if ended, err = approval.HasEnded(ctx, g.config.DB, card.Ref); ended {
			break
		}
	}
	if err == nil {
		card, err = g.ownCard(ctx, session, ref) // the gates must hold when the outcome is handed over
	}
	if err != nil {
		return CardAnswer{}, err
	}
	reply, err := g.Collect(ctx, card)
	return CardAnswer{card.Ref, card.ToolName, card.State, reply.Result.JSON()}, err
}

// Collect returns what the requester's agent is told of a card. After that, a repeat of an ended card's call opens a new one.
func (g *Guard) Collect(ctx context.Context, card *approval.Card) (Reply, error) {
	ended, err := g.outcomeOf(card)
	if err == nil && !card.EndedAt.IsZero() && !card.Collected {
		err = ignoreStale(g.config.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return card.Collect(ctx, tx) }))
	}
	return ended.reply(), err
}

func ignoreStale(err error) error {
	if errors.Is(err, audit.ErrStale) {
		return nil
	}
	return err
}

func (g *Guard) ownCard(ctx context.Context, session Session, ref string) (*approval.Card, error) {
	card, err := approval.Get(ctx, g.config.DB, session.WorkspaceID, ref)
	if err != nil || session.GrantID == "" || card.GrantID != session.GrantID {
		return nil, cmp.Or(err, approval.ErrNoCard)
	}
	facts, err := g.currentFacts(ctx, callerOf(card))
	if err != nil {
		return nil, err
	}
	if decision := policy.Decide(facts.AboutListing(card.ToolName)); decision.Outcome == policy.Refuse {
		return nil, &models.Error{Code: models.Code(decision.Code), Message: "This client may no longer use " + card.ToolName + ", so it is not told about the card"}
	}
	return card, nil
}

// relayCard turns the answer of check_approval's route into the tool result that it holds.
func (c *call) relayCard(answer rawjson.Object) outcome {
	tool := c.snap.ToolsByName[answer.Text("tool")]
	c.action.ApprovalRef, c.action.Untrusted = answer.Text("ref"), approval.State(answer.Text("state")) == approval.Done && (tool == nil || tool.IsUntrusted())
	result := markStructured(answer.Object("result"), approvalKey)
	ended := outcome{status: models.StatusAutoRun, result: result, body: answer.Without("result").JSON(), records: 1}
	if state := approval.State(answer.Text("state")); state == approval.Open || state == approval.Running {
		ended.status = models.StatusAwaiting
	}
	return ended
}
