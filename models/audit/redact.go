package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// maxEchoedSecrets bounds the work that one call's arguments can cause.
const maxEchoedSecrets = 16

var (
	secretEndings  = []string{"password", "passwd", "passphrase", "secret", "token", "authorization", "credential", "credentials", "cookie"}
	secretKeyKinds = []string{"api", "private", "secret", "access"}
	webToken       = regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+`)
	maskedValue    = rawjson.String(secrets.Masked)
)

// Redactor prepares one call's payloads for the trail: secrets masked, size bounded.
type Redactor struct {
	Masker secrets.Masker   // connections' secrets
	Limit  int              // bytes kept of each payload
	Names  rawjson.Names    // the keys that this tool masks, besides those that name a secret
	Record models.Recording // empty keeps everything
	// Echoes is the values that were masked by their key, to be masked wherever the call repeats them.
	Echoes secrets.Masker
}

// KeepsResults reports whether what the tool answers is recorded.
func (r Redactor) KeepsResults() bool { return r.Record == "" || r.Record == models.RecordEverything }

// Inputs returns the arguments as the trail keeps them, and whether that is exactly what was sent.
func (r *Redactor) Inputs(arguments jsontext.Value) (stored string, exact bool) {
	masked := r.Learn(arguments)
	if r.Record == models.RecordMetadata {
		return "", false
	}
	stored = string(r.bound(masked))
	return stored, stored == string(arguments)
}

// Learn is Mask for a call's arguments. The values that it masks by their key become Echoes.
func (r *Redactor) Learn(arguments jsontext.Value) jsontext.Value {
	masked := maskByKey(arguments, r.Names)
	if !bytes.Equal(masked, arguments) {
		r.Echoes = r.Echoes.With(secrets.LiteralMasker(hiddenValues(nil, arguments, r.Names)...))
	}
	return r.maskByValue(masked)
}

// Result is how a call ended.
type Result struct {
	Client      string
	RecordCount int64
	Body        jsontext.Value // what the tool answered, if it did
	Code        policy.Code    // set for any failure
	Message     string         // when there is no Body
	Refused     bool           // by a gate, so Message holds nothing that a tool said
}

// Result returns the resultJson column: result or error, and _meta.
func (r Redactor) Result(result Result) string {
	key, body := "result", result.Body
	if result.Code != "" {
		key = "error"
	}
	switch {
	case !r.KeepsResults() && !result.Refused:
		leftOut := rawjson.Object{{Key: "omitted", Value: jsontext.Value("true")}}
		if result.Code != "" {
			leftOut = leftOut.With("code", rawjson.String(string(result.Code)))
		}
		body = leftOut.JSON()
	case body == nil:
		body = r.maskByValue(maskByKey(rawjson.Object{{Key: "code", Value: rawjson.String(string(result.Code))}, {Key: "message", Value: rawjson.String(result.Message)}}.JSON(), nil))
	default:
		body = r.MaskResult(body)
	}
	meta := rawjson.Object{{Key: "clientId", Value: rawjson.String(result.Client)}, {Key: "recordCount", Value: rawjson.Must(result.RecordCount)}}
	return string(rawjson.Object{{Key: key, Value: r.bound(body)}, {Key: "_meta", Value: meta.JSON()}}.JSON())
}

// Mask hides the secrets in arguments, or in any other plain JSON.
func (r Redactor) Mask(payload jsontext.Value) jsontext.Value {
	return r.maskByValue(maskByKey(payload, r.Names))
}

// MaskText hides the secrets that text repeats.
func (r Redactor) MaskText(text string) string { return r.Echoes.Text(r.Masker.Text(text)) }

// MaskResult is Mask for what a tool answered. A tool result keeps its shape even if the tool masks a name such as "content" or "text".
func (r Redactor) MaskResult(body jsontext.Value) jsontext.Value {
	if len(r.Names) == 0 {
		return r.Mask(body)
	}
	var hidden []string
	maskPart := func(part jsontext.Value) jsontext.Value {
		hidden = hiddenValues(hidden, part, r.Names)
		return maskByKey(part, r.Names)
	}
	result, _ := rawjson.ParseObject(body) // anything else is no tool result
	if result.Get("content").Kind() != '[' && result.Get("structuredContent") == nil {
		body = maskPart(body)
	} else {
		for i, member := range result {
			if member.Key != "content" {
				result[i].Value = maskPart(member.Value)
				continue
			}
			result[i].Value = rawjson.Replace(member.Value, func(_ string, token jsontext.Value) jsontext.Value {
				if holdsJSON(token) {
					return maskPart(token)
				}
				return nil
			})
		}
		body = maskByKey(result.JSON(), nil)
	}
	r.Echoes = r.Echoes.With(secrets.LiteralMasker(hidden...))
	return r.maskByValue(body)
}

func (r Redactor) maskByValue(payload jsontext.Value) jsontext.Value {
	return r.Echoes.JSON(r.Masker.JSON(payload))
}

func hides(key string, names rawjson.Names) bool {
	name, endings := rawjson.Fold(key), secretEndings
	if kind, isKey := strings.CutSuffix(name, "key"); isKey {
		name, endings = strings.TrimRight(kind, "-_ "), secretKeyKinds
	}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }) || names.Has(key)
}

func holdsJSON(token jsontext.Value) bool {
	return bytes.HasPrefix(token, []byte(`"{`)) || bytes.HasPrefix(token, []byte(`"[`))
}

// maskByKey masks JWTs, and the values of keys that name a secret or are among names, also in JSON that travels inside a string.
func maskByKey(value jsontext.Value, names rawjson.Names) jsontext.Value {
	if bytes.Contains(value, []byte(".eyJ")) {
		value = webToken.ReplaceAll(value, []byte(secrets.Masked))
	}
	return rawjson.Replace(value, func(key string, token jsontext.Value) jsontext.Value {
		if hides(key, names) {
			return maskedValue
		}
		if !holdsJSON(token) {
			return nil
		}
		text, _ := jsontext.AppendUnquote(nil, token) // bytes that are not UTF-8 become U+FFFD
		if inner := maskByKey(text, names); !bytes.Equal(inner, text) {
			return rawjson.String(string(inner))
		}
		return nil
	})
}

// hiddenValues appends the strings and numbers that maskByKey hides, also those inside a hidden list or object.
func hiddenValues(found []string, value []byte, names rawjson.Names) []string {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), rawjson.Lenient)
	hiddenAt := 0 // the depth of the hidden member that is being read
	for len(found) < maxEchoedSecrets {
		depth := decoder.StackDepth()
		container, length := decoder.StackIndex(depth)
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		isKey := container == '{' && length%2 == 0
		if depth < hiddenAt || isKey && depth == hiddenAt {
			hiddenAt = 0
		}
		if token.Kind() != '"' && token.Kind() != '0' {
			continue
		}
		switch text := token.String(); {
		case isKey:
			if hiddenAt == 0 && hides(text, names) {
				hiddenAt = depth
			}
		case hiddenAt > 0:
			if len(text) >= secrets.MinMaskedLength && !slices.Contains(found, text) {
				found = append(found, text)
			}
		case strings.HasPrefix(text, "{") || strings.HasPrefix(text, "["):
			found = hiddenValues(found, []byte(text), names)
		}
	}
	return found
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
