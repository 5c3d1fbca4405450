package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// The bounds of an Extra.
const (
	MaxExtraBytes = 8 << 10
	maxExtraDepth = 16
)

// Extra is a JSON object of further fields for each request, or empty.
type Extra string

// reservedFields decide what the model sees and may call, and the form of its answer.
var reservedFields = []string{"model", "messages", "tools", "tool_choice", "functions", "function_call", "stream", "n"}

func (e Extra) fields() rawjson.Object {
	fields, _ := rawjson.ParseObject(jsontext.Value(e)) // an empty one has none
	return fields
}

// cleaned checks the fields, and spells them in one way, so that the same ones from a file or a form are no change.
func (e Extra) cleaned() (Extra, error) {
	value := jsontext.Value(cmp.Or(strings.TrimSpace(string(e)), "{}"))
	if value.Kind() != '{' {
		return "", models.Invalid("extra", `extra must be a JSON object, such as {"reasoning_effort": "none"}`)
	}
	if err := rawjson.CheckSyntax(value, maxExtraDepth); err != nil {
		return "", models.Invalid("extra", "extra cannot be read: %s", err)
	}
	if err := cmp.Or(rawjson.Check(value), value.Format(jsontext.ReorderRawObjects(true))); err != nil {
		return "", models.Invalid("extra", "extra cannot be read: %s", err)
	}
	if len(value) > MaxExtraBytes {
		return "", models.Invalid("extra", "extra is larger than the limit of %d KiB", MaxExtraBytes>>10)
	}
	fields := Extra(value).fields()
	if len(fields) == 0 {
		return "", nil
	}
	// Some servers read keys in any case, and some proxies merge extra_body into the request.
	for _, field := range slices.Concat(fields, fields.Object("extra_body")) {
		if slices.ContainsFunc(reservedFields, func(name string) bool { return strings.EqualFold(name, field.Key) }) {
			return "", models.Invalid("extra", "extra cannot set %q: Behalf decides %s",
				field.Key, strings.Join(reservedFields, ", "))
		}
	}
	return Extra(value), nil
}
