package audit

import (
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// glob is a term's value in lower case, split at the stars that stand for any text.
type glob []string

// newGlob reads two stars as a plain one.
func newGlob(value string) glob {
	const plainStar = "\x00" // which no query holds
	parts := strings.Split(strings.ReplaceAll(strings.ToLower(value), "**", plainStar), "*")
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(part, plainStar, "*")
	}
	return parts
}

// Exactly is the term for a key to have just this value, even one with a star in it.
func Exactly(key, value string) Term {
	return Term{Key: key, Value: strings.ReplaceAll(value, "*", "**")}
}

// IsExact reports whether the term names one value, and not a pattern.
func (t Term) IsExact() bool { return newGlob(t.Value).isExact() }

func (g glob) isExact() bool { return len(g) == 1 }

// anywhere matches the texts that hold a match of g.
func (g glob) anywhere() glob { return append(append(glob{""}, g...), "") }

func (g glob) matches(text string) bool {
	text, matched := strings.CutPrefix(strings.ToLower(text), g[0])
	if g.isExact() {
		return matched && text == ""
	}
	for i := 1; matched && i < len(g)-1; i++ {
		_, text, matched = strings.Cut(text, g[i])
	}
	return matched && strings.HasSuffix(text, g[len(g)-1])
}

// like is g as a LIKE pattern whose escape is a backslash.
func (g glob) like() string {
	parts := make([]string, len(g))
	for i, part := range g {
		parts[i] = models.EscapeLike(part)
	}
	return strings.Join(parts, "%")
}
