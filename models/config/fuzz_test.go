package config

import (
	"maps"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func FuzzAFileIsReadOrRefusedInWords(f *testing.F) {
	for _, seed := range []string{
		"plan: standard\nsettings: {pages: \"${ON}\"}\nretention: {rows: 30d}\nmembers: [{email: a@example.com, roles: [admin]}]\nroles: [{name: r, permissions: [pages.read]}]",
		"connections:\n  - &a {name: a, command: [x, \"$${y}\"], max_calls: 3, access: {'role:editor': edit}, tools: {'*': {effect: read, surfaces: [mcp]}}}\n  - {<<: *a, name: b}",
		"connections: [{name: g, identity: {header: X, value: email}, operations: {tags: [a]}, tools: {w: {before: {tool: r, args: {a: '{b}'}}}}}]",
		"rules: [{name: r, when: 'true', then: approve, approvers: requester}, {name: s, approvers: {role: a, count: 2}}]",
		"assistant: {model: !!binary aGk=}\n---\n", "&a {<<: *a}", "members: &a [*a]", "? [a]\n: b", "\ufeffplan: ${UNSET}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(strings.NewReader(text), func(name string) (string, bool) { return "true", name == "ON" })
		if (err == nil) == (file == nil) || err != nil && !models.HasCode(err, models.CodeInvalid) {
			t.Fatalf("%q: got %v, with an error that cannot be shown: %v", text, file, err)
		}
	})
}

func FuzzAVariableIsOnlyEverAValue(f *testing.F) {
	for _, seed := range []string{"plain", "", "null", "a\"}, disabled: true, x: {\"", "a\nplan: none", "${V}", "$${V}", "*a", "<<", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		file, err := Parse(strings.NewReader("connections:\n  - name: a\n    url: &a ${V}\n    env: {A: *a, B: \"<${V}>\"}"), func(string) (string, bool) { return value, true })
		if err != nil {
			t.Fatalf("with %q: %v", value, err)
		}
		if c := file.Connections[0]; c.URL != value || !maps.Equal(c.Env, map[string]string{"A": value, "B": "<" + value + ">"}) || c.Disabled != nil || file.Plan != "" {
			t.Fatalf("%q was read as %#v", value, c)
		}
	})
}
