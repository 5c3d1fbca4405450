package policy

import (
	"slices"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
)

// Outcome is what becomes of a call.
type Outcome string

// The outcomes.
const (
	Allow   Outcome = "allow"
	Refuse  Outcome = "refuse"
	Confirm Outcome = "confirm" // answer with a preview
	Approve Outcome = "approve" // wait for a person
)

// Decision is Decide's answer.
type Decision struct {
	Outcome Outcome
	Gate    Gate   // the gate that refused
	Code    Code   // why it refused
	Message string // tells the agent what to do next
	// Remedies is all that must change for the call to pass that gate.
	Remedies []Remedy
	Trace    Trace
	// Until is when the clock alone may change the decision. It is zero if only a change of state can.
	Until time.Time
	// RetryAfter is how long the caller must wait, if a rate or a limit refuses the call.
	RetryAfter time.Duration

	// Tool is the tool of that name, even if hidden, or nil. Never tell the caller which.
	Tool *Tool
	// Arguments are the checked arguments, without the confirmation flag: exactly what may run.
	Arguments jsontext.Value
	// Confirming is true when the call carries the confirmation flag.
	Confirming bool

	// Needs is whose approval the call must have, and Allowance what stands in for it.
	Needs     []models.Need
	Allowance *models.Allowance
	// Unsure is the rules that cannot be decided without the arguments.
	Unsure []*Rule

	// Limits is the rules whose limit counts the call if it runs, and Overruns those of them that have no room for it.
	Limits   []*Rule
	Overruns []Overrun
	// ReadsClock is true if a rule asked for the time.
	ReadsClock bool
}

// Decide passes the facts through the gates that their question covers. The first refusal wins.
func Decide(facts Facts) Decision {
	e := evaluations.Get().(*evaluation)
	defer evaluations.Put(e)
	*e = evaluation{Facts: facts, member: facts.state.Members[facts.caller.UserID]}
	e.decision = Decision{Outcome: Allow, Tool: facts.state.toolFor(facts.call), Until: facts.state.Until}
	if !facts.Untraced {
		e.decision.Trace = make(Trace, 0, len(gates))
	}
	for i := 0; i < len(gates) && !e.ended; i++ {
		row := &gates[i]
		if facts.question.covers(row) && row.appliesOn(facts.caller.Surface) {
			e.gate = row
			row.check(e)
		}
	}
	return e.decision
}

// appliesOn holds a surface that no gate names to all of them.
func (g *gate) appliesOn(surface models.Surface) bool {
	return slices.Contains(g.surfaces, surface) || !slices.Contains(everyone, surface)
}

// Admits reports whether the call gets past the gates that judge its caller.
func Admits(facts Facts) bool {
	isAdmitted, _ := Admission(facts)
	return isAdmitted
}

// Admission is Admits with its decision's Until.
func Admission(facts Facts) (isAdmitted bool, until time.Time) {
	facts.question, facts.Untraced = askAdmission, true
	decision := Decide(facts)
	return decision.Outcome == Allow, decision.Until
}

// evaluations spares the allocation when millions of decisions are made at once.
var evaluations = sync.Pool{New: func() any { return new(evaluation) }}

// evaluation is one pass through the gates.
type evaluation struct {
	Facts
	member   *Member
	gate     *gate
	ended    bool
	decision Decision

	celArguments ref.Val
	tick         time.Duration // of the rule that is being evaluated
}

// note adds the gate's step, unless it has refused. The detail comes in parts so that an untraced decision builds no strings.
func (e *evaluation) note(verdict Verdict, detail ...string) {
	if !e.Untraced && e.decision.Outcome != Refuse {
		e.decision.Trace = append(e.decision.Trace, Step{e.gate.id, verdict, strings.Join(detail, "")})
	}
}

// refuse makes this gate the last. The detail is for people who read the trace; tell words it for the agent.
// A gate goes on to its other objections, of which only the remedies count.
func (e *evaluation) refuse(code Code, remedy RemedyKind, detail ...string) *evaluation {
	e.note(Refused, detail...)
	if e.decision.Outcome != Refuse {
		e.ended = true
		e.decision.Outcome, e.decision.Gate, e.decision.Code = Refuse, e.gate.id, code
	}
	return e.also(remedy)
}

// also adds a remedy to a refusal.
func (e *evaluation) also(remedy RemedyKind) *evaluation {
	if !e.Untraced {
		e.decision.Remedies = append(e.decision.Remedies, Remedy{Kind: remedy})
	}
	return e
}

// of names what the last remedy applies to.
func (e *evaluation) of(subject string) *evaluation {
	if !e.Untraced {
		e.decision.Remedies[len(e.decision.Remedies)-1].Subject = subject
	}
	return e
}

func (e *evaluation) tell(message ...string) {
	if !e.Untraced && e.decision.Message == "" {
		e.decision.Message = strings.Join(message, "")
	}
}

// changesAt notes a moment at which what a gate relied on ends. A zero or past one is ignored.
func (e *evaluation) changesAt(moment time.Time) {
	if moment.After(e.now) {
		e.decision.Until = models.Earliest(e.decision.Until, moment)
	}
}
