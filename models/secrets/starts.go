package secrets

import "math/bits"

const (
	startLength = 4
	startGroups = 64 / startLength
)

// starts finds where one of a fixed set of words may begin, by their first four bytes (the shift-or algorithm).
// Words are kept in groups, within which their letters mix. A byte's entry has a bit for each place and group,
// which is 0 if a word of that group has that byte there.
type starts [256]uint64

// anyByte stands in a word for any byte, and anyDigit for any digit.
const anyByte, anyDigit = '*', '#'

// newStarts puts the words that begin alike in one group. To save groups, the rare beginnings share one.
func newStarts(words []string) *starts {
	s := new(starts)
	for c := range s {
		s[c] = ^uint64(0)
	}
	groups := map[byte]int{}
	for _, word := range words {
		kind := word[0]
		switch {
		case isUpper(kind) || kind == '.':
			kind = 'A'
		case isDigit(kind):
			kind = anyDigit
		}
		if _, known := groups[kind]; !known {
			groups[kind] = len(groups) % startGroups
		}
		s.add(word, groups[kind])
	}
	return s
}

func (s *starts) add(word string, group int) {
	for place := range startLength {
		wanted := byte(anyByte)
		if place < len(word) {
			wanted = word[place]
		}
		for c := range s {
			if wanted == anyByte || wanted == byte(c) || wanted == anyDigit && isDigit(byte(c)) {
				s[c] &^= 1 << (place*startGroups + group)
			}
		}
	}
}

// next returns the first such place from this one on, or else -1. It may return any of the text's last places.
func (s *starts) next(text []byte, from int) int {
	const whole = 64 - startGroups // where the bits are of the words that have all their bytes
	state, at := ^uint64(0), from
	for ; at < len(text)-4; at += 4 {
		b := text[at : at+4 : at+4]
		first, third := s[b[0]], s[b[2]]
		after1 := state<<startGroups | first
		after2 := state<<(2*startGroups) | (first<<startGroups | s[b[1]])
		after3 := after2<<startGroups | third
		state = after2<<(2*startGroups) | (third<<startGroups | s[b[3]])
		if ^(after1&after2&after3&state)>>whole != 0 {
			ends := ^(after1>>whole | after2>>whole<<startGroups | after3>>whole<<(2*startGroups) | state>>whole<<whole)
			return at + bits.TrailingZeros64(ends)/startGroups - (startLength - 1)
		}
	}
	if at = max(from, at-(startLength-1)); at < len(text) {
		return at
	}
	return -1
}
