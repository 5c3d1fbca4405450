package models

import (
	"strings"
	"testing"
)

func FuzzValuesReadBackAsTheyAreWritten(f *testing.F) {
	for _, seed := range []string{"90m", "1h0.5s", "7d", "36501d", "2562047h", "877008h", "-1d", "512", "64 KiB", "2147483647MiB", " Ann@Example.com ", "İ@example.com", `"a b"@c`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if length, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(FormatDuration(length)); err != nil || again != length || length <= 0 {
				t.Fatalf("%q is %v, written %q, which reads as %v (%v)", text, length, FormatDuration(length), again, err)
			}
		}
		var size, again ByteSize
		if size.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(strings.TrimSuffix(size.String(), " bytes"))) != nil || again != size || size <= 0) {
			t.Fatalf("%q is %s, which reads as %s", text, size, again)
		}
		if email, err := CleanEmail(text); err == nil {
			if again, err := CleanEmail(email); err != nil || again != email || strings.ContainsAny(email, "\r\n\x00") {
				t.Fatalf("%q is cleaned to %q, and that to %q (%v)", text, email, again, err)
			}
		}
	})
}
