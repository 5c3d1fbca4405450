package webtest

import (
	"strings"
	"sync"
	"testing"
)

// core holds the names of the tests that have called Core.
var core sync.Map

// Core keeps a top-level test, with its subtests, in `go test -short`. That skips every other test that needs storage
// or an app, so a new test slows the short run only on purpose.
func Core(t *testing.T) { core.Store(t.Name(), true) }

func skipUnlessCore(t testing.TB) {
	t.Helper()
	topLevel, _, _ := strings.Cut(t.Name(), "/")
	if _, isCore := core.Load(topLevel); testing.Short() && !isCore {
		t.Skip("-short runs only the flows that call webtest.Core")
	}
}
