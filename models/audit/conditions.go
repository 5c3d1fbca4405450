package audit

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/uptrace/bun"
	bunschema "github.com/uptrace/bun/schema"

	"github.com/behalf-gateway/behalf/models"
)

// fragment is a piece of a statement, with its arguments.
type fragment = bunschema.QueryWithArgs

func joined(pieces []fragment, operator, none string) fragment {
	if len(pieces) == 0 {
		return bun.SafeQuery(none)
	}
	args := make([]any, len(pieces))
	for i, piece := range pieces {
		args[i] = piece
	}
	return bun.SafeQuery("?"+strings.Repeat(" "+operator+" ?", len(pieces)-1), args...)
}

func allOf(pieces ...fragment) fragment { return bun.SafeQuery("(?)", joined(pieces, "AND", "1 = 1")) }
func anyOf(pieces ...fragment) fragment { return bun.SafeQuery("(?)", joined(pieces, "OR", "1 = 0")) }

// condition is one clause, or one alternative of a bare word, as SQL over call_index.
type condition struct {
	fragment
	// index is the column whose index finds its rows, and uses how many those are at most.
	index string
	uses  int64
	// isPerCall is true if it reads a column that call_counts lacks.
	isPerCall bool
	// places selects the quarter and session of its rows, where that takes another table.
	places fragment
}

const unknownUses = math.MaxInt32

// conditions is a filter as SQL, but for its times.
type conditions struct {
	list []condition
	// narrowest is the one to start from, or nil if reading the rows in order of time is quicker.
	narrowest *condition
}

// narrowShare is the inverse of the share of the rows up to which an index beats reading them all.
const narrowShare = 5

func (cs conditions) where() fragment {
	pieces := make([]fragment, len(cs.list))
	for i, c := range cs.list {
		pieces[i] = c.fragment
	}
	return allOf(pieces...)
}

func (cs conditions) isPerCall() bool {
	return slices.ContainsFunc(cs.list, func(c condition) bool { return c.isPerCall })
}

func (cs conditions) matchNothing() bool {
	return slices.ContainsFunc(cs.list, func(c condition) bool { return c.uses == 0 })
}

// conditions translates the filter once.
func (f *finder) conditions(ctx context.Context) (*conditions, error) {
	if f.translated != nil {
		return f.translated, nil
	}
	results, err := f.labels.all(ctx, resultKind)
	if err != nil {
		return nil, err
	}
	indexed, cs := usesOf(results), new(conditions)
	if f.onlyUserID != "" {
		own, err := f.ownCalls(ctx)
		if err != nil {
			return nil, err
		}
		cs.list = append(cs.list, own)
	}
	for _, c := range f.clauses {
		translated, err := f.translate(ctx, c)
		if err != nil {
			return nil, err
		}
		if _, isLabel := kindOfKey[c.key]; !isLabel || translated.uses != indexed { // or else it leaves out nothing
			cs.list = append(cs.list, translated)
		}
	}
	for i, c := range cs.list {
		if c.uses > 0 && c.uses <= indexed/narrowShare && (cs.narrowest == nil || c.uses < cs.narrowest.uses) {
			cs.narrowest = &cs.list[i]
		}
	}
	f.translated = cs
	return cs, nil
}

func (f *finder) translate(ctx context.Context, c *clause) (found condition, err error) {
	switch kind, isLabel := kindOfKey[c.key]; {
	case kind == sessionKind && !slices.ContainsFunc(c.globs, func(g glob) bool { return !g.isExact() }):
		found, err = f.inSessions(ctx, c.globs)
	case isLabel:
		return f.withLabel(ctx, kind, func(l *label) bool { return f.holds(c, l.Call) != c.negated })
	case c.key == "":
		found, err = f.withBareWord(ctx, c)
	case c.key == "ref":
		found, err = f.withColumn(ctx, "ref", c.globs)
	default:
		found, err = f.withColumn(ctx, "approval_ref", c.globs)
	}
	if c.negated {
		found = condition{fragment: bun.SafeQuery("NOT (?)", found.fragment), uses: unknownUses, isPerCall: found.isPerCall}
	}
	return found, err
}

func usesOf(labels []*label) (uses int64) {
	for _, l := range labels {
		uses += l.uses
	}
	return uses
}

func among(column string, ids []int64, uses int64) condition {
	if len(ids) == 0 {
		return condition{fragment: anyOf()}
	}
	in := bun.SafeQuery("? IN (?)", bun.Safe(column), bun.List(ids))
	return condition{
		fragment: in, index: column, uses: uses, isPerCall: column == "call_id" || column == string(toolKind),
		places: bun.SafeQuery("SELECT quarter, session FROM call_index WHERE ?", in),
	}
}

func amongLabels(kind labelKind, labels []*label) condition {
	ids := make([]int64, len(labels))
	for i, l := range labels {
		ids[i] = l.id
	}
	return among(string(kind), ids, usesOf(labels))
}

func (f *finder) withLabel(ctx context.Context, kind labelKind, fits func(*label) bool) (condition, error) {
	all, err := f.labels.all(ctx, kind)
	return amongLabels(kind, slices.DeleteFunc(slices.Clone(all), func(l *label) bool { return !fits(l) })), err
}

