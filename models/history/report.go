// Package history says who could reach which connection at any time, and how often they did.
//
// It combines the facts that every change keeps in access_history with the bans and the trail.
package history

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
)

// UnusedAfter is how long standing access to production may go without a call before it is flagged.
const UnusedAfter = 30 * 24 * time.Hour

// Filter chooses a report's rows.
type Filter struct {
	// Today asks for the access that holds now, with the calls of the last UnusedAfter. It takes the place of Span.
	Today       bool
	Span        audit.Span
	Connection  string
	Environment models.Environment
	Member      string // a part of an address
	OnlyUnused  bool
}

// Report is the rows of a period, by member and connection, and how far they can be relied on.
type Report struct {
	Rows []*Row
	// CompleteSince is the moment from which no access is missing.
	CompleteSince time.Time
	// Whole is true if that is when the workspace was made.
	Whole bool
	// Partial is true if it is not, and the period begins earlier.
	Partial bool
	// Drifted is true if access was changed in the database itself, so that only the present is certain.
	Drifted bool
	// SeesCalls is false for a reader who may not see everyone's calls.
	SeesCalls bool
	// CallsSince is set if calls that the report would count were purged: it is the moment from which none were.
	CallsSince time.Time
	// Connections names every connection that the workspace has had.
	Connections []string

	// reached is who has each role's access to each connection today, whatever the filter. True if they used it.
	reached map[roleRoute]map[string]bool
}

type roleRoute struct{ role, connection string }

// Others counts the other members who have today's access through the row's role, and those of them who have sent
// its connection a call within UnusedAfter.
func (r *Report) Others(row *Row) (holders, active int) {
	for userID, used := range r.reached[roleRoute{row.Role, row.Connection}] {
		if userID == row.User.ID {
			continue
		}
		holders++
		if used {
			active++
		}
	}
	return holders, active
}

// Build makes a report as the reader may see it.
func Build(
	ctx context.Context, db *models.DB, workspaceID string, reader models.Actor, filter Filter,
) (*Report, error) {
	if err := reader.Require(models.AccessRead); err != nil {
		return nil, err
	}
	b := &builder{
		Report: &Report{SeesCalls: reader.Can(models.AuditRead), reached: map[roleRoute]map[string]bool{}},
		filter: filter, workspaceID: workspaceID,
	}
	if err := db.Read(ctx, b.load); err != nil {
		return nil, err
	}
	for _, user := range b.facts.users {
		b.add(user)
	}
	return b.Report, nil
}

// builder is a report with what it is made from.
type builder struct {
	*Report
	filter      Filter
	workspaceID string
	// A row is shown if it meets the period. Its calls are those within counted.
	period, counted interval
	facts           *facts
	calls           audit.Sent
}

func (b *builder) load(ctx context.Context, tx bun.Tx) (err error) {
	if b.Connections, err = connectionNames(ctx, tx, b.workspaceID); err != nil {
		return err
	}
	now := models.Now() // after the first read, so that it is later than every change that tx sees
	if err := b.filter.check(now, b.Connections); err != nil {
		return err
	}
	b.period, b.counted = b.filter.intervals(now)
	if b.facts, err = loadFacts(ctx, tx, b.workspaceID, b.counted.from-slack, now.UnixMicro()); err != nil {
		return err
	}
	if b.CompleteSince, b.Whole, err = completeSince(ctx, tx, b.workspaceID); err != nil {
		return err
	}
	if b.facts.drifted {
		b.CompleteSince, b.Whole, b.Drifted = now, false, true
	}
	b.Partial = !b.Whole && b.period.from < b.CompleteSince.UnixMicro()
	if !b.SeesCalls {
		return nil
	}
	callsSince, err := chain.WholeSince(ctx, tx, b.workspaceID, audit.LogActions)
	if err != nil {
		return err
	}
	span := audit.Span{Since: timeOf(b.counted.from), Until: timeOf(b.counted.until)}
	if callsSince.After(span.Since) {
		b.CallsSince = callsSince
	}
	b.calls, err = audit.SentCalls(ctx, tx, b.workspaceID, span, b.filter.Connection)
	return err
}

func connectionNames(ctx context.Context, q models.Querier, workspaceID string) (names []string, err error) {
	err = q.NewRaw(`SELECT name FROM connections WHERE workspace_id = ?0 UNION
		SELECT name FROM access_history WHERE workspace_id = ?0 AND kind = ?1`,
		workspaceID, models.FactConnection).Scan(ctx, &names)
	slices.Sort(names)
	return names, err
}

func completeSince(ctx context.Context, q models.Querier, workspaceID string) (since time.Time, whole bool, err error) {
	var reconstructed bun.NullTime
	err = q.NewRaw(`SELECT w.created_at, s.complete_since FROM workspaces w
		LEFT JOIN access_history_starts s ON s.workspace_id = w.id WHERE w.id = ?`, workspaceID).
		Scan(ctx, &since, &reconstructed)
	if reconstructed.After(since) {
		return reconstructed.UTC(), false, err
	}
	return since.UTC(), true, err
}

// add gives calls to all of a member's rows before it filters them, so that a filter changes no row's count.
func (b *builder) add(user *models.User) {
	isChosen := strings.Contains(user.Email, strings.ToLower(strings.TrimSpace(b.filter.Member)))
	if !isChosen && !b.filter.Today {
		return
	}
	rows := b.facts.rowsOf(user, interval{b.counted.from - slack, b.counted.until})
	for len(rows) > 0 {
		end := 1
		for end < len(rows) && rows[end].Connection == rows[0].Connection {
			end++
		}
		calls := b.calls[user.ID][rows[0].Connection]
		countCalls(rows[:end], calls)
		for _, row := range rows[:end] {
			if !row.during.meets(b.period) {
				continue
			}
			b.judge(row, len(calls) > 0)
			if isChosen && b.filter.admits(row) {
				b.Rows = append(b.Rows, row)
			}
		}
		rows = rows[end:]
	}
}

// judge says whether the row's count is exact, and for today whether it is unused. isActive is about every route
// of its member to its connection: one that counts no call only because another outranks it is not unused.
func (b *builder) judge(row *Row, isActive bool) {
	row.Counted = b.SeesCalls && !b.CallsSince.After(row.From())
	if !b.filter.Today {
		return
	}
	isStanding, isOld := row.during.until == never, row.during.from <= b.counted.from
	row.Unused = row.Counted && isStanding && isOld && !isActive && row.Environment == models.Production
	if row.Role != "" {
		route := roleRoute{row.Role, row.Connection}
		if b.reached[route] == nil {
			b.reached[route] = map[string]bool{}
		}
		b.reached[route][row.User.ID] = isActive
	}
}
