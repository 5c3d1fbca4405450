package history

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
)

// ParseSpan reads the ends of a period as a query of the trail does. Either may be empty.
func ParseSpan(since, until string, now time.Time, zone *time.Location) (audit.Span, error) {
	var query audit.Query
	for _, term := range []audit.Term{{Key: "since", Value: since}, {Key: "until", Value: until}} {
		if term.Value = strings.TrimSpace(term.Value); term.Value != "" {
			query = append(query, term)
		}
	}
	return query.Span(now, zone)
}

func (f Filter) check(now time.Time, connections []string) error {
	since, until := f.Span.Since, f.Span.Until
	isNamed := func(name string) bool { return strings.EqualFold(name, f.Connection) }
	switch {
	case since.After(now):
		return models.Invalid("since", "the period starts in the future, at %s", stamp(since))
	case !until.IsZero() && !until.After(since):
		return models.Invalid("until", "the period must end after it starts, but runs from %s to %s",
			stamp(since), stamp(until))
	case f.Connection != "" && !slices.ContainsFunc(connections, isNamed):
		return models.Invalid("connection", "the history has no connection named %q", models.Clip(f.Connection, 60))
	case f.OnlyUnused && !f.Today:
		return models.Invalid("unused", "only today's access is flagged as unused")
	case f.Environment != "":
		return models.OneOf("env", f.Environment, models.Environments...)
	}
	return nil
}

// intervals returns the time that a row must meet, and the time whose calls count. Neither goes past now.
func (f Filter) intervals(now time.Time) (period, counted interval) {
	period = interval{0, now.UnixMicro() + 1}
	if f.Today {
		return interval{now.UnixMicro(), period.until}, interval{now.Add(-UnusedAfter).UnixMicro(), period.until}
	}
	if !f.Span.Since.IsZero() {
		period.from = f.Span.Since.UnixMicro()
	}
	if !f.Span.Until.IsZero() {
		period.until = min(period.until, f.Span.Until.UnixMicro())
	}
	return period, period
}

func (f Filter) admits(row *Row) bool {
	return (f.Connection == "" || strings.EqualFold(row.Connection, f.Connection)) &&
		(f.Environment == "" || row.Environment == f.Environment) && (row.Unused || !f.OnlyUnused)
}

// Record writes the admin event for an export of the rows.
func (f Filter) Record(ctx context.Context, c *models.Change) error {
	fields := models.Fields{}
	for name, value := range map[string]string{
		"since": stamp(f.Span.Since), "until": stamp(f.Span.Until), "connection": f.Connection,
		"environment": string(f.Environment), "member": models.Clip(models.Storable(f.Member), 100),
	} {
		if value != "" {
			fields[name] = value
		}
	}
	switch {
	case f.OnlyUnused:
		fields["view"] = "unused today"
	case f.Today:
		fields["view"] = "today"
	}
	return c.Note(ctx, "report.export", "access", nil, fields)
}

func stamp(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.UTC().Format(time.RFC3339)
}
