package models

import (
	"maps"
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

// String describes the event on one line.
func (e *AdminEvent) String() string {
	var parts []string
	for _, change := range e.Changes() {
		switch {
		case change.Before == "":
			parts = append(parts, change.Field+": "+change.After)
		case change.After == "":
			parts = append(parts, change.Field+": was "+change.Before)
		default:
			parts = append(parts, change.Field+": "+change.Before+" → "+change.After)
		}
	}
	if len(parts) == 0 {
		return e.Action + " " + e.Target
	}
	return e.Action + " " + e.Target + " (" + strings.Join(parts, "; ") + ")"
}
