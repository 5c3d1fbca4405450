package web_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// gateMachine compares the running app with the model, over random changes.
type gateMachine struct {
	world
	app      *App
	approver *Visitor
	upstream *upstreamtest.HTTPServer
	calls    int
	began    time.Time
	// endings counts the times that the clock alone changed a verdict, by what ended.
	endings map[string]int
	// seen holds the outcomes that were reached, and followed the fixes.
	seen     map[string]int
	followed map[policy.RemedyKind]int
}

func (m *gateMachine) someAttempt(t *rapid.T) attempt {
	p := m.someone(t)
	return attempt{
		who: p, through: p.agents[rapid.SampledFrom(clientNames).Draw(t, "client")],
		tool: rapid.SampledFrom([]string{"up_put", "up_get", "up_put", "up_get", "up_absent"}).Draw(t, "tool"),
		path: rapid.SampledFrom([]string{"a", "b", "a", "b", "", aMask}).Draw(t, "path"),
	}
}

// Check runs after every change.
func (m *gateMachine) Check(t *rapid.T) { m.try(t, m.someAttempt(t)) }

// FollowTheFixes does what the trail says about a refusal, again and again, until the call gets through.
func (m *gateMachine) FollowTheFixes(t *rapid.T) {
	a := m.someAttempt(t)
	for past := m.try(t, a); past.Gate != 0; {
		for _, fix := range past.Fixes {
			m.follow(t, fix, &a)
			m.followed[fix.Kind]++
		}
		refusedAt, fixes := policy.Gate(past.Gate), past.Fixes
		past = m.try(t, a)
		// A pause of writes says nothing of a hidden tool, so it may show only now.
		uncovered := refusedAt == policy.GateTool && past.Error == "workspace_paused"
		if past.Gate != 0 && !refusedAt.Precedes(policy.Gate(past.Gate)) && !uncovered {
			t.Fatalf("after %+v for gate %d, gate %d refuses", fixes, refusedAt, past.Gate)
		}
	}
}

// try makes the call. It, its row, the upstream, the list, Explain and "would it pass now" must all agree with the model.
func (m *gateMachine) try(t *rapid.T, a attempt) *guard.PastCall {
	m.calls++
	path := map[bool]string{true: "1", false: fmt.Sprintf("%q", a.path)}[a.path == ""]
	arguments := fmt.Sprintf(`{"path":%s,"n":%d}`, path, m.calls)
	want, ranBefore := m.predict(a), len(m.upstream.Calls())
	m.seen[want]++
	explained := m.explain(t, a, arguments)
	Equal(t, "it is listed", a.through.List().Tools()[a.tool] != nil, m.lists(a))

	answer := a.through.Call(a.tool, arguments)
	Equal(t, "the call", answer.Code(), want)
	Equal(t, "it ran", len(m.upstream.Calls()) > ranBefore, want == "ok")
	m.countRuns(a, ranBefore)
	ranBefore = len(m.upstream.Calls())
	past := m.recall(t, answer)
	Equal(t, "its row", past.Error, map[bool]string{true: want}[isRefusal(want)])
	Equal(t, "would it pass now", codeOf(past.Now), m.predict(a))
	// The call may have filled a limit, or share its row with a refusal of another tool.
	if m.predict(a) == want && past.ToolName == a.tool {
		Equal(t, "the fixes", wordsOf(past.Fixes), wordsOf(explained.Fixes))
	}
	switch want {
	case "preview":
		confirmed := a.through.Call(a.tool, strings.Replace(arguments, "{", `{"confirm":true,`, 1))
		Equal(t, "the confirmed call", confirmed.Text(), arguments)
	case awaitsYes:
		m.decide(t, a, past.Ref, arguments)
	}
	m.countRuns(a, ranBefore)
	return past
}

func (m *gateMachine) decide(t *rapid.T, a attempt, ref, arguments string) {
	button, ranBefore := rapid.SampledFrom([]string{"Approve", "Reject"}).Draw(t, "verdict"), len(m.upstream.Calls())
	m.approver.Press("/approvals/"+ref, button, "reason", "as drawn")
	outcome := a.through.Call(a.tool, arguments)
	for outcome.Code() == awaitsYes {
		outcome = a.through.Call(a.tool, arguments)
	}
	want := map[string]string{"Approve": "ok 1", "Reject": "rejected 0"}[button]
	Equal(t, "the card's outcome and runs", fmt.Sprint(outcome.Code(), " ", len(m.upstream.Calls())-ranBefore), want)
}

