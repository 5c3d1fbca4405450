package audit

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Outcome sorts calls more finely than the status errored does: a gate's refusal is not a tool's failure.
type Outcome string

// The outcomes.
const (
	Ran     Outcome = "ran"
	Failed  Outcome = "failed"
	Parked  Outcome = "parked"
	Refused Outcome = "refused"
)

// OutcomeOf sorts a call.
func OutcomeOf(a *models.Action) Outcome {
	switch {
	case a.Gate > 0 || a.Status == models.StatusRejected || a.Status == models.StatusExpired:
		return Refused
	case a.Status == models.StatusAwaiting:
		return Parked
	case a.Error != "":
		return Failed
	}
	return Ran
}

// schema is the keys of one log's queries.
type schema[Row any] struct {
	fields map[string]func(Row) string
	// A bare word matches an exact field whole, or a partial one anywhere.
	exact, partial []string
	also           map[string]string // a second field that a key matches
	at             func(Row) time.Time
}

var actionSchema = schema[*models.Action]{
	fields: map[string]func(*models.Action) string{
		"user":       func(a *models.Action) string { return a.UserEmail },
		"client":     func(a *models.Action) string { return a.Client },
		"grant":      func(a *models.Action) string { return a.GrantID },
		"session":    func(a *models.Action) string { return a.SessionID },
		"tool":       func(a *models.Action) string { return a.ToolName },
		"connection": func(a *models.Action) string { return a.Connection },
		"env":        func(a *models.Action) string { return string(a.Environment) },
		"source":     func(a *models.Action) string { return string(a.Source) },
		"status":     func(a *models.Action) string { return string(a.Status) },
		"error":      func(a *models.Action) string { return a.Error },
		"outcome":    func(a *models.Action) string { return string(OutcomeOf(a)) },
		"gate":       func(a *models.Action) string { return strconv.Itoa(a.Gate) },
		"ref":        func(a *models.Action) string { return a.Ref },
		"card":       func(a *models.Action) string { return a.ApprovalRef },
	},
	exact: []string{"ref", "grant", "session"}, partial: []string{"tool", "user", "client", "error"},
	at: func(a *models.Action) time.Time { return a.CreatedAt },
}

var eventSchema = schema[*models.AdminEvent]{
	fields: map[string]func(*models.AdminEvent) string{
		"user":   func(e *models.AdminEvent) string { return e.Actor },
		"target": func(e *models.AdminEvent) string { return e.Target },
		"action": func(e *models.AdminEvent) string { return e.Action },
		"source": func(e *models.AdminEvent) string { return string(e.Source) },
		"ref":    func(e *models.AdminEvent) string { return e.Ref },
	},
	exact: []string{"ref"}, partial: []string{"user", "target", "action"}, also: map[string]string{"user": "target"},
	at: func(e *models.AdminEvent) time.Time { return e.CreatedAt },
}

// closedValues lets a typo be an error rather than an empty result.
var closedValues = map[string][]string{
	"status":  {"running", "auto_run", "errored", "awaiting_user_approval", "approved", "rejected", "expired", "cancelled", "unknown"},
	"source":  {"mcp", "assistant", "browser", "cli", "server", "docs_mcp", "site_agent", "reader_search"},
	"denied":  {"true", "false"},
	"env":     {"", "development", "staging", "production"},
	"outcome": {"ran", "failed", "parked", "refused"},
}

// glob is a term's value in lower case, split at its stars.
type glob []string

func newGlob(value string) glob { return strings.Split(strings.ToLower(value), "*") }

func (g glob) matches(text string) bool {
	text, matched := strings.CutPrefix(strings.ToLower(text), g[0])
	if len(g) == 1 {
		return matched && text == ""
	}
	for i := 1; matched && i < len(g)-1; i++ {
		_, text, matched = strings.Cut(text, g[i])
	}
	return matched && strings.HasSuffix(text, g[len(g)-1])
}

// clause is what a row must satisfy: any of some values of one key, or with negated none.
type clause struct {
	key     string // empty for a bare word
	values  []string
	globs   []glob
	negated bool
}

