package rawjson

import "github.com/go-json-experiment/json/jsontext"

// Replace offers every key and value in JSON to fn, outermost first and up to any fault, and puts
// fn's answer in its place unless that is nil. A member's value comes with its key.
// An object or array is offered as its opening bracket alone. Untouched text keeps its bytes.
func Replace(value jsontext.Value, fn func(key string, token jsontext.Value) jsontext.Value) jsontext.Value {
	r := replacer{text: value, fn: fn}
	// A text may hold one value after another, as JSON Lines does.
	for at := 0; at != malformed; {
		at = r.value("", skipSpace(value, at), 0)
	}
	if r.out == nil {
		return value
	}
	return append(r.out, value[r.copied:]...)
}

type replacer struct {
	text   jsontext.Value
	fn     func(string, jsontext.Value) jsontext.Value
	names  keyNames
	out    []byte
	copied int
}

// value offers the value at a place, and all that is inside it, and returns its end.
func (r *replacer) value(key string, at, depth int) int {
	if c := byteAt(r.text, at); c != '{' && c != '[' {
		return r.offer(key, at, valueEnd(r.text, at, depth))
	}
	if replacement := r.fn(key, r.text[at:at+1:at+1]); replacement != nil {
		end := valueEnd(r.text, at, depth)
		if end != malformed {
			r.put(at, end, replacement)
		}
		return end
	}
	return containerEnd(r.text, at, depth, func(at, end int) { r.offer("", at, end) }, func(key []byte, at int) int {
		if key == nil {
			return r.value("", at, depth+1)
		}
		return r.value(r.names.of(key), at, depth+1)
	})
}

func (r *replacer) offer(key string, at, end int) int {
	if end == malformed {
		return malformed
	}
	if replacement := r.fn(key, r.text[at:end:end]); replacement != nil {
		r.put(at, end, replacement)
	}
	return end
}

func (r *replacer) put(at, end int, replacement jsontext.Value) {
	if r.out == nil {
		r.out = make([]byte, 0, len(r.text)-(end-at)+len(replacement))
	}
	r.out = append(append(r.out, r.text[r.copied:at]...), replacement...)
	r.copied = end
}
