package rawjson

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Digest identifies a value whatever its key order and spacing. Numbers count as written.
// It is the SHA-256 of what jsontext's Canonicalize gives, which would take tens of times the value's size to make.
func Digest(value jsontext.Value) string {
	hash := sha256.New()
	canonical := bufio.NewWriterSize(hash, 512)
	if value.IsValid(jsontext.AllowDuplicateNames(true)) && writeCanonical(canonical, bytes.TrimSpace(value)) {
		_ = canonical.Flush() // a hash takes every write
	} else {
		hash.Reset()
		hash.Write(value)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// writeCanonical reports false for a value that repeats a key, and so has no canonical form.
func writeCanonical(out *bufio.Writer, value jsontext.Value) bool {
	switch value.Kind() {
	case '{':
		return writeObject(out, value)
	case '[':
		_ = out.WriteByte('[')
		separator := ""
		for _, item := range Children(value) {
			_, _ = out.WriteString(separator)
			separator = ","
			if !writeCanonical(out, item) {
				return false
			}
		}
		_ = out.WriteByte(']')
		return true
	case '"':
		if bytes.IndexByte(value, '\\') >= 0 {
			value = String(Plain(value))
		}
	}
	_, _ = out.Write(value)
	return true
}

func writeObject(out *bufio.Writer, object jsontext.Value) bool {
	type member struct {
		key   string
		value Span
	}
	members := make([]member, 0, Length(object))
	for key, span := range Spans(object) {
		members = append(members, member{key, span})
	}
	slices.SortFunc(members, func(a, b member) int { return compareUTF16(a.key, b.key) })
	_ = out.WriteByte('{')
	for i, member := range members {
		if i > 0 && member.key == members[i-1].key {
			return false
		} else if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.Write(append(String(member.key), ':'))
		if !writeCanonical(out, member.value.In(object)) {
			return false
		}
	}
	_ = out.WriteByte('}')
	return true
}

// compareUTF16 is RFC 8785's order of keys, in which U+E000 to U+FFFF come after the characters that need surrogates.
func compareUTF16(a, b string) int {
	rank := func(r rune) rune {
		if 0xE000 <= r && r <= 0xFFFF {
			return r + utf8.MaxRune
		}
		return r
	}
	for a != "" && b != "" {
		first, size := utf8.DecodeRuneInString(a)
		second, _ := utf8.DecodeRuneInString(b)
		if first != second {
			return cmp.Compare(rank(first), rank(second))
		}
		a, b = a[size:], b[size:]
	}
	return cmp.Compare(len(a), len(b))
}
