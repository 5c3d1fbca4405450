package webtest

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// T is what the assertions need of a test. Property tests supply it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Skipf(format string, args ...any)
}

const shownLength = 3000

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Equal fails the test unless got is want.
func Equal[V comparable](t T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %s, want %s", what, models.Clip(fmt.Sprint(got), shownLength), models.Clip(fmt.Sprint(want), shownLength))
	}
}

// Contains fails the test unless text holds every part.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, models.Clip(text, shownLength))
		}
	}
}

// Lacks fails the test if text holds any of the parts.
func Lacks(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q should not be in:\n%s", part, models.Clip(text[max(0, at-200):], shownLength))
		}
	}
}

// Eventually waits for a condition. The deadline only catches a hang; it measures nothing.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(60 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Missing skips a test that needs an outside program. In CI it fails instead.
func Missing(t T, program string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", program)
	}
	t.Skipf("this test needs %s", program)
}
