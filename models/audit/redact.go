package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Redactor prepares one call's payloads for the trail: secrets masked, size bounded.
type Redactor struct {
	Masker secrets.Masker   // connections' secrets
	Limit  int              // bytes kept of each payload
	Names  rawjson.Names    // the keys that this tool masks, besides those that name a secret
	Record models.Recording // empty keeps everything
	// Echoes is the values that were masked by their key, to be masked wherever the call repeats them.
	Echoes secrets.Masker
	// Searched is what has been searched for some of Masker's secrets already.
	Searched secrets.Searched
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
	keys := newKeyMasker(arguments, r.Names)
	masked := keys.mask(arguments)
	r.Echoes = r.Echoes.With(secrets.LiteralMasker(keys.hidden...))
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
	Redacted    map[string]int // how many values of each kind were hidden from the agent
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
	if len(result.Redacted) > 0 {
		meta = meta.With("redacted", rawjson.Must(result.Redacted))
	}
	return string(rawjson.Object{{Key: key, Value: r.bound(body)}, {Key: "_meta", Value: meta.JSON()}}.JSON())
}

// Mask hides the secrets in arguments, or in any other plain JSON.
func (r Redactor) Mask(payload jsontext.Value) jsontext.Value {
	return r.maskByValue(maskByKey(payload, r.Names))
}

// MaskText hides the secrets that text repeats, and those of a known format.
func (r Redactor) MaskText(text string) string {
	return secrets.MaskKnownText(r.Echoes.Text(r.Masker.Text(text)))
}

// MaskResult is Mask for what a tool answered. A tool result keeps its shape even if the tool masks a name such as "content" or "text".
func (r Redactor) MaskResult(body jsontext.Value) jsontext.Value {
	if len(r.Names) == 0 {
		return r.Mask(body)
	}
	keys := newKeyMasker(body, r.Names)
	result, _ := rawjson.ParseObject(body) // anything else is no tool result
	if result.Get("content").Kind() != '[' && result.Get("structuredContent") == nil {
		body = keys.mask(body)
	} else {
		for i, member := range result {
			if member.Key != "content" {
				result[i].Value = keys.mask(member.Value)
				continue
			}
			result[i].Value = rawjson.Replace(member.Value, func(_ string, token jsontext.Value) jsontext.Value {
				if holdsJSON(token) {
					return keys.mask(token)
				}
				return nil
			})
		}
		body = maskByKey(result.JSON(), nil)
	}
	r.Echoes = r.Echoes.With(secrets.LiteralMasker(keys.hidden...))
	return r.maskByValue(body)
}

func (r Redactor) maskByValue(payload jsontext.Value) jsontext.Value {
	return secrets.MaskKnown(r.Echoes.JSON(r.Masker.JSONAfter(r.Searched, payload)))
}

// MaskEvent masks the credentials in the addresses of a connection's event. An earlier release wrote some of them
// whole, and a sealed row cannot be rewritten.
func MaskEvent(event *models.AdminEvent) {
	if !strings.HasPrefix(event.Action, "connection.") {
		return
	}
	for _, fields := range []models.Fields{event.Before, event.After} {
		for _, name := range []string{"address", "spec"} {
			if address := fields[name]; address != "" {
				fields[name] = secrets.Finder{}.MaskLine(address, secrets.Masked)
			}
		}
	}
}

// bound replaces a payload over the limit by its start, marked, with the digest of the whole.
func (r Redactor) bound(payload jsontext.Value) jsontext.Value {
	if len(payload) <= r.Limit {
		return jsontext.Value(models.Storable(string(payload)))
	}
	sum := sha256.Sum256(payload)
	start := payload[:r.Limit]
	if !utf8.Valid(start) {
		start = bytes.ToValidUTF8(start, nil)
	}
	return rawjson.Object{
		{Key: "truncated", Value: jsontext.Value("true")},
		{Key: "bytes", Value: rawjson.Must(len(payload))},
		{Key: "sha256", Value: rawjson.String(hex.EncodeToString(sum[:]))},
		{Key: "start", Value: secrets.Quote(start)},
	}.JSON()
}
