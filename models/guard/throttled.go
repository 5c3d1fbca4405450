package guard

import (
	"maps"
	"sync"
	"time"
)

// throttledRows remembers each user's latest row for a call over the rate.
type throttledRows struct {
	mu   sync.Mutex
	rows map[string]throttledRow
}

type throttledRow struct {
	ref string
	at  time.Time
}

// claim returns the ref of the row that stands for this minute, and whether that is the offered one.
func (t *throttledRows) claim(key, ref string, now time.Time) (standing string, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows = map[string]throttledRow{}
	}
	maps.DeleteFunc(t.rows, func(_ string, row throttledRow) bool { return now.Sub(row.at) >= time.Minute })
	if row, recorded := t.rows[key]; recorded {
		return row.ref, false
	}
	t.rows[key] = throttledRow{ref, now}
	return ref, true
}

// release gives up a claim whose row could not be written, so that the next refusal writes one.
func (t *throttledRows) release(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.rows, key)
}