func (f *finder) ownCalls(ctx context.Context) (condition, error) {
	return f.withLabel(ctx, callerKind, func(l *label) bool { return l.UserID == f.reader.UserID })
}

func (f *finder) inSessions(ctx context.Context, exact []glob) (condition, error) {
	var ids []string
	for _, g := range exact {
		ids = append(ids, g[0])
	}
	found, err := f.labels.sessions(ctx, ids)
	return amongLabels(sessionKind, found), err
}

// withColumn selects calls by a column that only ai_actions has. Its values are in lower case.
func (f *finder) withColumn(ctx context.Context, column string, globs []glob) (condition, error) {
	var alternatives []fragment
	isFew := true
	for _, g := range globs {
		// To say that the column is not empty lets a partial index serve.
		like := bun.SafeQuery(`? LIKE ? ESCAPE '\'`, bun.Safe(column), g.like())
		switch {
		case g.matches(""):
			alternatives, isFew = append(alternatives, like), false
		case g.isExact():
			alternatives = append(alternatives, bun.SafeQuery("?0 = ?1 AND ?0 <> ''", bun.Safe(column), g[0]))
		default:
			alternatives, isFew = append(alternatives, bun.SafeQuery("? AND ? <> ''", like, bun.Safe(column))), false
		}
	}
	if !isFew {
		in := bun.SafeQuery("call_id IN (SELECT id FROM ai_actions WHERE ?)", anyOf(alternatives...))
		return condition{fragment: in, uses: unknownUses, isPerCall: true}, nil
	}
	var ids []int64
	err := f.q.NewRaw("SELECT id FROM ai_actions WHERE ?", anyOf(alternatives...)).Scan(ctx, &ids)
	return among("call_id", ids, int64(len(ids))), err
}

// withBareWord is any of the places in which a bare word may be.
func (f *finder) withBareWord(ctx context.Context, c *clause) (condition, error) {
	isNamed := func(l *label) bool { return f.isNamedBy(c, l.Call) }
	searches := []func() (condition, error){
		func() (condition, error) { return f.withLabel(ctx, callerKind, isNamed) },
		func() (condition, error) { return f.withLabel(ctx, toolKind, isNamed) },
		func() (condition, error) { return f.withLabel(ctx, resultKind, isNamed) },
		func() (condition, error) { return f.withWords(ctx, c.sought) },
	}
	if word := c.globs[0]; word.isExact() && word[0] != "" {
		searches = append(searches,
			func() (condition, error) { return f.inSessions(ctx, c.globs) },
			func() (condition, error) { return f.withColumn(ctx, "ref", c.globs) })
	}
	var found []condition
	for _, search := range searches {
		alternative, err := search()
		if err != nil {
			return condition{}, err
		}
		if alternative.uses > 0 {
			found = append(found, alternative)
		}
	}
	return either(found), nil
}

func either(alternatives []condition) (whole condition) {
	if len(alternatives) == 1 {
		return alternatives[0]
	}
	var pieces, places []fragment
	for _, c := range alternatives {
		pieces, places = append(pieces, c.fragment), append(places, c.places)
		whole.uses += c.uses
		whole.isPerCall = whole.isPerCall || c.isPerCall
	}
	whole.fragment, whole.places = anyOf(pieces...), joined(places, "UNION", "")
	return whole
}

// source is the FROM and WHERE of the matching rows of call_index within a span.
// SQLite keeps no statistics to choose an index by, so it is told.
func (f *finder) source(cs *conditions, span microSpan, start *condition) fragment {
	where := allOf(bun.SafeQuery("workspace_id = ?", f.workspaceID), span.ofCalls(), cs.where())
	index := "sqlite_autoindex_call_index_1"
	if start != nil && start.index != "" {
		index = "call_index_" + start.index
	} else if start != nil {
		where = allOf(where, bun.SafeQuery("(quarter, session) IN (SELECT quarter, session FROM (?) AS places)", start.places))
	}
	if models.IsPostgres(f.q) {
		return bun.SafeQuery("call_index WHERE ?", where)
	}
	return bun.SafeQuery("call_index INDEXED BY ? WHERE ?", bun.Safe(index), where)
}

// microSpan is a span as call_index holds times.
type microSpan struct{ from, to int64 }

const endOfTime = math.MaxInt64 / quarterMicros * quarterMicros

// micros rounds up, since no row has a time between two microseconds.
func (s Span) micros() microSpan {
	const almostMicro = 999
	span := microSpan{max(0, s.Since.Add(almostMicro).UnixMicro()), endOfTime}
	if !s.Until.IsZero() {
		span.to = s.Until.Add(almostMicro).UnixMicro()
	}
	return span
}

func (s microSpan) ofCalls() fragment {
	return bun.SafeQuery("quarter BETWEEN ? AND ? AND at >= ? AND at < ?", s.from/quarterMicros, s.to/quarterMicros, s.from, s.to)
}

// wholeQuarters is the part of the span that call_counts can answer for. It may be empty.
func (s microSpan) wholeQuarters() microSpan {
	from := min(s.to, (s.from+quarterMicros-1)/quarterMicros*quarterMicros)
	return microSpan{from, max(from, s.to/quarterMicros*quarterMicros)}
}
