package policy

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

// mistakes holds conditions with ‸ before the place that the caret must be under, and words of the sentence.
var mistakes = map[string]string{
	`args.amount >‸`:                    `a value is missing after ">"`,
	`args.a > ‸&& true`:                 `a value is missing after ">"`,
	`(true ||‸)`:                        `a condition is missing after "||"`,
	"true &&‸ // why":                   `a condition is missing after "&&"`,
	`‸&& true`:                          `a value is missing before "&&"`,
	`args.‸`:                            "a name is missing after the dot",
	`args.‸in == 1`:                     `write args["in"]`,
	`tool.name == "a" ‸tool.risk`:       "an operator such as == or && is missing before tool",
	`‸if tool.name == "a"`:              `leave out "if"`,
	`true ? true‸`:                      "a colon is missing",
	`args.a[‸]`:                         "cannot have ] here",
	`tool.name == ‸"a`:                  "this quote is never closed",
	`tool.name == ‸"a && args.b == "c"`: "this quote is never closed",
	`‸(true && (false)`:                 "this ( is never closed",
	`tool.name in ‸["a", "b"`:           "this [ is never closed",
	`tool.name in ["a"‸)`:               "must be closed with ]",
	`true‸)`:                            "this ) closes nothing",
	`tool.name in ‸("a", "b")`:          "a list takes square brackets",
	`true‸, false`:                      "join conditions with &&",
	`args.a > 1‸,000`:                   "a number has no commas",
	`args.a > 10‸k`:                     "in digits alone",
	`args.a > ‸99999999999999999999`:    "too large",
	`args.a > ‸$5`:                      "the character $ can only stand inside quotes",
	"args.a ‸\u00a0> 5":                 "⟨U+00A0⟩",
	`true ‸# why`:                       "a comment starts with //",
	`tool.name ‸= "a"`:                  `write == in place of "="`,
	`tool.name ‸=== "a"`:                `write == in place of "==="`,
	`tool.name ‸<> "a"`:                 `write != in place of "<>"`,
	`args.a ‸=> 1`:                      `write >= in place of "=>"`,
	`true ‸& true`:                      `write && in place of "&"`,
	`args.and == "or" ‸and true`:        `write && in place of "and"`,
	`true ‸OR (false)`:                  `write || in place of "OR"`,
	`‸not grant.read_untrusted`:         `write ! in place of "not"`,
	`‸not(true)`:                        `write ! in place of "not"`,
	`tool.name ‸not in ["a"]`:           `write ! in place of "not"`,
	`tool.name ‸contains "a"`:           `tool.name.contains("delete")`,
	`tool.name ‸=~ "a"`:                 "write .matches(",
	`tool.name == ‸“a”`:                 "this quote is curly",
	`tool.name == "a‸”`:                 "this quote is curly",
	`args.a.matches("a\\b‸\.env")`:      `write \\. here`,
	`args.a.matches(r"\.") ‸and true`:   "write &&",
	`has(‸args)`:                        "write has(args.path)",
	`has(‸tool.name)`:                   "tool.name is always there",

	`‸tool.nmae == "a"`:                "did you mean tool.name?",
	`‸tol.name.startsWith("a")`:        "did you mean tool.name?",
	`‸tool.namme.startsWith("a")`:      "did you mean tool.name?",
	`‸connection.env == "a"`:           "did you mean connection.environment?",
	`‸environment == "a"`:              "did you mean connection.environment?",
	`"a" in ‸user.role`:                "did you mean user.roles?",
	`‸arguments.path == "a"`:           "did you mean args.path?",
	`‸arg.path == "a"`:                 "did you mean args.path?",
	`‸user.department == "a"`:          "only user.email and user.roles",
	`‸tool == "a"`:                     "only tool.name, ",
	`‸amount > 5`:                      "write args.amount",
	`tool.effect == ‸read`:             `if it is text, write "read"`,
	`args.a == ‸True`:                  `write true in place of "True"`,
	`args.my-‸key == 1`:                `args["my-key"]`,
	"true &&\n\t\"é😀\" == ‸surfacce.x": "there is no variable surfacce.x",
	`tool.name.‸startswith("a")`:       "no function startswith: did you mean startsWith?",
	`‸len(args.a) > 1`:                 "did you mean size?",
	`args.a.‸toLowerCase() == "a"`:     "did you mean lowerAscii?",
	`‸frobnicate(1)`:                   "there is no function frobnicate",
	`user.roles.‸exists("a")`:          "with a name for each item",
	`tool.name.‸length > 1`:            "needs brackets, as in size(",
	`tool.name.‸owner == "a"`:          "is text, which has no part named owner",

	`tool.name ‸> 5`:                        "this compares text with a whole number",
	`size(args.a) ‸== "5"`:                  "this compares a whole number with text",
	`grant.read_untrusted ‸== "true"`:       "without quotes",
	`user.roles ‸== "admin"`:                `"admin" in user.roles`,
	`user.roles.‸contains("admin")`:         `"admin" in user.roles`,
	`"a" ‸in tool.name`:                     "needs a list after it",
	`1 ‸in user.roles`:                      "looks for a whole number in a list of text",
	`1 < args.a ‸< 5`:                       "for a range",
	`‸!tool.name == "a"`:                    "put the comparison in brackets",
	`tool.name ‸+ 1 == "a"`:                 "+ does not work on text and a whole number",
	`tool.name.‸startsWith(1)`:              "startsWith does not work on text and a whole number",
	`‸startsWith(tool.name, "a")`:           "write startsWith after the text",
	`tool.name == "a" || ‸"b"`:              "this is text, where true or false is needed",
	`‸tool.name.exists(a, true)`:            "this is text, where a list is needed",
	`‸tool.name`:                            "must be true or false, but this is text",
	`‸size(args)`:                           "must be true or false, but this is a whole number",
	`‸'tool.name == "a"'`:                   "the whole condition is in quotes",
	`args.a.matches(‸"(")`:                  "regular expression has a ( that is never closed",
	`matches(args.a, ‸"*.env")`:             "write .* for any text",
	`args.a.matches(‸"(?!a)")`:              "looks ahead",
	`duration(args.a) > duration(‸"1 day")`: `cannot be read as a duration: write it like "90m"`,

	`"` + strings.Repeat("é", maxRuleLength-1) + `‸" == ""`: "has 2007 characters, and may have 2000",
}

