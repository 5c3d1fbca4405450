package audit

import "github.com/behalf-gateway/behalf/models"

// Outcome sorts calls more finely than the status errored does: a gate's refusal is not a tool's failure.
type Outcome string

// The outcomes.
const (
	Ran     Outcome = "ran"
	Failed  Outcome = "failed"
	Parked  Outcome = "parked"
	Refused Outcome = "refused"
	Running Outcome = "running"
)

// Outcomes is all of them, in the order that pages show.
var Outcomes = []Outcome{Ran, Failed, Parked, Refused, Running}

func outcomeOf(a *models.Action) Outcome {
	switch {
	case a.Gate > 0 || a.Status == models.StatusRejected || a.Status == models.StatusExpired:
		return Refused
	case a.Status == models.StatusAwaiting:
		return Parked
	case a.Status == models.StatusRunning:
		return Running
	case a.Error != "":
		return Failed
	}
	return Ran
}

// Tally counts calls by their outcome.
type Tally struct {
	Ran     int64 `json:"ran"`
	Failed  int64 `json:"failed"`
	Parked  int64 `json:"parked"`
	Refused int64 `json:"refused"`
	Running int64 `json:"running"`
}

// Calls is all of them.
func (t Tally) Calls() int64 { return t.Ran + t.Failed + t.Parked + t.Refused + t.Running }

// Of is those with one outcome.
func (t Tally) Of(outcome Outcome) int64 { return *t.field(outcome) }

func (t *Tally) field(outcome Outcome) *int64 {
	switch outcome {
	case Failed:
		return &t.Failed
	case Parked:
		return &t.Parked
	case Refused:
		return &t.Refused
	case Running:
		return &t.Running
	}
	return &t.Ran
}

func tallyOf(outcome Outcome, calls int64) (t Tally) {
	*t.field(outcome) = calls
	return t
}

func (t Tally) plus(u Tally) Tally {
	return Tally{t.Ran + u.Ran, t.Failed + u.Failed, t.Parked + u.Parked, t.Refused + u.Refused, t.Running + u.Running}
}
