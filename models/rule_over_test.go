package models

import (
	"testing"
	"time"
)

func TestAWaitIsRoundedUp(t *testing.T) {
	for wait, want := range map[time.Duration]string{
		time.Millisecond: "1 second", 59*time.Second + 1: "60 seconds", 121 * time.Second: "3 minutes",
		3 * time.Hour: "3 hours", 3*time.Hour + time.Second: "3 hours and 1 minute",
	} {
		if got := WaitWords(wait); got != want {
			t.Errorf("%s is %q, want %q", wait, got, want)
		}
	}
}