// explain checks the answer for each of the person's clients, and returns that for the attempt's own.
func (m *gateMachine) explain(t *rapid.T, a attempt, arguments string) policy.Answer {
	answers, err := m.app.Guard.Explain(t.Context(), Operator, guard.Question{
		WorkspaceID: m.app.WorkspaceID, Email: a.who.name + "@example.com", Surface: models.SurfaceMCP,
		Tool: a.tool, Arguments: []byte(arguments), GrantID: a.through.grantID,
	})
	Must(t, err)
	Equal(t, "the grant that was asked about", answers.Chosen.Grant.ID, a.through.grantID)
	var names []string
	for _, answer := range answers.Clients {
		a.through = a.who.agents[answer.Grant.Client]
		Equal(t, "explain for "+a.through.name, codeOf(answer), m.predict(a))
		names = append(names, a.through.name)
	}
	slices.Sort(names)
	Equal(t, "the clients", fmt.Sprint(names), fmt.Sprint(clientNames))
	return answers.Chosen
}

func (m *gateMachine) recall(t *rapid.T, answer Answer) *guard.PastCall {
	row, err := m.app.LastAction(), error(nil)
	if ref := answer.Refusal().Text("ref"); ref != "" {
		row, err = audit.ActionByRef(t.Context(), m.app.DB, ref)
		Must(t, err)
	}
	past, err := m.app.Guard.Recall(t.Context(), Operator, row, true)
	Must(t, err)
	return past
}

// codeOf words an answer as a client would see its call end.
func codeOf(answer policy.Answer) string {
	if answer.Doubt != "" {
		return answer.Doubt
	}
	return map[policy.Outcome]string{
		policy.Allow: "ok", policy.Confirm: "preview", policy.Approve: awaitsYes, policy.Refuse: string(answer.Code),
	}[answer.Outcome]
}

func wordsOf(fixes []policy.Fix) string { return string(rawjson.Must(fixes)) }

func (m *gateMachine) start(base *App) {
	name := models.NewRef()
	m.app = base.Another(name)
	m.world = world{
		hidden: map[string]bool{}, blocked: map[string]bool{}, rules: map[string]string{}, people: map[string]*person{},
		access: map[string]int{"role:editor": 2, "role:viewer": 1}, timed: map[string]loan{},
	}
	m.app.Connect("up", "url: "+m.upstream.URL)
	m.began = models.Now().Truncate(time.Second)
	m.applyAccess()
	m.app.AddMember(name+"-approver", "approver")
	m.approver = m.app.SignIn(name + "-approver")
	for _, role := range []string{"editor", "viewer"} {
		p := &person{name: role, agents: map[string]*agent{}}
		m.people[role] = p
		m.setRole(p, role)
		for _, client := range clientNames {
			p.agents[client] = &agent{name: client}
			m.connect(p, p.agents[client])
		}
	}
}

func TestTheEndpointAgreesWithAModelOfTheGates(t *testing.T) {
	t.Parallel()
	base, seen, followed := New(t), map[string]int{}, map[policy.RemedyKind]int{}
	endings := map[string]int{}
	tools := []string{strictTool, readTool("get", `{"type":"object","properties":{"path":{"type":"string"}}}`)}
	upstream := upstreamtest.NewHTTP(t, upstreamtest.Options{Tools: tools})
	rapid.Check(t, func(t *rapid.T) {
		m := &gateMachine{upstream: upstream, seen: seen, followed: followed, endings: endings}
		m.start(base)
		actions := rapid.StateMachineActions(m)
		actions["FollowMore"], actions["FollowYetMore"] = m.FollowTheFixes, m.FollowTheFixes // or the early gates stay shut
		actions["PassMore"] = m.Pass
		t.Repeat(actions)
	})
	Equal(t, fmt.Sprint("outcomes reached, of ", seen), len(seen), 13)
	Equal(t, fmt.Sprint("fixes followed, of ", followed), len(followed), 16)
	Equal(t, fmt.Sprint("kinds of end that changed a level or a verdict, of ", endings), len(endings), 4)
}
