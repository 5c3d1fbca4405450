package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/behalf-gateway/behalf/models"
)

// unknownName words a name that is not declared. CEL reports a function at its bracket.
func (c conditionText) unknownName(environment *cel.Env, i int) *ConditionError {
	if !c.token(i).is("(") {
		return c.unknownVariable(c.dottedName(i))
	}
	function := c.token(i - 1)
	isKnown := slices.Contains(functionNames(environment), function.text)
	switch {
	case strings.EqualFold(function.text, "not"):
		return c.mistake(function, notIsWritten)
	case function.is("has"):
		return c.mistake(function, "write has(args.path) to test for an argument")
	case isKnown && !environment.HasFunction(function.text):
		return c.mistake(function, `write %[1]s with a name for each item, as in user.roles.%[1]s(r, r == "admin")`,
			function.text)
	case isKnown && c.token(i-2).is("."):
		return c.unknownVariable(c.dottedName(i - 3))
	}
	return c.mistake(function, "there is no function %s%s", function.shown(),
		didYouMean(nearestFunction(environment, function.text)))
}

func (c conditionText) unknownVariable(first, last int) *ConditionError {
	name, before := c.span(first, last), c.token(first-1)
	nearest, isCompared := nearestVariable(name.text), before.is("==", "!=", "[", ",")
	head, rest, _ := strings.Cut(name.text, ".")
	switch family := variablesUnder(head); {
	case variableNamed(name.text) != nil:
		return c.mistake(name, "the variable %s is always there: has() is only for arguments", name.text)
	case before.is("-") && before.touches(name) && c.token(first-2).touches(before):
		return c.mistake(name, `a name cannot hold a hyphen: write args["my-key"] for such an argument`)
	case literalSpellings[strings.ToLower(name.text)] != "":
		return c.mistake(name, "write %s in place of %q", literalSpellings[strings.ToLower(name.text)], name.text)
	case rest == "" && isCompared:
		return c.mistake(name, "there is no variable %s: if it is text, write %q", name.shown(), name.shown())
	case rest != "" && (slices.Contains(argumentSpellings, head) || nearestOf(head, []string{argsVariable}) != ""):
		return c.mistake(name, "there is no variable %s%s", name.shown(), didYouMean("args."+models.Clip(rest, 40)))
	case nearest != "":
		return c.mistake(name, "there is no variable %s%s", name.shown(), didYouMean(nearest))
	case family != nil:
		return c.mistake(name, "there is no variable %s, only %s", name.shown(), models.JoinWords(family))
	}
	return c.mistake(name, "there is no variable %[1]s: for an argument, write args.%[1]s", name.shown())
}

// noSuchField is for a name after a value that has no parts.
func (c conditionText) noSuchField(environment *cel.Env, i int, kind string) *ConditionError {
	field := c.token(i)
	if function := nearestFunction(environment, field.text); function != "" {
		return c.mistake(field, "a function needs brackets, as in %s(…)", function)
	}
	return c.mistake(field, "what comes before the dot is %s, which has no part named %s", kind, field.shown())
}

// What people who know other languages write, in lower case.
var (
	argumentSpellings = []string{"arguments", "argument", "params", "parameters", "input"}
	literalSpellings  = map[string]string{"true": "true", "false": "false", "null": "null", "none": "null", "nil": "null"}
	functionSpellings = map[string]string{
		"len": "size", "length": "size", "count": "size", "includes": "contains", "regex": "matches", "test": "matches",
		"lower": "lowerAscii", "tolower": "lowerAscii", "tolowercase": "lowerAscii", "strip": "trim",
		"upper": "upperAscii", "toupper": "upperAscii", "touppercase": "upperAscii",
		"hasprefix": "startsWith", "hassuffix": "endsWith", "any": "exists", "some": "exists", "every": "all",
		"str": "string", "tostring": "string", "float": "double", "number": "double",
	}
)

func didYouMean(name string) string {
	if name == "" {
		return ""
	}
	return ": did you mean " + name + "?"
}

func functionNames(environment *cel.Env) []string {
	names := slices.Collect(maps.Keys(environment.Functions()))
	for _, macro := range environment.Macros() {
		names = append(names, macro.Function())
	}
	slices.Sort(names)
	isOperator := func(name string) bool { return name == "in" || name[0] < 'a' || name[0] > 'z' }
	return slices.DeleteFunc(names, isOperator)
}

func nearestFunction(environment *cel.Env, name string) string {
	return cmp.Or(functionSpellings[strings.ToLower(name)], nearestOf(name, functionNames(environment)))
}

func variablesUnder(head string) (names []string) {
	for _, variable := range Variables {
		if strings.HasPrefix(variable.Name, head+".") {
			names = append(names, variable.Name)
		}
	}
	return names
}

// nearestVariable takes a slip of the keys, a name cut short, or the right last part under the wrong first.
func nearestVariable(name string) string {
	var names, alike []string
	lastPart := name[strings.LastIndex(name, ".")+1:]
	for _, variable := range Variables {
		names = append(names, variable.Name)
		isCutShort := strings.Contains(name, ".") && strings.HasPrefix(variable.Name, name)
		if isCutShort || strings.HasSuffix("."+variable.Name, "."+lastPart) {
			alike = append(alike, variable.Name)
		}
	}
	if len(alike) == 1 {
		return alike[0]
	}
	return nearestOf(name, names)
}

// nearestOf returns the name that takes the fewest edits, or "" if each takes too many to be a slip.
func nearestOf(typed string, names []string) (nearest string) {
	fewest := 2
	if len(typed) >= 8 {
		fewest = 3
	}
	for _, name := range names {
		if edits := editDistance(strings.ToLower(typed), strings.ToLower(name)); edits < fewest {
			nearest, fewest = name, edits
		}
	}
	return nearest
}

// editDistance counts the bytes to add, drop or replace, and the neighbours to swap.
func editDistance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			switch {
			case i == 0 || j == 0:
				rows[i][j] = i + j
			case a[i-1] == b[j-1]:
				rows[i][j] = rows[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				rows[i][j] = 1 + min(rows[i-2][j-2], rows[i-1][j], rows[i][j-1])
			default:
				rows[i][j] = 1 + min(rows[i-1][j-1], rows[i-1][j], rows[i][j-1])
			}
		}
	}
	return rows[len(a)][len(b)]
}
