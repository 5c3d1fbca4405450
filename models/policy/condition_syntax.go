package policy

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/cel"

	"github.com/behalf-gateway/behalf/models"
)

// syntaxMistake words what stopped CEL's parser. The parser's own message lists the tokens of its grammar.
func (c conditionText) syntaxMistake(issue *cel.Error) *ConditionError {
	if count := utf8.RuneCountInString(c.source); count > maxRuleLength {
		kept := string([]rune(c.source)[:maxRuleLength])
		return c.mistake(token{text: c.source[len(kept):], start: len(kept)},
			"the condition has %d characters, and may have %d: split it into several rules", count, maxRuleLength)
	}
	if mistake := c.firstMisplaced(); mistake != nil {
		return mistake
	}
	at := c.token(c.indexAt(issue.Location))
	switch message := issue.Message; {
	case strings.Contains(message, "recursion"):
		return &ConditionError{Problem: "the condition is nested too deeply: split it into several rules"}
	case strings.Contains(message, "has() macro"):
		return c.mistake(at, `write has(args.path) to test for an argument, or "my-key" in args`)
	case strings.Contains(message, "simple name"), strings.Contains(message, "not an identifier"):
		return c.mistake(at, `a name for each item must come first, as in user.roles.exists(r, r == "admin")`)
	case strings.HasPrefix(message, "invalid") && strings.HasSuffix(message, "literal"):
		return c.mistake(at, "this number is too large")
	case strings.HasSuffix(message, "expecting ':'"):
		return c.mistake(at, "a colon is missing here, as in test ? this : that")
	case len(c.tokens) == 0:
		return &ConditionError{Problem: "a rule needs a condition; true matches every call"}
	case at.kind == noToken:
		return c.mistake(at, "the condition ends before it is complete")
	}
	return c.mistake(at, "the condition cannot have %s here", at.shown())
}

// firstMisplaced reads from the left, and returns nil if it finds none of the common mistakes.
func (c conditionText) firstMisplaced() *ConditionError {
	var open []int // the brackets that are not closed yet
	for i, t := range c.tokens {
		if mistake := cmp.Or(c.badQuote(i), c.badEscape(i), c.foreignToken(i), c.badOrder(i)); mistake != nil {
			return mistake
		}
		innermost := -1
		if len(open) > 0 {
			innermost = open[len(open)-1]
		}
		switch opener := c.token(innermost); {
		case t.is("(", "[", "{"):
			open = append(open, i)
		case t.is(",") && (innermost < 0 || opener.is("(") && !c.endsValue(innermost-1)):
			return c.strayComma(i, innermost)
		case !t.is(")", "]", "}"):
		case innermost < 0:
			return c.mistake(t, "this %s closes nothing: remove it, or add the bracket that opens it", t.text)
		case closers[opener.text] != t.text:
			return c.mistake(t, "the %s before this must be closed with %s first", opener.text, closers[opener.text])
		default:
			open = open[:len(open)-1]
		}
	}
	if mistake := c.badOrder(len(c.tokens)); mistake != nil || len(open) == 0 {
		return mistake
	}
	opener := c.token(open[len(open)-1])
	return c.mistake(opener, "this %s is never closed: add a %s after what it holds", opener.text, closers[opener.text])
}

var closers = map[string]string{"(": ")", "[": "]", "{": "}"}

const curlyQuotes = "“”„‘’‚«»"

func (c conditionText) badQuote(i int) *ConditionError {
	const curly = `this quote is curly: put text in straight quotes, as in "read"`
	t := c.token(i)
	switch {
	case t.kind == symbolToken && strings.ContainsAny(t.text, curlyQuotes):
		return c.mistake(t, curly)
	case t.is(`"`, `'`):
		for _, later := range c.tokens[i:] {
			if later.kind == symbolToken && strings.ContainsAny(later.text, curlyQuotes) {
				return c.mistake(later, curly)
			}
		}
	case t.kind == textToken && c.token(i+1).kind == wordToken && t.touches(c.token(i+1)) && !c.token(i+1).is("in"):
		// The text ran on to the quote that opens the next one.
		if !c.hasLoneQuote() {
			return nil
		}
	default:
		return nil
	}
	return c.mistake(t, "this quote is never closed: add another at the end of the text, on the same line")
}

func (c conditionText) hasLoneQuote() bool {
	for _, t := range c.tokens {
		if t.is(`"`, `'`) {
			return true
		}
	}
	return false
}

// escapePattern matches each escape. Its group is one that CEL does not have.
var escapePattern = regexp.MustCompile(
	`\\(?:[abfnrtv"'\\?\x60]|[0-3][0-7]{2}|[xX][[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})|(\\.)`)

