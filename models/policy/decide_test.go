package policy

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

type change func(*scene)

var (
	readsOnly  = models.Scope{Reads: true}
	inAnHour   = noon.Add(time.Hour)
	forGood    = time.Time{}
	confirming = `{"path":"a","confirm":true}`
)

// verdictCases holds, for each answer, the changes to the scene that must lead to it.
var verdictCases = map[string]map[string]change{
	"allow": {
		"nothing is in the way":          func(*scene) {},
		"a ban has just ended":           func(s *scene) { s.ban("ana", noon) },
		"someone else is banned":         func(s *scene) { s.ban("bo", forGood) },
		"a read while writes pause":      func(s *scene) { s.state.Workspace.Pause, s.name = models.PauseWrites, "files_read" },
		"a read on a reads grant":        func(s *scene) { s.grant.Scope, s.name = readsOnly, "files_read" },
		"a built-in tool":                func(s *scene) { s.name = "list_pages" },
		"a rule does not match":          func(s *scene) { s.deny(`args.path == "b"`) },
		"a preview was confirmed":        func(s *scene) { s.tool.Confirm, s.arguments, s.previewed = ConfirmLocal, confirming, true },
		"no preview in a chat":           func(s *scene) { s.tool.Confirm, s.surface = ConfirmLocal, models.SurfaceAssistant },
		"a card has its approvals":       func(s *scene) { s.clearedBy("bo", "cy") },
		"an allowance holds":             func(s *scene) { s.allowUntil("g", inAnHour) },
		"an ungated tool":                func(s *scene) { s.deny("true"); s.tool.Ungated, s.grant.Scope = true, models.Scope{} },
		"a header agrees":                func(s *scene) { s.headers = map[string][]string{"Mcp-Param-Path": {"=?base64?YQ==?="}} },
		"a blocked name, deeper down":    func(s *scene) { s.files.Operations.Block, s.arguments = []string{"sudo"}, `{"notes":{"sudo":1}}` },
		"no card is needed at the limit": func(s *scene) { s.cardLimit = 20 },
		"an own account":                 func(s *scene) { s.ownAccount(models.PersonalCredential{}) },
		"our flag has a blocked name": func(s *scene) {
			s.files.Operations.Block, s.tool.Confirm, s.arguments, s.previewed = []string{"confirm"}, ConfirmLocal, confirming, true
		},
		"a mask in a read": func(s *scene) { s.name, s.arguments = "files_read", `{"path":"[redacted:card]"}` },
	},
	"1 invalid_token": {
		"no grant":                  func(s *scene) { s.grant = nil },
		"another user's grant":      func(s *scene) { s.grant.UserID = "bo" },
		"another workspace's grant": func(s *scene) { s.grant.WorkspaceID = "other" },
		"a reader's grant":          func(s *scene) { s.grant.Reader = "ana@example.com" },
		"revoked":                   func(s *scene) { s.grant.RevokedAt = noon },
		"the grant has just ended":  func(s *scene) { s.now = s.grant.ExpiresAt },
		"the token has just ended":  func(s *scene) { s.tokenEnds = noon },
		"blocked by id":             func(s *scene) { s.state.Listings["client_1"] = false },
		"blocked by name":           func(s *scene) { s.state.Listings["editor"] = false },
		"not listed":                func(s *scene) { s.state.Workspace.OnlyListedClients = true },
		"before a ban":              func(s *scene) { s.ban("ana", forGood); s.grant.RevokedAt = noon },
		"a closed site":             func(s *scene) { s.surface = models.SurfaceReader },
	},
	"2 user_banned": {
		"for good":          func(s *scene) { s.ban("ana", forGood) },
		"for a moment more": func(s *scene) { s.ban("ana", noon.Add(1)) },
		"in a chat":         func(s *scene) { s.ban("ana", forGood); s.surface = models.SurfaceAssistant },
	},
	"3 no_cms_membership":   {"removed": func(s *scene) { delete(s.state.Members, "ana") }},
	"3 user_suspended":      {"suspended": func(s *scene) { s.member.Suspended = true }},
	"4 mcp_ineligible_tier": {"a plan that nobody knows": func(s *scene) { s.state.Workspace.Plan = "gold" }},
	"4 rate_limited":        {"over the rate": func(s *scene) { s.retryAfter = time.Second }},
	"4 workspace_paused": {
		"all":                     func(s *scene) { s.state.Workspace.Pause, s.name = models.PauseAll, "absent" },
		"writes":                  func(s *scene) { s.state.Workspace.Pause = models.PauseWrites },
		"the connection":          func(s *scene) { s.files.Pause, s.name = models.PauseAll, "files_read" },
		"the connection's writes": func(s *scene) { s.files.Pause = models.PauseWrites },
	},
	"5 invalid_request": {"malformed": func(s *scene) { s.malformed = "no id" }},
	"5 unknown_tool": {
		"absent":            func(s *scene) { s.name = "absent" },
		"disabled":          func(s *scene) { s.files.Disabled = true },
		"changed":           func(s *scene) { s.tool.State = models.ToolChanged },
		"hidden":            func(s *scene) { s.tool.Surfaces = nil },
		"hidden and paused": func(s *scene) { s.tool.Surfaces, s.files.Pause = nil, models.PauseAll },
	},
	"6 not_delegated": {
		"by the user":    func(s *scene) { s.member.Delegation = &models.Delegation{Scope: readsOnly} },
		"by the grant":   func(s *scene) { s.grant.Scope = readsOnly },
		"has just ended": func(s *scene) { s.member.Delegation = &models.Delegation{Scope: models.Everything(), ExpiresAt: noon} },
	},
	"7 no_connection_access": {
		"none":              func(s *scene) { s.files.Access = nil },
		"view, for a write": func(s *scene) { s.files.Access[0].Level = models.LevelView },
		"an address that is not proven": func(s *scene) {
			s.files.Identity.Mode, s.member.User.Verified = models.IdentityHeader, false
		},
	},
	"7 not_connected": {
		"no account":         func(s *scene) { s.files.Identity.Mode = models.IdentityOAuth },
		"a rejected account": func(s *scene) { s.ownAccount(models.PersonalCredential{RejectedAt: noon}) },
	},
	"8 invalid_arguments": {
		"a wrong type":  func(s *scene) { s.arguments = `{"path":1}` },
		"another case":  func(s *scene) { s.arguments = `{"Path":"a"}` },
		"a key twice":   func(s *scene) { s.arguments = `{"path":"a","path":"b"}` },
		"before a rule": func(s *scene) { s.deny("true"); s.arguments = `[]` },
	},
	"14 invalid_request": {
		"a header differs":    func(s *scene) { s.headers = map[string][]string{"Mcp-Param-Path": {"b"}} },
		"a header is missing": func(s *scene) { s.headers = map[string][]string{} },
		"before a preview":    func(s *scene) { s.headers, s.tool.Confirm = map[string][]string{}, ConfirmLocal },
	},
	"15 invalid_arguments": {
		"an argument":       func(s *scene) { s.files.Operations.Block = []string{"PATH"} },
		"before the schema": func(s *scene) { s.files.Operations.Block, s.arguments = []string{"path"}, `{"path":1}` },
		"a key of the body": func(s *scene) {
			s.files.Operations.Block, s.arguments = []string{"run_as"}, `{"body":{"Run-As[0]":"x"}}`
		},
		"before it's parked": func(s *scene) { s.files.Operations.Block = []string{"path"}; s.approve("true", 1) },
	},
	"16 invalid_arguments": {
		"a redacted value":           func(s *scene) { s.arguments = `{"path":"pay [redacted:card] now"}` },
		"a masked secret, deep down": func(s *scene) { s.arguments = `{"notes":[{"key":"[masked]"}]}` },
		"before it's parked":         func(s *scene) { s.arguments = `{"path":"[masked]"}`; s.approve("true", 1) },
	},
	"12 too_many_open_cards": {"at the limit": func(s *scene) { s.approve("true", 1); s.cardLimit = 20 }},
	"9 denied_by_rule": {
		"by an argument":     func(s *scene) { s.deny(`args.path == "a"`) },
		"a rule that fails":  func(s *scene) { s.approve(`args.absent == 1`, 1) },
		"over an approval":   func(s *scene) { s.approve("true", 1); s.deny("true") },
		"after untrusted":    func(s *scene) { s.deny("grant.read_untrusted"); s.readUntrusted = true },
		"though it is voted": func(s *scene) { s.clearedBy("bo", "cy"); s.deny("true") },
	},
	"confirm": {
		"the first call":        func(s *scene) { s.tool.Confirm = ConfirmLocal },
		"a flag and no preview": func(s *scene) { s.tool.Confirm, s.arguments = ConfirmLocal, confirming },
		"a preview and no flag": func(s *scene) { s.tool.Confirm, s.previewed = ConfirmLocal, true },
		"a local preview, before the role": func(s *scene) {
			s.name = "delete_page"
			s.state.ToolsByName[s.name].Confirm = ConfirmLocal
		},
	},
	"11 forbidden": {
		"no permission":  func(s *scene) { s.name = "delete_page" },
		"before a card":  func(s *scene) { s.approve("true", 1); s.name = "delete_page" },
		"before dry run": func(s *scene) { s.name = "delete_page"; s.state.ToolsByName[s.name].Confirm = ConfirmRoute },
	},
	"approve": {
		"a rule":                    func(s *scene) { s.approve(`connection.environment == "production"`, 1) },
		"in place of a preview":     func(s *scene) { s.approve("true", 1); s.tool.Confirm = ConfirmLocal },
		"high risk in a chat":       func(s *scene) { s.tool.Risk, s.surface = models.RiskHigh, models.SurfaceAssistant },
		"one approval of two":       func(s *scene) { s.clearedBy("bo") },
		"the requester's approval":  func(s *scene) { s.clearedBy("bo", "ana"); s.member.Roles = s.state.Roles },
		"a banned approver":         func(s *scene) { s.clearedBy("bo", "cy"); s.ban("cy", forGood) },
		"a card whose rule is gone": func(s *scene) { s.clearedBy("bo"); s.state.Rules = nil },
		"a rule that nobody saw":    func(s *scene) { s.clearedBy("bo", "cy"); s.approve("1 == 1", 1) },
		"an allowance has ended":    func(s *scene) { s.allowUntil("g", noon) },
		"another's allowance":       func(s *scene) { s.allowUntil("other", inAnHour) },
		"the tool has changed":      func(s *scene) { s.allowUntil("g", inAnHour); s.files.Revision++ },
	},
}

