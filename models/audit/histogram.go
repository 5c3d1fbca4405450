package audit

import (
	"slices"
	"sort"
	"time"
)

// Histogram is all the matches of a query, by outcome and time.
type Histogram struct {
	Width BarWidth
	Bars  []Bar
}

// Bar is the calls of a span. The first and the last are cut to the query's own.
type Bar struct {
	Span
	Tally
}

// BarWidth is the unit of a histogram. From three hours up it follows the zone's clocks, so a bar may be longer or shorter.
type BarWidth struct {
	Name   string
	length time.Duration
	months int
}

// IsDays reports whether bars begin at midnight.
func (w BarWidth) IsDays() bool { return w.length >= day }

const (
	day     = 24 * time.Hour
	maxBars = 60
	// A histogram shows at least minShown, and more than maxShown only where there are calls.
	minShown = 30 * time.Minute
	maxShown = 5 * 365 * day
)

var barWidths = []BarWidth{
	{Name: "1-minute", length: time.Minute},
	{Name: "5-minute", length: 5 * time.Minute},
	{Name: "15-minute", length: 15 * time.Minute},
	{Name: "30-minute", length: 30 * time.Minute},
	{Name: "1-hour", length: time.Hour},
	{Name: "3-hour", length: 3 * time.Hour},
	{Name: "6-hour", length: 6 * time.Hour},
	{Name: "1-day", length: day},
	{Name: "1-week", length: 7 * day},
	{Name: "1-month", length: 31 * day, months: 1},
	{Name: "1-year", length: 366 * day, months: 12},
}

// newHistogram lays out empty bars, in the zone of now, for a query's span. Matches is from the first match to the last.
func newHistogram(asked, matches Span, now time.Time) Histogram {
	shown := asked
	afterLast := matches.Until.Add(time.Microsecond)
	if shown.Until.IsZero() || shown.Until.Sub(afterLast) > maxShown {
		shown.Until = later(now, afterLast)
	}
	if shown.Since.IsZero() || matches.Since.Sub(shown.Since) > maxShown {
		shown.Since = shown.Until.Add(-max(minShown, shown.Until.Sub(matches.Since)))
	}
	h := Histogram{Width: barWidths[len(barWidths)-1]}
	if i := slices.IndexFunc(barWidths, func(w BarWidth) bool { return shown.Until.Sub(shown.Since) <= w.length*maxBars }); i >= 0 {
		h.Width = barWidths[i]
	}
	zone := now.Location()
	edges := h.Width.edges(shown.Since.In(zone), shown.Until)
	for i := range len(edges) - 1 {
		bar := Span{later(edges[i], asked.Since).In(zone), edges[i+1]}
		if !asked.Until.IsZero() && asked.Until.Before(bar.Until) {
			bar.Until = asked.Until.In(zone)
		}
		h.Bars = append(h.Bars, Bar{Span: bar})
	}
	return h
}

// edges runs from the last one that is not after from, to the first that is not before to.
func (w BarWidth) edges(from, to time.Time) []time.Time {
	_, seconds := from.Zone()
	offset := time.Duration(seconds) * time.Second
	reading := from.UTC().Add(offset).Truncate(w.length) // weeks begin on Monday, as the year 1 does
	if w.months > 0 {
		month := (int(from.Month())-1)/w.months*w.months + 1
		reading = time.Date(from.Year(), time.Month(month), 1, 0, 0, 0, 0, time.UTC)
	}
	var edges []time.Time
	for len(edges) == 0 || edges[len(edges)-1].Before(to) {
		edge := reading.Add(-offset).In(from.Location())
		if w.length > time.Hour {
			edge = firstShowing(reading, from.Location())
		}
		switch {
		case !edge.After(from):
			edges = []time.Time{edge}
		case len(edges) == 0 || edge.After(edges[len(edges)-1]): // the clocks may skip a whole bar
			edges = append(edges, edge)
		}
		if w.months > 0 {
			reading = reading.AddDate(0, w.months, 0)
		} else {
			reading = reading.Add(w.length)
		}
	}
	return edges
}

func (h Histogram) add(at time.Time, tally Tally) {
	i := sort.Search(len(h.Bars)-1, func(i int) bool { return at.Before(h.Bars[i].Until) })
	h.Bars[i].Tally = h.Bars[i].plus(tally)
}
