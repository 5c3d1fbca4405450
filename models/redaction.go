package models

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

// RedactKind is a kind of value that can be hidden from agents.
type RedactKind string

// The kinds that need no pattern.
const (
	RedactCredentials RedactKind = "credentials"
	RedactCards       RedactKind = "cards"
	RedactIBAN        RedactKind = "iban"
	RedactEmail       RedactKind = "email"
)

// RedactKinds lists them in the order in which they are shown.
var RedactKinds = []RedactKind{RedactCredentials, RedactCards, RedactIBAN, RedactEmail}

// RedactEntry is a kind, or else a regular expression. It is written as email, or as {pattern: RE}.
type RedactEntry struct {
	Kind    RedactKind
	Pattern string
}

// Redaction lists what is hidden in all that an agent gets from a connection or a tool.
type Redaction []RedactEntry

// Kinds returns the listed kinds, in the order of RedactKinds.
func (r Redaction) Kinds() []RedactKind {
	return slices.DeleteFunc(slices.Clone(RedactKinds), func(kind RedactKind) bool {
		return !slices.Contains(r, RedactEntry{Kind: kind})
	})
}

// Patterns returns the listed patterns.
func (r Redaction) Patterns() (patterns []string) {
	for _, entry := range r {
		if entry.Kind == "" {
			patterns = append(patterns, entry.Pattern)
		}
	}
	return patterns
}

// String describes the list for the trail. Lists that differ only in the order of their kinds read the same.
func (r Redaction) String() string {
	var kinds, patterns []string
	for _, entry := range r {
		if entry.Kind != "" {
			kinds = append(kinds, string(entry.Kind))
		} else {
			patterns = append(patterns, "{pattern: '"+strings.ReplaceAll(entry.Pattern, "'", "''")+"'}")
		}
	}
	slices.Sort(kinds)
	return strings.Join(append(slices.Compact(kinds), patterns...), ", ")
}

// RedactPattern is how an entry with a pattern is written.
type RedactPattern struct {
	Pattern string `json:"pattern" yaml:"pattern"`
}

// MarshalJSON writes a kind as a string, and a pattern as an object.
func (e RedactEntry) MarshalJSON() ([]byte, error) {
	if e.Kind != "" {
		return json.Marshal(e.Kind)
	}
	return json.Marshal(RedactPattern{e.Pattern})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (e *RedactEntry) UnmarshalJSON(text []byte) error {
	*e = RedactEntry{}
	if len(text) > 0 && text[0] == '"' {
		return json.Unmarshal(text, &e.Kind)
	}
	var written RedactPattern
	err := json.Unmarshal(text, &written)
	e.Pattern = written.Pattern
	return err
}

// MarshalYAML writes a kind as a word, and a pattern as a mapping.
func (e RedactEntry) MarshalYAML() (any, error) {
	if e.Kind != "" {
		return e.Kind, nil
	}
	return RedactPattern{e.Pattern}, nil
}

// UnmarshalYAML reads what MarshalYAML writes.
func (e *RedactEntry) UnmarshalYAML(node *yaml.Node) error {
	*e = RedactEntry{}
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&e.Kind)
	}
	var written RedactPattern
	err := node.Decode(&written)
	e.Pattern = written.Pattern
	return err
}
