package policy

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
)

// noon is the clock of every scene, until a case moves it.
var noon = time.Date(2030, 1, 15, 12, 0, 0, 0, time.UTC)

// scene is a call that every gate lets through: the editor ana writes a file. Each case changes one thing.
type scene struct {
	state   *State
	member  *Member
	grant   *models.Grant
	files   *Connection
	tool    *Tool
	now     time.Time
	surface models.Surface

	name, arguments, malformed string
	tokenEnds                  time.Time
	retryAfter                 time.Duration
	previewed, readUntrusted   bool
	card                       *Clearance
	cardLimit                  int
	headers                    map[string][]string
}

func newScene() *scene {
	editor := &models.Role{ID: "r-editor", Name: "editor", Permissions: models.PermissionSet{models.PagesRead}}
	approver := &models.Role{ID: "r-approver", Name: "approver"}
	s := &scene{now: noon, surface: models.SurfaceMCP, name: "files_write", arguments: `{"path":"a"}`}
	s.state = &State{
		Workspace: &models.Workspace{ID: "w", Plan: models.PlanStandard},
		Roles:     []*models.Role{editor, approver},
		Members:   map[string]*Member{}, Bans: map[string][]*models.Ban{}, ToolsByName: map[string]*Tool{},
		Listings: models.Listings{},
	}
	s.member = s.addMember("ana", editor)
	s.addMember("bo", approver)
	s.addMember("cy", approver)
	s.grant = &models.Grant{
		ID: "g", WorkspaceID: "w", UserID: "ana", Client: "Editor", ClientID: "client_1",
		Scope: models.Everything(), ExpiresAt: noon.Add(24 * time.Hour),
	}
	s.files = &Connection{
		Connection: &models.Connection{ID: "c", Name: "files", Environment: models.Production},
		Access:     models.AccessList{{SubjectID: editor.ID, Subject: "role:editor", Level: models.LevelEdit}},
		Accounts:   map[string]*models.PersonalCredential{},
	}
	s.state.Connections = []*Connection{s.files}
	s.tool = s.addTool("files_write", s.files, models.EffectWrite)
	s.addTool("files_read", s.files, models.EffectRead)
	s.addTool("list_pages", nil, models.EffectRead).Permission = models.PagesRead
	s.addTool("delete_page", nil, models.EffectDestructive).Permission = models.PagesDelete
	return s
}

func (s *scene) addMember(name string, role *models.Role) *Member {
	user := &models.User{ID: name, Email: name + "@example.com", Verified: true}
	member := &Member{Member: &models.Member{User: user, Roles: []*models.Role{role}}, Permissions: role.Permissions}
	s.state.Members[name] = member
	s.state.Roster = append(s.state.Roster, member)
	return member
}

func (s *scene) addTool(name string, connection *Connection, effect models.Effect) *Tool {
	const schema = `{"type":"object","properties":{"path":{"type":"string","x-mcp-header":"Path"},
		"id":{"type":"integer","maximum":999999},
		"body":{"properties":{"zip":{"type":"string"}},"additionalProperties":{"type":"string"}}}}`
	tool := &Tool{
		ID: name, Name: name, Connection: connection, State: models.ToolAccepted, Effect: effect, Risk: models.RiskLow,
		Surfaces: MemberSurfaces, Possible: MemberSurfaces, Schema: NewSchema(jsontext.Value(schema)),
	}
	s.state.Tools = append(s.state.Tools, tool)
	s.state.ToolsByName[name] = tool
	return tool
}

func (s *scene) deny(when string) {
	s.addRule(&models.Rule{Expression: when, Verdict: models.VerdictDeny})
}

// approve adds a rule that asks for this many approvers.
func (s *scene) approve(when string, count int) *Rule {
	return s.addRule(&models.Rule{Expression: when, Verdict: models.VerdictApprove, RoleID: "r-approver", Approvals: count})
}

func (s *scene) addRule(row *models.Rule) *Rule {
	row.Name = fmt.Sprint("rule ", len(s.state.Rules)+1)
	rule := NewRule(row, s.state.Roles)
	s.state.Rules = append(s.state.Rules, rule)
	return rule
}

// clearedBy makes the call that of a card which asks for two approvers, and has these.
func (s *scene) clearedBy(approvers ...string) {
	s.card = &Clearance{Needs: []models.Need{s.approve("true", 2).Need()}, Approvers: approvers}
}

// allowUntil parks every call, and gives this holder an allowance for the tool.
func (s *scene) allowUntil(holder string, end time.Time) {
	rule := s.approve("true", 1)
	rule.AllowHour = true
	s.state.Allowances = []*models.Allowance{{
		Holder: holder, Binding: s.tool.Binding(), Needs: []models.Need{rule.Need()}, Approvers: []string{"bo"}, ExpiresAt: end,
	}}
}

func (s *scene) ownAccount(account models.PersonalCredential) {
	s.files.Identity.Mode, s.files.Accounts["ana"] = models.IdentitySecret, &account
}

func (s *scene) ban(userID string, end time.Time) {
	s.state.Bans[userID] = append(s.state.Bans[userID], &models.Ban{WorkspaceID: "w", UserID: userID, ExpiresAt: end})
}

func (s *scene) facts() Facts {
	caller := Caller{Surface: s.surface, UserID: "ana", Holder: "g", TokenExpiresAt: s.tokenEnds}
	if s.surface == models.SurfaceMCP {
		caller.Grant = s.grant
	}
	facts := NewFacts(s.state, caller, s.now)
	facts.History = History{
		RetryAfter: s.retryAfter, Previewed: s.previewed, ReadUntrusted: s.readUntrusted, Card: s.card, CardLimit: s.cardLimit,
	}
	if s.arguments == "" {
		return facts.AboutTool(s.name)
	}
	call := Call{Tool: s.name, Arguments: jsontext.Value(s.arguments), Malformed: s.malformed}
	if s.headers != nil {
		call.Headers = func(name string) []string { return s.headers[name] }
	}
	return facts.AboutCall(call)
}

// verdictOf is the outcome, or the gate and code of a refusal.
func verdictOf(d Decision) string {
	if d.Outcome == Refuse {
		return fmt.Sprint(int(d.Gate), " ", d.Code)
	}
	return string(d.Outcome)
}

func namesOf(tools []*Tool) string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}
