package yamldoc

import (
	"fmt"
	"strings"
)

// A parsed value takes some hundred bytes however short its text, so it is values that are bounded.
const (
	// bytesPerValue is below what real documents have, even those without descriptions.
	bytesPerValue = 7
	alwaysAllowed = 200_000
	neverExceeded = 2_500_000
)

// MaxValues is how many values a document of this many bytes may hold.
func MaxValues(size int) int { return min(max(size/bytesPerValue, alwaysAllowed), neverExceeded) }

// CheckValues refuses a document of this many bytes that holds too many values.
func CheckValues(values, size int) error {
	if limit := MaxValues(size); values > limit {
		return fmt.Errorf("it holds up to %d values, and a file of its size may hold %d: leave out its longest lists", values, limit)
	}
	return nil
}

// estimateValues counts the keys, values and comments that the punctuation of a text could introduce.
// The parser cannot be stopped halfway, so this is asked first. Punctuation inside a text counts too.
func estimateValues(text []byte) (values int) {
	// An entry of [ ] or { } is counted as a key and its value, which its colon must not count again.
	counted := false
	for i, char := range text {
		if strings.IndexByte(",[{?:-#\n", char) < 0 {
			continue
		}
		before, after := byteAt(text, i-1), byteAt(text, i+1)
		switch {
		case char == ',' || char == '{' || char == '?' && !isWord(before):
			values += 2
			counted = true
		case char == ':' && isWord(before) && (isWord(after) || after == '/'): // a time, or an address
		case char == ':' && counted:
			values++
			counted = false
		case char == ':':
			values += 2
		case char == '[' || char == '-' && !isWord(after) || char == '#' && after != '/':
			values++
			counted = false
		case char == '\n':
			counted = false
		}
	}
	return values
}

func byteAt(text []byte, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func isWord(char byte) bool {
	return 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' || '0' <= char && char <= '9'
}
