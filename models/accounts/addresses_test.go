package accounts

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseAddresses(t *testing.T) {
	const a, both = "a@example.com", "a@example.com b@example.com"
	for text, want := range map[string]string{
		`a@example.com <a@example.com>`:                        a,
		`"a@example.com" <a@example.com>`:                      a,
		`a@example.com<mailto:a@example.com>`:                  a,
		`"a@example.com", "b@example.com"`:                     both,
		`["a@example.com","b@example.com"]`:                    both,
		`"a@example.com, b@example.com"`:                       both,
		`Doe, Jo <a@example.com>`:                              a,
		`Doe, Jo <a@example.com>; Roe, Al, PhD<b@example.com>`: both,
		`a@example.com, Doe, Jo <b@example.com>`:               both,
		`a@example.com, <b@example.com>`:                       both,
		`<a@example.com> <b@example.com>`:                      both,
		`"Doe, \"Jo\"" <a@example.com>, b@example.com (Al)`:    both,
		`Jo (old@example.com) <a@example.com>;`:                a,
		`Team: a@example.com, b@example.com;`:                  both,
		`'a@example.com'`:                                      a,
		`'a@example.com', ‘b@example.com’`:                     both,
		`'Jo Doe' <a@example.com>; “b@example.com”`:            both,
		`mailto:a@example.com b@example.com.`:                  both,
		"a\u200b@example.com\u200b\u00a0\ufeffB@example.com":   both,
		"a@example.com\r\n\r\n \nb@example.com\tA@example.com": both,
		`o'brien@example.com`:                                  "o'brien@example.com",
	} {
		got, err := ParseAddresses(text)
		if strings.Join(got, " ") != want {
			t.Errorf("%+q: got %q and %v, want %s", text, got, err, want)
		}
	}
}

func TestParseAddressesSkipsNothingInSilence(t *testing.T) {
	var tooMany strings.Builder
	for i := range maxAddresses + 1 {
		fmt.Fprintf(&tooMany, "p%d@example.com,", i)
	}
	for text, want := range map[string]string{
		"a@example.com, oops":                             `"oops" is not`,
		"oops, a@example.com":                             `"oops" is not`,
		"oops; Jo <a@example.com>":                        `"oops" is not`,
		"oops\nJo <a@example.com>":                        `"oops" is not`,
		"b.example.com, Jo <a@example.com>":               `"b.example.com" is not`,
		"c@example.com; b.example.com Jo <a@example.com>": `"b.example.com" is not`,
		"Jo <oops>":                 `"oops" is not`,
		"Jo <a@example.com":         `"Jo" is not`,
		"a@example.com@example.com": "is not an email address",
		" ,;\n\u200b":               "at least one",
		tooMany.String():            "at most 500",
	} {
		if got, err := ParseAddresses(text); !strings.Contains(fmt.Sprint(err), want) || got != nil {
			t.Errorf("%.60q: got %q and %v, want %s", text, got, err, want)
		}
	}
}
