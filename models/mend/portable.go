package mend

import (
	"regexp"
	"strings"
	"unicode"
)

// The tokens of a JavaScript pattern under the flag u, with which clients compile it. That flag forbids much that other
// engines let pass, such as \_, a lone brace, or [\w-.]. References back to a group are not provided for.
const (
	setEscape       = `\\[dDsSwW]|\\[pP]\{[\w=]+\}`
	characterEscape = `\\[fnrtv^$\\.*+?()[\]{}|/]|\\x[[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\u\{[[:xdigit:]]{1,5}\}`
)

var (
	atom       = regexp.MustCompile(`^(?:` + setEscape + `|` + characterEscape + `|[^^$\\*+?()[\]{}|])`)
	assertion  = regexp.MustCompile(`^(?:[$^|]|\\[bB])`)
	quantifier = regexp.MustCompile(`^(?:[*+?]|\{\d+(?:,\d*)?\})\??`)
	opening    = regexp.MustCompile(`^\((?:\?(?::|<?[=!]|<[A-Za-z_]\w*>))?`)
	class      = regexp.MustCompile(`(?s)^\[\^?((?:\\.|[^\\\]])+)\]`)
	classItem  = regexp.MustCompile(`^(?:(` + setEscape + `)|` + characterEscape + `|\\[-b]|[^\\])`)
	property   = regexp.MustCompile(`^\\[pP]\{(.*)\}$`)
)

// isPortable reports whether a pattern has only such tokens, in an order that JavaScript takes. When in doubt it does not.
// The order of a range's or a count's two ends is left to the engine that the caller also asks.
func isPortable(pattern string) bool {
	var open []string
	named := map[string]bool{}
	canRepeat := false
	for rest := pattern; rest != ""; {
		token := ""
		switch rest[0] {
		case '(':
			token = opening.FindString(rest)
			if named[token] {
				return false
			}
			named[token] = strings.HasSuffix(token, ">")
			open, canRepeat = append(open, token), false
		case ')':
			if len(open) == 0 {
				return false
			}
			isLookaround := strings.ContainsAny(open[len(open)-1], "=!")
			token, open, canRepeat = ")", open[:len(open)-1], !isLookaround
		case '[':
			if match := class.FindStringSubmatch(rest); match != nil && isPortableClass(match[1]) {
				token, canRepeat = match[0], true
			}
		case '*', '+', '?', '{':
			if canRepeat {
				token, canRepeat = quantifier.FindString(rest), false
			}
		default:
			token = atom.FindString(rest)
			canRepeat = token != ""
			if !canRepeat {
				token = assertion.FindString(rest)
			}
		}
		if token == "" || !isPortableProperty(token) {
			return false
		}
		rest = rest[len(token):]
	}
	return len(open) == 0
}

// isPortableClass takes what stands between the brackets. A set such as \w cannot be the end of a range.
func isPortableClass(items string) bool {
	if items == "^" {
		return false // of "[^]", whose end engines find in different places
	}
	for items != "" {
		first := classItem.FindStringSubmatch(items)
		if first == nil || !isPortableProperty(first[0]) {
			return false
		}
		items = items[len(first[0]):]
		if len(items) < 2 || items[0] != '-' {
			continue
		}
		last := classItem.FindStringSubmatch(items[1:])
		if last == nil || first[1] != "" || last[1] != "" {
			return false
		}
		items = items[1+len(last[0]):]
	}
	return true
}

var binaryProperty = regexp.MustCompile(`^(?:Extended_Pictographic|Emoji(?:_Component|_Presentation)?|Letter|Number)$`)

// isPortableProperty is true of any token but a \p whose name JavaScript may not know.
func isPortableProperty(token string) bool {
	match := property.FindStringSubmatch(token)
	if match == nil {
		return true
	}
	if script, isScript := strings.CutPrefix(match[1], "Script="); isScript {
		return unicode.Scripts[script] != nil
	}
	return unicode.Categories[match[1]] != nil || binaryProperty.MatchString(match[1])
}
