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

// Question is how much of the pipeline a decision covers.
type Question int

// The questions. The zero value is the strictest.
const (
	// AskCall runs every gate on a call with its arguments.
	AskCall Question = iota
	// AskTool is AskCall for arguments that are not known.
	AskTool
	// AskListing asks whether the caller is shown the tool: gates 1 to 7 and 11.
	// A partial pause does not hide tools, since clients keep their lists for hours.
	AskListing
	// AskAdmission asks whether the caller may use the surface at all: gates 1 to 4.
	AskAdmission
	// AskEntry asks whether a visitor may read a site's pages, which a pause of agents does not close: gate 1.
	AskEntry
)

// Facts is all that a decision depends on.
type Facts struct {
	Question Question
	State    *State
	Now      time.Time

	Surface models.Surface
	UserID  string
	Grant   *models.Grant // on mcp, and on reader if a client has one
	Reader  models.Reader
	// TokenExpiresAt is when the caller's token ends. It is zero when only the grant is in question.
	TokenExpiresAt time.Time

	Tool      string
	Arguments jsontext.Value
	// Malformed says why the request around the call could not be trusted.
	Malformed string
	// RetryAfter is positive when the user has used up the plan's calls.
	RetryAfter time.Duration
	// Previewed is true when this grant was shown a preview of exactly this call.
	Previewed bool

	// Checked is true when the arguments are known to fit the schema, as those of a past call may be.
	Checked bool
	// Holder is the grant's id, or the chat's.
	Holder string
	// ReadUntrusted is true when the holder has lately read untrusted content.
	ReadUntrusted bool
	// Card is set when the call is a card's, and holds its approvals so far.
	Card *Clearance
	// Unpaused asks what happens once agents are resumed.
	Unpaused bool
	// Untraced leaves out the trace and the message, for deciding in bulk.
	Untraced bool
}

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
	Trace   Trace

	// Tool is the tool of that name, even if hidden, or nil. Never tell the caller which.
	Tool *Tool
	// Arguments are the checked arguments, without the confirmation flag: exactly what may run.
	Arguments jsontext.Value
	// Confirming is true when the call carries the confirmation flag.
	Confirming bool

	// Rule names the rule that refused.
	Rule string
	// Needs is whose approval the call must have, and Allowance what stands in for it.
	Needs     []models.Need
	Allowance *models.Allowance
	// Unsure is the rules that cannot be decided without the arguments.
	Unsure []*Rule
}

var pipeline = []struct {
	gate  Gate
	check func(*evaluation)
}{
	{GateToken, (*evaluation).token},
	{GateBan, (*evaluation).ban},
	{GateMembership, (*evaluation).membership},
	{GatePlan, (*evaluation).plan},
	{GateTool, (*evaluation).tool},
	{GateDelegation, (*evaluation).delegation},
	{GateConnection, (*evaluation).connection},
	{GateArguments, (*evaluation).arguments},
	{GateRules, (*evaluation).rules},
	{GateConfirmation, (*evaluation).confirmation},
	{GateRole, (*evaluation).role},
	{GateApproval, (*evaluation).approval},
	{GateRun, nil}, // the guard's own: it needs I/O
}

// readerGates are the only ones on reader, where gate 1 is site access.
var readerGates = []Gate{GateToken, GatePlan, GateTool, GateArguments}

func (q Question) covers(surface models.Surface, gate Gate) bool {
	if surface == models.SurfaceReader && !slices.Contains(readerGates, gate) {
		return false
	}
	switch q {
	case AskEntry:
		return gate == GateToken
	case AskAdmission:
		return gate <= GatePlan
	case AskListing:
		return gate <= GateConnection || gate == GateRole
	default:
		return gate < GateRun
	}
}

// Decide passes a call through the gates.
func Decide(facts Facts) Decision {
	e := evaluations.Get().(*evaluation)
	defer evaluations.Put(e)
	*e = evaluation{Facts: facts, member: facts.State.Members[facts.UserID]}
	e.decision = Decision{Outcome: Allow, Tool: facts.State.ToolsByName[facts.Tool]}
	if !facts.Untraced {
		e.decision.Trace = make(Trace, 0, len(pipeline))
	}
	for _, entry := range pipeline {
		if e.ended {
			break
		}
		if facts.Question.covers(facts.Surface, entry.gate) {
			e.gate = entry.gate
			entry.check(e)
		}
	}
	return e.decision
}

// evaluations spares the allocation when millions of decisions are made at once.
var evaluations = sync.Pool{New: func() any { return new(evaluation) }}

// evaluation is one run of the pipeline.
type evaluation struct {
	Facts
	member   *Member
	gate     Gate
	ended    bool
	decision Decision

	celArguments ref.Val
}

// note adds a step. The detail comes in parts so that an untraced decision builds no strings.
func (e *evaluation) note(verdict Verdict, detail ...string) {
	if !e.Untraced {
		e.decision.Trace = append(e.decision.Trace, Step{e.gate, verdict, strings.Join(detail, "")})
	}
}

// refuse ends the evaluation. The detail is for people who read the trace; tell words it for the agent.
func (e *evaluation) refuse(code Code, detail ...string) *evaluation {
	e.note(Refused, detail...)
	e.ended = true
	e.decision.Outcome, e.decision.Gate, e.decision.Code = Refuse, e.gate, code
	return e
}

func (e *evaluation) tell(message ...string) {
	if !e.Untraced {
		e.decision.Message = strings.Join(message, "")
	}
}
