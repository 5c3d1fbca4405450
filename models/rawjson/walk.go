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
		decoder := read(container, Lenient)
		defer decoder.release()
		if _, err := decoder.ReadToken(); err != nil {
			return
		}
		for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
			var key string
			if kind == '{' {
				token, err := decoder.ReadToken()
				if err != nil {
					return
				}
				key = token.String()
			}
			value, err := decoder.ReadValue()
			end := uint32(decoder.InputOffset())
			if err != nil || !yield(key, Span{end - uint32(len(value)), end}) {
				return
			}
		}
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