var jargon = regexp.MustCompile(`mismatched|extraneous|viable|token|EOF|overload|undeclared|_[=<>]+_|\bdyn\b|%!`)

func mistakeIn(t *testing.T, condition string) *ConditionError {
	t.Helper()
	_, _, err := compileCondition(condition)
	mistake, ok := errors.AsType[*ConditionError](err)
	if !ok {
		t.Fatalf("%q: got %v, want a mistake", condition, err)
	}
	return mistake
}

func TestAMistakeGetsASentenceAndAPlace(t *testing.T) {
	for marked, words := range mistakes {
		mistake := mistakeIn(t, strings.Replace(marked, "‸", "", 1))
		if got := mistake.Before + "‸" + mistake.At + mistake.After; got != marked {
			t.Errorf("the place: got %q, want %q", got, marked)
		}
		if !strings.Contains(mistake.Problem, words) || jargon.MatchString(mistake.Problem) {
			t.Errorf("%.60s: got %q, want %q", marked, mistake.Problem, words)
		}
		if !models.HasCode(mistake, models.CodeInvalid) {
			t.Errorf("%.60s: it is not a refusal", marked)
		}
	}
}

func TestSomeMistakesHaveNoOnePlace(t *testing.T) {
	for condition, words := range map[string]string{
		"// only a comment": "needs a condition",
		strings.Repeat("(", 300) + "true" + strings.Repeat(")", 300): "nested too deeply",
	} {
		if mistake := mistakeIn(t, condition); mistake.HasPlace() || !strings.Contains(mistake.Problem, words) {
			t.Errorf("%.20s: got %+v, want %q and no place", condition, *mistake, words)
		}
	}
}

func TestTheCaretStandsUnderThePlace(t *testing.T) {
	long := strings.Repeat("true && ", 30)
	for _, c := range []struct {
		condition, text, caret string
		line                   int
	}{
		{`args.amount >`, `args.amount >`, `             ^`, 0},
		{"args.a\t=\t1", `args.a = 1`, `       ^`, 0},
		{`"日本😀" = 1`, `"日本😀" = 1`, `         ^`, 0},
		{"\"e\u0301\" = 1", "\"e\u0301\" = 1", `    ^`, 0},
		{"\"\x1b\" = 1", `"⟨U+001B⟩" = 1`, `           ^`, 0},
		{"true &&\n\targs.a = 1 &&\ntrue", `args.a = 1 &&`, `       ^`, 2},
		{
			long + "args.a = 1 && " + long + "true",
			`…rue && true && true && true && args.a = 1 && true && …`,
			`                                       ^`, 0,
		},
	} {
		excerpt := mistakeIn(t, c.condition).Excerpt()
		if want := "  " + c.text + "\n  " + c.caret; excerpt.String() != want || excerpt.Line != c.line {
			t.Errorf("got line %d\n%s\nwant line %d\n%s", excerpt.Line, excerpt, c.line, want)
		}
	}
}

func FuzzEveryRefusedConditionIsWorded(f *testing.F) {
	for marked := range mistakes {
		f.Add(strings.Replace(marked, "‸", "", 1))
	}
	f.Fuzz(func(t *testing.T, condition string) {
		condition = models.Storable(condition)
		if _, _, err := compileCondition(condition); err == nil {
			return
		}
		mistake := mistakeIn(t, condition)
		if mistake.HasPlace() && mistake.Before+mistake.At+mistake.After != condition {
			t.Errorf("the parts of %q are %+v", condition, *mistake)
		}
		if strings.Count(mistake.Excerpt().String(), "\n") != 1 || strings.Contains(mistake.Problem, "\n") {
			t.Errorf("%q is not a sentence and two lines: %+v", condition, *mistake)
		}
	})
}
