package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// maxPatternGrowth bounds what writing out properties may add to a pattern.
const maxPatternGrowth = 64 << 10

// patternToken finds the brackets and the escapes. It takes a surrogate pair, a \u and a \p each as one.
var patternToken = regexp.MustCompile(`(?s)[][]|\\(?:` +
	`u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|u[[:xdigit:]]{4}|u\{[[:xdigit:]]{1,6}\}|[pP]\{[\w=]+\}|.)`)

// fromJavaScript rewrites the Unicode escapes that JavaScript has and Go's engines lack.
func fromJavaScript(pattern string) (string, error) {
	if !strings.Contains(pattern, `\u`) && !strings.Contains(pattern, `\p`) && !strings.Contains(pattern, `\P`) {
		return pattern, nil
	}
	inClass, growth := false, 0
	rewritten := patternToken.ReplaceAllStringFunc(pattern, func(token string) string {
		written := token
		switch {
		case token == "[" || token == "]":
			inClass = token == "["
		case len(token) <= len(`\p{}`) || growth > maxPatternGrowth:
		case token[1] == 'u':
			written = character(token)
		case token[1] == 'p' || token[1] == 'P':
			written = property(token, inClass)
		}
		growth += len(written) - len(token)
		return written
	})
	if growth > maxPatternGrowth {
		return "", errors.New("the pattern names too many Unicode properties")
	}
	return rewritten, nil
}

func codePoint(hex string) rune {
	code, _ := strconv.ParseInt(strings.Trim(hex, "{}"), 16, 32) // it was matched as digits
	return rune(code)
}

func character(escape string) string {
	first, second, isPair := strings.Cut(escape[2:], `\u`)
	code := codePoint(first)
	if isPair {
		code = utf16.DecodeRune(code, codePoint(second))
	}
	if utf16.IsSurrogate(code) || code > unicode.MaxRune {
		return escape
	}
	return literal(code)
}

// literal writes a character in the one way that both engines read, within a class or not.
func literal(code rune) string {
	if code <= unicode.MaxASCII {
		return fmt.Sprintf(`\x%02x`, code)
	}
	return string(code)
}

func property(escape string, inClass bool) string {
	name := escape[3 : len(escape)-1]
	switch kind, value, _ := strings.Cut(name, "="); kind {
	case "Script", "sc", "General_Category", "gc":
		return escape[:3] + value + "}"
	}
	table, isEmoji := emojiProperties[name]
	if !isEmoji {
		return escape
	}
	var bounds []rune // the first and the last of each range
	for span := range strings.FieldsSeq(table) {
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		bounds = append(bounds, codePoint(first), codePoint(last))
	}
	if escape[1] == 'P' {
		bounds = gapsBetween(bounds)
	}
	var ranges strings.Builder
	for i := 0; i < len(bounds); i += 2 {
		ranges.WriteString(literal(bounds[i]) + "-" + literal(bounds[i+1]))
	}
	if inClass {
		return ranges.String()
	}
	return "[" + ranges.String() + "]"
}

func gapsBetween(bounds []rune) []rune {
	gaps := []rune{0}
	for i := 0; i < len(bounds); i += 2 {
		gaps = append(gaps, bounds[i]-1, bounds[i+1]+1)
	}
	return append(gaps, unicode.MaxRune)
}
