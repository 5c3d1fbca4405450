package secrets

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// worthRemembering is the size from which searching again costs more than comparing two maskers.
const worthRemembering = 16 << 10

// Searched remembers JSON in which a masker found nothing, so that the next one need not look for the same secrets.
// A result is masked for its caller, and then for the trail. The zero value remembers nothing.
type Searched struct {
	value  jsontext.Value
	masker Masker
}

// Search is JSON that also returns what is worth remembering.
func (m Masker) Search(value jsontext.Value) (masked jsontext.Value, _ Searched) {
	masked = m.JSON(value)
	if len(value) < worthRemembering || !bytes.Equal(masked, value) {
		return masked, Searched{}
	}
	return masked, Searched{value, m}
}

// JSONAfter returns what JSON does.
func (m Masker) JSONAfter(earlier Searched, value jsontext.Value) jsontext.Value {
	if len(earlier.masker) == 0 || !bytes.Equal(value, earlier.value) {
		return m.JSON(value)
	}
	absent := make(map[[sha256.Size]byte]bool, len(earlier.masker))
	for _, f := range earlier.masker {
		absent[f.Sum] = true
	}
	others := slices.DeleteFunc(slices.Clone(m), func(f Fingerprint) bool { return absent[f.Sum] })
	if bytes.Equal(others.JSON(value), value) {
		return value
	}
	return m.JSON(value) // a mark may complete one of the absent
}
