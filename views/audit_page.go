package views

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
)

// AuditPage is one page of a log, and maybe one call opened beside it.
type AuditPage struct {
	AuditPlace
	Query   audit.Query
	Problem string // with the query
	// Now is in the reader's zone, and Span is the query's.
	Now  time.Time
	Span audit.Span

	Found   *audit.Exploration
	Votes   []*approval.Vote // on a timeline's cards
	Events  []*models.AdminEvent
	Readers []*models.ReaderEvent
	Demand  audit.Demand
	Advice  audit.Advice // if nothing was found
	Open    *OpenAction
	// SealedUntil is when the chain was last extended.
	SealedUntil time.Time
}

// Shown is the view that was asked for. Otherwise one grant, session or card is a timeline, and anything else is grouped.
func (p AuditPage) Shown() AuditView {
	isOne := func(key string) bool {
		value := p.Query.Get(key)
		return value != "" && audit.Term{Value: value}.IsExact()
	}
	switch {
	case p.View != "":
		return p.View
	case slices.ContainsFunc([]string{"grant", "session", "card"}, isOne):
		return Timeline
	}
	return Grouped
}

// IsEmpty reports whether the page lists nothing.
func (p AuditPage) IsEmpty() bool { return len(p.Found.Calls)+len(p.Events)+len(p.Readers) == 0 }

// Stamp changes when the results do.
func (p AuditPage) Stamp() string {
	var stamp strings.Builder
	for _, call := range p.Found.Calls {
		fmt.Fprint(&stamp, call.Ref, call.Status, len(call.Steps))
	}
	if counts := p.Found.Counts; counts != nil {
		fmt.Fprint(&stamp, counts.Total, counts.Rows, len(p.Votes))
	}
	for _, event := range p.Events {
		stamp.WriteString(event.Ref)
	}
	for _, event := range p.Readers {
		stamp.WriteString(event.Ref + string(event.Status))
	}
	return models.Digest(stamp.String())
}

func (p AuditPage) openRef() string {
	if p.Open == nil {
		return ""
	}
	return p.Open.Ref
}

// awaitsCounts reports whether the rows have come ahead of their numbers.
func (p AuditPage) awaitsCounts() bool { return len(p.Found.Calls) > 0 && p.Found.Counts == nil }

// counted is this page's address, for an answer that waits for the counts.
func (p AuditPage) counted() string {
	return p.At(strings.TrimSuffix("/audit/"+p.openRef(), "/"), CountField, "on")
}

// CountField asks the explorer for its counts, however long they take.
const CountField = "count"

func (p AuditPage) liveness() templ.Attributes {
	switch {
	case !p.Live:
		return templ.Attributes{"id": "results"}
	case p.Found.IsSlowToCount:
		return live("results", p.counted(), p.Stamp(), 10*time.Second)
	}
	return live("results", p.counted(), p.Stamp(), 2*time.Second)
}

// following is the address that follows the query live. An end that has passed would keep every new call out.
func (p AuditPage) following() string {
	query := p.Query
	if until := p.Span.Until; !until.IsZero() && !until.After(p.Now) {
		query = query.WithoutKey("until")
	}
	p.Live = true
	return p.to(query)
}

// paused is the address that stops following.
func (p AuditPage) paused() string { return p.from(p.AuditPosition) }

// older is where the page before this one is, if there is one.
func (p AuditPage) older() (_ AuditPosition, exists bool) {
	switch calls := p.Found.Calls; {
	case len(p.Events) > PageSize:
		return AuditPosition{Before: p.Events[PageSize-1].ID}, true
	case len(p.Readers) > PageSize:
		return AuditPosition{Before: p.Readers[PageSize-1].ID}, true
	case p.Found.HasOlder && len(calls) > 0:
		return AuditPosition{Before: calls[len(calls)-1].ID}, true
	}
	return AuditPosition{}, false
}

func (p AuditPage) newer() (_ AuditPosition, exists bool) {
	if !p.Found.HasNewer || len(p.Found.Calls) == 0 {
		return AuditPosition{}, false
	}
	return AuditPosition{After: p.Found.Calls[0].ID}, true
}
