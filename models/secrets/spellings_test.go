package secrets

import "testing"

func TestASecretIsMaskedAsCommonEncodersWriteIt(t *testing.T) {
	masker := NewMasker(`p"a\s/w<&(d) ä😀`)
	for encoder, spelling := range map[string]string{
		"Python's quote":        `p%22a%5Cs/w%3C%26%28d%29%20%C3%A4%F0%9F%98%80`,
		"the same, safe=''":     `p%22a%5Cs%2Fw%3C%26%28d%29%20%C3%A4%F0%9F%98%80`,
		"quote_plus":            `p%22a%5Cs%2Fw%3C%26%28d%29+%C3%A4%F0%9F%98%80`,
		"encodeURIComponent":    `p%22a%5Cs%2Fw%3C%26(d)%20%C3%A4%F0%9F%98%80`,
		"JSON.stringify":        `p\"a\\s/w<&(d) ä😀`,
		"JSON.stringify, twice": `p\\\"a\\\\s/w<&(d) ä😀`,
		"json.dumps":            `p\"a\\s/w<&(d) \u00e4\ud83d\ude00`,
		"json.dumps, twice":     `p\\\"a\\\\s/w<&(d) \\u00e4\\ud83d\\ude00`,
		"Go's Marshal":          `p\"a\\s/w\u003c\u0026(d) ä😀`,
		"PHP's json_encode":     `p\"a\\s\/w<&(d) \u00e4\ud83d\ude00`,
	} {
		if got := masker.Text("a " + spelling + " b"); got != "a [masked] b" {
			t.Errorf("%s: %s", encoder, got)
		}
	}
	if plain := NewMasker("sk-live_0123.abcd"); len(plain) != 1 {
		t.Errorf("a plain secret has %d spellings", len(plain))
	}
}

func TestEscapesMakeNoShortSecretUnguessable(t *testing.T) {
	if kept := NewMasker("pä§wörd").Unguessable(); len(kept) != 0 {
		t.Errorf("%d of its spellings are kept", len(kept))
	}
}
