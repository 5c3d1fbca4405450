package guard

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// purpose is why the gates are asked.
type purpose int

const (
	forCaller     purpose = iota // a call that an agent sent
	forQuestion                  // one that it might send
	forRunning                   // one that is running
	forCard                      // a card's own call
	forCardRead                  // the read that shows a card's approvers what is there now
	forCardDryRun                // the dry run that shows them what would change
	forConnecting                // a request that is no call
)

// inquiry is a call that is put to the gates.
type inquiry struct {
	purpose purpose
	caller  Caller
	call    policy.Call
	// uri is what the caller asked for, if the call's tool is policy.UnknownResource until it has been located.
	uri string
	// withoutArguments is true for a question that does not know them.
	withoutArguments bool
	ref              string         // of a running call
	card             *approval.Card // whose own call this is, or nil

	// A call is counted against its user's rate once, however often it is decided.
	counted    bool
	retryAfter time.Duration

	// isLaterRound is true if the call goes on with one that has run.
	isLaterRound bool
	// full is the limits that a commit found without room for it: until when, by counter.
	full map[string]time.Time
}

// ruling is a decision, with what was read for it.
type ruling struct {
	policy.Decision
	facts  policy.Facts
	call   policy.Call      // with its resource located
	permit *approval.Permit // of a confirmed call
	card   *approval.Card   // that the call is a repeat of
}

// digest identifies exactly this call: the tool as it is defined, where it goes, and its arguments.
func (r ruling) digest() string { return models.Digest(r.Tool.Binding() + rawjson.Digest(r.Arguments)) }

// answer words the ruling as the answer to a question. The address is the caller's.
func (r ruling) answer(email string) policy.Answer {
	answer := policy.Ask(r.facts, email)
	if answer.Outcome == policy.Allow && r.card != nil && r.card.State == approval.Open && r.card.Unchecked {
		answer.Doubt = "Its card has its approvals, but what it would change could not be checked. It runs once that works."
	}
	if answer.Outcome == policy.Allow && r.card != nil && r.card.IsLimited() {
		answer.Doubt = "Its card has its approvals. " + r.card.WhyLimited()
	}
	return answer
}

// decider gathers the facts for every decision of the guard, so that a question gets the answer that the call would.
type decider struct {
	db        *models.DB
	rate      *ratelimit.Window
	openCards int // a user's limit
}

// facts returns what is known of a caller before any call.
func (d *decider) facts(ctx context.Context, snap *snapshot.Snapshot, caller Caller) (_ policy.Facts, err error) {
	now := time.Now()
	if caller.anyClient {
		return policy.NewFacts(snap.State, snap.AnyClient(caller.UserID, caller.Surface, now), now), nil
	}
	known := policy.Caller{
		Surface: caller.Surface, UserID: caller.UserID, Reader: caller.Reader,
		Holder: caller.holder(), TokenExpiresAt: caller.TokenExpiresAt,
	}
	if caller.GrantID != "" {
		known.Grant, err = snap.Grant(ctx, d.db, caller.GrantID)
	}
	return policy.NewFacts(snap.State, known, now), err
}

// askGates reads as much of the caller's history as the call can depend on, and asks the gates.
func (d *decider) askGates(
	ctx context.Context, snap *snapshot.Snapshot, in *inquiry, full policy.FullLimits,
) (ruling, error) {
	facts, err := d.facts(ctx, snap, in.caller)
	if err != nil {
		return ruling{}, err
	}
	call, err := d.locate(ctx, facts, in)
	if err != nil {
		return ruling{}, err
	}
	facts = in.ask(facts, call)
	facts.History.Full = full
	if snap.Workspace.Plan == models.PlanStandard {
		facts.History.RetryAfter = d.retryAfter(in, facts)
	}
	if in.card != nil {
		facts.History.Card = new(in.card.Clearance())
	}
	if facts.History.ReadUntrusted, err = d.readUntrusted(ctx, snap, in); err != nil {
		return ruling{}, err
	}
	r := ruling{Decision: policy.Decide(facts), facts: facts, call: call}
	mayRepeat := (in.purpose == forCaller || in.purpose == forQuestion) && in.caller.Surface != models.SurfaceReader
	if r.Outcome == policy.Refuse || !mayRepeat {
		return r, nil
	}
	// Only now are the arguments known to be sound, and worth looking up.
	if err := d.findEarlier(ctx, in, &r); err != nil {
		return ruling{}, err
	}
	if found := r.facts.History; found.Rejected || found.Previewed || found.Card != nil || found.CardLimit > 0 {
		r.Decision = policy.Decide(r.facts)
	}
	return r, nil
}

