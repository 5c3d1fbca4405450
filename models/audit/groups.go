package audit

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Group is a client, a grant or a session, with its calls counted. On assistant, a user stands for the grant and a chat for the session.
type Group struct {
	Value     string
	UserEmail string
	Tally
	FirstAt, LastAt time.Time

	Children []*Group         `bun:"-"` // last seen first
	More     bool             `bun:"-"` // it has children that are not listed
	Newest   []*models.Action `bun:"-"` // of a session
	byValue  map[string]*Group
}

// The levels of the tree are clients, grants and sessions. The level that a query leads to lists more.
var (
	shownGroups     = [3]int{12, 4, 3}
	shownWhenOpened = 50
	shownCallsPer   = 3
	shownCallsInAll = 50
)

func (g *Group) child(value, userEmail string) *Group {
	if g.byValue[value] == nil {
		if g.byValue == nil {
			g.byValue = map[string]*Group{}
		}
		g.byValue[value] = &Group{Value: value, UserEmail: userEmail}
		g.Children = append(g.Children, g.byValue[value])
	}
	return g.byValue[value]
}

func (g *Group) add(tally Tally, first, last time.Time) {
	if g.Tally = g.Plus(tally); g.FirstAt.IsZero() || first.Before(g.FirstAt) {
		g.FirstAt = first
	}
	if last.After(g.LastAt) {
		g.LastAt = last
	}
}

// count adds a call to its client, grant and session, and returns the session.
func (g *Group) count(a *models.Action, tally Tally) *Group {
	for _, value := range [3]string{a.Client, cmp.Or(a.GrantID, a.UserEmail), a.SessionID} {
		g = g.child(value, a.UserEmail)
		g.add(tally, a.CreatedAt, a.CreatedAt)
	}
	return g
}

func pathBelow(parent string, g *Group) string { return parent + strconv.Quote(g.Value) }

func (g *Group) walk(path string, visit func(parent string, g *Group)) {
	for _, child := range g.Children {
		visit(path, child)
		child.walk(pathBelow(path, child), visit)
	}
}

// groupLevel is the level below the one group that the query names, or 0 for no query. It is -1 if stored totals do not fit the query.
func (f *finder) groupLevel() int {
	if !f.since.IsZero() || !f.until.IsZero() || len(f.clauses) > 1 {
		return -1
	} else if len(f.clauses) == 0 {
		return 0
	}
	if level := slices.Index([]string{"client", "grant", "session"}, f.clauses[0].key); level >= 0 && !f.clauses[0].negated {
		return level + 1
	}
	return -1
}

func (f *finder) group(ctx context.Context, found *Exploration, level int) error {
	for i, a := range found.Calls {
		tally := tallyOf(a)
		if found.Totals {
			tally = Tally{}
		}
		if session := found.Groups.count(a, tally); i < shownCallsInAll || len(session.Newest) < shownCallsPer {
			session.Newest = append(session.Newest, a)
		}
	}
	if !found.Totals {
		if len(found.Calls) > shownCallsInAll {
			found.Groups.trim(0, f.openedLevels()) // they came newest first, so they are in order
		}
		return nil
	}
	recent, err := unindexed(ctx, f.q, f.workspaceID)
	for _, a := range recent {
		if f.matches(a) {
			found.Groups.count(a, tallyOf(a))
		}
	}
	return cmp.Or(err, f.addTotals(ctx, found.Groups, "", 0, level))
}

// openedLevels is how many levels list every group, because the query has led to them.
func (f *finder) openedLevels() (levels int) {
	for _, c := range f.clauses {
		if !c.negated {
			levels = max(levels, map[string]int{"client": 2, "user": 3, "grant": 3, "session": 3}[c.key])
		}
	}
	return levels
}

// trim keeps the most recent children, so that scattered matches do not make a page of hundreds of groups.
func (g *Group) trim(depth, opened int) {
	if depth >= opened && len(g.Children) > 0 {
		g.keep(shownGroups[depth])
	}
	for _, child := range g.Children {
		child.trim(depth+1, opened)
	}
}

func (g *Group) keep(limit int) {
	g.More, g.Children = g.More || len(g.Children) > limit, g.Children[:min(len(g.Children), limit)]
}

// addTotals adds the stored totals to a group's children, and lists its most recent others. Above the query's level, it adds up what is below.
func (f *finder) addTotals(ctx context.Context, g *Group, path string, depth, level int) error {
	if depth == len(shownGroups) {
		return nil
	}
	limit := shownGroups[depth]
	if depth <= level && level > 0 {
		limit = shownWhenOpened
	}
	g.keep(limit)
	if depth >= level-1 {
		if err := f.loadTotals(ctx, g, path, limit, depth >= level); err != nil {
			return err
		}
	}
	for _, child := range g.Children {
		if err := f.addTotals(ctx, child, pathBelow(path, child), depth+1, level); err != nil {
			return err
		}
		if depth < level-1 {
			child.Tally = Tally{}
			for _, below := range child.Children {
				child.add(below.Tally, below.FirstAt, below.LastAt)
			}
		}
	}
	return nil
}

func (f *finder) loadTotals(ctx context.Context, g *Group, path string, limit int, withOthers bool) error {
	known, others := []string{"\n"}, 0
	for _, child := range g.Children {
		known = append(known, child.Value)
	}
	if withOthers && !g.More {
		others = limit + 1
	}
	const totals = "SELECT value, user_email, ran, failed, parked, refused, first_at, last_at FROM action_groups WHERE workspace_id = ?0 AND parent = ?1"
	var stored []Group
	err := f.q.NewRaw(totals+" AND value IN (?2) UNION SELECT * FROM ("+totals+" ORDER BY last_at DESC LIMIT ?3) AS recent", f.workspaceID, path, bun.List(known), others).Scan(ctx, &stored)
	for _, row := range stored {
		g.child(row.Value, row.UserEmail).add(row.Tally, row.FirstAt, row.LastAt)
	}
	slices.SortStableFunc(g.Children, func(a, b *Group) int { return b.LastAt.Compare(a.LastAt) })
	g.keep(limit)
	return err
}
