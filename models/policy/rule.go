package policy

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"

	"github.com/behalf-gateway/behalf/models"
)

// Rule is a rule, compiled.
type Rule struct {
	*models.Rule
	Role *models.Role // nil if the requester approves
	// Err says why the condition cannot be evaluated. Such a rule refuses every call.
	Err error

	tree    *ast.AST
	program cel.Program
	uses    map[string]bool
	tick    time.Duration
}

// NewRule compiles a rule.
func NewRule(row *models.Rule, roles []*models.Role) *Rule {
	rule := &Rule{Rule: row, uses: map[string]bool{}}
	if i := slices.IndexFunc(roles, func(role *models.Role) bool { return role.ID == row.RoleID }); i >= 0 {
		rule.Role = roles[i]
	}
	if rule.tree, rule.program, rule.Err = compileCondition(row.Expression); rule.Err == nil {
		for _, reference := range rule.tree.ReferenceMap() {
			rule.uses[reference.Name] = true
		}
		rule.tick = tickOf(rule.tree)
	}
	return rule
}

// Need is what the rule asks of a card.
func (r *Rule) Need() models.Need {
	need := models.Need{
		Rule: r.Name, Expression: r.Expression, RoleID: r.RoleID, Count: r.Approvals,
		AllowHour: r.AllowHour, Passkey: r.Passkey, Lifetime: r.Lifetime, Channels: r.Channels,
	}
	if r.Role != nil {
		need.Role = r.Role.Name
	}
	if r.Over.IsSet() {
		need.Over = r.Over.String()
	}
	return need
}

// WhoAndHow says whose approval the needs ask for, and whether it must be signed.
func WhoAndHow(needs ...models.Need) string { return Who(needs) + How(needs) }

// How is what follows the approvers' names if they must sign, and else "".
func How(needs []models.Need) string {
	if models.NeedPasskey(needs) {
		return ", with a passkey"
	}
	return ""
}

// Fields describes the rule for the trail.
func (r *Rule) Fields() models.Fields {
	fields := models.Fields{"name": r.Name, "when": r.Expression, "then": string(r.Verdict)}
	if r.Over.IsSet() {
		fields["over"] = r.Over.String()
	}
	if r.Verdict == models.VerdictDeny {
		return fields
	}
	fields["approvers"], fields["expires"] = r.Need().Who(), models.FormatDuration(r.Lifetime)
	fields["allow_hour"], fields["passkey"] = strconv.FormatBool(r.AllowHour), strconv.FormatBool(r.Passkey)
	if fields["notify"] = "everywhere"; r.Channels != nil {
		fields["notify"] = cmp.Or(strings.Join(*r.Channels, ", "), "nowhere")
	}
	return fields
}

// WatchesUntrusted reports whether any rule asks what a grant has read, which costs a query.
func (s *State) WatchesUntrusted() bool {
	return slices.ContainsFunc(s.Rules, func(rule *Rule) bool { return rule.uses[untrustedVariable] })
}

func (r *Rule) matches(e *evaluation) (bool, error) {
	if r.Err != nil {
		return false, r.Err
	}
	e.tick = r.tick
	result, _, err := r.program.Eval(e)
	matched, isBool := result.(types.Bool)
	if err == nil && !isBool {
		err = errors.New("the result is neither true nor false")
	}
	return bool(matched), err
}

// whyFailed words an error without quoting it, since it may hold an argument's value.
func whyFailed(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "no such key"):
		return "it reads an argument that the call does not have"
	case strings.Contains(text, "cost limit"):
		return "it went over the cost limit"
	}
	return "an argument is not of the type or size that it expects"
}

// checkRules asks every rule, so one that denies wins over any that asks for approval.
func checkRules(e *evaluation) {
	if e.decision.Tool.Ungated || len(e.state.Rules) == 0 {
		e.note(Skipped, "None apply")
		return
	}
	var marking []string
	for _, rule := range e.state.Rules {
		matched, err := rule.matches(e)
		if matched && rule.Over.IsSet() {
			matched = e.marksPastLimit(rule)
		}
		switch {
		case err != nil && e.question != askCall && rule.uses[argsVariable]:
			e.decision.Unsure = append(e.decision.Unsure, rule)
		case err != nil:
			e.refuse(CodeDeniedByRule, ChangeRule, `The rule "`, rule.Name, `" failed: `, whyFailed(err), ".").of(rule.Name).
				tell(`The rule "`, rule.Name, `" could not be evaluated, so the call is refused: `, whyFailed(err), ". Ask an admin.")
		case matched && rule.Verdict != models.VerdictApprove:
			e.refuse(CodeDeniedByRule, ChangeRule, `The rule "`, rule.Name, `" denies it.`).of(rule.Name).
				tell(`The rule "`, rule.Name, `" denies this call. Do not try another way round it; ask an admin if it is needed.`)
		case matched:
			e.decision.Needs, marking = append(e.decision.Needs, rule.Need()), append(marking, rule.Name)
		}
	}
	checkLimits(e)
	switch {
	case marking != nil:
		e.note(Passed, "Marked by ", strings.Join(marking, ", "))
	case e.decision.Unsure != nil:
		e.note(Skipped, "Depends on the arguments: ", e.decision.Unsure[0].Name)
	default:
		e.note(Passed, "None match")
	}
}
