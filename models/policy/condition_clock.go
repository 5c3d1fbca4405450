package policy

import (
	"regexp"
	"slices"
	"time"
	_ "time/tzdata" // a rule's zone must mean the same on a machine that has no database of them

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const nowVariable = "now"

var (
	// partsByTheMinute are the parts of a time that change only on a whole minute, in every zone.
	partsByTheMinute = []string{
		overloads.TimeGetFullYear, overloads.TimeGetMonth, overloads.TimeGetDayOfYear, overloads.TimeGetDate,
		overloads.TimeGetDayOfMonth, overloads.TimeGetDayOfWeek, overloads.TimeGetHours, overloads.TimeGetMinutes,
	}
	partsOfTime = slices.Concat(partsByTheMinute, []string{overloads.TimeGetSeconds, overloads.TimeGetMilliseconds})
	zoneOffset  = regexp.MustCompile(`^[+-]?([01]?\d|2[0-3]):[0-5]\d$`)
)

// MadeAt has the rules read this time as now. All else is judged as it stands at the facts' own time.
func (f Facts) MadeAt(moment time.Time) Facts {
	f.madeAt = moment
	return f
}

// clockValue also ends the decision at the next tick of the rule that asks. So one that is settled before its
// condition comes to the time holds for as long as any other.
func (e *evaluation) clockValue() ref.Val {
	if e.now.IsZero() {
		return types.NewErr("the time is not known")
	}
	e.decision.ReadsClock = true
	e.changesAt(e.now.Truncate(e.tick).Add(e.tick))
	if !e.madeAt.IsZero() {
		return types.Timestamp{Time: e.madeAt.UTC()}
	}
	return types.Timestamp{Time: e.now.UTC()}
}

// ReadsClock reports whether the rule's condition names now.
func (r *Rule) ReadsClock() bool { return r.uses[nowVariable] }

// tickOf is how often the clock alone can change what a condition says: each minute if it reads only such parts
// of now, and otherwise each second.
func tickOf(tree *ast.AST) time.Duration {
	for _, name := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		if name.AsIdent() != nowVariable {
			continue
		}
		parent, hasParent := name.Parent()
		if !hasParent || !slices.Contains(partsByTheMinute, parent.AsCall().FunctionName()) {
			return time.Second
		}
	}
	return time.Minute
}

// badZone finds a time zone that is written out and does not exist. CEL would find it only at a call, and refuse that.
func badZone(source string, tree *ast.AST) *ConditionError {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.CallKind)) {
		call := node.AsCall()
		if !slices.Contains(partsOfTime, call.FunctionName()) || len(call.Args()) != 1 {
			continue
		}
		zone, isText := call.Args()[0].AsLiteral().(types.String)
		if !isText || isZone(string(zone)) {
			continue
		}
		c := splitCondition(source)
		at := c.token(c.indexAt(tree.SourceInfo().GetStartLocation(call.Args()[0].ID())))
		return c.mistake(at, `there is no such time zone: write one like "Europe/Berlin", "UTC" or "+02:00"`)
	}
	return nil
}

// isZone leaves out the names that mean something else on each machine.
func isZone(name string) bool {
	if name == "" || name == "Local" || name == "localtime" {
		return false
	}
	_, err := time.LoadLocation(name)
	return err == nil || zoneOffset.MatchString(name)
}
