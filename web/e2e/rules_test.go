package e2e

import (
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestApplyPointsAtAMistakeAndWarnsOfAName(t *testing.T) {
	t.Parallel()
	s := install(t).demo()
	before := s.feed("", "export")
	_, problem, _ := s.try("rules:\n  - name: large\n    then: deny\n    when: args.amount >\n", "apply", "-")
	Contains(t, problem, `line 4: a value is missing after ">" (nothing was changed)`+
		"\n  args.amount >"+
		"\n               ^\n")
	Equal(t, "the workspace", s.feed("", "export"), before)

	_, warnings, _ := s.try(`rules: [{name: named, when: 'client.name == "a"', then: deny}]`, "apply", "-")
	Contains(t, warnings, `warning: The rule "named": It picks clients by name`)
}
