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

func (m *gateMachine) someone(t *rapid.T) *person {
	return m.people[rapid.SampledFrom(slices.Sorted(maps.Keys(m.people))).Draw(t, "who")]
}

func (m *gateMachine) member(t *rapid.T) *person {
	p := m.someone(t)
	if p.role == "" {
		t.Skip("not a member")
	}
	return p
}

func (m *gateMachine) SetRole(t *rapid.T) {
	p := m.someone(t)
	if p.role != "" && rarely.Draw(t, "remove") {
		m.app.Remove(p.name)
		p.role = ""
		delete(m.access, p.name+"@example.com")
		return
	}
	m.setRole(p, rapid.SampledFrom([]string{"editor", "viewer", "support"}).Draw(t, "role"))
}

func (m *gateMachine) setRole(p *person, role string) {
	for _, agent := range p.agents {
		agent.revoked = agent.revoked || p.role == "" // a token does not come back with its member
	}
	p.role = role
	m.app.AddMember(p.name, role)
}

func (m *gateMachine) SetBan(t *rapid.T) { m.setBan(m.member(t), rarely.Draw(t, "banned")) }

func (m *gateMachine) setBan(p *person, banned bool) {
	if user := m.app.User(p.name); p.banned {
		m.app.Change(func(ctx context.Context, c *models.Change) error { return c.Unban(ctx, user, false) })
	}
	p.banned = banned
	if banned {
		m.app.Ban(p.name)
	}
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
	p.lapsed = p.delegated != nil && rarely.Draw(t, "lapsed")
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
	subject := rapid.SampledFrom([]string{p.name + "@example.com", "role:" + p.role}).Draw(t, "subject")
	m.setAccess(subject, rapid.IntRange(0, 2).Draw(t, "level"))
}

func (m *gateMachine) setAccess(subject string, level int) {
	m.access[subject] = level
	var entries []string
	for subject, level := range m.access {
		if level > 0 {
			entries = append(entries, fmt.Sprintf("%q: %s", subject, []string{"", "view", "edit"}[level]))
		}
	}
	m.app.Apply("connections: [{name: up, access: {" + strings.Join(entries, ", ") + "}}]")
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
		Equal(t, "they can sign in to connect", p.role != "" && !p.banned, true)
		m.connect(p, a.through)
	case policy.AdmitClient:
		m.setBlock(a.through.name, false)
	case policy.LiftBan:
		m.setBan(p, false)
	case policy.Invite:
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
	case policy.ChangeRule:
		m.setRule(fix.Subject, never)
	default:
		t.Fatalf("no state of the model calls for the fix %q", fix.Change)
	}
}
