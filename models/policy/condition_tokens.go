package policy

import (
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common"

	"github.com/behalf-gateway/behalf/models"
)

// conditionText is a condition that CEL has refused, split up so that the mistake can be put in an admin's words.
// It never decides whether a condition is valid.
type conditionText struct {
	source string
	tokens []token
}

type tokenKind int

// The kinds, in the order of tokenPattern's groups.
const (
	noToken tokenKind = iota
	commentToken
	textToken
	numberToken
	wordToken
	symbolToken
)

type token struct {
	kind  tokenKind
	text  string
	start int // in bytes
}

var tokenPattern = regexp.MustCompile(`(//.*)` +
	`|([bB]?[rR](?:"""(?s:.*?)"""|'''(?s:.*?)'''|"[^"\n]*"|'[^'\n]*')` +
	`|[bB]?(?:"""(?s:\\.|.)*?"""|'''(?s:\\.|.)*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'))` +
	`|(0x[[:xdigit:]]+[uU]?|\d*\.?\d+(?:[eE][+-]?\d+)?[uU]?)` +
	"|([A-Za-z_]\\w*|`[\\w./ -]+`)" +
	`|([=!]==|[=!<>]=|=[<>~]|<>|&&|\|\||\S)`)

func splitCondition(source string) conditionText {
	text := conditionText{source: source}
	for _, groups := range tokenPattern.FindAllStringSubmatchIndex(source, -1) {
		for kind := textToken; kind <= symbolToken; kind++ {
			if groups[2*kind] >= 0 {
				text.tokens = append(text.tokens, token{kind, source[groups[0]:groups[1]], groups[0]})
			}
		}
	}
	return text
}

func (t token) end() int { return t.start + len(t.text) }

func (t token) is(texts ...string) bool { return slices.Contains(texts, t.text) }

// touches reports whether the next token follows with no space between.
func (t token) touches(next token) bool { return t.end() == next.start }

// shown is the token as a sentence may quote it.
func (t token) shown() string { return models.OneLine(models.Clip(t.text, 40)) }

// token returns the one at an index. Out of range, it is the empty place after the last.
func (c conditionText) token(i int) token {
	switch {
	case i >= 0 && i < len(c.tokens):
		return c.tokens[i]
	case len(c.tokens) == 0:
		return token{start: len(c.source)}
	}
	return token{start: c.tokens[len(c.tokens)-1].end()}
}

// span joins the tokens from first to last.
func (c conditionText) span(first, last int) token {
	start := c.token(first).start
	return token{c.token(first).kind, c.source[start:c.token(last).end()], start}
}

// indexAt finds the token at one of CEL's locations, whose columns count characters.
func (c conditionText) indexAt(location common.Location) int {
	offset := 0
	for i, line := range strings.SplitAfter(c.source, "\n") {
		if i+1 == location.Line() {
			characters := []rune(line)
			offset += len(string(characters[:max(0, min(location.Column(), len(characters)))]))
			break
		}
		offset += len(line)
	}
	if i := slices.IndexFunc(c.tokens, func(t token) bool { return t.end() > offset }); i >= 0 {
		return i
	}
	return len(c.tokens)
}

// dottedName returns the first and last token of the name, such as tool.name, that the token at i is part of.
// A function that is called on it is left out.
func (c conditionText) dottedName(i int) (first, last int) {
	if c.token(i).is(".") && c.token(i-1).kind == wordToken {
		i--
	}
	first, last = i, i
	for c.token(first-1).is(".") && c.token(first-2).kind == wordToken {
		first -= 2
	}
	for c.token(last+1).is(".") && c.token(last+2).kind == wordToken && !c.token(last+3).is("(") {
		last += 2
	}
	return first, last
}
