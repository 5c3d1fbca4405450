package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// maxEchoedSecrets bounds the work that one call's arguments can cause.
const maxEchoedSecrets = 16

var (
	secretKey   = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|secret|token|authorization|credentials?|cookie|(api|private|secret|access)[-_ ]?key)$`)
	webToken    = regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+`)
	maskedValue = rawjson.String(secrets.Masked)
)

// Redactor prepares one call's payloads for the trail: secrets masked, size bounded.
type Redactor struct {
	Masker secrets.Masker // connections' secrets
	Limit  int            // bytes kept of each payload
}

// Inputs returns the arguments as the trail keeps them, and whether that is exactly what was sent.
// Values masked by their key are from then on masked wherever the call repeats them.
func (r *Redactor) Inputs(arguments jsontext.Value) (stored string, exact bool) {
	var hidden []string
	masked := maskByKey(arguments, func(value string) { hidden = append(hidden, value) })
	if len(hidden) > 0 {
		r.Masker = r.Masker.With(secrets.LiteralMasker(hidden[:min(len(hidden), maxEchoedSecrets)]...))
	}
	stored = string(r.bound(r.Masker.JSON(masked)))
	return stored, stored == string(arguments)
}

// Result is how a call ended.
type Result struct {
	Client      string
	RecordCount int64
	Body        jsontext.Value // what the tool answered, if it did
	Code        policy.Code    // set for any failure
	Message     string         // when there is no Body
}

// Result returns the resultJson column: result or error, and _meta.
func (r Redactor) Result(result Result) string {
	key, body := "result", result.Body
	if result.Code != "" {
		key = "error"
	}
	if body == nil {
		body = rawjson.Object{{Key: "code", Value: rawjson.String(string(result.Code))}, {Key: "message", Value: rawjson.String(result.Message)}}.JSON()
	}
	meta := rawjson.Object{{Key: "clientId", Value: rawjson.String(result.Client)}, {Key: "recordCount", Value: rawjson.Must(result.RecordCount)}}
	return string(rawjson.Object{{Key: key, Value: r.bound(r.Mask(body))}, {Key: "_meta", Value: meta.JSON()}}.JSON())
}

// Mask hides the secrets in a payload.
func (r Redactor) Mask(payload jsontext.Value) jsontext.Value {
	return r.Masker.JSON(maskByKey(payload, nil))
}

// maskByKey masks JWTs, and the values of keys that name a secret, also in JSON that travels inside a string.
func maskByKey(value jsontext.Value, onHidden func(string)) jsontext.Value {
	if bytes.Contains(value, []byte(".eyJ")) {
		value = webToken.ReplaceAll(value, []byte(secrets.Masked))
	}
	return rawjson.Replace(value, func(key string, token jsontext.Value) jsontext.Value {
		isSecret := len(key) > 4 && secretKey.MatchString(key)
		holdsJSON := bytes.HasPrefix(token, []byte(`"{`)) || bytes.HasPrefix(token, []byte(`"[`))
		if !isSecret && !holdsJSON {
			return nil
		}
		text, _ := jsontext.AppendUnquote(nil, token) // empty for anything but a string
		if isSecret {
			if onHidden != nil {
				onHidden(string(text))
			}
			return maskedValue
		}
		if inner := maskByKey(text, onHidden); !bytes.Equal(inner, text) {
			return rawjson.String(string(inner))
		}
		return nil
	})
}

// bound replaces a payload over the limit by its start, marked, with the digest of the whole.
func (r Redactor) bound(payload jsontext.Value) jsontext.Value {
	if len(payload) <= r.Limit {
		return jsontext.Value(models.Storable(string(payload)))
	}
	sum := sha256.Sum256(payload)
	return rawjson.Must(struct {
		Truncated bool   `json:"truncated"`
		Bytes     int    `json:"bytes"`
		SHA256    string `json:"sha256"`
		Start     string `json:"start"`
	}{true, len(payload), hex.EncodeToString(sum[:]), string(bytes.ToValidUTF8(payload[:r.Limit], nil))})
}
