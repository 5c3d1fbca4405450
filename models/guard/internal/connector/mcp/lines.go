package mcp

import (
	"bufio"
	"errors"
	"io"
)

// envelopeBytes is the room that a message gets beyond the result limit, so that the limit is on
// the result itself.
const envelopeBytes = 16 << 10

var errTooLarge = errors.New("message too large")

// readLine returns the next line, valid until the next read. A line over limit is not kept:
// it is copied to overflow, or abandoned if that is nil, and the error is errTooLarge.
func readLine(r *bufio.Reader, limit int, overflow *outline) ([]byte, error) {
	var line []byte
	for {
		chunk, err := r.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if len(line)+len(chunk) > limit {
			if overflow != nil {
				overflow.add(line)
				overflow.add(chunk)
				for more {
					chunk, err = r.ReadSlice('\n')
					more = errors.Is(err, bufio.ErrBufferFull)
					overflow.add(chunk)
				}
			}
			return nil, errTooLarge
		}
		if err == nil && line == nil {
			return chunk, nil
		}
		line = append(line, chunk...)
		if errors.Is(err, io.EOF) && len(line) > 0 {
			return line, nil
		}
		if !more {
			return line, err
		}
	}
}

const (
	maxOutline       = 4 << 10
	maxOutlineString = 256
)

// outline reduces a JSON object of any size to its top level, with nested values and long strings
// emptied. That is enough to tell whose answer it was, wherever the id stands.
type outline struct {
	pending     []byte // what comes before the first chunk; it is outlined only if one is added
	text        []byte
	depth       int
	inString    bool
	escaped     bool
	stringStart int
}

func (o *outline) add(chunk []byte) {
	if pending := o.pending; pending != nil {
		o.pending = nil
		o.add(pending)
	}
	for _, c := range chunk {
		if o.inString {
			o.addToString(c)
			continue
		}
		if c == '}' || c == ']' {
			o.depth--
		}
		if o.depth <= 1 && len(o.text) < maxOutline {
			o.text = append(o.text, c)
		}
		switch c {
		case '{', '[':
			o.depth++
		case '"':
			o.inString, o.stringStart = true, len(o.text)
		}
	}
}

func (o *outline) addToString(c byte) {
	o.inString = o.escaped || c != '"'
	o.escaped = !o.escaped && c == '\\'
	if o.depth > 1 || o.stringStart >= maxOutline {
		return
	}
	switch {
	case len(o.text)-o.stringStart < maxOutlineString:
		o.text = append(o.text, c)
	case !o.inString:
		o.text = append(o.text[:o.stringStart], '"')
	}
}

// message returns the outlined message, marked as unreadable, or nil if it was not one.
func (o *outline) message(why *failure) *message {
	m, err := parseMessage(o.text)
	if err != nil {
		return nil
	}
	m.unreadable = why
	return m
}
