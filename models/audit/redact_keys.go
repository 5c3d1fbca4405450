package audit

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// These bound the work that one payload can cause.
const (
	maxEchoedSecrets = 16
	// JSON inside strings is read this many levels deep, until that has copied the payload twice and the allowance.
	maxStringDepth  = 8
	stringAllowance = 512 << 10
)

var maskedValue = rawjson.String(secrets.Masked)

// keyMasker masks the values of keys that name a secret or are among names, also in JSON that travels inside a string.
type keyMasker struct {
	names rawjson.Names
	// hidden is the first strings and numbers that it has masked.
	hidden    []string
	depth     int
	bytesLeft int
}

func newKeyMasker(payload jsontext.Value, names rawjson.Names) *keyMasker {
	return &keyMasker{names: names, bytesLeft: 2*len(payload) + stringAllowance}
}

func maskByKey(payload jsontext.Value, names rawjson.Names) jsontext.Value {
	return newKeyMasker(payload, names).mask(payload)
}

func (k *keyMasker) mask(value jsontext.Value) jsontext.Value {
	if len(k.names) == 0 && !mayHoldSecretKey(value) {
		return value
	}
	return k.maskTokens(value)
}

func (k *keyMasker) maskTokens(value jsontext.Value) jsontext.Value {
	hidAny := false
	masked := rawjson.Replace(value, func(key string, token jsontext.Value) jsontext.Value {
		switch {
		case k.hides(key):
			hidAny = true
			return maskedValue
		case holdsJSON(token):
			return k.maskInside(token)
		}
		return nil
	})
	if hidAny {
		k.noteHidden(value)
	}
	return masked
}

// maskInside masks the whole string if it lies too deep to be read.
func (k *keyMasker) maskInside(token jsontext.Value) jsontext.Value {
	if k.depth == maxStringDepth || len(token) > k.bytesLeft {
		return maskedValue
	}
	k.bytesLeft -= len(token)
	text := secrets.Unquote(token)
	k.depth++
	inner := k.maskTokens(text)
	k.depth--
	if bytes.Equal(inner, text) {
		return nil
	}
	return secrets.Quote(inner)
}

func (k *keyMasker) hides(key string) bool {
	return key != "" && (secrets.IsSecretKey(key) || k.names.Has(key))
}

func holdsJSON(token jsontext.Value) bool {
	text, isString := bytes.CutPrefix(token, []byte(`"`))
	for isString && len(text) > 0 {
		switch {
		case text[0] == ' ':
			text = text[1:]
		case text[0] == '\\' && strings.IndexByte("nrt", text[1]) >= 0:
			text = text[2:]
		default:
			return text[0] == '{' || text[0] == '['
		}
	}
	return false
}

// noteHidden keeps the strings and numbers that mask hides in this value, also those inside a hidden list or object.
func (k *keyMasker) noteHidden(value []byte) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), rawjson.Lenient)
	hiddenAt := 0 // the depth of the hidden member that is being read
	for len(k.hidden) < maxEchoedSecrets {
		depth := decoder.StackDepth()
		container, length := decoder.StackIndex(depth)
		token, err := decoder.ReadToken()
		if err != nil {
			return
		}
		isKey := container == '{' && length%2 == 0
		if depth < hiddenAt || isKey && depth == hiddenAt {
			hiddenAt = 0
		}
		switch {
		case token.Kind() != '"' && token.Kind() != '0':
		case isKey:
			if hiddenAt == 0 && k.hides(token.String()) {
				hiddenAt = depth
			}
		case hiddenAt > 0:
			if text := token.String(); len(text) >= secrets.MinMaskedLength && !slices.Contains(k.hidden, text) {
				k.hidden = append(k.hidden, text)
			}
		}
	}
}

// KeysOnly masks the value of each of an object's keys, and anything else as a whole.
func KeysOnly(value jsontext.Value) jsontext.Value {
	if value.Kind() != '{' {
		return maskedValue
	}
	offered := 0
	return rawjson.Replace(value, func(string, jsontext.Value) jsontext.Value {
		// After the brace, keys and values take turns.
		if offered++; offered > 1 && offered%2 == 1 {
			return maskedValue
		}
		return nil
	})
}
