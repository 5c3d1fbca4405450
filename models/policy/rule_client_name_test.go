package policy

import (
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestARuleThatANameEscapesGetsAWarning(t *testing.T) {
	const picks, exempts, depends, none = "It picks clients", "It exempts clients", "It depends on client.name", ""
	for when, want := range map[string]string{
		`client.name == "a"`:                                 picks,
		`"a" == client.name`:                                 picks,
		`client.name in ["a", "b"]`:                          picks,
		`client.name.lowerAscii().startsWith("a")`:           picks,
		`["a", "b"].exists(n, client.name.contains(n))`:      picks,
		`client.name == "a" && tool.effect != "read"`:        picks,
		`client.name == "a" || tool.effect != "read"`:        picks,
		`client.name == "a" && user.email == "a@b.example"`:  picks,
		`!(client.name != "a")`:                              picks,
		`client.name != "a"`:                                 exempts,
		`client.name != "Assistant"`:                         exempts,
		`!(client.name in ["a", "b"]) && has(args.path)`:     exempts,
		`!(client.name == "a" || tool.effect == "read")`:     exempts,
		`client.name.matches("^a") == false`:                 exempts,
		`client.name == args.owner`:                          depends,
		`client.name == "a" ? has(args.a) : has(args.b)`:     depends,
		`client.name.startsWith("a") && client.name != "ab"`: depends,

		`tool.effect != "read"`:                                none,
		`args.note == "client.name"`:                           none,
		`client.name == "a" || true`:                           none,
		`surface == "assistant" && client.name == "Assistant"`: none,
		`surface == "mcp" || client.name == "a"`:               none,
	} {
		s := newScene()
		rule := s.addRule(&models.Rule{Expression: when, Verdict: models.VerdictDeny})
		got := ""
		for _, warning := range s.state.Warnings(rule, noon) {
			if strings.Contains(warning, "a client chooses its own") {
				got += warning
			}
		}
		if rule.Err != nil || !strings.HasPrefix(got, want) || (got == "") != (want == none) {
			t.Errorf("%s: got %q (%v), want %q", when, got, rule.Err, want)
		}
	}
}
