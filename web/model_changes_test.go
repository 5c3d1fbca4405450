package web_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// This file makes each change to both the running app and the model. The exported methods are the random ones.

// rarely keeps the early gates open often enough for calls to reach the late ones.
var rarely = rapid.SampledFrom([]bool{false, false, false, true})

var someRole = rapid.SampledFrom([]string{"editor", "viewer", "support"})

func (m *gateMachine) someone(t *rapid.T) *person {
	return m.people[rapid.SampledFrom(slices.Sorted(maps.Keys(m.people))).Draw(t, "who")]
}

func (m *gateMachine) member(t *rapid.T) *person {
	p := m.someone(t)
	if p.roles == nil {
		t.Skip("not a member")
	}
	return p
}

func (m *gateMachine) SetRole(t *rapid.T) {
	p := m.someone(t)
	if p.roles != nil && rarely.Draw(t, "remove") {
		m.app.Remove(p.name)
		email := p.name + "@example.com"
		p.roles = nil
		delete(m.access, email)
		delete(m.timed, email)
		m.requested = slices.DeleteFunc(m.requested, func(l loan) bool { return l.subject == email })
		return
	}
	m.setRole(p, someRole.Draw(t, "role"))
}

func (m *gateMachine) setRole(p *person, role string) {
	for _, agent := range p.agents {
		agent.revoked = agent.revoked || p.roles == nil // a token does not come back with its member
	}
	if p.roles == nil {
		p.roles = map[string]int{}
	}
	maps.DeleteFunc(p.roles, func(_ string, end int) bool { return end == standing })
	p.roles[role] = standing
	m.app.AddMember(p.name, role)
}

func (m *gateMachine) SetBan(t *rapid.T) {
	m.setBan(m.member(t), rapid.SampledFrom([]int{m.hour + 1, 0, standing, 0}).Draw(t, "ban's end"))
}

func (m *gateMachine) setBan(p *person, end int) {
	if user := m.app.User(p.name); m.hour < p.banEnd {
		m.app.Change(func(ctx context.Context, c *models.Change) error { return c.Unban(ctx, user, false) })
	}
	if end != 0 {
		member, terms := m.app.Member(p.name), models.BanTerms{ExpiresAt: m.timeOf(end)}
		m.app.Change(func(ctx context.Context, c *models.Change) error { return c.Ban(ctx, member, terms) })
	}
	p.banEnd = end
}

func (m *gateMachine) SetGrant(t *rapid.T) {
	p := m.member(t)
	agent := p.agents[rapid.SampledFrom(clientNames).Draw(t, "client")]
	if m.blocked[agent.name] {
		t.Skip("a blocked client gets no grant")
	}
	m.connect(p, agent)
	agent.Version = rapid.SampledFrom([]string{Legacy, Modern}).Draw(t, "revision")
	switch rapid.SampledFrom([]string{"whole", "reads", "revoked"}).Draw(t, "grant") {
	case "reads":
		m.app.NarrowGrant(agent.grantID, models.Scope{Reads: true})
		agent.readsOnly = true
	case "revoked":
		m.revoke(agent)
	}
}

// connect gives the agent a new grant in place of its last.
func (m *gateMachine) connect(p *person, a *agent) {
	if a.Client != nil {
		m.revoke(a)
	}
	a.Client, a.grantID = m.app.NamedClient(p.name, a.name)
	a.revoked, a.readsOnly = false, false
}

func (m *gateMachine) revoke(a *agent) {
	a.revoked = true
	m.app.Change(func(ctx context.Context, c *models.Change) error {
		grant, err := models.GetGrant(ctx, c, m.app.WorkspaceID, a.grantID)
		Must(m.app.T, err)
		return c.RevokeGrant(ctx, grant)
	})
}

func (m *gateMachine) SetBlock(t *rapid.T) {
	m.setBlock(rapid.SampledFrom(clientNames).Draw(t, "client"), rarely.Draw(t, "blocked"))
}

func (m *gateMachine) setBlock(client string, blocked bool) {
	m.blocked[client] = blocked
	listing := map[bool]*bool{true: new(false)}[blocked]
	m.app.Change(func(ctx context.Context, c *models.Change) error { return c.SetListing(ctx, client, listing) })
}

func (m *gateMachine) SetPlan(t *rapid.T) { m.setPlan(rarely.Draw(t, "planless")) }

func (m *gateMachine) setPlan(planless bool) {
	m.planless = planless
	m.app.Apply("plan: " + map[bool]string{true: "none", false: "unlimited"}[planless])
}

func (m *gateMachine) SetPause(t *rapid.T) {
	m.setPause(rapid.SampledFrom([]string{"", "", "writes", "all"}).Draw(t, "pause"))
}

func (m *gateMachine) setPause(paused string) {
	m.paused = paused
	m.app.Change(func(ctx context.Context, c *models.Change) error { return c.SetPause(ctx, nil, models.Pause(paused)) })
}

func (m *gateMachine) SetTools(t *rapid.T) {
	m.hidden[rapid.SampledFrom([]string{"up_get", "up_put"}).Draw(t, "tool")] = rarely.Draw(t, "hidden")
	m.confirms = rapid.Bool().Draw(t, "confirms")
	m.applyTools()
}

