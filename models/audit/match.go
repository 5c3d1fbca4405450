package audit

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// schema is the keys of one log's queries.
type schema[Row any] struct {
	fields map[string]func(Row) string
	// lists are the keys of which a row has any number of values.
	lists map[string]func(Row) []string
	// A bare word matches an exact key whole, or a partial one anywhere.
	exact, partial []string
	at             func(Row) time.Time
}

func (s schema[Row]) keys() []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(s.fields)), maps.Keys(s.lists))
	slices.Sort(keys)
	return keys
}

func (s schema[Row]) has(key string) bool { return s.fields[key] != nil || s.lists[key] != nil }

func (s schema[Row]) valuesOf(key string, row Row) []string {
	if field := s.fields[key]; field != nil {
		return []string{field(row)}
	}
	return s.lists[key](row)
}

var callSchema = schema[*Call]{
	fields: map[string]func(*Call) string{
		"user":       func(c *Call) string { return c.UserEmail },
		"client":     func(c *Call) string { return c.Client },
		"grant":      func(c *Call) string { return c.GrantID },
		"bot":        func(c *Call) string { return strconv.FormatBool(models.IsBotGrant(c.GrantID)) },
		"session":    func(c *Call) string { return c.SessionID },
		"tool":       func(c *Call) string { return c.ToolName },
		"connection": func(c *Call) string { return c.Connection },
		"env":        func(c *Call) string { return string(c.Environment) },
		"source":     func(c *Call) string { return string(c.Source) },
		"status":     func(c *Call) string { return string(c.Status) },
		"error":      func(c *Call) string { return c.Error },
		"outcome":    func(c *Call) string { return string(c.Outcome) },
		"gate":       func(c *Call) string { return strconv.Itoa(c.Gate) },
		"ref":        func(c *Call) string { return c.Ref },
		"card":       func(c *Call) string { return c.ApprovalRef },
	},
	lists:   map[string]func(*Call) []string{"approver": func(c *Call) []string { return c.ApprovedBy }},
	exact:   []string{"ref", "grant", "session"},
	partial: []string{"tool", "user", "client", "error"},
	at:      func(c *Call) time.Time { return c.CreatedAt },
}

// closedValues lets a typo be an error rather than an empty result.
var closedValues = map[string][]string{
	"status":  {"running", "auto_run", "errored", "awaiting_user_approval", "approved", "rejected", "expired", "cancelled", "unknown"},
	"source":  {"mcp", "assistant", "browser", "cli", "server", "docs_mcp", "site_agent", "reader_search"},
	"bot":     {"true", "false"},
	"denied":  {"true", "false"},
	"env":     {"", "development", "staging", "production"},
	"outcome": {"ran", "failed", "parked", "refused", "running"},
}

// clause is what a row must satisfy: any of some values of one key, or with negated none.
type clause struct {
	key     string // empty for a bare word
	globs   []glob
	negated bool
	// A bare word has one value, and is also sought among the words of the arguments.
	sought []glob
}

// filter is a query, checked against one log's schema.
type filter[Row any] struct {
	schema[Row]
	Span
	clauses []*clause
	// words returns the words of the row's summary that the reader may search. It may be nil.
	words func(Row) []string
}

// compile reads times that name no zone in UTC.
func (s schema[Row]) compile(query Query) (*filter[Row], error) {
	span, err := query.Span(time.Now(), time.UTC)
	if err != nil {
		return nil, err
	}
	f := &filter[Row]{schema: s, Span: span}
	for _, term := range query {
		if allowed := closedValues[term.Key]; allowed != nil && !strings.Contains(term.Value, "*") {
			if err := models.OneOf(term.Key, strings.ToLower(term.Value), allowed...); err != nil {
				return nil, models.Invalid("q", "at %q: %s", term, strings.Replace(err.Error(), "of , ", "of ", 1))
			}
		}
		switch {
		case term.IsTime():
		case term.Key != "" && !s.has(term.Key):
			const unknown = "at %q: there is no key %s in this log; use %s, since or until, or put the text in quotes"
			return nil, models.Invalid("q", unknown, term, term.Key, strings.Join(s.keys(), ", "))
		default:
			f.add(term)
		}
	}
	return f, nil
}

func (f *filter[Row]) add(term Term) {
	if term.Key == "" {
		bare := &clause{globs: []glob{newGlob(term.Value)}, negated: term.Negated, sought: soughtWords(term.Value)}
		f.clauses = append(f.clauses, bare)
		return
	}
	i := slices.IndexFunc(f.clauses, func(c *clause) bool { return c.key == term.Key && c.negated == term.Negated })
	if i < 0 {
		i = len(f.clauses)
		f.clauses = append(f.clauses, &clause{key: term.Key, negated: term.Negated})
	}
	f.clauses[i].globs = append(f.clauses[i].globs, newGlob(term.Value))
}

func (f *filter[Row]) matches(row Row) bool {
	fails := func(c *clause) bool { return f.holds(c, row) == c.negated }
	return f.contains(f.at(row)) && !slices.ContainsFunc(f.clauses, fails)
}

// holds ignores the clause's negation.
func (f *filter[Row]) holds(c *clause, row Row) bool {
	if c.key != "" {
		return slices.ContainsFunc(c.globs, func(g glob) bool { return f.hasValue(row, c.key, g) })
	}
	return f.isNamedBy(c, row) || f.words != nil && hasWords(f.words(row), c.sought)
}

// isNamedBy reports whether a bare word matches one of the row's fields.
func (f *filter[Row]) isNamedBy(bare *clause, row Row) bool {
	inAny := func(keys []string, g glob) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return f.hasValue(row, key, g) })
	}
	word := bare.globs[0]
	return word.isExact() && inAny(f.exact, word) || inAny(f.partial, word.anywhere())
}

func (f *filter[Row]) hasValue(row Row, key string, g glob) bool {
	values := f.valuesOf(key, row)
	if len(values) == 0 {
		return g.isExact() && g[0] == ""
	}
	return slices.ContainsFunc(values, g.matches)
}

func (f *filter[Row]) hasBareWord() bool {
	return slices.ContainsFunc(f.clauses, func(c *clause) bool { return c.key == "" })
}
