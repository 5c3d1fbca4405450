package views

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models/audit"
)

// timePreset is a time range that one click chooses: a span, or else an age.
type timePreset struct {
	label, age string
	span       audit.Span
}

func (p AuditPage) timePresets() []timePreset {
	return []timePreset{
		{label: "Any time"}, {label: "Today", span: audit.Day(p.Now, 0)}, {label: "Yesterday", span: audit.Day(p.Now, -1)},
		{label: "Last hour", age: "1h"}, {label: "Last 24 hours", age: "24h"},
		{label: "Last 7 days", age: "7d"}, {label: "Last 30 days", age: "30d"},
	}
}

func (t timePreset) applyTo(query audit.Query) audit.Query {
	return append(query.WithoutKey("since", "until"), t.terms()...)
}

func (t timePreset) terms() audit.Query {
	if t.age != "" {
		return audit.Query{{Key: "since", Value: t.age}}
	}
	return audit.Query{}.During(t.span)
}

// timeLabel says the query's time range in the reader's zone.
func (p AuditPage) timeLabel() string {
	times := slices.DeleteFunc(slices.Clone(p.Query), func(t audit.Term) bool { return !t.IsTime() })
	for _, preset := range p.timePresets() {
		isSameSpan := preset.age == "" && preset.span.Since.Equal(p.Span.Since) && preset.span.Until.Equal(p.Span.Until)
		if isSameSpan || slices.Equal(times, preset.terms()) {
			return preset.label
		}
	}
	return spanLabel(p.Span, p.Now)
}

// spanLabel writes a span in the zone of now, and says no more twice than it must.
func spanLabel(span audit.Span, now time.Time) string {
	since, until := span.Since.In(now.Location()), span.Until.In(now.Location())
	switch {
	case span.Until.IsZero():
		return "Since " + clockLabel(since, now) + since.Format(" MST")
	case span.Since.IsZero():
		return "Before " + clockLabel(until, now) + until.Format(" MST")
	case since.Format("MST") != until.Format("MST"):
		return clockLabel(since, now) + since.Format(" MST") + " to " + clockLabel(until, now) + until.Format(" MST")
	case since.Format(time.DateOnly) == until.Format(time.DateOnly):
		return clockLabel(since, now) + " to " + until.Format("15:04 MST")
	}
	return clockLabel(since, now) + " to " + clockLabel(until, now) + until.Format(" MST")
}

func clockLabel(moment, now time.Time) string {
	if moment.Year() != now.Year() {
		return moment.Format("2 Jan 2006, 15:04")
	}
	return moment.Format("2 Jan, 15:04")
}

// roundestNear is the index of the bar, within a sixteenth of all of them from i, whose start reads best on an axis.
func roundestNear(bars []audit.Bar, i int) int {
	for _, minutes := range []int{24 * 60, 6 * 60, 60, 15, 5} {
		for distance := range len(bars)/16 + 1 {
			for _, near := range []int{i - distance, i + distance} {
				if start := bars[near].Since; (start.Hour()*60+start.Minute())%minutes == 0 {
					return near
				}
			}
		}
	}
	return i
}

// timeValue is a bound as a form's field holds it.
func (p AuditPage) timeValue(bound time.Time) string {
	if bound.IsZero() {
		return ""
	}
	return bound.In(p.Now.Location()).Format(LocalTimeLayout)
}
