package secrets

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"iter"
)

// Fingerprint identifies one spelling of a secret.
type Fingerprint struct {
	Length int `json:"length"`
	// Tail is its last bytes, which rule out nearly every position before a hash is needed.
	Tail []byte `json:"tail"`
	// Sample rules out the rest, if the tail is as common as a PEM key's dashes. Earlier releases stored none.
	Sample uint32            `json:"sample,omitzero"`
	Sum    [sha256.Size]byte `json:"sum"`
	// OfShort is true if the secret could be guessed, however long its escapes make this spelling.
	OfShort bool `json:"ofShort,omitzero"`
}

func newFingerprint(spelling []byte, keep int) Fingerprint {
	return Fingerprint{
		Length: len(spelling), Tail: spelling[max(0, len(spelling)-keep):],
		Sample: sampleOf(spelling), Sum: sha256.Sum256(spelling),
	}
}

// A sample holds three hashes, from its highest bit down. Samples are stored, so none of them may change.
const (
	middleBits = 8  // is the quickest to compare
	endingBits = 10 // tells apart the secrets that share a tail, whatever their lengths
	spreadBits = 32 - middleBits - endingBits
)

// sampleOf hashes a few places of a text of at least MinMaskedLength. It is never 0.
func sampleOf(text []byte) uint32 {
	last := len(text) - 4
	spread := mix(mix(mix(mix(0, text), text[last/4:]), text[last*3/4:]), text[last:]) >> (32 - spreadBits)
	return middleOf(text)<<(32-middleBits) | endingOf(text)<<spreadBits | spread | 1
}

// mix adds the first four bytes of a text to a hash, whose high bits are its best.
func mix(hash uint32, text []byte) uint32 {
	return (hash ^ binary.LittleEndian.Uint32(text)) * 0x9e3779b1
}

func middleOf(text []byte) uint32 { return mix(0, text[len(text)/2-2:]) >> (32 - middleBits) }
func endingOf(text []byte) uint32 { return mix(0, text[len(text)-6:]) >> (32 - endingBits) }

func (f *Fingerprint) ending() uint32 { return f.Sample >> spreadBits % (1 << endingBits) }

// mayBe takes a text of the fingerprint's length that ends in its tail.
func (f *Fingerprint) mayBe(text []byte) bool {
	return f.Sample == 0 || f.Sample>>(32-middleBits) == middleOf(text) && f.Sample == sampleOf(text)
}

func (f *Fingerprint) spans(text []byte) iter.Seq[span] {
	return func(yield func(span) bool) {
		for from := 0; ; {
			at := f.index(text[from:])
			if at < 0 || !yield(span{from + at, from + at + f.Length}) {
				return
			}
			from += at + f.Length
		}
	}
}

func (f *Fingerprint) index(text []byte) int {
	head := f.Length - len(f.Tail)
	for at := 0; at+f.Length <= len(text); at++ {
		skip := bytes.Index(text[at+head:], f.Tail)
		if skip < 0 {
			break
		}
		at += skip
		if candidate := text[at : at+f.Length]; head == 0 || f.mayBe(candidate) && sha256.Sum256(candidate) == f.Sum {
			return at
		}
	}
	return -1
}
