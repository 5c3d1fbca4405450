package models

import "testing"

func TestCleanEmail(t *testing.T) {
	for text, want := range map[string]string{
		" Ana@Example.com\n":              "ana@example.com",
		"o'brien+x@mail_1.example.com":    "o'brien+x@mail_1.example.com",
		"jörg@bücher.example":             "jörg@bücher.example",
		"\u200bana@example.com\u200b":     "ana@example.com",
		"a\u200cn\u200da@exam\u00adple.x": "ana@example.x",
		"\ufeffana\u2060@example.com":     "ana@example.com",
		"\u202aana@example.com\u202c":     "ana@example.com",
		"ana\ufe0f\u3164@example.com":     "ana@example.com",
		"\u00a0ana@example.com\u2003":     "ana@example.com",

		"a\u00a0b@example.com":  "",
		"a\x00b@example.com":    "",
		"a\r\nb@example.com":    "",
		"\u200b@example.com":    "",
		"'ana@example.com'":     "",
		"‘ana@example.com’":     "",
		"Ana <ana@example.com>": "",
	} {
		if got, err := CleanEmail(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%+q: got %q and %v, want %q", text, got, err, want)
		}
	}
}
