package models

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// AdminEvent records a sign-in or a change.
type AdminEvent struct {
	bun.BaseModel `bun:"table:admin_events"`

	ID          int64 `bun:",pk,autoincrement"`
	Ref         string
	WorkspaceID string
	CreatedAt   time.Time
	Actor       string
	Source      Surface
	Action      string // noun.verb, such as ban.create
	Target      string
	Before      Fields `bun:"before_json,notnull"`
	After       Fields `bun:"after_json,notnull"`
}

// SignEvent records a signed approval. Its AssertionField is for verifying, and not for reading.
const (
	SignEvent      = "approval.sign"
	AssertionField = "assertion"
)

// FieldChange is one field that an event changed.
type FieldChange struct{ Field, Before, After string }

// Changes lists the fields whose value differs between before and after.
func (e *AdminEvent) Changes() []FieldChange {
	names := slices.AppendSeq(slices.Collect(maps.Keys(e.Before)), maps.Keys(e.After))
	slices.Sort(names)
	var changes []FieldChange
	for _, name := range slices.Compact(names) {
		if e.Before[name] != e.After[name] {
			changes = append(changes, FieldChange{name, e.Before[name], e.After[name]})
		}
	}
	return changes
}

// commaItem is one item of a list with commas. A pattern to redact may hold commas of its own.
var commaItem = regexp.MustCompile(`\{pattern: '(?:[^']|'')*'\}|[^, ][^,]*`)

// itemsOf splits the value of a field that is a list. Any other has no items.
func itemsOf(field, value string) []string {
	switch field {
	case "domains":
		return strings.Fields(value)
	case "permissions", "roles", "tools", "surfaces", "notify", "secrets", "plain", "secret", "mask", "redact",
		"may read", "may write":
		return commaItem.FindAllString(value, -1)
	}
	return nil
}

// Items returns what a list gained and lost. It returns neither if the field is no list, or was replaced whole.
func (c FieldChange) Items() (added, removed []string) {
	before, after := itemsOf(c.Field, c.Before), itemsOf(c.Field, c.After)
	removed = Without(before, after)
	if len(removed) == len(before) {
		return nil, nil
	}
	return Without(after, before), removed
}

// Without returns the items that are not among the others, in their order.
func Without[S ~[]T, T comparable](items, others S) (rest S) {
	excluded := make(map[T]bool, len(others))
	for _, other := range others {
		excluded[other] = true
	}
	for _, item := range items {
		if !excluded[item] {
			rest = append(rest, item)
		}
	}
	return rest
}

// String says what changed, in one line.
func (c FieldChange) String() string {
	added, removed := c.Items()
	var items []string
	for _, item := range removed {
		items = append(items, "−"+item)
	}
	for _, item := range added {
		items = append(items, "+"+item)
	}
	switch {
	case items != nil:
		return c.Field + ": " + strings.Join(items, ", ")
	case c.Before == "":
		return c.Field + ": " + c.After
	case c.After == "":
		return c.Field + ": was " + c.Before
	}
	return c.Field + ": " + c.Before + " → " + c.After
}

// String describes the event on one line.
func (e *AdminEvent) String() string {
	var parts []string
	for _, change := range e.Changes() {
		parts = append(parts, change.String())
	}
	if len(parts) == 0 {
		return e.Action + " " + e.Target
	}
	return e.Action + " " + e.Target + " (" + strings.Join(parts, "; ") + ")"
}
