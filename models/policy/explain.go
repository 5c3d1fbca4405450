package policy

// Explanation is a decision in the form that `behalf explain --json` prints.
type Explanation struct {
	Outcome Outcome         `json:"outcome"`
	Error   Code            `json:"error"`
	Message string          `json:"message,omitempty"`
	Trace   []ExplainedStep `json:"trace"`
}

// ExplainedStep is a step with its gate's name.
type ExplainedStep struct {
	Step
	Name string `json:"name"`
}

// Explain returns the decision in its public form.
func (d Decision) Explain() Explanation {
	return Explanation{Outcome: d.Outcome, Error: d.Code, Message: d.Message, Trace: d.Trace.Named()}
}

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
		return "waits for " + Who(d.Needs)
	}
	return string(d.Code)
}
