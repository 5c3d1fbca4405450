package policy

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
)

func holds(t *testing.T, rule *Rule, arguments string) bool {
	matched, err := rule.matches(&evaluation{decision: Decision{Arguments: jsontext.Value(arguments)}})
	if err != nil {
		t.Errorf("%s: %v", rule.Expression, err)
	}
	return matched
}

func TestRulesReadEveryPartOfTheArguments(t *testing.T) {
	arguments := `{"n":9007199254740993,"x":1.5,"tags":["a","b"],"none":null,"rows":[{"id":1},{"id":2.0}],
		"long":{"text":"` + strings.Repeat("x", minKeptBytes) + `"}}`
	for _, expression := range []string{
		`args.n == 9007199254740993 && args.x > 1 && args.none == null`,
		`has(args.tags) && !has(args.other) && "n" in args && size(args) == 6`,
		`args.tags == ["a", "b"] && ["a", "b"] == args.tags && "b" in args.tags && args.tags.join("-") == "a-b"`,
		`args.rows[1] == {"id": 2} && {"id": 1} in args.rows && args.rows.all(r, r.id > 0)`,
		`args.rows.map(r, r.id) + args.tags == [1, 2, "a", "b"] && args.tags + ["c"] == ["a", "b", "c"]`,
		`args.exists(key, key == "long") && args.long.text == args["long"].text`,
		`"%s %s".format([args.tags, args.rows[0]]) == "[a, b] {id: 1}"`,
	} {
		if !holds(t, NewRule(&models.Rule{Expression: expression}, nil), arguments) {
			t.Errorf("%s does not hold", expression)
		}
	}
}

func TestARuleDecodesOnlyWhatItReads(t *testing.T) {
	rule := NewRule(&models.Rule{Expression: `args.path == "a" && args.rows[7].id == 1`}, nil)
	arguments := `{"path":"a","rows":[` + strings.Repeat(`{"id":1},`, 10_000) + `0]}`
	if allocations := testing.AllocsPerRun(1, func() { holds(t, rule, arguments) }); allocations > 500 {
		t.Errorf("it took %.0f allocations", allocations)
	}
}
