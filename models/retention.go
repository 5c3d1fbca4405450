package models

import (
	"cmp"
	"context"
	"strings"
	"time"
)

// Keep is how long something is kept.
type Keep time.Duration

const (
	// Forever is the Keep of what is never purged.
	Forever Keep = 0
	// minKeep outlasts everything that reads the trail to decide a call: previews, cards and a grant's untrusted reads.
	minKeep             = 24 * time.Hour
	defaultKeepPayloads = Keep(30 * 24 * time.Hour)
)

// String writes it as SetRetention reads it.
func (k Keep) String() string {
	if k == Forever {
		return "forever"
	}
	return FormatDuration(time.Duration(k))
}

// IsShorterThan reports whether k keeps less than the other.
func (k Keep) IsShorterThan(other Keep) bool { return k != Forever && (other == Forever || k < other) }

// Cutoff is the moment before which nothing is kept. It is zero for Forever.
func (k Keep) Cutoff(now time.Time) time.Time {
	if k == Forever {
		return time.Time{}
	}
	return now.UTC().Add(-max(time.Duration(k), minKeep))
}

func parseKeep(field, text string, old Keep) (Keep, error) {
	switch text = strings.ToLower(strings.TrimSpace(text)); text {
	case "":
		return old, nil
	case Forever.String():
		return Forever, nil
	}
	length, err := ParseDuration(text)
	if err != nil || length < minKeep {
		return old, Invalid(field, "%s must be forever, or a day or more such as 30d, not %q", field, Clip(text, 40))
	}
	return Keep(length), nil
}

// Retention describes how long the workspace keeps its trail.
func (w *Workspace) Retention() Fields {
	return Fields{"rows": w.KeepRows.String(), "payloads": w.KeepPayloads.String()}
}

// PayloadCutoff is the moment before which no payload is kept, by either limit. It is zero if all are.
func (w *Workspace) PayloadCutoff(now time.Time) time.Time {
	rows, payloads := w.KeepRows.Cutoff(now), w.KeepPayloads.Cutoff(now)
	if rows.After(payloads) {
		return rows
	}
	return payloads
}

// SetRetention sets how long rows and their payloads are kept. An empty text leaves that one as it is.
func (c *Change) SetRetention(ctx context.Context, rows, payloads string) error {
	w, before := c.Workspace, c.Workspace.Retention()
	keepRows, rowsErr := parseKeep("rows", rows, w.KeepRows)
	keepPayloads, payloadsErr := parseKeep("payloads", payloads, w.KeepPayloads)
	if err := cmp.Or(c.Actor.Require(SettingsManage), rowsErr, payloadsErr); err != nil || keepRows == w.KeepRows && keepPayloads == w.KeepPayloads {
		return err
	}
	w.KeepRows, w.KeepPayloads = keepRows, keepPayloads
	return c.saveWorkspace(ctx, "workspace.retention", before, w.Retention())
}
