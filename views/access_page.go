package views

import (
	"fmt"
	"net/url"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/history"
	"github.com/behalf-gateway/behalf/models/policy"
)

// AccessPath is the report's page. AccessHistory is its view of a period, which without bounds is all time.
const (
	AccessPath    = "/access"
	AccessHistory = "history"
)

// AccessPage is one page of the access report.
type AccessPage struct {
	Paging
	Form   Form
	Now    time.Time // in the reader's zone
	State  *policy.State
	Filter history.Filter
	Report *history.Report // nil if the filter was refused
	Rows   []*history.Row
}

// AccessDuring is the address of a period, with the other filters of a query.
func AccessDuring(query url.Values, span audit.Span) string {
	var bounds []string
	for _, term := range (audit.Query{}).During(span) {
		bounds = append(bounds, term.Key, term.Value)
	}
	return accessLink(query, append(bounds, "view", AccessHistory)...)
}

// accessLink keeps the filters that both views have.
func accessLink(query url.Values, pairs ...string) string {
	kept := []string{"q", query.Get("q"), "connection", query.Get("connection"), "env", query.Get("env")}
	return link(AccessPath, append(kept, pairs...)...)
}

// periods is the addresses of the periods that one click chooses.
func (p AccessPage) periods() []Option {
	thisMonth := audit.Day(p.Now, 1-p.Now.Day()).Since
	lastDay := audit.Day(thisMonth, -1).Since
	lastMonth := audit.Day(lastDay, 1-lastDay.Day()).Since
	return []Option{
		{accessLink(p.Query, "since", "30d"), "Last 30 days"},
		{AccessDuring(p.Query, audit.Span{Since: lastMonth, Until: thisMonth}), lastMonth.Format("January")},
		{accessLink(p.Query, "since", "365d"), "Last 365 days"},
		{AccessDuring(p.Query, audit.Span{}), "All time"},
	}
}

func (p AccessPage) periodLabel() string {
	if p.Filter.Span == (audit.Span{}) {
		return "All time"
	}
	return spanLabel(p.Filter.Span, p.Now)
}

func (p AccessPage) timeValue(bound time.Time) string {
	if bound.IsZero() {
		return ""
	}
	return bound.In(p.Now.Location()).Format(LocalTimeLayout)
}

func (p AccessPage) connectionOptions() []Option {
	if p.Report != nil && !p.Filter.Today {
		return optionsOf(p.Report.Connections...)
	}
	options := make([]Option, len(p.State.Connections))
	for i, connection := range p.State.Connections {
		options[i] = Option{connection.Name, connection.Name}
	}
	return options
}

func (p AccessPage) columns() []string {
	columns := []string{"Member", "Connection", "Access", "From and until"}
	switch {
	case !p.Report.SeesCalls:
		return columns
	case p.Filter.Today:
		return append(columns, "Calls in 30 days")
	}
	return append(columns, "Calls")
}

func (p AccessPage) unusedRows() (unused int) {
	for _, row := range p.Report.Rows {
		if row.Unused {
			unused++
		}
	}
	return unused
}

// managed returns the row's connection if the actor may change its access list, or else nil.
func (p AccessPage) managed(row *history.Row, actor models.Actor) *policy.Connection {
	if connection := p.State.Connection(row.Connection); connection != nil && connection.Access.IsManagedBy(actor) {
		return connection
	}
	return nil
}

// removalEffect says what taking a role off the list would mean for its other holders.
func (p AccessPage) removalEffect(row *history.Row) string {
	holders, active := p.Report.Others(row)
	if holders == 0 {
		return "Nobody else has this access through the role now."
	}
	const effect = "Removing the role's entry also takes it from %s, %s of whom used %s in the last 30 days."
	used := "none"
	if active > 0 {
		used = number(active)
	}
	return fmt.Sprintf(effect, count(holders, "other holder"), used, row.Connection)
}
