package models

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"
)

// refAlphabet leaves out the characters that are confused when read aloud or retyped.
const refAlphabet = "23456789abcdefghjkmnpqrstuvwxyz"

// NewRef returns a short random id that people can read out and search for.
func NewRef() string { return randomText(10) }

// callRefs holds the start that the next calls' refs share.
var callRefs struct {
	sync.Mutex
	start string
	left  int
	until time.Time
}

// NewCallRef is NewRef for a call. Those of a burst begin alike, so that they go into one page of a large
// trail's index, and not into a page each. A collision then fails its call, and stays about as unlikely.
func NewCallRef() string {
	const shared, run, burst = 3, 32, 20 * time.Millisecond
	ref := NewRef()
	callRefs.Lock()
	defer callRefs.Unlock()
	if now := time.Now(); callRefs.left == 0 || now.After(callRefs.until) {
		callRefs.start, callRefs.left, callRefs.until = ref[:shared], run, now.Add(burst)
	}
	callRefs.left--
	return callRefs.start + ref[shared:]
}

// NewID returns a random row id that starts with its kind, such as g_ for a grant.
func NewID(kind string) string { return kind + "_" + randomText(12) }

func randomText(length int) string {
	text := make([]byte, length)
	rand.Read(text)
	for i, b := range text {
		text[i] = refAlphabet[int(b)%len(refAlphabet)]
	}
	return string(text)
}

// Now is the current time at the precision that both databases store.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// Earliest takes a zero time for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Storable returns text that both databases accept: valid UTF-8 without NUL.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// Clip shortens text to at most limit bytes plus an ellipsis, on a character boundary.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Plural writes a count with its regular noun: "1 tool", "2 tools".
func Plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// JoinWords writes "a, b and c".
func JoinWords(parts []string) string {
	last := len(parts) - 1
	if last < 1 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}

// CleanText trims what a person typed into a field and refuses what is too long or cannot be stored.
func CleanText(field, text string, limit int) (string, error) {
	text = strings.TrimSpace(text)
	if Storable(text) != text {
		return "", Invalid(field, "the %s holds a NUL or bytes that are not UTF-8", field)
	}
	if utf8.RuneCountInString(text) > limit {
		return "", Invalid(field, "the %s is longer than %d characters", field, limit)
	}
	return text, nil
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// CheckName vets the name of a workspace, role or connection. Names appear in URLs and queries.
func CheckName(kind, name string) error {
	if !namePattern.MatchString(name) {
		return Invalid("name", "%q is not a valid %s name: use 1 to 40 letters, digits, - or _, starting with a letter or digit", Clip(name, 60), kind)
	}
	return nil
}

// OneOf refuses a value that is not among the allowed ones, and lists those.
func OneOf[T ~string](field string, value T, allowed ...T) error {
	words := make([]string, len(allowed))
	for i, candidate := range allowed {
		if candidate == value {
			return nil
		}
		words[i] = string(candidate)
	}
	return Invalid(field, "%s must be one of %s, not %q", field, strings.Join(words, ", "), Clip(string(value), 60))
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// EscapeLike makes text match itself in a LIKE pattern whose escape is a backslash.
func EscapeLike(text string) string { return likeEscaper.Replace(Storable(text)) }

// Sentence turns an error's text into a sentence. A first word that is a name or an address keeps its case.
func Sentence(text string) string {
	if text == "" {
		return ""
	}
	if first, _, _ := strings.Cut(text, " "); !strings.ContainsAny(first, "@_.:/-\"") && text[0] < utf8.RuneSelf {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

// Digest is the SHA-256 of text, in hex. Tokens are stored only as this.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// IsHidden reports whether a character shows as nothing or as a plain space, or reorders the text around it.
func IsHidden(r rune) bool {
	const blankBraille = 0x2800
	return r != '\n' && r != '\t' && !unicode.IsPrint(r) || r == blankBraille || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// OneLine writes text on one line, with its hidden characters spelled out.
func OneLine(text string) string {
	var line strings.Builder
	for _, r := range text {
		if IsHidden(r) || r == '\n' || r == '\t' {
			fmt.Fprintf(&line, "⟨%U⟩", r)
		} else {
			line.WriteRune(r)
		}
	}
	return line.String()
}

// LooksLikeRef reports whether text has the form of a ref.
func LooksLikeRef(text string) bool {
	return len(text) == len(NewRef()) && strings.Trim(text, refAlphabet) == ""
}
