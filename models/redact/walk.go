package redact

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// maxDepth is how deep objects and arrays are read.
const maxDepth = 1000

// walker reads JSON once, and copies it only from its first change on.
type walker struct {
	pass
	decoder *jsontext.Decoder
	source  []byte
	out     []byte
	copied  int
}

// label is what its key says of a value. An array's items share it.
type label struct {
	// secret also holds for all that lies inside the value.
	secret bool
	id     bool
}

func newDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), rawjson.Lenient)
}

// holdsJSON reports whether a text is one or more objects or arrays, or a string.
// It also holds for a text that nests too deep to tell.
func holdsJSON(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	if byteAt(text, 0) == '"' {
		return jsontext.Value(text).IsValid(rawjson.Lenient)
	}
	if !isOneOf(byteAt(text, 0), "{[") || maskLength(text) > 0 {
		return false
	}
	decoder := newDecoder(text)
	for decoder.StackDepth() <= maxDepth {
		depth := decoder.StackDepth()
		if _, err := decoder.ReadToken(); err != nil {
			return errors.Is(err, io.EOF)
		}
		if depth == 0 && decoder.StackDepth() == 0 {
			return false // bare numbers in a row may be one card's
		}
	}
	return true
}

// walk redacts each value in the source, and returns nil if there is nothing to hide.
func (p pass) walk(source []byte, of *shape) ([]byte, error) {
	w := walker{pass: p, decoder: newDecoder(source), source: source}
	for end := len(bytes.TrimRight(source, " \t\r\n")); w.offset() < end; {
		if err := w.value(of, label{}); err != nil {
			return nil, err
		}
	}
	if w.out == nil {
		return nil, nil
	}
	return append(w.out, source[w.copied:]...), nil
}

func (w *walker) offset() int { return int(w.decoder.InputOffset()) }

// put writes text as a string in place of the token that was just read. A nil text changes nothing.
func (w *walker) put(token jsontext.Value, text []byte) {
	if text == nil {
		return
	}
	if w.out == nil {
		w.out = make([]byte, 0, len(w.source)+len(text))
	}
	w.out = append(w.out, w.source[w.copied:w.offset()-len(token)]...)
	w.out, _ = jsontext.AppendQuote(w.out, text) // bytes that are not UTF-8 become U+FFFD
	w.copied = w.offset()
}

// value reads the next value. A nil shape is that of plain data.
func (w *walker) value(of *shape, under label) error {
	if w.decoder.StackDepth() < maxDepth {
		switch w.decoder.PeekKind() {
		case '{':
			return w.object(of, under)
		case '[':
			return w.array(of, under)
		}
	}
	token, err := w.decoder.ReadValue()
	if err != nil {
		return err
	}
	switch kind := token.Kind(); {
	case kind == '{' || kind == '[':
		w.put(token, []byte(w.hideWhole(token)))
	case of == fixed:
	case kind == '"':
		w.put(token, w.scalar(secrets.Unquote(token), under))
	case kind == '0':
		// A card number that has been through a float ends in ".0".
		w.put(token, w.scalar(bytes.TrimSuffix(token, []byte(".0")), under))
	}
	return nil
}

func (w *walker) array(of *shape, under label) error {
	if _, err := w.decoder.ReadToken(); err != nil {
		return err
	}
	for w.decoder.PeekKind() != ']' {
		if err := w.value(of, under); err != nil {
			return err
		}
	}
	_, err := w.decoder.ReadToken()
	return err
}

// scalar redacts a string's text or a number's digits.
func (p pass) scalar(text []byte, under label) []byte {
	if under.secret && maskLength(text) != len(text) && !secrets.IsPlaceholder(string(text)) {
		p.found.add(credential, text)
		return []byte(credential.mask())
	}
	if under.id && len(bytes.Trim(text, "0123456789")) == 0 {
		// An id is no card number. Of the other kinds, only a pattern can match digits alone.
		patterns := p.finders
		for len(patterns) > 0 && patterns[0].kind != pattern {
			patterns = patterns[1:]
		}
		if withoutCards := (pass{Set: &Set{patterns}}); len(withoutCards.matches(text)) == 0 {
			return nil
		}
	}
	plain, file := p.text(text), p.encodedText(text)
	switch {
	case file == nil:
		return plain
	case plain != nil || p.text(file) != nil:
		return []byte(p.hideWhole(text)) // it matches both as it stands and decoded
	}
	return file
}
