package policy

import (
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Answer is what the gates would make of a call that is only asked about.
type Answer struct {
	// Decision is what the call would get at once.
	Decision
	// Obstacle is the refusal that the call would meet, at once or when its preview is confirmed. It may be nil.
	Obstacle *Decision
	// Fixes takes the obstacle away.
	Fixes []Fix
	// Doubt says why the call may be refused although no obstacle is known.
	Doubt string
	// Grant is the caller's, or nil. One that is only supposed has no id.
	Grant *models.Grant
}

// Ask decides the facts, and looks past a preview. The address is the caller's, for the fixes.
func Ask(facts Facts, email string) Answer {
	decision := Decide(facts)
	answer := Answer{Decision: decision, Grant: facts.caller.Grant}
	if decision.Outcome == Confirm {
		decision = Decide(facts.AfterPreview())
	}
	if decision.Outcome != Refuse {
		answer.Doubt = doubtAbout(decision, facts.caller)
		return answer
	}
	answer.Obstacle = &decision
	for _, remedy := range decision.Remedies {
		answer.Fixes = append(answer.Fixes, facts.Fix(remedy, email))
	}
	return answer
}

func doubtAbout(decision Decision, caller Caller) string {
	if decision.Tool == nil {
		return "" // only the caller was judged
	}
	var doubts, rules []string
	for _, rule := range decision.Unsure {
		rules = append(rules, strconv.Quote(rule.Name))
	}
	if len(rules) == 1 {
		doubts = append(doubts, "The rule "+rules[0]+" reads the arguments, which are not known.")
	} else if len(rules) > 1 {
		doubts = append(doubts, "The rules "+strings.Join(rules, ", ")+" read the arguments, which are not known.")
	}
	connection := decision.Tool.Connection
	if connection != nil && connection.Identity.IsPersonal() && connection.Accounts[caller.UserID].AcceptedAt.IsZero() {
		doubts = append(doubts, "No call has shown yet that "+connection.Name+" accepts the member's own account.")
	}
	return strings.Join(doubts, " ")
}

// Deciding is the decision that settles the answer: its obstacle, if it has one.
func (a Answer) Deciding() Decision {
	if a.Obstacle != nil {
		return *a.Obstacle
	}
	return a.Decision
}

// Summary is the answer in a few words.
func (a Answer) Summary() string {
	switch {
	case a.Obstacle != nil:
		return "refused at gate " + strconv.Itoa(int(a.Obstacle.Gate)) + ": " + string(a.Obstacle.Code)
	case a.Doubt != "":
		return "cannot tell"
	}
	return a.Word()
}

// GetsFurther reports whether the call would pass more gates than the other.
func (a Answer) GetsFurther(other Answer) bool {
	if a.Obstacle == nil || other.Obstacle == nil {
		return a.Obstacle == nil && other.Obstacle != nil
	}
	return other.Obstacle.Gate.Precedes(a.Obstacle.Gate)
}

// Explanation is the form that `behalf explain --json` prints.
type Explanation struct {
	ExplainedAnswer
	// Clients holds the answer for each client, if there are several.
	Clients []ExplainedAnswer `json:"clients,omitempty"`
}

// ExplainedAnswer is one client's answer in that form.
type ExplainedAnswer struct {
	ExplainedDecision
	// AfterPreview is the refusal that a confirmed call would meet.
	AfterPreview *ExplainedDecision `json:"afterPreview,omitempty"`
	CannotTell   string             `json:"cannotTell,omitempty"`
	Fixes        []Fix              `json:"fixes,omitempty"`
	Client       string             `json:"client,omitempty"`
	Grant        string             `json:"grant,omitempty"`
}

// ExplainedDecision is a decision in that form.
type ExplainedDecision struct {
	Outcome Outcome         `json:"outcome"`
	Error   Code            `json:"error"`
	Message string          `json:"message,omitempty"`
	Trace   []ExplainedStep `json:"trace"`
	// Passkey is true if the call would wait for approvals that must be signed.
	Passkey bool `json:"passkey,omitzero"`
	// RetryAfter is the seconds until a rate or a limit has room for the call.
	RetryAfter int `json:"retryAfter,omitzero"`
}

// ExplainedStep is a step with its gate's name.
type ExplainedStep struct {
	Step
	Name string `json:"name"`
}

// Explain returns the answer in its public form.
func (a Answer) Explain() ExplainedAnswer {
	explanation := ExplainedAnswer{ExplainedDecision: a.explain(), CannotTell: a.Doubt, Fixes: a.Fixes}
	if a.Obstacle != nil && a.Outcome != Refuse {
		explanation.AfterPreview = new(a.Obstacle.explain())
	}
	if a.Grant != nil {
		explanation.Client, explanation.Grant = a.Grant.Client, a.Grant.ID
	}
	return explanation
}

func (d Decision) explain() ExplainedDecision {
	return ExplainedDecision{
		Outcome: d.Outcome, Error: d.Code, Message: d.Message, Trace: d.Trace.Named(), Passkey: d.WaitsForPasskey(),
		RetryAfter: models.WaitSeconds(d.RetryAfter),
	}
}

// WaitsForPasskey reports whether the call is parked for approvals that must be signed.
func (d Decision) WaitsForPasskey() bool { return d.Outcome == Approve && models.NeedPasskey(d.Needs) }

// Named adds each gate's name to its step.
func (t Trace) Named() []ExplainedStep {
	steps := make([]ExplainedStep, len(t))
	for i, step := range t {
		steps[i] = ExplainedStep{step, step.Gate.Name()}
	}
	return steps
}

// Word is the decision in a word or two, or the code of its refusal.
func (d Decision) Word() string {
	switch d.Outcome {
	case Allow:
		return "runs"
	case Confirm:
		return "preview"
	case Approve:
		return "waits for " + WhoAndHow(d.Needs...)
	}
	return string(d.Code)
}
