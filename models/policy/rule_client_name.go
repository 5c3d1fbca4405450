package policy

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/behalf-gateway/behalf/models"
)

// unlistedName stands for a name that no rule mentions.
const unlistedName = "\uFFFD"

// nameUse is how a part of a condition lets a client's name decide.
type nameUse int

const (
	singlesOut nameUse = iota // it matches some names, so any other escapes
	exempts                   // it matches all but some names, which anyone can take
	depends                   // which of the two depends on the call
)

var nameWarnings = map[nameUse]string{
	singlesOut: "It picks clients by name, but a client chooses its own: under another name it escapes the rule.",
	exempts:    "It exempts clients by name, but a client chooses its own: any other can take that name and escape.",
	depends:    "It depends on client.name, but a client chooses its own name, and can choose one that escapes the rule.",
}

// clientNameWarning is "" unless a client can get out of the rule by the name that it gives.
// Other tests do not mend that: beside && a name frees every call, and beside || those that only it catches.
func (r *Rule) clientNameWarning() string {
	uses := r.nameUses(ast.NavigateAST(r.tree), true)
	if uses == nil {
		return ""
	}
	use := uses[0]
	if slices.Min(uses) != slices.Max(uses) {
		use = depends
	}
	return nameWarnings[use] + " Go by user.email, user.roles, surface, the tool or its connection instead."
}

// nameUses looks at a part of the condition. The part brings a match closer when it has the value wanted.
func (r *Rule) nameUses(part ast.NavigableExpr, wanted types.Bool) (uses []nameUse) {
	isName := func(node ast.NavigableExpr) bool { return node.AsIdent() == clientNameVariable }
	if len(ast.MatchDescendants(part, isName)) == 0 || types.IsBool(r.valueOf(part, namedClient{})) {
		return nil
	}
	switch operands := part.Children(); part.AsCall().FunctionName() {
	case operators.LogicalNot:
		return r.nameUses(operands[0], !wanted)
	case operators.LogicalAnd, operators.LogicalOr:
		for _, operand := range operands {
			uses = append(uses, r.nameUses(operand, wanted)...)
		}
		return uses
	}
	switch r.valueOf(part, namedClient{unlistedName}) {
	case wanted:
		return []nameUse{exempts}
	case !wanted:
		return []nameUse{singlesOut}
	}
	return []nameUse{depends}
}

// valueOf evaluates a part of the condition. What it cannot know is an error.
func (r *Rule) valueOf(part ast.Expr, client namedClient) ref.Val {
	environment, err := ruleEnvironment()
	if err != nil {
		return types.WrapErr(err)
	}
	tree := ast.NewCheckedAST(ast.NewAST(part, r.tree.SourceInfo()), r.tree.TypeMap(), r.tree.ReferenceMap())
	program, err := environment.PlanProgram(tree, cel.CostLimit(maxRuleCost))
	if err != nil {
		return types.WrapErr(err)
	}
	value, _, err := program.Eval(client)
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

// namedClient is a call of which only the client's name, if it has one, and the surface are known.
// The surface is mcp, since the assistant cannot choose its name.
type namedClient struct{ name string }

// ResolveName gives CEL a variable's value.
func (c namedClient) ResolveName(name string) (any, bool) {
	switch {
	case name == "surface":
		return types.String(models.SurfaceMCP), true
	case name == clientNameVariable && c.name != "":
		return types.String(c.name), true
	}
	return types.NewErr("the call is not known"), variableNamed(name) != nil
}

// Parent completes CEL's interface.
func (namedClient) Parent() cel.Activation { return nil }
