package httpargs

import (
	"net/http"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

var marked = jsontext.Value(`{"properties":{"region":{"x-mcp-header":"Region"},"bad":{"x-mcp-header":"no spaces"}}}`)

func TestWhatIsMirroredMatches(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"region":"eu"}`:               "eu",
		`{"region":" eu"}`:              "=?base64?IGV1?=",
		`{"region":"é"}`:                "=?base64?w6k=?=",
		`{"region":"a\r\nb"}`:           "=?base64?YQ0KYg==?=",
		`{"region":"=?base64?YQ==?="}`:  "=?base64?PT9iYXNlNjQ/WVE9PT89?=",
		`{"region":true}`:               "true",
		`{"region":1.0e2}`:              "100",
		`{"region":123456789012345678}`: "123456789012345678",
		`{"region":1.5}`:                "",
		`{"region":null}`:               "",
		`{"bad":"x"}`:                   "",
	} {
		headers := http.Header{}
		Mirror(marked, jsontext.Value(arguments), headers.Set)
		if got := headers.Get("Mcp-Param-Region"); got != want || want == "" && len(headers) > 0 {
			t.Errorf("%s: got %v, want %q", arguments, headers, want)
		}
		if wrong := Mismatch(headers.Values, marked, jsontext.Value(arguments)); wrong != "" {
			t.Errorf("%s: its own %s does not match", arguments, wrong)
		}
	}
}

func TestAHeaderMustSayWhatItsArgumentSays(t *testing.T) {
	for name, c := range map[string]struct {
		arguments string
		sent      []string
		matches   bool
	}{
		"needless Base64": {`{"region":"eu"}`, []string{"=?base64?ZXU=?="}, true},
		"another value":   {`{"region":"eu"}`, []string{"us"}, false},
		"another case":    {`{"region":"eu"}`, []string{"EU"}, false},
		"no header":       {`{"region":"eu"}`, nil, false},
		"two headers":     {`{"region":"eu"}`, []string{"eu", "us"}, false},
		"no argument":     {`{}`, []string{"eu"}, false},
		"a null":          {`{"region":null}`, []string{"null"}, false},
	} {
		wrong := Mismatch(func(string) []string { return c.sent }, marked, jsontext.Value(c.arguments))
		if (wrong == "") != c.matches {
			t.Errorf("%s: got %q", name, wrong)
		}
	}
}

func TestANameIsFoundInEverySpelling(t *testing.T) {
	names := NewNames("sudo", "Run_As")
	for name, want := range map[string]bool{
		"sudo": true, "SUDO": true, " sudo ": true, "sudo[]": true, "sudo[0]": true, "[sudo]": true, "ſudo": true,
		"run-as": true, "run.as": true, "run as": true,
		"runas": false, "pseudo": false, "user[sudo]": false, "": false,
	} {
		if names.Has(name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}