func TestEachGateGivesItsVerdict(t *testing.T) {
	for want, cases := range verdictCases {
		for name, change := range cases {
			t.Run(want+"/"+name, func(t *testing.T) {
				s := newScene()
				change(s)
				facts := s.facts()
				traced := Decide(facts)
				facts.Untraced = true
				if got, bulk := verdictOf(traced), verdictOf(Decide(facts)); got != want || bulk != want {
					t.Errorf("got %s, and %s untraced; the trace is %s", got, bulk, traced.Trace)
				}
				if stored, err := ParseTrace(traced.Trace.String()); fmt.Sprint(stored) != fmt.Sprint(traced.Trace) {
					t.Errorf("the trace comes back as %v, %v", stored, err)
				}
			})
		}
	}
}

func TestTheListHoldsWhatSomeCallCouldUse(t *testing.T) {
	const all, reads = "files_write files_read list_pages", "files_read list_pages"
	for name, c := range map[string]struct {
		change change
		want   string
	}{
		"the role lacks a permission": {func(*scene) {}, all},
		"a rule denies all":           {func(s *scene) { s.deny("true") }, all},
		"writes are paused":           {func(s *scene) { s.state.Workspace.Pause = models.PauseWrites }, all},
		"no account yet":              {func(s *scene) { s.files.Identity.Mode = models.IdentitySecret }, all},
		"a narrow grant":              {func(s *scene) { s.grant.Scope = readsOnly }, reads},
		"view":                        {func(s *scene) { s.files.Access[0].Level = models.LevelView }, reads},
		"hidden":                      {func(s *scene) { s.tool.Surfaces = nil }, reads},
		"banned":                      {func(s *scene) { s.ban("ana", forGood) }, ""},
	} {
		s := newScene()
		c.change(s)
		tools, _ := List(s.facts())
		if got := namesOf(tools); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Sealed rows hold these numbers.
func TestGatesKeepTheirIDs(t *testing.T) {
	for id, want := range map[Gate]string{
		1: "Token and grant", 2: "Bans", 3: "Membership", 4: "Plan and pauses", 5: "Tool", 6: "Delegation", 7: "Connection access",
		8: "Arguments", 9: "Rules", 10: "Confirmation", 11: "Role", 12: "Approval", 13: "Record and run",
		14: "Mirrored headers", 15: "Blocked arguments", 16: "Masks in a write",
	} {
		if id.Name() != want {
			t.Errorf("gate %d is %q, want %q", id, id.Name(), want)
		}
	}
}

func TestWhatRunsLacksTheConfirmationFlag(t *testing.T) {
	s := newScene()
	s.tool.Confirm, s.arguments, s.previewed = ConfirmLocal, confirming, true
	if got := string(Decide(s.facts()).Arguments); got != `{"path":"a"}` {
		t.Errorf("got %s", got)
	}
}

func TestADecisionSaysUntilWhenItHolds(t *testing.T) {
	delegateUntil := func(s *scene, end time.Time) {
		s.member.Delegation = &models.Delegation{Scope: models.Everything(), ExpiresAt: end}
	}
	const never = time.Duration(0)
	for name, c := range map[string]struct {
		change change
		want   time.Duration
	}{
		"the grant":          {func(*scene) {}, 24 * time.Hour},
		"the token":          {func(s *scene) { s.tokenEnds = inAnHour }, time.Hour},
		"the delegation":     {func(s *scene) { delegateUntil(s, inAnHour) }, time.Hour},
		"a later delegation": {func(s *scene) { delegateUntil(s, noon.Add(48*time.Hour)) }, 24 * time.Hour},
		"an allowance":       {func(s *scene) { s.allowUntil("g", inAnHour) }, time.Hour},
		"a ban":              {func(s *scene) { s.ban("ana", inAnHour) }, time.Hour},
		"the rate":           {func(s *scene) { s.retryAfter = time.Second }, time.Second},
		"a chat":             {func(s *scene) { s.surface = models.SurfaceAssistant }, never},
	} {
		s := newScene()
		c.change(s)
		first := Decide(s.facts())
		if c.want == never != first.Until.IsZero() || c.want != never && !first.Until.Equal(noon.Add(c.want)) {
			t.Errorf("%s: it holds until %s", name, first.Until)
		}
		s.now = cmp.Or(first.Until, noon.AddDate(10, 0, 0)).Add(-1)
		if last := Decide(s.facts()); verdictOf(last) != verdictOf(first) {
			t.Errorf("%s: it went from %s to %s before its end", name, verdictOf(first), verdictOf(last))
		}
	}
}

func TestARefusalNamesAllThatItsGateObjectsTo(t *testing.T) {
	for want, change := range map[string]change{
		"[{admit client }]":              func(s *scene) { s.state.Listings["client_1"] = false },
		"[{admit client } {reconnect }]": func(s *scene) { s.state.Listings["client_1"], s.grant.RevokedAt = false, noon },
		"[{lift server ban } {lift ban }]": func(s *scene) {
			s.state.Bans["ana"] = []*models.Ban{{}}
			s.ban("ana", forGood)
		},
		"[{lift ban } {invite } {reconnect }]": func(s *scene) {
			s.ban("ana", forGood)
			s.grant.RevokedAt = noon
			delete(s.state.Members, "ana")
		},
		"[{invite } {reconnect }]":   func(s *scene) { delete(s.state.Members, "ana") },
		"[{resume } {resume files}]": func(s *scene) { s.state.Workspace.Pause, s.files.Pause = models.PauseAll, models.PauseWrites },
		"[{enable connection } {accept tool } {show tool }]": func(s *scene) {
			s.files.Disabled, s.tool.State, s.tool.Surfaces = true, models.ToolChanged, nil
		},
		"[{test connection files}]": func(s *scene) { s.files.Prefix, s.name = "files", "files_new" },
		"[{connect account files}]": func(s *scene) {
			s.files.Prefix, s.name = "files", "files_new"
			s.ownAccount(models.PersonalCredential{RejectedAt: noon})
		},
		"[{correct name }]":      func(s *scene) { s.files.Prefix, s.name, s.files.Access = "files", "files_new", nil },
		"[{use other surface }]": func(s *scene) { s.tool.Surfaces, s.tool.Possible = nil, nil },
		"[{widen grant }]":       func(s *scene) { s.grant.Scope = readsOnly },
		"[{renew delegation }]":  func(s *scene) { s.member.Delegation = &models.Delegation{Scope: models.Everything(), ExpiresAt: noon} },
		"[{renew delegation } {delegate } {widen grant }]": func(s *scene) {
			s.member.Delegation, s.grant.Scope = &models.Delegation{ExpiresAt: noon}, readsOnly
		},
		"[{give access } {connect account }]":         func(s *scene) { s.files.Access, s.files.Identity.Mode = nil, models.IdentitySecret },
		"[{change rule rule 1} {change rule rule 3}]": func(s *scene) { s.deny("true"); s.deny("false"); s.deny("args.absent") },
	} {
		s := newScene()
		change(s)
		if got := fmt.Sprint(Decide(s.facts()).Remedies); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEveryRemedyHasItsOwnWords(t *testing.T) {
	kinds := map[string]RemedyKind{}
	for _, cases := range verdictCases {
		for name, change := range cases {
			s := newScene()
			change(s)
			decision := Decide(s.facts())
			if refused := decision.Outcome == Refuse; refused != (len(decision.Remedies) > 0) {
				t.Errorf("%s: %s has the remedies %v", name, verdictOf(decision), decision.Remedies)
			}
			for _, remedy := range decision.Remedies {
				fix := s.facts().Fix(remedy, "ana@example.com")
				if other, taken := kinds[fix.Change]; taken && other != remedy.Kind || fix.Who == "" {
					t.Errorf("%s: %q is worded as %+v", name, remedy.Kind, fix)
				}
				kinds[fix.Change] = remedy.Kind
			}
		}
	}
}

func TestATraceNamesAnArgumentsFaultWithoutItsValue(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"path":5551234}`:              "path: got number, want string",
		`{"id":5551234}`:                "id: must be at most 999999",
		`{"body":{"zip":5551234}}`:      "body.zip: got number, want string",
		`{"body":{"jo@example.com":1}}`: "body.*: got number, want string",
		`{"id":5551234e1000}`:           "a number has more than 1000 digits or an exponent over 999",
	} {
		s := newScene()
		s.arguments = arguments
		if got := Decide(s.facts()).Trace.Last().Detail; got != "The arguments do not fit the tool's schema: "+want+"." {
			t.Errorf("%s: got %q", arguments, got)
		}
	}
}

func TestOnlyTheGatesAfterARefusalAreUnreached(t *testing.T) {
	for gate, want := range map[Gate]string{GateRole: "[12 13]", GateBlocked: "[8 9 10 11 12 13]", GateRun: "[]"} {
		if got := fmt.Sprint(Trace{{Gate: gate}}.Unreached()); got != want {
			t.Errorf("after gate %d: got %s, want %s", gate, got, want)
		}
	}
}