func (m *gateMachine) applyTools() {
	const tools = "get: {surfaces: [%s]}, put: {surfaces: [%s], effect: write, confirm: %t}"
	const file = "connections: [{name: up, tools: {" + tools + "}}]"
	surface := map[bool]string{true: "assistant", false: "mcp"}
	m.app.Apply(fmt.Sprintf(file, surface[m.hidden["up_get"]], surface[m.hidden["up_put"]], m.confirms))
}

func (m *gateMachine) SetDelegation(t *rapid.T) {
	p := m.member(t)
	p.delegated = rapid.SampledFrom([][]string{nil, nil, {}, {"up_get"}, {"up_put"}, {"up_get", "up_put"}}).Draw(t, "tools")
	p.lapsed = p.delegated != nil && rapid.Bool().Draw(t, "lapsed")
	m.applyDelegation(p)
}

func (m *gateMachine) applyDelegation(p *person) {
	if p.delegated == nil {
		m.app.Delegate(p.name, "*")
	} else {
		m.app.Delegate(p.name, p.delegated...)
	}
	if p.lapsed {
		m.app.ExpireIn(-time.Second, "delegations", p.name)
	}
}

func (m *gateMachine) SetAccess(t *rapid.T) {
	p := m.member(t)
	m.setAccess(m.someSubject(t, p), rapid.IntRange(0, 2).Draw(t, "level"))
}

func (m *gateMachine) someSubject(t *rapid.T, p *person) string {
	subjects := []string{p.name + "@example.com"}
	for _, role := range slices.Sorted(maps.Keys(p.roles)) {
		subjects = append(subjects, "role:"+role)
	}
	return rapid.SampledFrom(subjects).Draw(t, "subject")
}

func (m *gateMachine) setAccess(subject string, level int) {
	m.access[subject] = level
	delete(m.timed, subject)
	m.applyAccess()
}

var levelNames = []string{"", "view", "edit"}

// applyAccess does not say what follows an end. That is for the app to remember.
func (m *gateMachine) applyAccess() {
	lines := map[string]string{"role:approver": "own"}
	for subject, level := range m.access {
		if level > 0 {
			lines[subject] = levelNames[level]
		}
	}
	for subject, l := range m.timed {
		if m.hour < l.end {
			lines[subject] = fmt.Sprintf("{level: %s, until: %s}", levelNames[l.level], models.FormatEnd(m.timeOf(l.end)))
		}
	}
	var entries []string
	for subject, line := range lines {
		entries = append(entries, fmt.Sprintf("%q: %s", subject, line))
	}
	m.app.Apply("connections: [{name: up, requests: {max: 90d}, access: {" + strings.Join(entries, ", ") + "}}]")
}

func (m *gateMachine) SetRules(t *rapid.T) {
	for _, verdict := range []string{"deny", "approve"} {
		m.setRule(verdict, rapid.SampledFrom([]string{never, onWrites, onPathB}).Draw(t, verdict))
	}
}

func (m *gateMachine) setRule(verdict, when string) {
	m.rules[verdict] = when
	approvers := map[string]string{"approve": ", approvers: {role: approver}"}[verdict]
	m.app.Apply(fmt.Sprintf("rules: [{name: %s, when: '%s', then: %[1]s%[3]s}]", verdict, when, approvers))
}

// follow does what a fix says, and no more.
func (m *gateMachine) follow(t *rapid.T, fix policy.Fix, a *attempt) {
	switch p := a.who; fix.Kind {
	case policy.Reconnect, policy.WidenGrant:
		Equal(t, "they can sign in to connect", p.roles != nil && m.hour >= p.banEnd, true)
		m.connect(p, a.through)
	case policy.AdmitClient:
		m.setBlock(a.through.name, false)
	case policy.LiftBan:
		m.setBan(p, 0)
	case policy.Invite, policy.RenewRole:
		m.setRole(p, "support")
	case policy.SetPlan:
		m.setPlan(false)
	case policy.Resume:
		m.setPause("")
	case policy.CorrectName:
		a.tool = "up_get"
		m.hidden[a.tool] = false
		m.applyTools()
	case policy.ShowTool:
		m.hidden[fix.Tool] = false
		m.applyTools()
	case policy.RenewDelegation:
		p.lapsed = false
		m.applyDelegation(p)
	case policy.Delegate:
		p.delegated = append(slices.Clone(p.delegated), fix.Tool)
		m.applyDelegation(p)
	case policy.GiveAccess:
		m.setAccess(fix.Email, slices.IndexFunc([]string{"none", " view on up", " edit on up"}, func(level string) bool {
			return strings.HasSuffix(fix.Change, level)
		}))
	case policy.CorrectCall:
		a.path = "b"
	case policy.WaitForLimit:
		m.setLimit(p.wrote + 1)
	case policy.ChangeRule:
		m.setRule(fix.Subject, never)
	default:
		t.Fatalf("no state of the model calls for the fix %q", fix.Change)
	}
}
