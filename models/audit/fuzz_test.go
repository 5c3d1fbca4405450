package audit

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// PostgreSQL refuses text that is not UTF-8 or holds NUL, which would keep a call out of the trail.
func FuzzAPayloadIsStoredSoundAndWithoutItsPassword(f *testing.F) {
	for _, seed := range []string{`"plain"`, `{"content":[{"type":"text","text":"{\"token\":\"abcdefgh\"}"}]}`, "[\"\xff\\u0000\\ud800\"]", `"` + strings.Repeat("é", 200) + `"`, `{"ssn":[1,{"a":"eyJa.eyJb.c"}]}`} {
		f.Add(seed, uint8(100))
	}
	f.Fuzz(func(t *testing.T, value string, limit uint8) {
		const password = "hunter2-hunter2"
		if rawjson.CheckSyntax([]byte(value), 64) != nil || strings.Contains(value, "hunter2") {
			return
		}
		payload := []byte(`{"Password":"` + password + `","value":` + value + `,"again":"` + password + `"}`)
		redactor := Redactor{Limit: 1 + 2*int(limit), Names: rawjson.Names{"ssn": true}}
		inputs, exact := redactor.Inputs(payload)
		for _, stored := range []string{inputs, redactor.Result(Result{Body: payload})} {
			if exact || !json.Valid([]byte(stored)) || !utf8.ValidString(stored) || strings.Contains(stored, "\x00") || strings.Contains(stored, password) {
				t.Fatalf("%q is stored as %q", payload, stored)
			}
		}
	})
}
