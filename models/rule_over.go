package models

import (
	"fmt"
	"time"
)

// The bounds of a rule's limit.
const (
	MaxOverCalls = 1_000_000
	MaxOverPer   = 31 * 24 * time.Hour
)

// Over is a rule's limit: the rule matches only past this many of one user's matching calls in any such length of time.
// Its zero value is no limit.
type Over struct {
	Calls int
	Per   time.Duration
}

// ParseOver reads a limit as people write it. Its errors name the fields calls and per.
func ParseOver(calls int, per string) (Over, error) {
	if calls < 1 || calls > MaxOverCalls {
		return Over{}, Invalid("calls", "a limit needs calls: a whole number from 1 to %d", MaxOverCalls)
	}
	length, err := ParseDuration(per)
	if err != nil || length < time.Second || length > MaxOverPer || length%time.Second != 0 {
		const want = "a limit needs per: a length of time in whole seconds from 1s to %s, such as 1m or 24h"
		return Over{}, Invalid("per", want, FormatDuration(MaxOverPer))
	}
	return Over{calls, length}, nil
}

// IsSet reports whether there is a limit.
func (o Over) IsSet() bool { return o != Over{} }

// String is the limit in words, as in "60 calls in 1m".
func (o Over) String() string { return Plural(o.Calls, "call") + " in " + FormatDuration(o.Per) }

// Counter names the count that the rule keeps of one user's calls.
func (r *Rule) Counter(userID string) string { return r.CountID + " " + userID }

// WaitSeconds rounds a wait up, so that whoever waits as told does not come back early.
func WaitSeconds(wait time.Duration) int { return int((wait + time.Second - 1) / time.Second) }

// WaitWords is a wait in words, rounded up.
func WaitWords(wait time.Duration) string {
	seconds := WaitSeconds(wait)
	minutes := (seconds + 59) / 60
	switch {
	case seconds <= 120:
		return Plural(seconds, "second")
	case minutes <= 120:
		return Plural(minutes, "minute")
	case minutes%60 == 0:
		return Plural(minutes/60, "hour")
	}
	return fmt.Sprintf("%s and %s", Plural(minutes/60, "hour"), Plural(minutes%60, "minute"))
}
