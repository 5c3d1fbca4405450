package rawjson

import (
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// Span is where a value lies in a text. It is a third the size of a slice, for lists of millions.
type Span struct{ start, end uint32 }

// In returns the value, which shares the text.
func (s Span) In(text jsontext.Value) jsontext.Value { return text[s.start:s.end:s.end] }

// Spans yields an array's items, or an object's values with their keys, up to any fault. It holds none of them.
func Spans(container jsontext.Value) iter.Seq2[string, Span] {
	return func(yield func(string, Span) bool) {
		kind := container.Kind()
		if kind != '{' && kind != '[' {
			return
		}
		containerEnd(container, skipSpace(container, 0), 0, nil, func(quoted []byte, at int) int {
			var key string
			if quoted != nil {
				key = nameOf(quoted)
			}
			end := valueEnd(container, at, 1)
			if end == malformed || !yield(key, Span{uint32(at), uint32(end)}) {
				return malformed
			}
			return end
		})
	}
}

// Children is Spans with the values themselves.
func Children(container jsontext.Value) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		for key, span := range Spans(container) {
			if !yield(key, span.In(container)) {
				return
			}
		}
	}
}

// Length is the number of an array's items or an object's members.
func Length(container jsontext.Value) (length int) {
	for range Spans(container) {
		length++
	}
	return length
}

// ListLengths returns the length of an array, or of each array among an object's members, in one pass.
// It returns nil for anything else, and for what is malformed.
func ListLengths(value jsontext.Value) (lengths []int) {
	listEnd := func(at, depth int) int {
		if byteAt(value, at) != '[' {
			return valueEnd(value, at, depth)
		}
		lengths = append(lengths, 0)
		return containerEnd(value, at, depth, nil, func(_ []byte, at int) int {
			lengths[len(lengths)-1]++
			return valueEnd(value, at, depth+1)
		})
	}
	var end int
	if start := skipSpace(value, 0); byteAt(value, start) == '{' {
		end = containerEnd(value, start, 0, nil, func(_ []byte, at int) int { return listEnd(at, 1) })
	} else {
		end = listEnd(start, 0)
	}
	if end == malformed {
		return nil
	}
	return lengths
}

// CountValues counts a value and all those inside it, up to any fault.
func CountValues(value jsontext.Value) (count int) {
	decoder := read(value, Lenient)
	defer decoder.release()
	for {
		container, length := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		if err != nil {
			return count
		}
		isKey := container == '{' && length%2 == 0
		if !isKey && token.Kind() != ']' {
			count++
		}
	}
}
