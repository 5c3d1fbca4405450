package policy

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/behalf-gateway/behalf/models"
)

// CEL's checker gives its findings only as text.
var (
	noOverload = regexp.MustCompile(`^found no matching overload for '(.+)' applied to '(.+)'`)
	wrongType  = regexp.MustCompile(`^expected type 'bool' but found '(.+)'`)
	noFields   = regexp.MustCompile(`^type '(.+)' does not support field selection`)
	noItems    = regexp.MustCompile(`^expression of type '(.+)' cannot be range`)

	// typeName matches a type with its parameters, such as map(string, list(int)).
	typeName = regexp.MustCompile(`[\w.]*\w(?:\((?:[^()]|\([^()]*\))*\))?`)
)

// typeMistake words what CEL's checker found in a condition that parses.
func (c conditionText) typeMistake(environment *cel.Env, issue *cel.Error) *ConditionError {
	i := c.indexAt(issue.Location)
	if strings.HasPrefix(issue.Message, "undeclared reference") {
		return c.unknownName(environment, i)
	}
	if found := noOverload.FindStringSubmatch(issue.Message); found != nil {
		return c.wrongOperands(i, found[1], found[2])
	}
	if found := wrongType.FindStringSubmatch(issue.Message); found != nil {
		return c.mistake(c.valueAt(i), "this is %s, where true or false is needed: compare it, %s",
			typeInWords(found[1]), comparisonHint)
	}
	if found := noFields.FindStringSubmatch(issue.Message); found != nil {
		return c.noSuchField(environment, i+1, typeInWords(found[1]))
	}
	if found := noItems.FindStringSubmatch(issue.Message); found != nil {
		return c.mistake(c.valueAt(i), "this is %s, where a list is needed", typeInWords(found[1]))
	}
	return c.mistake(c.valueAt(i), "this value is not of the kind that is needed here")
}

// valueAt widens the token at which CEL reports a value: the dot of a name, or the bracket of a call.
func (c conditionText) valueAt(i int) token {
	if c.token(i).is("(") && c.token(i-1).kind == wordToken {
		return c.token(i - 1)
	}
	return c.span(c.dottedName(i))
}

var typeWords = map[string]string{
	"string": "text", "int": "a whole number", "uint": "an unsigned number", "double": "a decimal number",
	"bool": "true or false", "list": "a list", "map": "an object", "null": "null", "null_type": "null", "bytes": "bytes",
	"duration": "a duration", "google.protobuf.Duration": "a duration",
	"timestamp": "a time", "google.protobuf.Timestamp": "a time",
}

func typeInWords(name string) string {
	if name == "list(string)" {
		return "a list of text"
	}
	outer, _, _ := strings.Cut(name, "(")
	if words := typeWords[outer]; words != "" {
		return words
	}
	return "a value"
}

// wrongOperands takes the types as CEL writes them: "(string, int)", or "string.(int)" for a call after a dot.
func (c conditionText) wrongOperands(i int, function, signature string) *ConditionError {
	var kinds []string
	for _, name := range typeName.FindAllString(signature, -1) {
		kinds = append(kinds, typeInWords(name))
	}
	at, all := c.valueAt(i), models.JoinWords(kinds)
	switch function {
	case operators.Equals, operators.NotEquals,
		operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return c.mistake(at, "this compares %s%s", strings.Join(kinds, " with "), comparisonAdvice(signature))
	case operators.LogicalNot:
		return c.mistake(at, `this ! applies to %s: put the comparison in brackets, as in !(tool.effect == "read")`, all)
	case operators.In:
		if strings.HasSuffix(signature, ", string)") {
			return c.mistake(at, `the word "in" needs a list after it: for a part of a text, write tool.name.contains("a")`)
		}
		return c.mistake(at, "this looks for %s, where it can never be", strings.Join(kinds, " in "))
	case operators.Conditional:
		return c.mistake(at, "before the ? must come true or false, and after it two values of one kind")
	case operators.Index:
		return c.mistake(at, `square brackets take a name or a position, as in args["path"] or user.roles[0]`)
	}
	isText := strings.HasPrefix(signature, "(string, string")
	switch {
	case function == overloads.Contains && strings.HasPrefix(signature, "list"):
		return c.mistake(at, `a list is searched with "in", as in "admin" in user.roles`)
	case isText && at.is(overloads.Contains, overloads.StartsWith, overloads.EndsWith):
		return c.mistake(at, `write %[1]s after the text, as in tool.name.%[1]s("delete")`, at.text)
	case at.kind != wordToken:
		return c.mistake(at, "the operator %s does not work on %s", at.shown(), all)
	case len(kinds) == 0 || strings.HasSuffix(signature, "()"):
		return c.mistake(at, "the function %s does not work on this with nothing in its brackets", at.shown())
	}
	return c.mistake(at, "the function %s does not work on %s", at.shown(), all)
}

