package secrets

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// marked reads an example in which each secret stands between « and ».
func marked(example string) (text, want string) {
	text = strings.NewReplacer("«", "", "»", "").Replace(example)
	for {
		before, rest, found := strings.Cut(example, "«")
		if want += before; !found {
			return text, want
		}
		want += Masked
		_, example, _ = strings.Cut(rest, "»")
	}
}

func TestKnownFormats(t *testing.T) {
	body := strings.Repeat("a1B2", 9)
	checked := "ghp_" + strings.Repeat("A", 30) + "0uCPlr"
	line := strings.Repeat("MIIEv+/Q", 8)
	const begin, end = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"
	for _, example := range []string{
		"id «AKIA" + "IOSFODNN7EXAMPLE», then", `a\n«ASIA` + `IOSFODNN7EXAMPLE»`, "Credential%3D«AKIA" + "IOSFODNN7EXAMPLE»%2F",
		"aws_secret_access_key = «" + body + "+/Ab»\n", `\"SecretAccessKey\": \"«` + body + `abcd»\"`, "set aws_secret_access_key first",
		"ASIAN MARKETS", "AKIA" + "IOSFODNN7EXAMPLETOOLONG", "SLOVAKIA1234567890123456",
		"GH_TOKEN=«ghp_" + body + "»", "token«" + checked + "»s", "tokenghp_" + body, "npm_config_registry",
		"«github_pat_" + body + "_" + body + "»", "«glpat-" + body + "»", "«xoxb-1-" + body + "»", "«sk_live_" + body + "»",
		"«sk-ant-api03-" + body + "»", "«sk-" + body + "»", "task-" + body, "sk-learn-is-a-library-for-machine-learning-in-python",
		"«AIza" + body[:35] + "»", "Bearer «eyJhbGci.eyJzdWIi.c2ln-_»", "eyJhbGci is base64",
		"postgres://app:«p@ss»@db/x", "https://example.com:8080/a@b", "ssh://git@example.com:22", "http://h:80,ana@example.com",

		begin + "\n«" + line + "\n" + line + "\nab==»\n" + end + "\nafter",
		begin + `\n«` + line + `\nab\/cd==»\n` + end, begin + "\n«c2hvcnQ=»\n" + end,
		begin + "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123456789ABCDEF\n\n«" + line + "»\n" + end,
		"1\t" + begin + "\n2\t«" + line + "\n3\t" + line + "»\nand it is cut off",
		"-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n«" + line + "\nabcd\n=abcd»\n-----END PGP PRIVATE KEY BLOCK-----",
		"-- " + begin + "\ndelete from customers\n-- " + end, "-----BEGIN PUBLIC KEY-----\n" + line,

		"paid «4242424242424242».", "«4111 1111 1111 1111» 12/30", "«5555-5555-5555-4444»", "«2223003122003222»",
		"«378282246310005»", "«3782 822463 10005»", "«6011111111111117»", "«3566002020360505»", "«36227206271667»",
		"«6205 5000 0000 0000 004»", "ana,«4242424242424242»,12/30",
		"4242424242424241", "1736963999123452", "20300115180000", "+4915112345678906", "0.4242424242424242", "4242424242424242.5",
		"order_id=4242424242424242", `{"userId": "4242424242424242"}`, "/status/4242424242424242", "4006381333931",
		"42424242-4242-4242-4242-424242424242", "a4242424242424242", "4242 4242-4242 4242", "4242424242424242428",
	} {
		text, want := marked(example)
		if got := MaskKnownText(text); got != want {
			t.Errorf("%q is masked as %q", example, got)
		}
		if got := rawjson.Plain(MaskKnown(rawjson.String(text))); got != want {
			t.Errorf("in JSON, %q is masked as %q", example, got)
		}
	}
}

func blob(text string) string {
	return `{"blob":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}`
}

func TestKnownFormatsInJSON(t *testing.T) {
	const ids = `{"id":4242424242424242, "order_ids":["4242424242424242",4242424242424242],"x":"\u0041"}`
	for value, want := range map[string]string{
		`{"pan":4242424242424242, "n":1.50}`:  `{"pan":"[masked]", "n":1.50}`,
		`{"4242424242424242":true}`:           `{"[masked]":true}`,
		`["\u0041KIAIOSFODNN7EXAMPLE"]`:       `["[masked]"]`,
		`"\u20144242424242424242"`:            `"—[masked]"`,
		`"https://ana:p\u6771ss@example.com"`: `"https://ana:[masked]@example.com"`,
		blob("card 4242424242424242"):         blob("card [masked]"),
		ids:                                   ids,
	} {
		if got := string(MaskKnown(jsontext.Value(value))); got != want {
			t.Errorf("%s is masked as %s", value, got)
		}
	}
}

func TestASecretInAFileIsMasked(t *testing.T) {
	for file, want := range map[string]string{"key=s3cr3t-value": "key=[masked]", "\x00s3cr3t-value\xff": "\x00************\xff", "\x00\xff": "\x00\xff"} {
		if got := string(NewMasker("s3cr3t-value").JSON(jsontext.Value(blob(file)))); got != blob(want) {
			t.Errorf("%q is masked as %s", file, got)
		}
	}
}

func FuzzAnyTextCanBeSearched(f *testing.F) {
	f.Add(`sh -c 'x --token "a\" b" https://u:p@h/a1B2c3D4e5F6g7?key=1 {"secret":"x"}'`)
	f.Add("-----BEGIN PRIVATE KEY-----\\nabcdefghijklmnopqrstuvwxyz\\n-----END 4242 4242 4242 4242 eyJa.eyJb.c")
	f.Fuzz(func(t *testing.T, text string) {
		if masked := MaskKnown(rawjson.String(text)); !masked.IsValid() {
			t.Fatalf("%q is masked as %s", text, masked)
		}
		for _, finding := range (Finder{}).Command([]string{"-u", text})[1] {
			if finding.Text == "" || text[finding.start:finding.end] != finding.Text {
				t.Fatalf("%q is not in %q", finding.Text, text)
			}
		}
	})
}
