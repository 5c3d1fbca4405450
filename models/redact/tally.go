package redact

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"unicode"

	"github.com/behalf-gateway/behalf/models"
)

// Tally counts the distinct values that were hidden, by kind. It holds only their hashes.
// Its zero value is ready, and it is safe for concurrent use.
type Tally struct {
	mu   sync.Mutex
	seen [len(kinds)]map[uint64]struct{}
}

var tallySeed = maphash.MakeSeed()

func (t *Tally) add(k kind, value []byte) {
	if t == nil {
		return
	}
	switch k {
	case card, iban:
		value = bytes.Map(withoutGrouping, value)
	case email:
		value = bytes.Replace(bytes.ToLower(value), []byte("%40"), []byte("@"), 1)
	}
	hash := maphash.Bytes(tallySeed, value)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen[k] == nil {
		t.seen[k] = map[uint64]struct{}{}
	}
	t.seen[k][hash] = struct{}{}
}

func withoutGrouping(r rune) rune {
	if r == '-' || unicode.IsSpace(r) {
		return -1
	}
	return unicode.ToUpper(r)
}

// Counts returns the counts under credential, card, iban, email and pattern, or nil if nothing was hidden.
func (t *Tally) Counts() (counts map[string]int) {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for k, values := range t.seen {
		if len(values) == 0 {
			continue
		}
		if counts == nil {
			counts = map[string]int{}
		}
		counts[kinds[k].name] = len(values)
	}
	return counts
}

// String is Describe of the counts.
func (t *Tally) String() string { return Describe(t.Counts()) }

// Describe puts counts in words, the largest first: "2 email addresses and 1 card number". It is "" for none.
func Describe(counts map[string]int) string {
	byCount := kinds
	slices.SortStableFunc(byCount[:], func(a, b kindWords) int { return counts[b.name] - counts[a.name] })
	var parts []string
	for _, kind := range byCount {
		if count := counts[kind.name]; count == 1 {
			parts = append(parts, "1 "+kind.noun)
		} else if count > 1 {
			parts = append(parts, fmt.Sprintf("%d %s", count, kind.plural))
		}
	}
	return models.JoinWords(parts)
}
