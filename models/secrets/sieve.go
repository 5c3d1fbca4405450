package secrets

import (
	"bytes"
	"slices"
)

// Below these, a pass for each secret costs less than making a sieve.
const (
	fewSecrets = 2
	// littleWork is the number of secrets times the bytes to search.
	littleWork = 16 << 10
)

// sieve finds, in one pass over a text, which of a masker's secrets may be in it. Only those get a pass of their own.
// It serves one goroutine.
type sieve struct {
	masker Masker
	// unsieved is the secrets that always get their pass, by their places in the masker.
	unsieved []int
	// tails is nil if that is all of them.
	tails *tailIndex
	// suspects is the secrets whose pass over the present text is yet to come, in the masker's order.
	suspects []int
}

// tailIndex finds secrets by their last three bytes.
type tailIndex struct {
	trigrams
	// first leads to the entries whose tails and endings share a slot. As next does, it counts from 1.
	first [1 << endingBits]int32
	// hasUnsampled is true if some fingerprints have no sample. They stand under the ending 0.
	hasUnsampled bool
	entries      []tailEntry
}

type tailEntry struct {
	tail   uint32
	next   int32
	secret int
}

func (x *tailIndex) firstOf(tail, ending uint32) *int32 {
	return &x.first[(slotOf(tail)+ending)%uint32(len(x.first))]
}

// newSieve takes the number of bytes that will be searched.
func newSieve(m Masker, size int) *sieve {
	s := &sieve{masker: m}
	isWorthIt := len(m) > fewSecrets && len(m)*size > littleWork
	for secret := range m {
		// A secret that is kept whole was chosen by a caller, who could make every place look like it.
		if !isWorthIt || len(m[secret].Tail) != tailLength {
			s.unsieved = append(s.unsieved, secret)
			continue
		}
		if s.tails == nil {
			s.tails = &tailIndex{entries: make([]tailEntry, 0, len(m))}
		}
		s.tails.insert(secret, &m[secret])
	}
	return s
}

func (x *tailIndex) insert(secret int, f *Fingerprint) {
	x.add(f.Tail)
	x.hasUnsampled = x.hasUnsampled || f.Sample == 0
	tail := trigramAt(f.Tail, 0)
	first := x.firstOf(tail, f.ending())
	x.entries = append(x.entries, tailEntry{tail: tail, next: *first, secret: secret})
	*first = int32(len(x.entries))
}

// suspect adds the secrets that may be in the text, of those that come after a given one.
func (s *sieve) suspect(text []byte, after int) {
	x := s.tails
	if x == nil {
		return
	}
	for at := x.next(text, MinMaskedLength-tailLength); at >= 0; at = x.next(text, at+1) {
		upToTail := text[:at+tailLength]
		s.suspectEnd(upToTail, endingOf(upToTail), after)
		if x.hasUnsampled {
			s.suspectEnd(upToTail, 0, after)
		}
	}
}

// suspectEnd adds those with which the text may end.
func (s *sieve) suspectEnd(text []byte, ending uint32, after int) {
	tail := trigramAt(text, len(text)-tailLength)
	for next := *s.tails.firstOf(tail, ending); next > 0; {
		entry := &s.tails.entries[next-1]
		next = entry.next
		if entry.tail != tail || entry.secret <= after {
			continue
		}
		if f := &s.masker[entry.secret]; f.Length <= len(text) && f.mayBe(text[len(text)-f.Length:]) {
			s.addSuspect(entry.secret)
		}
	}
}

func (s *sieve) addSuspect(secret int) {
	if at, known := slices.BinarySearch(s.suspects, secret); !known {
		s.suspects = slices.Insert(s.suspects, at, secret)
	}
}

// each gives every secret that may be in the text its turn, longest first. change returns the text with a mark
// in place of each span that it was given.
func (s *sieve) each(text []byte, change func(text []byte, found []span) (changed []byte, markLength int)) []byte {
	s.suspects = append(s.suspects[:0], s.unsieved...)
	s.suspect(text, -1)
	var changed []byte
	for turn := 0; turn < len(s.suspects); turn++ {
		secret := s.suspects[turn]
		f := &s.masker[secret]
		if f.index(text) < 0 {
			continue
		}
		found := slices.Collect(f.spans(text))
		var markLength int
		changed, markLength = change(text, found)
		text = changed
		// A mark and what stands beside it may spell a later secret, which is no longer than this one.
		for i, place := range found {
			mark := place.start + i*(markLength-f.Length)
			s.suspect(text[max(0, mark-f.Length):min(len(text), mark+markLength+f.Length)], secret)
		}
	}
	return changed
}

// mask returns nil if the text holds no secret.
func (s *sieve) mask(text []byte) []byte {
	return s.each(text, func(text []byte, found []span) ([]byte, int) {
		return replaceSpans(text, slices.Values(found), Masked), len(Masked)
	})
}

// overwrite masks a binary file in place, so that its offsets hold. Like mask, it returns nil if nothing changes.
func (s *sieve) overwrite(data []byte) []byte {
	return s.each(data, func(data []byte, found []span) ([]byte, int) {
		stars := bytes.Repeat([]byte("*"), found[0].end-found[0].start)
		for _, place := range found {
			copy(data[place.start:], stars)
		}
		return data, len(stars)
	})
}
