package models

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	const refused = 0
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "2h30m": 150 * time.Minute, "7d": 7 * 24 * time.Hour, "500ms": 500 * time.Millisecond,
		"2 hours": 2 * time.Hour, " 1 minute ": time.Minute, "1h 30m": 90 * time.Minute, "1 hour 5 min": 65 * time.Minute,
		"1 day": 24 * time.Hour, "45 seconds": 45 * time.Second,
		"1 5m": refused, "1 month": refused, "2": refused, "0s": refused, "-1h": refused, "soon": refused, "": refused,
	} {
		if got, err := ParseDuration(text); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
}
