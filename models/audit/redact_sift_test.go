package audit

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

func randomPayload(random *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	switch random.IntN(4 + depth) {
	case 0:
		return "[" + randomPayload(random, depth+1) + "]"
	case 1:
		quoted := string(rawjson.String(pick("", "\n ") + randomPayload(random, depth+1)))
		respelled := pick(":", "{", "u", "0", "<") // as some encoder might
		return strings.Replace(quoted, respelled, fmt.Sprintf(`\u%04x`, respelled[0]), random.IntN(2))
	case 2, 3:
		key := pick("", "x_", `\n`, `\"`, "a:") + pick("note", "description", "id", "TOKEN", "Secret",
			"api - key", "cookie", "credentials", "toKen",
			"to\u212aen", "credential\u017f", `\u0074oken`, `passwor\u0064`, "monkey", "",
			`to\u212aen`, `credential\u017F`, `cook\u0131e`, `cook\u0130e`, `caf\u00e9_token`, `api\u005fkey`, `\u003ctoken`, `caf\u00e9`)
		return `{"` + key + `"` + pick("", "", " ", "\n\t", "\r") + ":" + randomPayload(random, depth+1) + "}"
	}
	return pick("1", `"text: more"`, "null")
}

func TestSiftingSkipsOnlyWhatHasNothingToMask(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	deep := "[1]"
	for range maxStringDepth + 1 {
		deep = "[" + string(rawjson.String(deep)) + "]"
	}
	payloads := []string{deep, `{"api` + strings.Repeat("_", 500) + `key":1}`}
	for range 30_000 {
		payloads = append(payloads, randomPayload(random, 0))
	}
	for _, text := range payloads {
		payload := []byte(text)
		want := newKeyMasker(payload, nil).maskTokens(payload)
		if got := maskByKey(payload, nil); !bytes.Equal(got, want) {
			t.Fatalf("%s is masked as %s, not as %s", payload, got, want)
		}
	}
	if mayHoldSecretKey([]byte(`{"description":"a token: none \u003c caf\u00e9","text":"{\"version\":1}"}`)) {
		t.Error("ordinary keys are not skipped")
	}
}