func (in *inquiry) ask(facts policy.Facts, call policy.Call) policy.Facts {
	switch {
	case in.purpose == forConnecting:
		return facts
	case in.withoutArguments:
		return facts.AboutTool(call.Tool).Within(call.Wrapping)
	case in.purpose == forRunning:
		return facts.AboutCall(call).AfterPreview()
	}
	return facts.AboutCall(call)
}

// retryAfter counts a call only if its caller is admitted: a revoked token must not use up its user's allowance.
func (d *decider) retryAfter(in *inquiry, facts policy.Facts) time.Duration {
	switch {
	case in.purpose == forQuestion:
		return d.rate.Wait(in.caller.userKey(), time.Now())
	case in.purpose == forCaller && !in.counted && policy.Admits(facts):
		in.counted = true
		in.retryAfter = d.rate.Take(in.caller.userKey(), time.Now())
	}
	return in.retryAfter
}

// readUntrusted leaves out what the agent read after it chose the arguments, which cannot have steered them.
func (d *decider) readUntrusted(ctx context.Context, snap *snapshot.Snapshot, in *inquiry) (bool, error) {
	if in.card != nil {
		return in.card.UntrustedRef != "", nil
	}
	if !snap.WatchesUntrusted() || in.caller.Surface == models.SurfaceReader || in.caller.holder() == "" {
		return false, nil
	}
	read, err := audit.UntrustedRead(ctx, d.db, in.caller.GrantID, in.caller.SessionID, in.ref)
	return read != "", err
}

// findEarlier adds what earlier calls have left: this call's permit or card, or too many other cards.
func (d *decider) findEarlier(ctx context.Context, in *inquiry, r *ruling) (err error) {
	if !in.withoutArguments {
		if r.permit, err = d.findPermit(ctx, in.caller, *r); err != nil {
			return err
		}
		if r.card, err = d.findCard(ctx, in.caller, *r); err != nil {
			return err
		}
	}
	if r.Allowance != nil && !in.withoutArguments {
		r.facts.History.Rejected, err = approval.WasRejected(ctx, d.db, in.caller.WorkspaceID, in.caller.holder(), r.digest())
		if err != nil {
			return err
		}
	}
	r.facts.History.Previewed = r.permit != nil
	if r.card != nil && r.card.State == approval.Open {
		r.facts.History.Card = new(r.card.Clearance())
	}
	mayPark := r.Outcome == policy.Approve || r.facts.History.Rejected
	if !mayPark || r.permit != nil || r.card != nil {
		return nil
	}
	full, err := d.isAtCardLimit(ctx, d.db, in.caller)
	if full {
		r.facts.History.CardLimit = d.openCards
	}
	return err
}

func (d *decider) findPermit(ctx context.Context, caller Caller, r ruling) (*approval.Permit, error) {
	if !r.Confirming || caller.Surface != models.SurfaceMCP {
		return nil, nil
	}
	permit, err := approval.Latest(ctx, d.db, caller.GrantID, r.digest())
	if permit != nil && permit.RunRef == "" && r.Needs != nil {
		return nil, err // a preview is no approval
	}
	return permit, err
}

// findCard looks for a card of exactly this call. It does so for any write, not only one that
// would park: a rule may have stopped matching, and a repeat must not then run beside its card.
func (d *decider) findCard(ctx context.Context, caller Caller, r ruling) (*approval.Card, error) {
	if r.Tool.Effect == models.EffectRead && r.Needs == nil {
		return nil, nil
	}
	ref, err := approval.Pending(ctx, d.db, caller.holder(), r.digest())
	if ref == "" {
		return nil, err
	}
	return approval.Get(ctx, d.db, caller.WorkspaceID, ref)
}

func (d *decider) isAtCardLimit(ctx context.Context, q models.Querier, caller Caller) (bool, error) {
	open, err := approval.CountOpen(ctx, q, caller.WorkspaceID, caller.UserID)
	return err == nil && open >= d.openCards, err
}

// validity is how long a decision stands: while the workspace has this version, and until then.
type validity struct {
	version int64
	until   time.Time // zero for no end
}

func (v validity) holds(version int64) bool {
	return v.version == version && (v.until.IsZero() || time.Now().Before(v.until))
}
