package models

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"
)

// Level is how much of a connection someone may use.
type Level string

// The levels. Each includes the ones before it.
const (
	LevelNone Level = ""
	LevelView Level = "view" // tools that read
	LevelEdit Level = "edit" // every tool
	LevelOwn  Level = "own"  // also manages the access list
)

// Levels lists the levels that can be given, lowest first.
var Levels = []Level{LevelView, LevelEdit, LevelOwn}

// Includes reports whether l is at least other.
func (l Level) Includes(other Level) bool {
	return slices.Index(Levels, l) >= slices.Index(Levels, other)
}

// RolePrefix marks a role among an access list's subjects, as in "role:editor".
const RolePrefix = "role:"

// AccessEntry gives a member or a role a level on a connection. Of several that apply, the highest counts.
type AccessEntry struct {
	bun.BaseModel `bun:"table:connection_access,alias:entry"`

	WorkspaceID  string
	ConnectionID string
	SubjectID    string // a user's id or a role's id
	Level        Level
	EndsAt       time.Time `bun:",nullzero"` // zero for a standing entry
	RequestRef   string    // the card that gave it, if a request did

	Subject string `bun:",scanonly"` // an address, or RolePrefix and a name
}

func (e *AccessEntry) appliesTo(userID string, roles []*Role) bool {
	return e.SubjectID == userID || slices.ContainsFunc(roles, func(r *Role) bool { return r.ID == e.SubjectID })
}

// AccessList is the entries of a connection that had not ended when it was read.
type AccessList []*AccessEntry

// Best returns the entry that gives the user, or one of their roles, the highest level, or nil.
func (list AccessList) Best(userID string, roles []*Role) *AccessEntry {
	var best *AccessEntry
	for _, entry := range list {
		if entry.appliesTo(userID, roles) && (best == nil || !best.Level.Includes(entry.Level)) {
			best = entry
		}
	}
	return best
}

// LevelOf returns the actor's level on the list.
func (list AccessList) LevelOf(actor Actor) Level {
	if entry := list.Best(actor.UserID, actor.Roles); entry != nil {
		return entry.Level
	}
	return LevelNone
}

// HeldUntil reports whether the actor has at least the level, and when that ends, with the entry or with their role.
func (list AccessList) HeldUntil(actor Actor, level Level) (end time.Time, held bool) {
	for _, entry := range list {
		if !entry.Level.Includes(level) || !entry.appliesTo(actor.UserID, actor.Roles) {
			continue
		}
		if own := Earliest(entry.EndsAt, actor.RoleEnds[entry.SubjectID]); !held || Outlasts(own, end) {
			end, held = own, true
		}
	}
	return end, held
}

// IsManagedBy reports whether the actor may change the list, and see how its connection is set up and why it fails.
func (list AccessList) IsManagedBy(actor Actor) bool {
	return actor.Can(ConnectionsManage) || list.LevelOf(actor) == LevelOwn
}

// Requested returns the entries that requests gave.
func (list AccessList) Requested() AccessList {
	return slices.DeleteFunc(slices.Clone(list), func(entry *AccessEntry) bool { return entry.RequestRef == "" })
}

// ListAccess returns the workspace's access lists by connection id, roles first.
func ListAccess(ctx context.Context, q Querier, workspaceID string) (map[string]AccessList, error) {
	var entries []*AccessEntry
	err := q.NewSelect().Model(&entries).ColumnExpr("entry.*, COALESCE(u.email, ? || r.name) AS subject", RolePrefix).
		Join("LEFT JOIN users u ON u.id = entry.subject_id").Join("LEFT JOIN roles r ON r.id = entry.subject_id").
		Where("entry.workspace_id = ?", workspaceID).Where("entry.ends_at IS NULL OR entry.ends_at > ?", Now()).
		OrderExpr("r.name IS NULL, subject, entry.ends_at IS NULL, entry.ends_at").Scan(ctx)
	lists := map[string]AccessList{}
	for _, entry := range entries {
		lists[entry.ConnectionID] = append(lists[entry.ConnectionID], entry)
	}
	return lists, err
}
