package impact

import (
	"maps"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// This file replays rules' limits. Each state has its own windows, which hold the calls that it would have run.

// rowKind is what a row of the trail is to a limit.
type rowKind int

const (
	ownCall     rowKind = iota
	repeatCall          // a replay or a later round, which no limit stops or counts
	approvedRun         // a run on a card or an allowance, which is counted but not decided again
)

// window is when the last counted calls of one user were made, oldest first. It keeps as many as the limit allows.
type window []time.Time

func (w window) isFull(over models.Over, at time.Time) bool {
	return len(w) >= over.Calls && w[0].Add(over.Per).After(at)
}

func (w window) with(over models.Over, at time.Time) window {
	w = append(w, at)
	return w[max(0, len(w)-over.Calls):]
}

type counter struct {
	rule   *policy.Rule
	userID string
}

// windows is one state's. A call whose arguments are lost may or may not count, so each limit has two:
// of the calls that surely did, and of those that may have.
type windows struct {
	limits         []*policy.Rule
	sure, possible map[counter]window
	// ranAtOnce holds the refs of parked calls that this state would have run, so that their run is not counted too.
	ranAtOnce map[string]bool
}

func windowsOf(state *policy.State) *windows {
	limits := slices.DeleteFunc(slices.Clone(state.Rules), func(rule *policy.Rule) bool { return !rule.Over.IsSet() })
	return &windows{limits, map[counter]window{}, map[counter]window{}, map[string]bool{}}
}

// longest is how far back the windows reach.
func (w *windows) longest() (longest time.Duration) {
	for _, rule := range w.limits {
		longest = max(longest, rule.Over.Per)
	}
	return longest
}

// fullness is the limits that surely had no room for a call, and those of which that is not known.
type fullness struct {
	full    policy.FullLimits
	unknown []*policy.Rule
}

// fullFor looks at the limits that count, or may count, a call with this decision.
func (w *windows) fullFor(call *pastCall, decision policy.Decision) (f fullness) {
	if call.kind != ownCall {
		return f
	}
	for _, rule := range w.limits {
		if !slices.Contains(decision.Limits, rule) && !slices.Contains(decision.Unsure, rule) {
			continue
		}
		key := counter{rule, call.userID}
		if sure := w.sure[key]; sure.isFull(rule.Over, call.at) {
			if f.full == nil {
				f.full = policy.FullLimits{}
			}
			f.full[rule.CountID] = sure[0].Add(rule.Over.Per)
		} else if w.possible[key].isFull(rule.Over, call.at) {
			f.unknown = append(f.unknown, rule)
		}
	}
	return f
}

// isAlike reports whether the same limits are full, and the same in doubt.
func (f fullness) isAlike(other fullness) bool {
	sameLimit := func(a, b *policy.Rule) bool { return maps.Equal(a.Fields(), b.Fields()) }
	anyTime := func(time.Time, time.Time) bool { return true }
	return maps.EqualFunc(f.full, other.full, anyTime) && slices.EqualFunc(f.unknown, other.unknown, sameLimit)
}

// count adds the call if the state would have run it. One that would have waited for a person is not taken to have run.
func (w *windows) count(call *pastCall, decision policy.Decision, f fullness) {
	runs := decision.Outcome == policy.Allow || decision.Outcome == policy.Confirm && !call.exact
	if call.kind == approvedRun {
		runs = decision.Outcome != policy.Refuse && !w.ranAtOnce[call.cardRef]
		delete(w.ranAtOnce, call.cardRef)
	}
	if !runs || call.preview || call.kind == repeatCall || !call.exact && call.gate == policy.GateArguments {
		return
	}
	if call.kind == ownCall && call.cardRef != "" {
		w.ranAtOnce[call.cardRef] = true
	}
	isSure := f.unknown == nil && (call.exact || call.reachedRules())
	for _, rule := range w.limits {
		key, matches := counter{rule, call.userID}, slices.Contains(decision.Limits, rule)
		if matches || slices.Contains(decision.Unsure, rule) {
			w.possible[key] = w.possible[key].with(rule.Over, call.at)
		}
		if matches && isSure {
			w.sure[key] = w.sure[key].with(rule.Over, call.at)
		}
	}
}

// reachedRules reports whether the call's arguments passed their gates, and nothing but a rule refused it.
func (call *pastCall) reachedRules() bool { return call.gate == 0 || call.gate == policy.GateRules }

// isSettledByLimit reports whether a full limit decides the call in either state, whatever its arguments were.
func isSettledByLimit(call *pastCall, both decisions) bool {
	isOver := both[0].Overruns != nil || both[1].Overruns != nil
	return isOver && call.reachedRules() && both[0].Unsure == nil && both[1].Unsure == nil
}

// mayCount reports whether a limit counts calls with this decision, or might, given their arguments.
func mayCount(decision policy.Decision) bool {
	isLimit := func(rule *policy.Rule) bool { return rule.Over.IsSet() }
	return decision.Limits != nil || slices.ContainsFunc(decision.Unsure, isLimit)
}

// pastLimit is the words that say when a rule matches, if it has a limit that the reader may know.
func (c *comparison) pastLimit(rule *policy.Rule) string {
	switch {
	case rule == nil || !rule.Over.IsSet():
		return ""
	case c.reader.seesRules():
		return ", once a member is past " + rule.Over.String()
	}
	return ", once a member is past its limit"
}
