package secrets

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

func FuzzNoSpellingOfASecretSurvives(f *testing.F) {
	f.Add("s3cr3t-value", "before ", " after")
	f.Add("Bearer abcdef123", "abcdef12", "3")
	f.Add(`a"b\c/d<é>`, `\`, `"`)
	f.Add("xxxxxx", "xxxxx", "x")
	f.Add("100% a&b=c", "%", "+")
	f.Fuzz(func(t *testing.T, secret, before, after string) {
		// A secret that is part of the mark, or of a result's structure, is there by right.
		if len(secret) < MinMaskedLength || !utf8.ValidString(secret) || !utf8.ValidString(before) || !utf8.ValidString(after) ||
			strings.ContainsAny(secret, "[]") || strings.Contains(Masked, secret) || slices.Contains(protocolWords, secret) {
			return
		}
		quoted := rawjson.String(secret)
		for _, masker := range []Masker{NewMasker(secret), LiteralMasker(secret)} {
			for _, spelling := range []string{secret, url.QueryEscape(secret), string(quoted[1 : len(quoted)-1])} {
				text := before + spelling + after + spelling
				masked := masker.Text(text)
				if strings.Contains(masked, spelling) || strings.Contains(masked, secret) {
					t.Fatalf("%q is still in %q", secret, masked)
				}
				document, err := json.Marshal(map[string][]string{text: {text}}, jsontext.EscapeForHTML(true))
				var got map[string][]string
				if err != nil || json.Unmarshal(masker.JSON(document), &got) != nil || !slices.Equal(got[masked], []string{masked}) {
					t.Fatalf("%s is masked as %s, but its text as %q (%v)", document, masker.JSON(document), masked, err)
				}
			}
		}
		if got := NewMasker(secret).Text(before); got != LiteralMasker(secret).Text(before) {
			t.Fatalf("fingerprints mask %q as %q, unlike the secret itself", before, got)
		}
	})
}
