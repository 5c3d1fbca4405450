package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/behalf-gateway/behalf/models"
)

// Warnings says what is likely to be a mistake in a rule that compiles.
func (s *State) Warnings(rule *Rule, now time.Time) (warnings []string) {
	if rule.Err != nil {
		return []string{"It cannot be evaluated, so it refuses every call: " + rule.Err.Error()}
	}
	if warning := rule.clientNameWarning(); warning != "" {
		warnings = append(warnings, warning)
	}
	unguarded := map[string]bool{}
	ast.PreOrderVisit(rule.tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() == ast.SelectKind && node.AsSelect().Operand().AsIdent() == argsVariable {
			field := node.AsSelect().FieldName()
			earlier, seen := unguarded[field]
			unguarded[field] = !node.AsSelect().IsTestOnly() && (earlier || !seen)
		} else if warning := s.strayLiteral(node); warning != "" {
			warnings = append(warnings, warning)
		}
	}))
	for _, field := range slices.Sorted(maps.Keys(unguarded)) {
		if tool := s.toolLacking(rule, field); unguarded[field] && tool != nil {
			warnings = append(warnings, fmt.Sprintf("It reads args.%[1]s, and refuses every call that has no %[1]s, such as one of %[2]s. Write has(args.%[1]s) && in front.", field, tool.Name))
		}
	}
	if able := len(s.Approvers(rule.Need(), "", now)); rule.Role != nil && able < rule.Approvals {
		warnings = append(warnings, fmt.Sprintf("It needs %s, but the role has only %d who could approve. Its cards can only expire.", rule.Need().Who(), able))
	} else if rule.Role != nil && able == rule.Approvals {
		warnings = append(warnings, fmt.Sprintf("The %s role has just %s, and a requester never counts: a call by one of them could not be approved.", rule.Role.Name, models.Plural(able, "member")))
	}
	if warning := s.limitWarning(rule); warning != "" {
		warnings = append(warnings, warning)
	}
	if warning := s.passkeyWarning(rule, now); warning != "" {
		warnings = append(warnings, warning)
	}
	return warnings
}

func (s *State) passkeyWarning(rule *Rule, now time.Time) string {
	if !rule.Passkey {
		return ""
	}
	if s.Signers.Obstacle != "" {
		return "Nobody can approve its cards, because " + s.Signers.Obstacle + "."
	}
	approvers := s.Approvers(rule.Need(), "", now)
	signers := slices.DeleteFunc(slices.Clone(approvers), func(m *Member) bool { return s.Signers.LacksKey(m.User.ID) })
	if len(signers) >= min(rule.Approvals, len(approvers)) {
		return ""
	}
	const tooFew = "It needs %s with a passkey, and only %d of the role's %d have one. " +
		"They can add one under Your account."
	return fmt.Sprintf(tooFew, models.Plural(rule.Approvals, "approver"), len(signers), len(approvers))
}

// toolLacking returns a tool that the rule's other conditions do not rule out, and that does not require the argument.
func (s *State) toolLacking(rule *Rule, field string) *Tool {
	facts := NewFacts(s, Caller{Surface: models.SurfaceMCP}, time.Time{}).AboutTool("")
	facts.History.ReadUntrusted = true
	e := evaluation{Facts: facts, member: &Member{Member: &models.Member{User: new(models.User)}}}
	aboutCaller := rule.uses["user.email"] || rule.uses["user.roles"] || rule.uses["client.name"] || rule.uses["surface"]
	for _, tool := range s.Tools {
		e.decision.Tool = tool
		if _, err := rule.matches(&e); !tool.Ungated && (err != nil || aboutCaller && !rule.uses["tool.name"]) && !tool.Schema.Requires(field) {
			return tool
		}
	}
	return nil
}

// strayLiteral spots a comparison with text that the variable never holds.
func (s *State) strayLiteral(node ast.Expr) string {
	if node.Kind() != ast.CallKind || node.AsCall().FunctionName() != operators.Equals && node.AsCall().FunctionName() != operators.NotEquals {
		return ""
	}
	variable := variableNamed(node.AsCall().Args()[0].AsIdent())
	literal, isText := node.AsCall().Args()[1].AsLiteral().(types.String)
	switch text := string(literal); {
	case variable == nil || !isText:
	case variable.closed != nil && !slices.Contains(variable.closed, text):
		return fmt.Sprintf("%s is never %q: it is %s.", variable.Name, text, variable.Meaning)
	case variable.Name == "tool.name" && s.ToolsByName[text] == nil:
		return fmt.Sprintf("No tool is named %q now.", text)
	case variable.Name == "connection.name" && text != "" && s.Connection(text) == nil:
		return fmt.Sprintf("No connection is named %q now.", text)
	}
	return ""
}
