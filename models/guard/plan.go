package guard

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/policy"
)

// step is what becomes of a call that has been decided.
type step string

const (
	stepRefuse   step = "refuse"
	stepPreview  step = "preview"  // say what it would do
	stepPark     step = "park"     // open a card
	stepJoin     step = "join"     // answer as its card stands
	stepReplay   step = "replay"   // answer with the outcome of its first confirmed run
	stepContinue step = "continue" // bring a running tool the input that it asked for
	stepRun      step = "run"
)

// situation is all that the next step depends on.
type situation struct {
	purpose  purpose
	method   models.Method
	decision policy.Decision
	permit   *approval.Permit // of a confirmed call
	card     *approval.Card   // that the call is a repeat of
	started  time.Time
	// stamp is that of the call's local preview as it would be now, if it has an unused permit.
	stamp string
	// isRetry is true if the call brings a requestState, and round is what that holds if it is ours.
	isRetry bool
	round   *round
}

// next is a step, with the reason if it refuses a call that the gates would allow.
type next struct {
	step      step
	objection string
}

// plan chooses the step. It is pure.
func plan(s situation) next {
	outcome := s.decision.Outcome
	switch {
	case outcome == policy.Refuse:
		return next{step: stepRefuse}
	case s.purpose != forCaller:
		return planForCard(s)
	case s.isRetry:
		return planRetry(s)
	case !s.method.CanWait() && (outcome != policy.Allow || s.card != nil):
		return next{stepRefuse, "It needs an approval, and a " + string(s.method) + " request cannot wait for one."}
	case s.card != nil:
		return next{step: stepJoin}
	case s.permit != nil && s.permit.RunRef != "":
		return next{step: stepReplay} // also if a rule has since marked it: it has run, and must not get a card to run again
	case outcome == policy.Approve:
		return next{step: stepPark}
	case outcome == policy.Allow && (s.permit == nil || s.permitHolds()):
		return next{step: stepRun}
	}
	return next{step: stepPreview}
}

// planForCard never parks in its turn.
func planForCard(s situation) next {
	allowed := s.decision.Outcome == policy.Allow
	switch {
	case s.purpose == forCardDryRun:
		return next{step: stepPreview}
	case s.purpose == forCard && allowed:
		return next{step: stepRun}
	case s.purpose == forCardRead && allowed && s.decision.Tool.Effect == models.EffectRead:
		return next{step: stepRun}
	}
	return next{stepRefuse, "This read would itself need a confirmation or an approval."}
}

// planRetry never previews or parks: the answers belong to a run that has begun.
func planRetry(s situation) next {
	switch {
	case s.round == nil:
		return next{stepRefuse, "The requestState was not issued to this client for this tool and exactly these arguments."}
	case s.started.After(s.round.ExpiresAt):
		return next{stepRefuse, "The requestState has expired."}
	case s.decision.Outcome != policy.Allow || s.card != nil || idOf(s.permit) != s.round.PermitID:
		return next{stepRefuse, "The call now needs a confirmation or an approval that its requestState does not have."}
	case s.permit != nil && s.permit.RunRef != s.round.Ref:
		return next{step: stepReplay} // this round has been answered before
	}
	return next{step: stepContinue}
}

// permitHolds checks what can be known before the run. A route's preview is checked by the route.
func (s situation) permitHolds() bool {
	switch {
	case s.permit.IsVoid():
		return false
	case s.permit.IssuedAt().After(s.started):
		return false // it answered a twin of this call, whose sender cannot have seen it
	}
	return s.decision.Tool.Confirm == policy.ConfirmRoute || s.stamp == s.permit.Stamp
}

func idOf(permit *approval.Permit) int64 {
	if permit == nil {
		return 0
	}
	return permit.ID
}
