package models

import (
	"testing"
	"time"
)

var (
	noon    = time.Date(2030, 1, 15, 12, 0, 0, 0, time.UTC)
	evening = noon.Add(6 * time.Hour)
	never   time.Time
)

func TestParseEnd(t *testing.T) {
	for text, want := range map[string]time.Time{
		"2030-01-15T18:00:00Z": evening, "2030-01-15T19:00+01:00": evening, "2030-01-15 13:00:00-05:00": evening,
		"2030-01-15T18:00:00.9Z": evening,
		"2030-01-15":             never, "2030-01-15T18:00:00": never, "2h": never, "0001-01-01T00:00:00Z": never, "2030-02-30T18:00:00Z": never,
	} {
		if got, err := ParseEnd("until", text); !got.Equal(want) || (err != nil) != want.IsZero() {
			t.Errorf("%s: got %v and %v, want %v", text, got, err, want)
		}
	}
}

func TestHowLongALevelIsHeld(t *testing.T) {
	actor := Actor{UserID: "ana", Roles: []*Role{{ID: "ops"}, {ID: "dev"}}, RoleEnds: map[string]time.Time{"ops": noon}}
	entry := func(subject string, level Level, end time.Time) *AccessEntry {
		return &AccessEntry{SubjectID: subject, Level: level, EndsAt: end}
	}
	for name, test := range map[string]struct {
		list AccessList
		end  time.Time
		held bool
	}{
		"someone else's":           {AccessList{entry("bo", LevelOwn, never)}, never, false},
		"too low":                  {AccessList{entry("ana", LevelView, never)}, never, false},
		"standing":                 {AccessList{entry("dev", LevelOwn, never)}, never, true},
		"above a standing one":     {AccessList{entry("ana", LevelView, never), entry("ana", LevelEdit, noon)}, noon, true},
		"the later of two":         {AccessList{entry("ana", LevelOwn, noon), entry("dev", LevelEdit, evening)}, evening, true},
		"beside a standing one":    {AccessList{entry("dev", LevelEdit, never), entry("ana", LevelOwn, noon)}, never, true},
		"through a role that ends": {AccessList{entry("ops", LevelEdit, evening)}, noon, true},
	} {
		if end, held := test.list.HeldUntil(actor, LevelEdit); !end.Equal(test.end) || held != test.held {
			t.Errorf("%s: got %v and %t", name, end, held)
		}
	}
}

func TestWhatFollowsAnEnd(t *testing.T) {
	const refused = "refused"
	for _, test := range []struct {
		line          AccessLine
		earlier, want Level
	}{
		{AccessLine{Level: LevelEdit}, LevelView, LevelNone},
		{AccessLine{LevelEdit, noon, nil}, LevelView, LevelView},
		{AccessLine{LevelEdit, noon, nil}, LevelEdit, LevelNone},
		{AccessLine{LevelView, noon, nil}, LevelOwn, LevelNone},
		{AccessLine{LevelEdit, noon, new(LevelNone)}, LevelView, LevelNone},
		{AccessLine{LevelOwn, noon, new(LevelEdit)}, LevelNone, LevelEdit},
		{AccessLine{LevelEdit, noon, new(LevelEdit)}, LevelNone, refused},
		{AccessLine{LevelEdit, noon, new(Level("read"))}, LevelNone, refused},
		{AccessLine{LevelEdit, never, new(LevelView)}, LevelNone, refused},
	} {
		got, err := test.line.after(test.earlier)
		if err != nil {
			got = refused
		}
		if got != test.want {
			t.Errorf("%s after %q: got %q, want %q", test.line, test.earlier, got, test.want)
		}
	}
}
