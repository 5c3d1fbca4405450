package policy

import (
	"math/big"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// minKeptBytes is the size from which a part of the arguments is kept once a rule has read it.
// A smaller one is cheap to read again, and there may be millions.
const minKeptBytes = 256

// celValue gives CEL a JSON value. The parts of an object or an array are decoded only when a rule reads them.
func celValue(value jsontext.Value) ref.Val {
	switch value.Kind() {
	case '{':
		members := make(map[string]rawjson.Span, rawjson.Length(value))
		for key, span := range rawjson.Spans(value) {
			members[key] = span
		}
		return types.NewDynamicMap(&celParts{container: value}, members)
	case '[':
		items := make([]rawjson.Span, 0, rawjson.Length(value))
		for _, span := range rawjson.Spans(value) {
			items = append(items, span)
		}
		return types.NewDynamicList(&celParts{container: value}, items)
	case '"':
		return types.String(rawjson.Plain(value))
	case 't', 'f':
		return types.Bool(value.Kind() == 't')
	case '0':
		return celNumber(string(value))
	}
	return types.NullValue
}

// celParts decodes the parts of one object or array.
type celParts struct {
	container jsontext.Value
	kept      map[rawjson.Span]ref.Val
}

// NativeToValue is CEL's interface for that.
func (p *celParts) NativeToValue(native any) ref.Val {
	span, isPart := native.(rawjson.Span)
	if !isPart {
		return types.DefaultTypeAdapter.NativeToValue(native)
	}
	text := span.In(p.container)
	if len(text) < minKeptBytes {
		return celValue(text)
	}
	if p.kept == nil {
		p.kept = map[rawjson.Span]ref.Val{}
	}
	if p.kept[span] == nil {
		p.kept[span] = celValue(text)
	}
	return p.kept[span]
}

// celNumber keeps whole numbers exact. One that CEL cannot hold fails the rule that reads it.
func celNumber(digits string) ref.Val {
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return types.Int(whole)
	}
	exact, _ := new(big.Rat).SetString(digits) // gate 8 has bounded its size
	switch {
	case exact == nil:
	case !exact.IsInt():
		rounded, _ := exact.Float64()
		return types.Double(rounded)
	case exact.Num().IsInt64():
		return types.Int(exact.Num().Int64())
	case exact.Num().IsUint64():
		return types.Uint(exact.Num().Uint64())
	}
	return types.NewErr("a whole number is too large")
}