// filter is a query, checked against one log's schema. It alone decides what matches: the index only narrows where to look.
type filter[Row any] struct {
	schema[Row]
	clauses      []*clause
	since, until time.Time
	// words returns the words of the row's summary that the reader may search. It may be nil.
	words func(Row) []string
}

func (s schema[Row]) compile(query Query) (*filter[Row], error) {
	f := &filter[Row]{schema: s}
	for _, term := range query {
		if allowed := closedValues[term.Key]; allowed != nil && !strings.Contains(term.Value, "*") {
			if err := models.OneOf(term.Key, strings.ToLower(term.Value), allowed...); err != nil {
				return nil, models.Invalid("q", "at %q: %s", term, strings.Replace(err.Error(), "of , ", "of ", 1))
			}
		}
		switch {
		case term.Key == "since" || term.Key == "until":
			if err := f.bound(term); err != nil {
				return nil, err
			}
		case term.Key != "" && s.fields[term.Key] == nil:
			keys := strings.Join(slices.Sorted(maps.Keys(s.fields)), ", ")
			return nil, models.Invalid("q", "at %q: there is no key %s in this log; use %s, since or until, or put the text in quotes", term, term.Key, keys)
		default:
			f.add(term)
		}
	}
	return f, nil
}

func (f *filter[Row]) bound(term Term) error {
	moment, err := parseMoment(term, time.Now())
	if isStart := (term.Key == "since") != term.Negated; isStart && moment.After(f.since) {
		f.since = moment
	} else if !isStart && (f.until.IsZero() || moment.Before(f.until)) {
		f.until = moment
	}
	return err
}

func (f *filter[Row]) add(term Term) {
	i := slices.IndexFunc(f.clauses, func(c *clause) bool { return c.key != "" && c.key == term.Key && c.negated == term.Negated })
	if i < 0 {
		i, f.clauses = len(f.clauses), append(f.clauses, &clause{key: term.Key, negated: term.Negated})
	}
	c := f.clauses[i]
	c.values, c.globs = append(c.values, strings.ToLower(term.Value)), append(c.globs, newGlob(term.Value))
}

func (f *filter[Row]) matches(row Row) bool {
	if at := f.at(row); at.Before(f.since) || !f.until.IsZero() && !at.Before(f.until) {
		return false
	}
	return !slices.ContainsFunc(f.clauses, func(c *clause) bool { return f.holds(c, row) == c.negated })
}

func (f *filter[Row]) holds(c *clause, row Row) bool {
	anyField := func(g glob, keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return key != "" && g.matches(f.fields[key](row)) })
	}
	if c.key != "" {
		return slices.ContainsFunc(c.globs, func(g glob) bool { return anyField(g, c.key, f.also[c.key]) })
	}
	if anyField(glob{c.values[0]}, f.exact...) || anyField(newGlob("*"+c.values[0]+"*"), f.partial...) {
		return true
	}
	if f.words == nil {
		return false
	}
	wanted, summary := wordsOf(c.values[0], '*'), f.words(row)
	return len(wanted) > 0 && !slices.ContainsFunc(wanted, func(word string) bool { return !slices.ContainsFunc(summary, newGlob(word).matches) })
}

func (f *filter[Row]) hasBareWord() bool {
	return slices.ContainsFunc(f.clauses, func(c *clause) bool { return c.key == "" })
}

// The summary of a call is the first words of its masked arguments.
const (
	summaryLength = 1000
	summaryWords  = 32
	maxWordLength = 64
)

var jsonEscape = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|.)`)

func summaryOf(a *models.Action) []string {
	text := a.InputsJSON
	if len(text) > summaryLength {
		text = fmt.Sprintf("%.*s", summaryLength, text) // by characters, as SQL cuts it
	}
	if strings.Contains(text, `\`) {
		text = jsonEscape.ReplaceAllStringFunc(text, func(escape string) string { return rawjson.Plain(jsontext.Value(`"` + escape + `"`)) })
	}
	return wordsOf(text, 0)
}

// wordsOf splits text at everything but letters, digits and one character to keep.
func wordsOf(text string, keep rune) (words []string) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && (r != keep || r == 0) }) {
		if word = models.Clip(word, maxWordLength); !slices.Contains(words, word) {
			words = append(words, word)
		}
		if len(words) == summaryWords {
			break
		}
	}
	return words
}
