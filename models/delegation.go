package models

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/uptrace/bun"
)

// Reach is how much of one source's tools a scope takes in.
type Reach string

// The reaches. Both take in tools that are added later.
const (
	ReachAll   Reach = "all"
	ReachReads Reach = "reads"
)

// Scope is a set of tools. Its zero value is the empty set.
// It holds ids, so a later tool or connection that reuses a name inherits nothing.
type Scope struct {
	All     bool             `json:"all,omitempty"`
	Reads   bool             `json:"reads,omitempty"`   // every tool that reads, of any source
	Sources map[string]Reach `json:"sources,omitempty"` // by connection id, or BuiltInSource
	Tools   []string         `json:"tools,omitempty"`   // sorted ids
}

// Everything is the scope that takes in every tool, now and later.
func Everything() Scope { return Scope{All: true} }

// Covers reports whether the scope takes in the tool.
func (s Scope) Covers(sourceID, toolID string, effect Effect) bool {
	reach := s.Sources[sourceID]
	if s.All || reach == ReachAll || (s.Reads || reach == ReachReads) && effect == EffectRead {
		return true
	}
	_, named := slices.BinarySearch(s.Tools, toolID)
	return named
}

// IsEmpty reports whether the scope takes in nothing.
func (s Scope) IsEmpty() bool { return !s.All && !s.Reads && len(s.Sources) == 0 && len(s.Tools) == 0 }

// Delegation is the tools that a user lets agents use.
type Delegation struct {
	bun.BaseModel `bun:"table:delegations"`

	WorkspaceID string `bun:",pk"`
	UserID      string `bun:",pk"`
	Scope       Scope
	ExpiresAt   time.Time `bun:",nullzero"`
	Locked      bool
}

// ExpiredAt reports whether the list has run out, which delegates nothing.
func (d *Delegation) ExpiredAt(now time.Time) bool {
	return !d.ExpiresAt.IsZero() && !now.Before(d.ExpiresAt)
}

// ListDelegations returns the lists that users have set. A user without one delegates everything.
func ListDelegations(ctx context.Context, q Querier, workspaceID string) ([]*Delegation, error) {
	var lists []*Delegation
	err := q.NewSelect().Model(&lists).Where("workspace_id = ?", workspaceID).Scan(ctx)
	return lists, err
}

// GetDelegation returns the user's list, which is everything if they never set one.
func GetDelegation(ctx context.Context, q Querier, workspaceID, userID string) (*Delegation, error) {
	list := &Delegation{WorkspaceID: workspaceID, UserID: userID}
	err := q.NewSelect().Model(list).WherePK().Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		list.Scope = Everything()
		return list, nil
	}
	return list, err
}
