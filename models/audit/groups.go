package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Group is a client, a grant or a session, with its matching calls counted.
// On assistant, a user stands for the grant and a chat for the session.
type Group struct {
	// Value is the client's name, or the id of the grant or session. A group for a user of the assistant has none.
	Value     string
	UserEmail string
	Source    models.Surface
	// IsBot is true of a client whose calls are all a bot's. Another client may have taken a bot's name.
	IsBot bool
	Tally
	FirstAt, LastAt time.Time

	// Size is how many children it has. Children is those that are listed, last seen first, after Skipped others.
	Size, Skipped int
	Children      []*Group
	// IsPaged is true of the one group whose children a query has led to. The others list only their first few.
	IsPaged bool

	byKey   map[string]*Group
	session int64 // its label
}

// GroupsPerPage is how many children the paged group lists.
const GroupsPerPage = 20

// listedChildren is how many the root, a client and a grant list otherwise.
var listedChildren = [3]int{GroupsPerPage, 4, 3}

func (g *Group) add(tally Tally, first, last time.Time) {
	g.Tally = g.plus(tally)
	if g.FirstAt.IsZero() || first.Before(g.FirstAt) {
		g.FirstAt = first
	}
	g.LastAt = later(g.LastAt, last)
}

// child tells no case apart, like the query that leads to it.
func (g *Group) child(key string) *Group {
	key = strings.ToLower(key)
	if g.byKey[key] == nil {
		if g.byKey == nil {
			g.byKey = map[string]*Group{}
		}
		g.byKey[key] = new(Group)
		g.Children = append(g.Children, g.byKey[key])
	}
	return g.byKey[key]
}

// sessionTotals is the matches by the labels of their caller and session.
type sessionTotals map[[2]int64]*sessionTotal

type sessionTotal struct {
	Tally
	first, last int64
}

func (s sessionTotals) add(c cell, tally Tally) {
	key := [2]int64{c.caller, c.session}
	total := s[key]
	if total == nil {
		total = &sessionTotal{first: c.first}
		s[key] = total
	}
	total.Tally, total.first, total.last = total.plus(tally), min(total.first, c.first), max(total.last, c.last)
}

// group builds the tree, and keeps what one page lists of it.
func (f *finder) group(ctx context.Context, sessions sessionTotals, page int) (*Group, error) {
	root := new(Group)
	type grantSession struct {
		grant   *Group
		session int64
	}
	leaves := map[grantSession]*Group{}
	for key, total := range sessions {
		caller := f.labels.byID[key[0]]
		client := root.child(caller.Client)
		client.Value = min(cmp.Or(client.Value, caller.Client), caller.Client)
		isBot := models.IsBotGrant(caller.GrantID)
		client.IsBot = isBot && (client.IsBot || len(client.Children) == 0)
		grant := client.child(cmp.Or(caller.GrantID, caller.UserEmail))
		grant.Value, grant.UserEmail, grant.Source = caller.GrantID, caller.UserEmail, caller.Source
		session := leaves[grantSession{grant, key[1]}]
		if session == nil {
			session = &Group{session: key[1]}
			leaves[grantSession{grant, key[1]}] = session
			grant.Children = append(grant.Children, session)
		}
		for _, g := range []*Group{root, client, grant, session} {
			g.add(total.Tally, microTime(total.first), microTime(total.last))
		}
	}
	listed := root.keepListed(0, true, page)
	ids := make([]int64, len(listed))
	for i, session := range listed {
		ids[i] = session.session
	}
	if err := f.labels.need(ctx, ids); err != nil {
		return nil, err
	}
	for _, session := range listed {
		session.Value = f.labels.byID[session.session].SessionID
	}
	return root, nil
}

// keepListed drops the children that are not listed, and returns the sessions that are.
// The paged group is the first on the way down that has a choice of children.
func (g *Group) keepListed(depth int, isAlone bool, page int) (sessions []*Group) {
	if depth == len(listedChildren) {
		return []*Group{g}
	}
	slices.SortFunc(g.Children, func(a, b *Group) int {
		return cmp.Or(b.LastAt.Compare(a.LastAt), cmp.Compare(a.Value, b.Value),
			cmp.Compare(a.UserEmail, b.UserEmail), cmp.Compare(a.session, b.session))
	})
	g.Size, g.byKey = len(g.Children), nil
	limit := listedChildren[depth]
	g.IsPaged = isAlone && g.Size > 1
	if g.IsPaged {
		lastPage := (g.Size - 1) / GroupsPerPage
		limit, g.Skipped = GroupsPerPage, min(page, lastPage)*GroupsPerPage
	}
	g.Children = g.Children[g.Skipped:min(g.Size, g.Skipped+limit)]
	for _, child := range g.Children {
		sessions = append(sessions, child.keepListed(depth+1, isAlone && g.Size == 1, page)...)
	}
	return sessions
}
