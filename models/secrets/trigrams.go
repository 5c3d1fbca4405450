package secrets

import "encoding/binary"

const trigramBits = 16

// trigrams is a set of sequences of three bytes, by their hashes. It may seem to hold a few that were never added.
type trigrams [1 << trigramBits]uint8

// slotOf hashes the low three bytes of a word. The factor ends in a zero byte, which drops the fourth.
func slotOf(word uint32) uint32 { return word * 0x3779b100 >> (32 - trigramBits) }

func trigramAt(text []byte, at int) uint32 {
	return uint32(text[at]) | uint32(text[at+1])<<8 | uint32(text[at+2])<<16
}

func (t *trigrams) add(text []byte) { t[slotOf(trigramAt(text, 0))] = 1 }

func (t *trigrams) holds(trigram uint32) bool { return t[slotOf(trigram)] != 0 }

// next returns the first place from this one on at which one of the set starts, or else -1.
func (t *trigrams) next(text []byte, at int) int {
	if at+3 <= len(text) && t.holds(trigramAt(text, at)) { // as in a row of dashes
		return at
	}
	// Most text has none, and is passed over with one branch for eight places.
	for ; at+11 <= len(text); at += 8 {
		b := (*[11]byte)(text[at:])
		if t.has(b[0:])|t.has(b[1:])|t.has(b[2:])|t.has(b[3:])|t.has(b[4:])|t.has(b[5:])|t.has(b[6:])|t.has(b[7:]) != 0 {
			break
		}
	}
	for ; at+3 <= len(text); at++ {
		if t.holds(trigramAt(text, at)) {
			return at
		}
	}
	return -1
}

func (t *trigrams) has(four []byte) uint8 { return t[slotOf(binary.LittleEndian.Uint32(four))] }
