package dbtest

import (
	"slices"
	"strings"
	"testing"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Equal fails the test unless got is want.
func Equal[V comparable](t testing.TB, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Unchanged fails the test if fn changes any row.
func (w *Workspace) Unchanged(what string, fn func()) {
	w.T.Helper()
	before := strings.Split(w.Dump(), "\n")
	fn()
	after := strings.Split(w.Dump(), "\n")
	if !slices.Equal(before, after) {
		w.T.Errorf("%s changed rows:\n- %s\n+ %s", what, onlyIn(before, after), onlyIn(after, before))
	}
}

func onlyIn(rows, others []string) string {
	isShared := func(row string) bool { return slices.Contains(others, row) }
	return strings.Join(slices.DeleteFunc(slices.Clone(rows), isShared), "\n  ")
}
