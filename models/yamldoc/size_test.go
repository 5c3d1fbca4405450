package yamldoc

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func countNodes(node *yaml.Node) int {
	count := 1
	for _, child := range node.Content {
		count += countNodes(child)
	}
	return count
}

func TestTheEstimateCoversWhatIsParsed(t *testing.T) {
	for _, shape := range []struct{ open, item, close string }{
		{"", "- 0\n", ""}, {"", "-\n", ""}, {"", "- - - a\n", ""}, {"", "a:\n", ""}, {"", "? a\n", ""}, {"", "?\n", ""}, {"", "- a: b\n", ""},
		{"", "-\r", ""}, {"", "-\u2028", ""}, {"", "- ? a\n  : b\n", ""}, {"", "a: &x b\n", ""},
		{"[", "0,", "]"}, {"[", "[],", "]"}, {"[", "{a},", "]"}, {"[", "a: b,", "]"}, {"[", `"a":b,`, "]"}, {"[", "[a: b],", "]"},
		{"[", "?a,", "]"}, {"{", "a,", "}"}, {"{", "a: [b],", "}"},
	} {
		text := []byte(shape.open + strings.Repeat(shape.item, 100) + shape.close)
		root, err := Parse(text)
		if err != nil {
			t.Errorf("%q: %v", shape.item, err)
		} else if estimate, parsed := estimateValues(text), countNodes(root); estimate < parsed-1 {
			t.Errorf("%q: %d values were estimated, and %d parsed", shape.item, estimate, parsed)
		}
	}
}

func TestOnlyADenseFileIsRefused(t *testing.T) {
	_, err := Parse([]byte(strings.Repeat("- 0\n", alwaysAllowed+1)))
	if err == nil || !strings.Contains(err.Error(), "up to 200001 values") {
		t.Errorf("a long list of digits: %v", err)
	}
	for _, ordinary := range []string{
		"  - {email: member1234@example.com, roles: [editor]}\n  - email: member1235@example.com\n    roles: [editor]\n",
		"        name:\n          type: string\n",
	} {
		text := []byte(strings.Repeat(ordinary, 40_000))
		if err := CheckValues(estimateValues(text), len(text)); err != nil {
			t.Errorf("%q: %v", ordinary, err)
		}
	}
}
