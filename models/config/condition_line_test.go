package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

func TestAMistakeInAConditionNamesItsLineOfTheFile(t *testing.T) {
	for when, want := range map[string]int{
		`args.amount >`: 3,
		"|\n      true &&\n\n      args.a = 1 &&\n      true":  6,
		">-\n      true &&\n      true &&\n      args.a >":     6,
		"true &&\n      tool.nmae == 'a' &&\n      true":       4,
		"'args.a == ''é'' &&\n      “a” == args.b'":            4,
		`"true &&\n args.a = \"b\""`:                           3,
		"|\n      args.a == '${WORD}' &&\n      args.b = true": 3,
	} {
		text := "rules:\n  - name: a\n    when: " + when + "\n    then: deny\n"
		file, err := Parse(strings.NewReader(text), func(string) (string, bool) { return "xyz", true })
		if err != nil {
			t.Fatal(err)
		}
		rule := policy.NewRule(&models.Rule{Expression: strings.TrimSpace(file.Rules[0].When)}, nil)
		mistake, ok := errors.AsType[*policy.ConditionError](rule.Err)
		if !ok {
			t.Fatalf("%q: got %v, want a mistake", when, rule.Err)
		}
		if got := file.locateMistake("/rules/0", mistake).Error(); !strings.HasPrefix(got, fmt.Sprintf("line %d: ", want)) {
			t.Errorf("%q: got %q, want line %d", when, got, want)
		}
	}
}