func (c conditionText) badEscape(i int) *ConditionError {
	t := c.token(i)
	if t.kind != textToken || strings.ContainsAny(t.text[:strings.IndexAny(t.text, `"'`)], "rR") {
		return nil
	}
	for _, found := range escapePattern.FindAllStringSubmatchIndex(t.text, -1) {
		if found[2] >= 0 {
			escape := token{text: t.text[found[2]:found[3]], start: t.start + found[2]}
			return c.mistake(escape, `a backslash in quotes must be doubled: write \%s here`, escape.shown())
		}
	}
	return nil
}

// spellings holds the operators of other languages, with what to write here.
var spellings = map[string]string{
	"=": "==", "===": "==", "is": "==", "eq": "==", "equals": "==",
	"!==": "!=", "<>": "!=", "≠": "!=", "ne": "!=", "=>": ">=", "≥": ">=", "=<": "<=", "≤": "<=",
	"&": "&&", "and": "&&", "|": "||", "or": "||",
}

const (
	notIsWritten   = `write ! in place of "not", as in !(tool.name in ["a", "b"])`
	validSymbols   = "( ) [ ] { } . , ? : ! - + * / % == != < <= > >= && ||"
	comparisonHint = `as in tool.effect == "read"`
)

// foreignToken finds what other languages have, and CEL has not.
func (c conditionText) foreignToken(i int) *ConditionError {
	t, before := c.token(i), c.token(i-1)
	word := strings.ToLower(t.text)
	isOperator := t.kind == symbolToken || c.endsValue(i-1)
	switch {
	case before.is(".") && t.kind == wordToken:
	case word == "not", t.is("!") && c.token(i+1).is("in"):
		return c.mistake(t, notIsWritten)
	case isOperator && spellings[word] != "":
		return c.mistake(t, "write %s in place of %q", spellings[word], t.text)
	case isOperator && (word == "like" || word == "=~" || word == "~"):
		return c.mistake(t, `write .matches("…") in place of %q, as in tool.name.matches("^delete_")`, t.text)
	case isOperator && t.is("contains", "startsWith", "endsWith", "matches"):
		return c.mistake(t, `write %[1]s with a dot and brackets, as in tool.name.%[1]s("delete")`, t.text)
	case t.is("#"):
		return c.mistake(t, "a comment starts with // here")
	case t.kind == symbolToken && !t.is(strings.Fields(validSymbols)...):
		return c.mistake(t, "the character %s can only stand inside quotes", models.OneLine(t.text))
	}
	return nil
}

func (c conditionText) endsValue(i int) bool {
	t := c.token(i)
	return t.is(")", "]", "}") || t.kind != noToken && t.kind != symbolToken && !t.is("in")
}

func (t token) joinsValues() bool {
	return t.is("==", "!=", "<", "<=", ">", ">=", "&&", "||", "+", "*", "/", "%", "in", "?", ":")
}

// badOrder checks that values and operators take turns. The index may be that of the end.
func (c conditionText) badOrder(i int) *ConditionError {
	before, t := c.token(i-1), c.token(i)
	startsValue := t.kind != noToken && t.kind != symbolToken && !t.is("in")
	startsNone := t.kind == noToken || t.joinsValues() || t.is(")", "]", "}", ",")
	switch {
	case before.is(".") && t.is("in"):
		return c.mistake(t, `the word "in" cannot follow a dot: write args["in"] for an argument of that name`)
	case before.is(".") && t.kind != wordToken:
		return c.mistake(t, "a name is missing after the dot, as in args.path")
	case startsNone && (before.joinsValues() || before.is("!", "-")):
		return c.missingValue(before, t)
	case t.joinsValues() && !c.endsValue(i-1):
		return c.mistake(t, "a value is missing before %q", t.text)
	case !startsValue || !c.endsValue(i-1):
		return nil
	case before.kind == numberToken && before.touches(t):
		return c.mistake(t, "a number is written in digits alone, as in 10000")
	case before.is("if", "when", "where") && i == 1:
		return c.mistake(before, "leave out %q, and write only the condition", before.text)
	}
	return c.mistake(t, "an operator such as == or && is missing before %s", t.shown())
}

func (c conditionText) missingValue(operator, next token) *ConditionError {
	if operator.is("&&", "||", "!") {
		return c.mistake(next, "a condition is missing after %q", operator.text)
	}
	return c.mistake(next, "a value is missing after %q", operator.text)
}

// strayComma is for a comma that is in no list and no call. The bracket around it, if any, is at the index opener.
func (c conditionText) strayComma(i, opener int) *ConditionError {
	comma, after := c.token(i), c.token(i+1)
	switch {
	case c.token(opener - 1).is("in"):
		return c.mistake(c.token(opener), `a list takes square brackets, as in tool.name in ["a", "b"]`)
	case c.token(i-1).kind == numberToken && after.kind == numberToken && comma.touches(after):
		return c.mistake(comma, "a number has no commas: write 1000, or 1.5 for a fraction")
	}
	return c.mistake(comma, `a comma cannot stand here: join conditions with && or ||, and write a list as ["a", "b"]`)
}
