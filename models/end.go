package models

import (
	"context"
	"slices"
	"time"
)

// This file is about the moment at which a role or an access-list entry ends. A zero end is never.

// Outlasts reports whether the first end comes after the second.
func Outlasts(end, other time.Time) bool {
	return !other.IsZero() && (end.IsZero() || end.After(other))
}

// HasEnded reports whether the end has come.
func HasEnded(end, now time.Time) bool { return !end.IsZero() && !now.Before(end) }

// FormatEnd writes an end as files, the trail and messages have it.
func FormatEnd(end time.Time) string { return end.UTC().Format(time.RFC3339) }

// WithEnd is "edit until 2030-01-15T18:00:00Z", or only "edit" if that has no end.
func WithEnd(what string, end time.Time) string {
	if end.IsZero() {
		return what
	}
	return what + " until " + FormatEnd(end)
}

var endLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04Z07:00"}

// ParseEnd reads an end. It must have a zone, since the server's may not be its author's.
func ParseEnd(field, text string) (time.Time, error) {
	for _, layout := range endLayouts {
		// The earliest time of all would be taken for never.
		if end, err := time.Parse(layout, text); err == nil && end.Unix() > 0 {
			return end.UTC().Truncate(time.Second), nil
		}
	}
	const notATime = "%q is not a time with its zone, such as 2030-01-15T18:00:00Z or 2030-01-15T19:00+01:00"
	return time.Time{}, Invalid(field, notATime, Clip(text, 40))
}

// requireGivenBefore lets a file go on naming what has ended. Any other end in the past is a mistake.
func (c *Change) requireGivenBefore(ctx context.Context, field, what string, fact Fact) error {
	if c.timedFacts == nil {
		if err := c.readTimedFacts(ctx); err != nil {
			return err
		}
	}
	if c.timedFacts[fact] {
		return nil
	}
	const isPast = "%s would end at %s, which is in the past: give a later time, or leave it out"
	return Invalid(field, isPast, what, FormatEnd(time.UnixMicro(fact.EndsAt)))
}

// readTimedFacts reads them once, since a file may have an end for each of its members.
func (c *Change) readTimedFacts(ctx context.Context) error {
	var facts []Fact
	const timed = `SELECT DISTINCT kind, owner_id, subject_id, level, ends_at FROM access_history
		WHERE workspace_id = ? AND ends_at <> 0`
	if err := c.NewRaw(timed, c.Workspace.ID).Scan(ctx, &facts); err != nil {
		return err
	}
	c.timedFacts = make(map[Fact]bool, len(facts))
	for _, fact := range facts {
		c.timedFacts[fact] = true
	}
	return nil
}

// HoldsUntil reports whether the actor has the permission up to that end, and if not, when they lose it.
func (a Actor) HoldsUntil(permission Permission, end time.Time) (holds bool, loses time.Time) {
	if a.RoleEnds == nil {
		return a.Can(permission), loses
	}
	for _, role := range a.Roles {
		switch own := a.RoleEnds[role.ID]; {
		case !role.Permissions.Has(permission):
		case !Outlasts(end, own):
			return true, time.Time{}
		case own.After(loses):
			loses = own
		}
	}
	return false, loses
}

// MayGiveUntil refuses to let the actor grant anything for longer than they have the permissions that it takes.
func (a Actor) MayGiveUntil(end time.Time, permissions ...PermissionSet) error {
	for _, permission := range slices.Concat(permissions...) {
		if err := a.requireHeld(PermissionSet{permission}); err != nil {
			return err
		}
		if holds, loses := a.HoldsUntil(permission, end); !holds {
			last := slices.IndexFunc(a.Roles, func(role *Role) bool { return a.RoleEnds[role.ID].Equal(loses) })
			const tooLong = "you have the role %s only until %s, so what you give must end by then"
			return Forbidden(tooLong, a.Roles[last].Name, FormatEnd(loses))
		}
	}
	return nil
}
