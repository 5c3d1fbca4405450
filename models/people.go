package models

import (
	"context"
	"slices"
	"strings"

	"github.com/uptrace/bun"
)

// people is what one change has read of some users, so that it need not ask for each.
type people struct {
	roles   []*Role
	users   map[string]*User   // by address
	members map[string]*Member // by user id
}

// mostToPick is how many members are read by name. To read all is faster than to pick more.
const mostToPick = 1000

// memberColumn is what members can be picked by.
type memberColumn string

const (
	byUserID memberColumn = "u.id"
	byEmail  memberColumn = "u.email"
)

// readMembers reads at least the members whose column has one of the values.
func (c *Change) readMembers(ctx context.Context, column memberColumn, values []string) (*people, error) {
	roles, err := ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	found := &people{
		roles: roles, users: make(map[string]*User, len(values)), members: make(map[string]*Member, len(values)),
	}
	if len(values) == 0 {
		return found, nil
	}
	filter := everyMember
	if len(values) <= mostToPick {
		filter = bun.SafeQuery(string(column)+" IN (?)", bun.List(values))
	}
	members, err := selectMembers(ctx, c, c.Workspace.ID, roles, filter)
	for _, member := range members {
		found.users[member.User.Email], found.members[member.User.ID] = member.User, member
	}
	return found, err
}

// asSpelled is an address as an old account may have it, although CleanEmail would now change or refuse it.
func asSpelled(email string) string { return Storable(strings.ToLower(strings.TrimSpace(email))) }

// findPeople reads the accounts that have these addresses, and their memberships.
func (c *Change) findPeople(ctx context.Context, emails []string) (*people, error) {
	spellings := make([]string, 0, len(emails))
	for _, email := range emails {
		spellings = append(spellings, asSpelled(email))
		if visible := Visible(email); visible != email {
			spellings = append(spellings, asSpelled(visible))
		}
	}
	found, err := c.readMembers(ctx, byEmail, spellings)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(spellings, func(email string) bool { return found.users[email] != nil })
	return found, found.readUsers(ctx, c, others)
}

func (p *people) readUsers(ctx context.Context, q Querier, emails []string) error {
	if len(emails) == 0 {
		return nil
	}
	var users []*User
	err := q.NewSelect().Model(&users).Column("id", "email", "verified", "operator", "created_in").
		Where("email IN (?)", listOf(q, emails)).Scan(ctx)
	for _, user := range users {
		p.users[user.Email] = user
	}
	return err
}

// user is FindUser among those that were read.
func (p *people) user(email string) (*User, error) {
	if user := p.users[asSpelled(email)]; user != nil {
		return user, nil
	}
	email, err := CleanEmail(email)
	if err == nil && p.users[email] == nil {
		err = NotFound("no user has the address %s", email)
	}
	return p.users[email], err
}

// member is FindMember among those that were read.
func (p *people) member(email string) (*Member, error) {
	user, err := p.user(email)
	switch {
	case HasCode(err, CodeNotFound) || err == nil && p.members[user.ID] == nil:
		return nil, errNoMember(email)
	case err != nil:
		return nil, err
	}
	return p.members[user.ID], nil
}

// createUsers makes the accounts that were not found. It passes over what is no address.
func (c *Change) createUsers(ctx context.Context, found *people, emails []string) error {
	var missing, ids []string
	for _, given := range emails {
		if found.users[asSpelled(given)] != nil {
			continue
		}
		if email, err := CleanEmail(given); err == nil && found.users[email] == nil {
			missing, ids = append(missing, email), append(ids, NewID("u"))
		}
	}
	// An index takes rows faster in its own order, and two changes that add the same people cannot then deadlock.
	slices.Sort(missing)
	slices.Sort(ids)
	missing = slices.Compact(missing)
	rows := make([][]string, len(missing))
	for i, email := range missing {
		rows[i] = []string{ids[i], email}
		found.users[email] = &User{
			ID: ids[i], Email: email, Verified: c.Actor.Operator, CreatedAt: c.Now, CreatedIn: c.Workspace.ID,
		}
	}
	insert := bulkInsert{
		table: "users", shared: "password_hash, verified, operator, created_at, created_in", own: "id, email",
		values: bun.SafeQuery("'', ?, FALSE, ?, ?", c.Actor.Operator, c.Now, c.Workspace.ID),
		suffix: "ON CONFLICT (email) DO NOTHING",
	}
	stored, err := insert.run(ctx, c, rows)
	if err != nil || stored == int64(len(rows)) {
		return err
	}
	return found.readUsers(ctx, c, missing) // a change to another workspace has just made some of them
}
