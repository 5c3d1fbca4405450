package web_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// world is an independent model of the gates. It shares no code with package policy.
type world struct {
	planless bool
	hidden   map[string]bool // by tool
	access   map[string]int  // by subject: 0 none, 1 view, 2 edit
	people   map[string]*person
}

type person struct {
	role            string // empty once removed
	banned, revoked bool
	delegated       []string // nil for everything
	client          *Client
}

var accessNeeded = map[string]int{"up_get": 1, "up_put": 2}

func (w *world) predict(name, tool string, wellFormed bool) string {
	p := w.people[name]
	switch {
	case p.revoked:
		return "invalid_token"
	case p.banned:
		return "user_banned"
	case p.role == "":
		return "no_cms_membership"
	case w.planless:
		return "mcp_ineligible_tier"
	case accessNeeded[tool] == 0 || w.hidden[tool]:
		return "unknown_tool"
	case p.delegated != nil && !slices.Contains(p.delegated, tool):
		return "not_delegated"
	case max(w.access[name+"@example.com"], w.access["role:"+p.role]) < accessNeeded[tool]:
		return "no_connection_access"
	case !wellFormed:
		return "invalid_arguments"
	}
	return "ok"
}

// gateMachine makes each random change to both the running app and the model.
type gateMachine struct {
	world
	app      *App
	upstream *upstreamtest.HTTPServer
	seen     map[string]int
}

// rarely keeps the early gates open often enough for calls to reach the late ones.
var rarely = rapid.SampledFrom([]bool{false, false, false, true})

func (m *gateMachine) someone(t *rapid.T) (string, *person) {
	name := rapid.SampledFrom(slices.Sorted(maps.Keys(m.people))).Draw(t, "who")
	return name, m.people[name]
}

func (m *gateMachine) member(t *rapid.T) (string, *person) {
	name, p := m.someone(t)
	if p.role == "" {
		t.Skip("not a member")
	}
	return name, p
}

func (m *gateMachine) SetRole(t *rapid.T) {
	name, p := m.someone(t)
	if rarely.Draw(t, "remove") && p.role != "" {
		m.app.Remove(name)
		p.role = ""
		delete(m.access, name+"@example.com")
		return
	}
	p.revoked = p.revoked || p.role == "" // a token does not come back with its member
	p.role = rapid.SampledFrom([]string{"editor", "viewer", "support"}).Draw(t, "role")
	m.app.AddMember(name, p.role)
}

func (m *gateMachine) SetBan(t *rapid.T) {
	name, p := m.member(t)
	if user := m.app.User(name); p.banned {
		m.app.Change(func(ctx context.Context, c *models.Change) error { return c.Unban(ctx, user, false) })
	}
	if p.banned = rarely.Draw(t, "banned"); p.banned {
		m.app.Ban(name)
	}
}

func (m *gateMachine) SetGrant(t *rapid.T) {
	name, p := m.member(t)
	p.client = m.app.Client(name)
	p.client.Version = rapid.SampledFrom([]string{Legacy, Modern}).Draw(t, "revision")
	if p.revoked = rarely.Draw(t, "revoked"); p.revoked {
		m.app.Revoke(name)
	}
}

func (m *gateMachine) SetPlan(t *rapid.T) {
	m.planless = rarely.Draw(t, "planless")
	m.app.Apply("plan: " + map[bool]string{true: "none", false: "unlimited"}[m.planless])
}

func (m *gateMachine) SetVisibility(t *rapid.T) {
	tool := rapid.SampledFrom([]string{"get", "put"}).Draw(t, "tool")
	m.hidden["up_"+tool] = rarely.Draw(t, "hidden")
	surface := map[bool]string{true: "assistant", false: "mcp"}[m.hidden["up_"+tool]]
	m.app.Apply(fmt.Sprintf("connections: [{name: up, tools: {%s: {surfaces: [%s]}}}]", tool, surface))
}

func (m *gateMachine) SetDelegation(t *rapid.T) {
	name, p := m.member(t)
	p.delegated = rapid.SampledFrom([][]string{nil, {}, {"up_get"}, {"up_put"}, {"up_get", "up_put"}}).Draw(t, "delegated")
	if p.delegated == nil {
		m.app.Delegate(name, "*")
	} else {
		m.app.Delegate(name, p.delegated...)
	}
}

func (m *gateMachine) SetAccess(t *rapid.T) {
	name, p := m.member(t)
	m.access[rapid.SampledFrom([]string{name + "@example.com", "role:" + p.role}).Draw(t, "subject")] = rapid.IntRange(0, 2).Draw(t, "level")
	var entries []string
	for subject, level := range m.access {
		if level > 0 {
			entries = append(entries, fmt.Sprintf("%q: %s", subject, []string{"", "view", "edit"}[level]))
		}
	}
	m.app.Apply("connections: [{name: up, access: {" + strings.Join(entries, ", ") + "}}]")
}

// Check runs after every change: the call, its row, the upstream, the list and explain must all agree with the model.
func (m *gateMachine) Check(t *rapid.T) {
	name, p := m.someone(t)
	tool := rapid.SampledFrom([]string{"up_get", "up_put", "up_get", "up_put", "up_absent"}).Draw(t, "tool")
	wellFormed := !rarely.Draw(t, "malformed")
	arguments := map[bool]string{true: `{"path":"a"}`, false: `{"path":1}`}[wellFormed]
	want, ranBefore := m.predict(name, tool, wellFormed), len(m.upstream.Calls())
	m.seen[want]++

	answer := p.client.Call(tool, arguments)
	Equal(t, "the call", answer.Code(), want)
	Equal(t, "it ran", len(m.upstream.Calls()) > ranBefore, want == "ok")
	row := m.app.LastAction()
	if ref := answer.Refusal().Text("ref"); ref != "" && ref != row.Ref { // a repeated refusal shares an earlier row
		var err error
		row, err = audit.ActionByRef(t.Context(), m.app.DB, ref)
		Must(t, err)
	}
	Equal(t, "its row", row.Error, strings.TrimPrefix(want, "ok"))
	Equal(t, "it is listed", p.client.List().Tools()[tool] != nil, m.predict(name, tool, true) == "ok")
	if !p.revoked {
		explained, err := m.app.Guard.Explain(t.Context(), guard.Question{
			WorkspaceID: m.app.WorkspaceID, UserID: m.app.User(name).ID, Surface: models.SurfaceMCP, Tool: tool, Arguments: []byte(arguments),
		})
		Must(t, err)
		Equal(t, "explain", string(explained.Code), strings.TrimPrefix(want, "ok"))
	}
}

func TestTheEndpointAgreesWithAModelOfTheGates(t *testing.T) {
	t.Parallel()
	base, seen := New(t), map[string]int{}
	upstream := upstreamtest.NewHTTP(t, upstreamtest.Options{Tools: []string{strictTool, readTool("get", `{"type":"object","properties":{"path":{"type":"string"}}}`)}})
	rapid.Check(t, func(t *rapid.T) {
		m := &gateMachine{app: base.Another(models.NewRef()), upstream: upstream, seen: seen}
		m.world = world{hidden: map[string]bool{}, access: map[string]int{"role:editor": 2, "role:viewer": 1}, people: map[string]*person{}}
		m.app.Connect("up", "url: "+upstream.URL)
		for _, role := range []string{"editor", "viewer"} {
			m.app.AddMember(role, role)
			m.people[role] = &person{role: role, client: m.app.Client(role)}
		}
		t.Repeat(rapid.StateMachineActions(m))
	})
	Equal(t, fmt.Sprint("outcomes reached, of ", seen), len(seen), 9)
}
