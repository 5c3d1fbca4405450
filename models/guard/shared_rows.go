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
	isConnecting   bool
	version        int64 // of the workspace, so that the first refusal after a change has its own row
}

// sharedRows remembers the latest row for each kind of repeated refusal.
type sharedRows struct {
	mu    sync.Mutex
	rows  map[likeness]standingRow
	swept time.Time
}

type standingRow struct {
	ref string
	at  time.Time
}

// claim returns the ref of the row that stands for this minute, and whether that is the offered one.
func (s *sharedRows) claim(key likeness, ref string, now time.Time) (standing string, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rows == nil {
		s.rows = map[likeness]standingRow{}
	}
	if now.Sub(s.swept) >= time.Minute {
		maps.DeleteFunc(s.rows, func(_ likeness, row standingRow) bool { return now.Sub(row.at) >= time.Minute })
		s.swept = now
	}
	if row, recorded := s.rows[key]; recorded && now.Sub(row.at) < time.Minute {
		return row.ref, false
	}
	s.rows[key] = standingRow{ref, now}
	return ref, true
}

// release gives up a claim whose row could not be written, so that the next refusal writes one.
func (s *sharedRows) release(key likeness) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.rows, key)
}
