package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Code says why a call was refused or failed. Codes are part of the public contract.
type Code string

// The codes, in the order of the gates that give them.
const (
	CodeInvalidToken       Code = "invalid_token"
	CodeUserBanned         Code = "user_banned"
	CodeNoMembership       Code = "no_cms_membership"
	CodeUserSuspended      Code = "user_suspended"
	CodeIneligibleTier     Code = "mcp_ineligible_tier"
	CodeWorkspacePaused    Code = "workspace_paused"
	CodeRateLimited        Code = "rate_limited"
	CodeInvalidRequest     Code = "invalid_request"
	CodeUnknownTool        Code = "unknown_tool"
	CodeNotDelegated       Code = "not_delegated"
	CodeNoConnectionAccess Code = "no_connection_access"
	CodeNotConnected       Code = "not_connected"
	CodeInvalidArguments   Code = "invalid_arguments"
	CodeDeniedByRule       Code = "denied_by_rule"
	CodeForbidden          Code = "forbidden"
	CodeAwaiting           Code = "awaiting_user_approval"
	CodeTooManyCards       Code = "too_many_open_cards"
	CodeRejected           Code = "rejected"
	CodeExpired            Code = "expired"
	CodeAuditUnavailable   Code = "audit_unavailable"
	CodeUpstreamError      Code = "upstream_error"
	CodeToolError          Code = "tool_error" // the tool ran and answered with isError
	CodeConflict           Code = "conflict"
	CodeCancelled          Code = "cancelled"
)

// Verdict is what one gate made of a call.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "passed"
	Skipped Verdict = "skipped" // the gate has nothing to check in this call
	Held    Verdict = "held"    // the call waits for a confirmation or an approval
	Refused Verdict = "refused"
	Failed  Verdict = "failed" // the call passed the gates, and its tool or system failed
)

// Step is one gate's verdict. Its detail never quotes an argument's value:
// traces are shown to people who may not see payloads.
type Step struct {
	Gate    Gate    `json:"gate"`
	Verdict Verdict `json:"result"`
	Detail  string  `json:"detail"`
}

// Trace is the steps that a call went through, in order.
type Trace []Step

var verdicts = []Verdict{Passed, Skipped, Held, Refused, Failed}

// String is the trace as the trail stores it, which it does for every call: a JSON list
// with one string a step, of the gate's number, the verdict's initial and the detail.
func (t Trace) String() string {
	stored, step := append(make([]byte, 0, 512), '['), make([]byte, 0, 128)
	for i, s := range t {
		if i > 0 {
			stored = append(stored, ',')
		}
		step = append(append(strconv.AppendInt(step[:0], int64(s.Gate), 10), s.Verdict[0], ' '), s.Detail...)
		stored, _ = jsontext.AppendQuote(stored, step) // bytes that are not UTF-8 become U+FFFD
	}
	return string(append(stored, ']'))
}

// ParseTrace reads a stored trace.
func ParseTrace(stored string) (Trace, error) {
	var steps []string
	if err := json.Unmarshal([]byte(stored), &steps); err != nil {
		return nil, err
	}
	trace := make(Trace, len(steps))
	for i, step := range steps {
		head, detail, _ := strings.Cut(step, " ")
		verdict := slices.IndexFunc(verdicts, func(v Verdict) bool { return strings.HasSuffix(head, string(v[:1])) })
		gate, err := strconv.Atoi(head[:max(len(head)-1, 0)])
		if err != nil || verdict < 0 {
			return nil, fmt.Errorf("the stored trace has the step %.40q", step)
		}
		trace[i] = Step{Gate(gate), verdicts[verdict], detail}
	}
	return trace, nil
}

// Last is the step at which the trace ends.
func (t Trace) Last() Step {
	if len(t) == 0 {
		return Step{}
	}
	return t[len(t)-1]
}
