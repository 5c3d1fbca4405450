package models

import "testing"

func TestAFieldChangeShowsOnlyWhatChanged(t *testing.T) {
	for want, change := range map[string]FieldChange{
		"permissions: −b, +d":             {"permissions", "a, b, c", "a, c, d"},
		"domains: +b.example":             {"domains", "a.example", "a.example b.example"},
		"redact: −{pattern: 'x{1, 2}'''}": {"redact", "email, {pattern: 'x{1, 2}'''}", "email"},
		"roles: editor → viewer":          {"roles", "editor", "viewer"},
		"surfaces: mcp, assistant → none": {"surfaces", "mcp, assistant", "none"},
		"mask: a, b → b, a":               {"mask", "a, b", "b, a"},
		"description: a, b → a, c":        {"description", "a, b", "a, c"},
		"permissions: a, b":               {"permissions", "", "a, b"},
		"permissions: was a, b":           {"permissions", "a, b", ""},
	} {
		if got := change.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
