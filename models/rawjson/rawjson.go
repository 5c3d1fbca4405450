// Package rawjson checks and edits JSON without decoding it, so that numbers keep
// their digits and what was checked is what runs.
package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient reads JSON that Check would refuse, so that a refusal can still name its caller and tool.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Check refuses JSON that two programs could read differently: repeated keys, keys
// that differ only in case, and text that is not Unicode.
func Check(value jsontext.Value) error {
	decoder := read(value, jsontext.AllowDuplicateNames(true))
	defer decoder.release()
	objects := make([]Keys, 0, 2)
	for {
		kind, length := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return Explain(err)
		case token.Kind() == '{':
			objects = append(objects, Keys{})
		case token.Kind() == '}':
			objects = objects[:len(objects)-1]
		case token.Kind() == '0' && isOutsized(token.String()):
			return fmt.Errorf("a number has more than %d digits or an exponent over 999", maxDigits)
		case kind == '{' && length%2 == 0:
			if err := objects[len(objects)-1].Add(token.String()); err != nil {
				return err
			}
		}
	}
}

const maxDigits = 1000

// isOutsized spots numbers that would take a validator seconds to expand.
func isOutsized(number string) bool {
	exponent := strings.IndexAny(number, "eE")
	return len(number) > maxDigits || exponent >= 0 && len(strings.TrimLeft(number[exponent+1:], "+-0")) > 3
}

// FitsFloats reports whether every number in well-formed JSON is within the range of a float64.
func FitsFloats(value jsontext.Value) bool {
	if len(value) == 0 {
		return true
	}
	decoder := read(value, Lenient)
	defer decoder.release()
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return errors.Is(err, io.EOF)
		}
		if token.Kind() != '0' {
			continue
		}
		if _, err := strconv.ParseFloat(token.String(), 64); err != nil {
			return false
		}
	}
}

// Keys collects the keys of one object. Most have few, which need no map.
type Keys struct {
	few   [6]foldedKey
	count int
	more  map[string]string // by their folded form
	// rest holds only hashes, of the keys past maxSpelledKeys. Of the most that fit a request,
	// two share one about once in a hundred million calls, which refuses that call.
	rest map[uint64]struct{}
}

const maxSpelledKeys = 1000

var keySeed = maphash.MakeSeed()

type foldedKey struct{ folded, key string }

// Add refuses a key that repeats an earlier one, in any case.
func (k *Keys) Add(key string) error {
	folded := Fold(key)
	earlier, seen := k.more[folded]
	for _, known := range k.few[:k.count] {
		if known.folded == folded {
			earlier, seen = known.key, true
		}
	}
	switch {
	case !seen && k.count < len(k.few):
		k.few[k.count] = foldedKey{folded, key}
		k.count++
		return nil
	case !seen && len(k.more) == maxSpelledKeys:
		return k.addHash(folded, key)
	case !seen:
		if k.more == nil {
			k.more = map[string]string{}
		}
		k.more[folded] = key
		return nil
	case earlier == key:
		return fmt.Errorf("duplicate key %.80q", key)
	default:
		return fmt.Errorf("duplicate keys %.80q and %.80q differ only in case", earlier, key)
	}
}

func (k *Keys) addHash(folded, key string) error {
	hash := maphash.String(keySeed, folded)
	if _, seen := k.rest[hash]; seen {
		return fmt.Errorf("duplicate key %.80q, in this or another case", key)
	}
	if k.rest == nil {
		k.rest = map[uint64]struct{}{}
	}
	k.rest[hash] = struct{}{}
	return nil
}

// Fold maps keys that a case-blind decoder would confuse to one spelling.
func Fold(key string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, key)
}

// CheckSyntax refuses what is not exactly one JSON value, or nests deeper than maxDepth.
func CheckSyntax(value []byte, maxDepth int) error {
	decoder := read(value, Lenient)
	defer decoder.release()
	for {
		if _, err := decoder.ReadToken(); err != nil {
			return Explain(err)
		}
		if decoder.StackDepth() > maxDepth {
			return fmt.Errorf("%w of %d levels", ErrTooDeep, maxDepth)
		}
		if decoder.StackDepth() > 0 {
			continue
		}
		if len(bytes.TrimLeft(decoder.UnreadBuffer(), " \t\r\n")) > 0 {
			return fmt.Errorf("malformed JSON: more text follows the value at byte %d", decoder.InputOffset())
		}
		return nil
	}
}

// ErrTooDeep marks a refusal for depth rather than syntax.
var ErrTooDeep = errors.New("the JSON nests deeper than the depth limit")

// Explain rewords a decoder's error for the person who sent the JSON.
func Explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("malformed JSON: %w at byte %d", syntax.Err, syntax.ByteOffset)
	}
	if errors.Is(err, io.EOF) {
		return errors.New("malformed JSON: it is empty")
	}
	return fmt.Errorf("malformed JSON: %w", err)
}

// String returns text as a JSON string.
func String(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // bytes that are not UTF-8 become U+FFFD
	return quoted
}

// Must encodes one of Behalf's own values, whose types always have a JSON form.
func Must[T any](value T) jsontext.Value {
	encoded, err := json.Marshal(value, json.Deterministic(true), Lenient)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Plain returns a string's text, and any other value as it is written.
func Plain(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // bytes that are not UTF-8 become U+FFFD
	return string(text)
}

// Names is a set of keys, which match in any case.
type Names map[string]bool

// AnyName is the name that matches every key.
const AnyName = "*"

// Add puts a key into the set.
func (n Names) Add(key string) { n[Fold(key)] = true }

// Has reports whether the key is in the set.
func (n Names) Has(key string) bool { return len(n) > 0 && key != "" && (n[AnyName] || n[Fold(key)]) }
