package audit

import (
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Span is the time that a query covers: from Since, up to but without Until. Either is zero if the query leaves it open.
type Span struct{ Since, Until time.Time }

func (s Span) contains(at time.Time) bool {
	return !at.Before(s.Since) && (s.Until.IsZero() || at.Before(s.Until))
}

// IsTime reports whether the term is a since: or an until:.
func (t Term) IsTime() bool { return t.Key == "since" || t.Key == "until" }

func (t Term) isStart() bool { return (t.Key == "since") != t.Negated }

// bound is the value of a time term.
type bound struct {
	at time.Time
	// isLocal is true if it depends on the zone, and isDay if it is also a whole day.
	isLocal, isDay bool
}

var (
	zonedLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z0700"}
	localLayouts = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
	daysAgo      = map[string]int{"today": 0, "yesterday": 1}
)

func parseBound(term Term, now time.Time, zone *time.Location) (bound, error) {
	if age, err := models.ParseDuration(term.Value); err == nil {
		return bound{at: now.Add(-age)}, nil
	}
	if days, isDay := daysAgo[strings.ToLower(term.Value)]; isDay {
		return bound{at: startOfDay(now.In(zone), -days), isLocal: true, isDay: true}, nil
	}
	text := strings.Replace(strings.ToUpper(term.Value), " ", "T", 1)
	for _, layout := range zonedLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return bound{at: at}, nil
		}
	}
	for _, layout := range localLayouts {
		if clock, err := time.Parse(layout, text); err == nil {
			return bound{at: firstShowing(clock, zone), isLocal: true, isDay: layout == time.DateOnly}, nil
		}
	}
	const forms = "at %q: write an age such as 30m, 24h or 7d; today or yesterday; a date such as 2026-03-01; " +
		"or a time such as 2026-03-01T09:00 or 2026-03-01T09:00-08:00"
	return bound{}, models.Invalid("q", forms, term)
}

// bounds reads each time term. A day stands for its start, but one day at both ends is the whole of it.
func (q Query) bounds(now time.Time, zone *time.Location) (map[Term]bound, error) {
	bounds := map[Term]bound{}
	var firstDays []time.Time
	for _, term := range q {
		if !term.IsTime() {
			continue
		}
		b, err := parseBound(term, now, zone)
		if err != nil {
			return nil, err
		}
		bounds[term] = b
		if b.isDay && term.isStart() {
			firstDays = append(firstDays, b.at)
		}
	}
	for term, b := range bounds {
		if b.isDay && !term.isStart() && slices.ContainsFunc(firstDays, b.at.Equal) {
			b.at = startOfDay(b.at, 1)
			bounds[term] = b
		}
	}
	return bounds, nil
}

// Span is the time that all the query's terms allow. Those that name no zone are read in this one.
func (q Query) Span(now time.Time, zone *time.Location) (span Span, err error) {
	bounds, err := q.bounds(now, zone)
	for term, b := range bounds {
		at := later(b.at, time.Unix(0, 0)) // nothing is older, and the zero time would mean no bound
		if term.isStart() {
			span.Since = later(span.Since, at)
		} else if span.Until.IsZero() || at.Before(span.Until) {
			span.Until = at
		}
	}
	return span, err
}

// InZone writes each time that depends on a zone with its offset, so that the query means the same everywhere.
func (q Query) InZone(now time.Time, zone *time.Location) (Query, error) {
	bounds, err := q.bounds(now, zone)
	fixed := slices.Clone(q)
	for i, term := range q {
		if b := bounds[term]; b.isLocal {
			fixed[i].Value = formatBound(b.at)
		}
	}
	return fixed, err
}

// During returns the query with a span in place of its times, which are written with the offsets that they have.
func (q Query) During(span Span) Query {
	q = q.WithoutKey("since", "until")
	if !span.Since.IsZero() {
		q = append(q, Term{Key: "since", Value: formatBound(span.Since)})
	}
	if !span.Until.IsZero() {
		q = append(q, Term{Key: "until", Value: formatBound(span.Until)})
	}
	return q
}

func formatBound(at time.Time) string {
	if at.Truncate(time.Minute).Equal(at) {
		return at.Format("2006-01-02T15:04Z07:00")
	}
	return at.Format(time.RFC3339Nano)
}

// Day is the whole of the day that is some days after that of a moment, in the moment's zone.
func Day(moment time.Time, days int) Span {
	return Span{startOfDay(moment, days), startOfDay(moment, days+1)}
}

func startOfDay(moment time.Time, days int) time.Time {
	year, month, day := moment.Date()
	return firstShowing(time.Date(year, month, day+days, 0, 0, 0, 0, time.UTC), moment.Location())
}

// firstShowing is the first moment at which the zone's clocks show a reading, which is given in UTC, or have passed it.
// time.Date makes no promise for a reading that a change of the clocks skips or repeats.
func firstShowing(reading time.Time, zone *time.Location) time.Time {
	const maxOffset = 24 * time.Hour
	from := reading.Add(-maxOffset).In(zone)
	for {
		_, offset := from.Zone()
		_, end := from.ZoneBounds()
		at := later(from, reading.Add(-time.Duration(offset)*time.Second))
		if !end.After(from) || at.Before(end) {
			return at.In(zone)
		}
		from = end
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
