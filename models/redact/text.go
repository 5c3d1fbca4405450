package redact

import (
	"bytes"
	"cmp"
	"slices"
)

const (
	// maxRounds bounds how often a text is read. A mask changes what stands beside its neighbours, so that
	// they may match only then. A text that has not settled after this many rounds is hidden whole.
	maxRounds = 6
	// maxStringDepth is how deep JSON inside strings is read.
	maxStringDepth = 8
)

// pass is one value being redacted.
type pass struct {
	*Set
	found *Tally
	// stringDepth is the number of strings inside which the value lies.
	stringDepth int
}

// match is a stretch of text to hide.
type match struct {
	start, end int
	kind       kind
}

// text returns nil if there is nothing to hide.
func (p pass) text(text []byte) (redacted []byte) {
	for range maxRounds {
		if holdsJSON(text) {
			if inner := p.inside(text); inner != nil {
				return inner
			}
			return redacted
		}
		matches := p.matches(text)
		if len(matches) == 0 {
			return redacted
		}
		redacted = replace(text, matches)
		text = redacted
	}
	return []byte(p.hideWhole(text))
}

// inside redacts the JSON that a string holds.
func (p pass) inside(text []byte) []byte {
	if p.stringDepth < maxStringDepth {
		p.stringDepth++
		if redacted, err := p.walk(text, nil); err == nil {
			return redacted
		}
	}
	return []byte(p.hideWhole(text))
}

// hideWhole returns the mask for what cannot be read, and so may hold anything.
func (p pass) hideWhole(value []byte) string {
	first := p.finders[0].kind
	p.found.add(first, value)
	return first.mask()
}

// matches counts and returns what to hide, in order. It overlaps neither itself nor the masks in the text.
func (p pass) matches(text []byte) []match {
	masks := masksIn(text)
	searched := text
	if len(masks) > 0 {
		searched = bytes.Clone(text)
		for _, mask := range masks {
			clear(searched[mask.start:mask.end]) // so that no finder reads a mask's own letters
		}
	}
	var all []match
	for _, finder := range p.finders {
		for _, place := range finder.find(searched) {
			if place.Start < place.End {
				all = append(all, match{place.Start, place.End, finder.kind})
			}
		}
	}
	all = without(merge(all), masks)
	for _, m := range all {
		p.found.add(m.kind, text[m.start:m.end])
	}
	return all
}

// merge joins matches that overlap, under the kind of the first.
func merge(matches []match) []match {
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(a.start-b.start, b.end-a.end, int(a.kind)-int(b.kind))
	})
	merged := matches[:0]
	for _, m := range matches {
		if last := len(merged) - 1; last >= 0 && m.start < merged[last].end {
			merged[last].end = max(merged[last].end, m.end)
		} else {
			merged = append(merged, m)
		}
	}
	return merged
}

// without cuts the masks out of the matches. Both are in order.
func without(matches, masks []match) []match {
	if len(masks) == 0 {
		return matches
	}
	var rest []match
	for _, m := range matches {
		for len(masks) > 0 && masks[0].start < m.end {
			if masks[0].start > m.start {
				rest = append(rest, match{m.start, masks[0].start, m.kind})
			}
			m.start = max(m.start, masks[0].end)
			if masks[0].end > m.end {
				break // the next match may lie in it too
			}
			masks = masks[1:]
		}
		if m.start < m.end {
			rest = append(rest, m)
		}
	}
	return rest
}

func replace(text []byte, matches []match) []byte {
	size := len(text)
	for _, m := range matches {
		size += len(m.kind.mask()) - (m.end - m.start)
	}
	out := make([]byte, 0, size)
	copied := 0
	for _, m := range matches {
		out = append(out, text[copied:m.start]...)
		out = append(out, m.kind.mask()...)
		copied = m.end
	}
	return append(out, text[copied:]...)
}
