package audit

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// line is one exported row.
type line struct {
	id     int64
	at     time.Time
	record jsontext.Value
	// These are of an action.
	callID           int64
	hasCard, isStray bool
}

// readLines returns the matches in the batch after an id, and the batch's last id, which is 0 at the log's end.
type readLines func(ctx context.Context, after int64) (lines []line, last int64, err error)

// feed is the matching rows of one log, in its order.
type feed struct {
	log  Log
	read readLines // nil if the query asks for a key that the log lacks
	// handed is the id of the last row that was handed over, and scanned of the last that was looked at.
	handed, scanned int64
	waiting         []line
	isAtEnd         bool
}

// feeds merges logs by time.
type feeds []*feed

func (e Export) feeds(ctx context.Context, q models.Querier) (feeds, error) {
	after, err := e.cursor()
	if err != nil {
		return nil, err
	}
	if e.Log == LogAll {
		if err := checkKeysOfAll(e.Query); err != nil {
			return nil, err
		}
	}
	var all feeds
	for i, log := range e.logs() {
		f := &feed{log: log, handed: after[i], scanned: after[i]}
		all = append(all, f)
		query, canMatch := e.Query, true
		if e.Log == LogAll {
			query, canMatch = e.Query.within(log)
		}
		if !canMatch {
			continue
		}
		if f.read, err = e.readerOf(ctx, q, log, query); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Keys is the keys of the log's queries, besides since and until.
func (l Log) Keys() []string {
	switch l {
	case LogAdmin:
		return eventSchema.keys()
	case LogReaders:
		return readerSchema.keys()
	case LogAll:
		return slices.Concat(LogActions.Keys(), LogReaders.Keys(), LogAdmin.Keys())
	}
	return callSchema.keys()
}

// Lacks reports whether the term has a key that the log does not.
func (l Log) Lacks(term Term) bool {
	return term.Key != "" && !term.IsTime() && !slices.Contains(l.Keys(), term.Key)
}

// within is the query for one of several logs. No row has a value for a key that its log lacks.
func (q Query) within(log Log) (query Query, canMatch bool) {
	canMatch = !slices.ContainsFunc(q, func(t Term) bool { return log.Lacks(t) && !t.Negated })
	return slices.DeleteFunc(slices.Clone(q), log.Lacks), canMatch
}

func checkKeysOfAll(query Query) error {
	for _, term := range query {
		if LogAll.Lacks(term) {
			return models.Invalid("q", "at %q: no log has the key %s; put the text in quotes to search for it", term, term.Key)
		}
	}
	return nil
}

func (f *feed) fill(ctx context.Context) error {
	for len(f.waiting) == 0 && !f.isAtEnd && f.read != nil {
		lines, last, err := f.read(ctx, f.scanned)
		if err != nil {
			return err
		}
		f.waiting, f.scanned, f.isAtEnd = lines, max(f.scanned, last), last == 0
	}
	return nil
}

// next hands over the oldest row that waits. If there is none it returns no feed, and looks again the next time.
func (fs feeds) next(ctx context.Context) (from *feed, oldest line, err error) {
	for _, f := range fs {
		if err := f.fill(ctx); err != nil {
			return nil, oldest, err
		}
		if len(f.waiting) > 0 && (from == nil || f.waiting[0].at.Before(oldest.at)) {
			from, oldest = f, f.waiting[0]
		}
	}
	if from == nil {
		for _, f := range fs {
			f.isAtEnd = false
		}
		return nil, oldest, nil
	}
	from.waiting, from.handed = from.waiting[1:], oldest.id
	return from, oldest, nil
}

// withLog names the log in the record that was handed over last, and gives it a cursor of all the logs.
func (fs feeds) withLog(from *feed, record jsontext.Value) (jsontext.Value, error) {
	fields, err := rawjson.ParseObject(record)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(fs))
	for i, f := range fs {
		ids[i] = strconv.FormatInt(f.handed, 10)
	}
	fields = fields.With("cursor", rawjson.String(strings.Join(ids, cursorSeparator)))
	return append(rawjson.Object{{Key: "log", Value: rawjson.String(string(from.log))}}, fields...).JSON(), nil
}
