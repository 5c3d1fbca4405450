package web_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// This file holds the random changes that have to do with time.

// timeOf is the real time that stands for an hour of the model, until Pass brings it near.
func (m *gateMachine) timeOf(hour int) time.Time {
	if hour == standing {
		return time.Time{}
	}
	return m.began.Add(time.Duration(hour) * time.Hour)
}

func (m *gateMachine) someEnd(t *rapid.T) int { return m.hour + rapid.IntRange(1, 2).Draw(t, "hours") }

func (m *gateMachine) LendAccess(t *rapid.T) {
	l := loan{subject: m.someSubject(t, m.member(t)), level: rapid.IntRange(1, 2).Draw(t, "level"), end: m.someEnd(t)}
	if m.access[l.subject] >= l.level {
		m.access[l.subject] = 0
	}
	m.timed[l.subject] = l
	m.applyAccess()
}

func (m *gateMachine) LendRole(t *rapid.T) {
	p, role, end := m.member(t), someRole.Draw(t, "role"), m.someEnd(t)
	p.roles[role] = end
	members, term := []*models.Member{m.app.Member(p.name)}, models.RoleTerm{Role: role, Until: m.timeOf(end)}
	m.app.Change(func(ctx context.Context, c *models.Change) error {
		return c.EditRoles(ctx, members, models.RoleGive, term)
	})
}

func (m *gateMachine) Request(t *rapid.T) {
	p := m.member(t)
	if m.hour < p.banEnd || m.rolesOf(p) == nil || m.levelOf(p) == 2 {
		t.Skip("cannot ask, or need not")
	}
	l := loan{subject: p.name + "@example.com", level: m.levelOf(p) + 1, end: m.someEnd(t)}
	wish := guard.Wish{Connection: "up", Level: models.Level(levelNames[l.level]), Length: fmt.Sprint(l.end, "h"), Why: "as drawn"}
	card, err := m.app.Guard.Cards.RequestAccess(t.Context(), m.app.WorkspaceID, m.app.Member(p.name).Actor(models.SurfaceBrowser), wish)
	Must(t, err)
	if rarely.Draw(t, "rejected") {
		m.approver.Press(card.Path(), "Reject")
		return
	}
	m.approver.Press(card.Path(), "Approve")
	l.ref = card.Ref
	m.requested = append(m.requested, l)
	if rarely.Draw(t, "revoked") {
		m.approver.Press(card.Path(), "Revoke")
		m.requested = m.requested[:len(m.requested)-1]
	}
}

// Pass lets an hour go by. What ends in it is moved to a moment from now, and the app reads it while it still holds.
// After that nothing is changed, so only the clock can end it.
func (m *gateMachine) Pass(t *rapid.T) {
	const moment = 40 * time.Millisecond
	due, soon := m.timeOf(m.hour+1).Add(time.Hour/2), models.Now().Add(moment)
	m.app.Change(func(ctx context.Context, c *models.Change) error {
		for table, column := range map[string]string{"connection_access": "ends_at", "member_roles": "ends_at", "bans": "expires_at"} {
			const move = "UPDATE %s SET %s = ?0 WHERE workspace_id = ?1 AND %[2]s > ?0 AND %[2]s < ?2"
			_, err := c.ExecContext(ctx, fmt.Sprintf(move, table, column), soon, c.Workspace.ID, due)
			Must(t, err)
		}
		return c.Record(ctx, "test.time", "", nil, nil)
	})
	_, err := m.app.Guard.State(t.Context(), m.app.WorkspaceID)
	Must(t, err)
	time.Sleep(time.Until(soon))
	before := m.world
	m.hour++
	for _, name := range slices.Sorted(maps.Keys(m.people)) {
		if p := m.people[name]; m.countEndings(&before, p) {
			for _, tool := range []string{"up_get", "up_put"} {
				m.try(t, attempt{who: p, through: p.agents["chat"], tool: tool, path: "a"})
			}
		}
	}
}

// countEndings reports whether the last hour has changed anything for the person.
func (m *gateMachine) countEndings(before *world, p *person) bool {
	isOver := func(l loan) bool { return l.end == m.hour }
	hasLess := m.levelOf(p) < before.levelOf(p)
	ended := map[string]bool{
		"a ban": p.banEnd == m.hour, "a role": len(m.rolesOf(p)) < len(before.rolesOf(p)),
		"a line":    hasLess && slices.ContainsFunc(slices.Collect(maps.Values(m.timed)), isOver),
		"a request": hasLess && slices.ContainsFunc(m.requested, isOver),
	}
	maps.DeleteFunc(ended, func(_ string, has bool) bool { return !has })
	for what := range ended {
		m.endings[what]++
	}
	return len(ended) > 0
}
