package policy

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// This file holds what a rule's limit adds to the gates. The counting is done elsewhere: a decision names the limits
// that count its call, and is told which of them are full.

// Overrun is a limit that has no room for a call.
type Overrun struct {
	Rule *Rule
	// Until is when the window has room again.
	Until time.Time
}

// FullLimits says, by a rule's CountID, until when its window of the caller's calls is full.
type FullLimits map[string]time.Time

// What the trace says of a call that reached its tool, and of one that went on with an earlier call.
// A review tells by them which rows were counted.
const (
	RecordedBeforeRun = "Recorded before it ran"
	AsRoundAfter      = ", as the round after "
)

// shortestWait is told to a call that was over its limit when it was counted, even if there is room by now.
const shortestWait = time.Second

// marksPastLimit notes a limit whose condition the call meets, and reports whether its rule is to mark the call.
func (e *evaluation) marksPastLimit(rule *Rule) bool {
	e.decision.Limits = append(e.decision.Limits, rule)
	if card := e.History.Card; card != nil && rule.Verdict == models.VerdictApprove {
		// A card keeps the needs that it had when it parked, whatever calls came later.
		return slices.ContainsFunc(card.Needs, func(need models.Need) bool { return need.Rule == rule.Name })
	}
	until, isFull := e.History.Full[rule.CountID]
	if !isFull {
		return false
	}
	e.changesAt(until)
	e.decision.Overruns = append(e.decision.Overruns, Overrun{rule, until})
	return rule.Verdict == models.VerdictApprove
}

// Denial is the denying limit that keeps the call from running for longest, or nil.
func (d Decision) Denial() (last *Overrun) {
	for i, overrun := range d.Overruns {
		if overrun.Rule.Verdict == models.VerdictDeny && (last == nil || overrun.Until.After(last.Until)) {
			last = &d.Overruns[i]
		}
	}
	return last
}

// checkLimits comes after the other rules: if one of them refuses, waiting would not help, and no wait is told.
func checkLimits(e *evaluation) {
	denial := e.decision.Denial()
	if denial == nil || e.History.Card != nil {
		return
	}
	rule, wait := denial.Rule, max(denial.Until.Sub(e.now), shortestWait)
	if e.decision.Outcome != Refuse {
		e.decision.RetryAfter = wait
	}
	limit := rule.Over.String()
	e.refuse(CodeDeniedByRule, WaitForLimit, `The rule "`, rule.Name, `" denies it: the user is over `, limit, ".").
		of(rule.Name).
		tell(`The rule "`, rule.Name, `" limits your user to `, limit, " of this kind, and this one is over. Nothing ran. ",
			"Try again in ", models.WaitWords(wait), ". If you are in a loop, stop and tell your user.")
}

// awaitLimit keeps a card that has its approvals open until the limits have room. Refusing it would cancel it.
func awaitLimit(e *evaluation) {
	e.decision.Outcome, e.decision.Needs = Approve, e.History.Card.Needs
	e.note(Held, `Approved, and waits for room under the rule "`, e.decision.Denial().Rule.Name, `"`)
}

func (w fixWriter) ofLimit() Fix {
	i := slices.IndexFunc(w.state.Rules, func(rule *Rule) bool { return rule.Name == w.remedy.Subject })
	if w.remedy.Kind != WaitForLimit || i < 0 {
		return Fix{}
	}
	rule := w.state.Rules[i]
	wait := max(w.History.Full[rule.CountID].Sub(w.now), shortestWait)
	change := "Wait " + models.WaitWords(wait) + `, or raise the limit of the rule "` + rule.Name + `"`
	return w.fix(change, "The agent, or "+w.holders(models.RulesManage))
}

// limitWarning spots a limit that the plan's own keeps any user from reaching.
func (s *State) limitWarning(rule *Rule) string {
	minutes := int((rule.Over.Per + time.Minute - 1) / time.Minute)
	most := minutes * models.StandardCallsPerMinute
	if !rule.Over.IsSet() || s.Workspace.Plan != models.PlanStandard || rule.Over.Calls < most {
		return ""
	}
	allowed := models.Over{Calls: most, Per: rule.Over.Per}
	return "The standard plan stops a user at " + allowed.String() + " on each server, before this limit would."
}
