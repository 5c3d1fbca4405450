package rawjson

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// Cards and previews are stored under digests, so the form may never change.
func FuzzDigestIsThatOfTheCanonicalForm(f *testing.F) {
	seed(f)
	f.Add([]byte(`{"\uffff":-0,"😀":[{"b":"<\/\u2028\u001f","a":-0.0}],"a":"` + "\u2028\x7f" + `","":1E2}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		canonical := jsontext.Value(text).Clone()
		if canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) != nil {
			canonical = text
		}
		if Digest(text) != fmt.Sprintf("%x", sha256.Sum256(canonical)) {
			t.Errorf("the digest of %q is not that of %q", text, canonical)
		}
	})
}
