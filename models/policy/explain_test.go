package policy

import (
	"fmt"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestAnAnswerSaysYesOnlyWhenNothingIsInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		change change
		want   string
	}{
		"nothing is in the way":    {func(*scene) {}, "runs"},
		"a preview":                {func(s *scene) { s.tool.Confirm = ConfirmLocal }, "preview"},
		"a rule on known args":     {func(s *scene) { s.deny(`args.path == "b"`) }, "runs"},
		"a rule on unknown args":   {func(s *scene) { s.deny(`args.path == "b"`); s.arguments = "" }, "cannot tell"},
		"a rule on another tool's": {func(s *scene) { s.deny(`tool.name == "x" && args.id > 1`); s.arguments = "" }, "runs"},
		"an account never used":    {func(s *scene) { s.ownAccount(models.PersonalCredential{}) }, "cannot tell"},
		"an account that worked":   {func(s *scene) { s.ownAccount(models.PersonalCredential{AcceptedAt: noon}) }, "runs"},
		"a card whose rule is gone": {
			func(s *scene) { s.clearedBy("bo"); s.state.Rules = nil }, "waits for 2 members of the approver role",
		},
		"a refusal behind a preview": {
			func(s *scene) { s.name = "delete_page"; s.state.ToolsByName[s.name].Confirm = ConfirmLocal },
			"refused at gate 11: forbidden",
		},
	} {
		s := newScene()
		c.change(s)
		if got := Ask(s.facts(), "ana@example.com").Summary(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFixNamesWhoCanMakeIt(t *testing.T) {
	blocked := func(s *scene) { s.state.Listings["client_1"] = false }
	manages := func(s *scene) { s.state.Members["bo"].Permissions = models.PermissionSet{models.ClientsManage} }
	for want, change := range map[string]change{
		"[bo@example.com]":                    func(s *scene) { blocked(s); manages(s) },
		"[The operator, on the command line]": func(s *scene) { blocked(s); manages(s); s.ban("bo", forGood) },
		"[ana@example.com alone]":             func(s *scene) { s.grant.Scope = readsOnly },
		"[bo@example.com ana@example.com]":    func(s *scene) { blocked(s); manages(s); s.grant.RevokedAt = noon },
	} {
		s := newScene()
		change(s)
		var who []string
		for _, fix := range Ask(s.facts(), "ana@example.com").Fixes {
			who = append(who, fix.Who)
		}
		if got := fmt.Sprint(who); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestADoubtNamesEveryReason(t *testing.T) {
	s := newScene()
	s.deny("args.id > 1")
	s.deny("args.id < 0")
	s.ownAccount(models.PersonalCredential{})
	s.arguments = ""
	const want = `The rules "rule 1", "rule 2" read the arguments, which are not known. ` +
		"No call has shown yet that files accepts the member's own account."
	if got := Ask(s.facts(), "ana@example.com").Doubt; got != want {
		t.Errorf("got %q", got)
	}
}