func comparisonAdvice(signature string) string {
	switch signature {
	case "(string, int)", "(string, double)", "(int, string)", "(double, string)":
		return ": text is written in quotes, and a number without"
	case "(bool, string)", "(string, bool)":
		return ": true and false are written without quotes"
	case "(list(string), string)", "(string, list(string))":
		return `: look in a list with "in", as in "admin" in user.roles`
	case "(int, double)", "(double, int)":
		return ": write both alike, as 1 or as 1.0"
	case "(bool, int)", "(bool, double)":
		return ": for a range, write 1 < args.n && args.n < 5"
	}
	return ""
}

// notTrueOrFalse is for a whole condition of another type.
func (c conditionText) notTrueOrFalse(kind *cel.Type) *ConditionError {
	whole := c.span(0, len(c.tokens)-1)
	if len(c.tokens) == 1 && whole.kind == textToken {
		return c.mistake(whole, "the whole condition is in quotes, so it is text and not true or false: remove them")
	}
	return c.mistake(whole, "the condition must be true or false, but this is %s: compare it, %s",
		typeInWords(kind.String()), comparisonHint)
}

var patternProblems = map[syntax.ErrorCode]string{
	syntax.ErrMissingParen:          "has a ( that is never closed",
	syntax.ErrUnexpectedParen:       "has a ) that closes nothing",
	syntax.ErrMissingBracket:        "has a [ that is never closed",
	syntax.ErrMissingRepeatArgument: "has a *, + or ? with nothing before it: write .* for any text",
	syntax.ErrInvalidRepeatOp:       "repeats a repetition, as ** does: write .* for any text",
	syntax.ErrInvalidRepeatSize:     "has a count in { } that is out of order or over 1000",
	syntax.ErrInvalidCharRange:      "has a range or class of characters that does not exist",
	syntax.ErrInvalidEscape:         "has a backslash before a character that takes none",
	syntax.ErrTrailingBackslash:     "ends in a backslash",
	syntax.ErrInvalidPerlOp:         "looks ahead or uses a (? form that is not supported",
	syntax.ErrInvalidNamedCapture:   "looks behind or names a group in a way that is not supported",
}

// badPattern finds a regular expression that is written out in the condition and does not compile.
func badPattern(source string, tree *ast.AST) *ConditionError {
	for _, call := range ast.MatchDescendants(ast.NavigateAST(tree), ast.FunctionMatcher(overloads.Matches)) {
		arguments := call.AsCall().Args()
		last := arguments[len(arguments)-1]
		pattern, _ := last.AsLiteral().(types.String) // anything else is taken as empty
		_, err := regexp.Compile(string(pattern))
		invalid, isInvalid := errors.AsType[*syntax.Error](err)
		if !isInvalid {
			continue
		}
		c := splitCondition(source)
		at := c.token(c.indexAt(tree.SourceInfo().GetStartLocation(last.ID())))
		if problem := patternProblems[invalid.Code]; problem != "" {
			return c.mistake(at, "this regular expression %s", problem)
		}
		return c.mistake(at, "this regular expression is not valid")
	}
	return nil
}

var conversionExamples = map[string]string{
	"int": `"12"`, "uint": `"12"`, "double": `"1.5"`, "bool": `"true"`,
	"duration": `"90m"`, "timestamp": `"2030-01-15T18:00:00Z"`,
}

// badConstant finds what stopped CEL from working out the fixed parts of a condition, such as duration("soon").
func (c conditionText) badConstant(environment *cel.Env) *ConditionError {
	for i, t := range c.tokens {
		example := conversionExamples[t.text]
		if example == "" || !c.token(i+1).is("(") || !c.token(i+3).is(")") {
			continue
		}
		conversion, issues := environment.Compile(c.span(i, i+3).text)
		if issues.Err() != nil {
			continue
		}
		if _, err := environment.Program(conversion, cel.EvalOptions(cel.OptOptimize)); err != nil {
			return c.mistake(c.token(i+2), "this cannot be read as %s: write it like %s", typeInWords(t.text), example)
		}
	}
	return &ConditionError{Problem: "a fixed value in the condition cannot be converted to the kind that it asks for"}
}
