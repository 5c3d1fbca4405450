package secrets

import "iter"

// span is a stretch of text.
type span struct{ start, end int }

func (s span) holds(other span) bool { return s.start <= other.start && other.end <= s.end }

// replaceSpans puts a mark in place of each span, and returns nil if there is none. Spans come by their
// starts, and those that overlap share one mark.
func replaceSpans(text []byte, spans iter.Seq[span], mark string) []byte {
	var out []byte
	copied := 0
	for s := range spans {
		if out == nil {
			out = make([]byte, 0, len(text)+len(mark))
		}
		if s.start >= copied {
			out = append(out, text[copied:s.start]...)
			out = append(out, mark...)
		}
		copied = max(copied, s.end)
	}
	if out == nil {
		return nil
	}
	return append(out, text[copied:]...)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

func isLetter(c byte) bool       { return isLower(c | 0x20) }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

// byteAt is 0 outside the text.
func byteAt[T string | []byte](text T, at int) byte {
	if at < 0 || at >= len(text) {
		return 0
	}
	return text[at]
}

// runEnd is where the bytes from start on stop fitting.
func runEnd(text []byte, start int, fits func(byte) bool) int {
	for start < len(text) && fits(text[start]) {
		start++
	}
	return start
}
