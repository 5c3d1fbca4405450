package audit

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/behalf-gateway/behalf/models"
)

const maxQueryLength = 2000

// Term is one condition of a query: key:value, or a bare word. A * in the value matches any text, and ** a star.
type Term struct {
	Key     string // empty for a bare word
	Value   string
	Negated bool
}

// Query selects rows of a log. Terms with the same key are alternatives; everything else must hold together.
type Query []Term

// ParseQuery reads a query such as `user:editor@* -status:auto_run since:24h`.
func ParseQuery(text string) (Query, error) {
	if len(text) > maxQueryLength {
		return nil, models.Invalid("q", "the query is longer than %d characters", maxQueryLength)
	}
	var query Query
	rest := strings.TrimSpace(models.Storable(text))
	for rest != "" {
		term, after, err := parseTerm(rest)
		if err != nil {
			return nil, models.Invalid("q", "at %q: %s", models.Clip(rest, 40), err)
		}
		query, rest = append(query, term), strings.TrimSpace(after)
	}
	return query, nil
}

func parseTerm(text string) (term Term, rest string, err error) {
	text, term.Negated = strings.CutPrefix(text, "-")
	if key, value, found := strings.Cut(text, ":"); found && isKey(key) {
		term.Key, text = strings.ToLower(key), value
	}
	if strings.HasPrefix(text, `"`) {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return term, "", errors.New("the quote is not closed, or a backslash in it is not doubled")
		}
		term.Value, _ = strconv.Unquote(quoted) // QuotedPrefix has vetted it
		term.Value = models.Storable(term.Value)
		return term, text[len(quoted):], nil
	}
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	if term.Value = text[:end]; term.Value == "" {
		return term, "", errors.New("a value is missing")
	}
	return term, text[end:], nil
}

func isKey(word string) bool {
	// A pasted session id starts with "mcp:" or "chat:".
	startsSession := strings.EqualFold(word, "mcp") || strings.EqualFold(word, "chat")
	return word != "" && !startsSession && !strings.ContainsFunc(word, isNotLetter)
}

func isNotLetter(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) }

// String writes the term so that ParseQuery reads it back.
func (t Term) String() string {
	text := t.Value
	ambiguous := t.Key == "" && (strings.Contains(text, ":") || strings.HasPrefix(text, "-"))
	if text == "" || ambiguous || strings.ContainsFunc(text, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }) {
		text = strconv.Quote(text)
	}
	if t.Key != "" {
		text = t.Key + ":" + text
	}
	if t.Negated {
		return "-" + text
	}
	return text
}

// String writes the query so that ParseQuery reads it back.
func (q Query) String() string {
	terms := make([]string, len(q))
	for i, term := range q {
		terms[i] = term.String()
	}
	return strings.Join(terms, " ")
}

// Without returns the query less one term.
func (q Query) Without(term Term) Query {
	return slices.DeleteFunc(slices.Clone(q), func(t Term) bool { return t == term })
}

// With returns the query plus one term, in place of its opposite.
func (q Query) With(term Term) Query {
	return append(q.Without(term).Without(Term{term.Key, term.Value, !term.Negated}), term)
}

// Set returns the query with exactly this value for a key, or with "" none. Negations stay.
func (q Query) Set(key, value string) Query {
	q = slices.DeleteFunc(slices.Clone(q), func(t Term) bool { return t.Key == key && !t.Negated })
	if value == "" {
		return q
	}
	return q.With(Term{Key: key, Value: value})
}

// Only returns the query with this term in place of the others of its key. Negations of other values stay.
func (q Query) Only(term Term) Query { return q.Set(term.Key, "").With(term) }

// WithoutKey returns the query with no term of these keys.
func (q Query) WithoutKey(keys ...string) Query {
	return slices.DeleteFunc(slices.Clone(q), func(t Term) bool { return slices.Contains(keys, t.Key) })
}

// Get returns the value that the query asks a key to have, if it asks for exactly one.
func (q Query) Get(key string) (value string) {
	for _, term := range q {
		if term.Key == key && !term.Negated && value != "" {
			return ""
		} else if term.Key == key && !term.Negated {
			value = term.Value
		}
	}
	return value
}
