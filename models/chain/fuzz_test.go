package chain

import (
	"slices"
	"testing"
)

// Whoever tampers with a seal chooses these bytes, and Verify must live to say so.
func FuzzEntriesReadBackAsTheyWerePacked(f *testing.F) {
	whole := pack([]entry{{id: 1, ref: "a", row: digest{1}, payload: digest{2}}, {id: 300, ref: "bc", running: true}})
	f.Add(whole)
	f.Add(whole[:20])
	f.Add([]byte("\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, packed []byte) {
		if entries := unpack(packed); !slices.Equal(unpack(pack(entries)), entries) {
			t.Fatalf("%x holds %v, which reads back as %v", packed, entries, unpack(pack(entries)))
		}
	})
}
