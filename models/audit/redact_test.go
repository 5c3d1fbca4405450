package audit

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
)

func TestJSONInsideStringsIsReadOnlySoDeep(t *testing.T) {
	const core = `{"password":"hunter2","note":"readable"}`
	large := `{"password":"hunter2","note":"readable` + strings.Repeat(".", 1<<20) + `"}`
	for _, c := range []struct {
		core     string
		levels   int
		readable bool
	}{{core, 1, true}, {" " + core, 1, true}, {core, 8, true}, {core, 9, false}, {core, 50, false}, {large, 2, true}, {large, 3, false}} {
		masked := Redactor{}.Mask(nested(c.core, c.levels))
		if text := string(masked); !masked.IsValid() || strings.Contains(text, "hunter2") || strings.Contains(text, "readable") != c.readable {
			t.Errorf("%d bytes, %d levels deep, are masked as %.300s", len(c.core), c.levels, text)
		}
	}
}

func TestKeysOnly(t *testing.T) {
	for value, want := range map[string]string{
		`{"a":{"b":1}, "":"x","c":[{"d":2}]}`: `{"a":"[masked]", "":"[masked]","c":"[masked]"}`, `{}`: `{}`, `["x"]`: `"[masked]"`,
	} {
		if got := string(KeysOnly(jsontext.Value(value))); got != want {
			t.Errorf("%s is kept as %s", value, got)
		}
	}
}

func TestAnEventsAddressesAreMasked(t *testing.T) {
	for address, want := range map[string]string{
		`server --password 'two words' --region eu`:   `server --password [masked] --region eu`,
		`sh -c 'server --token=abc'`:                  `sh -c 'server --token=[masked]'`,
		`https://example.com/s/q7Zk2Xw9Lp4Rt8Vb3/mcp`: `https://example.com/s/[masked]/mcp`,
		`server --token=[masked] '/srv/my docs'`:      `server --token=[masked] '/srv/my docs'`,
		`openapi.json 9f86d081884c`:                   `openapi.json 9f86d081884c`,
	} {
		event := &models.AdminEvent{Action: "connection.delete", Before: models.Fields{"address": address}}
		if MaskEvent(event); event.Before["address"] != want {
			t.Errorf("%s is shown as %s", address, event.Before["address"])
		}
	}
}
