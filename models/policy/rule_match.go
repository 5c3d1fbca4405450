package policy

import (
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
)

// Match is which calls of a tool a rule matches, as far as the tool and its connection tell.
type Match int

// The matches.
const (
	MatchesNone Match = iota
	MatchesSome       // it depends on the caller or the arguments
	MatchesAll
)

// MatchOf evaluates the rule for a tool, leaving open who calls it and with what.
func (s *State) MatchOf(rule *Rule, tool *Tool) Match {
	switch {
	case tool.Ungated:
		return MatchesNone
	case rule.Err != nil:
		return MatchesAll
	}
	e := &evaluation{Facts: NewFacts(s, Caller{}, time.Time{}), decision: Decision{Tool: tool}}
	switch result, _, _ := rule.program.Eval(anyCaller{e}); result { // an error is also the result
	case types.True:
		return MatchesAll
	case types.False:
		return MatchesNone
	}
	return MatchesSome
}

// AsksAboutRoles reports whether the rule's condition reads the caller's roles.
func (r *Rule) AsksAboutRoles() bool { return r.uses["user.roles"] }

// anyCaller gives CEL an error for all but the tool's and the connection's variables.
// CEL drops an error beside an operand that settles && or ||.
type anyCaller struct{ *evaluation }

// ResolveName gives CEL a variable's value.
func (a anyCaller) ResolveName(name string) (any, bool) {
	if strings.HasPrefix(name, "tool.") || strings.HasPrefix(name, "connection.") {
		return a.evaluation.ResolveName(name)
	}
	return types.NewErr("the caller is not known"), variableNamed(name) != nil
}
