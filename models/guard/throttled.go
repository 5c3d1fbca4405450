package guard

import (
	"maps"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models/policy"
)

// likeness tells apart the refusals that get a row each. A caller chooses none of it freely.
type likeness struct {
	caller, holder string
	code           policy.Code
	reason, tool   string
	version        int64 // of the workspace, so that the first refusal after a change has its own row
}

// throttledRows remembers the latest row for each kind of repeated refusal.
type throttledRows struct {
	mu    sync.Mutex
	rows  map[likeness]throttledRow
	swept time.Time
}

type throttledRow struct {
	ref string
	at  time.Time
}

// claim returns the ref of the row that stands for this minute, and whether that is the offered one.
func (t *throttledRows) claim(key likeness, ref string, now time.Time) (standing string, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows = map[likeness]throttledRow{}
	}
	if now.Sub(t.swept) >= time.Minute {
		maps.DeleteFunc(t.rows, func(_ likeness, row throttledRow) bool { return now.Sub(row.at) >= time.Minute })
		t.swept = now
	}
	if row, recorded := t.rows[key]; recorded && now.Sub(row.at) < time.Minute {
		return row.ref, false
	}
	t.rows[key] = throttledRow{ref, now}
	return ref, true
}

// release gives up a claim whose row could not be written, so that the next refusal writes one.
func (t *throttledRows) release(key likeness) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.rows, key)
}
