package provider

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Reasoning is a JSON object of the fields that a model returned beside a message or a call, and needs back.
type Reasoning string

func reasoningOf(fields rawjson.Object) Reasoning {
	if len(fields) == 0 {
		return ""
	}
	return Reasoning(fields.JSON())
}

func (r Reasoning) fields() rawjson.Object {
	fields, _ := rawjson.ParseObject(jsontext.Value(r)) // an empty one has none
	return fields
}

// The fields are named, because strict providers refuse in a request some of what they put in an answer.
const (
	signatureField = "extra_content"     // Gemini's
	thoughtField   = "reasoning_content" // DeepSeek's, and llama.cpp's
	detailsField   = "reasoning_details" // OpenRouter's
)

// textFields come in pieces, as the message's own text does. The second is Ollama's.
var textFields = [...]string{thoughtField, "reasoning"}

// reasoningBuilder joins the reasoning of one message, or of one call.
type reasoningBuilder struct {
	texts     [len(textFields)]*strings.Builder
	signature rawjson.Object
	details   []*detail
}

// add takes a piece's reasoning, and returns how many bytes that adds.
func (b *reasoningBuilder) add(piece rawjson.Object) (size int) {
	for i, name := range textFields {
		if piece.Get(name).Kind() != '"' {
			continue
		}
		if b.texts[i] == nil {
			b.texts[i] = new(strings.Builder)
		}
		written, _ := b.texts[i].WriteString(piece.Text(name))
		size += written
	}
	for _, vendor := range piece.Object(signatureField) {
		b.signature = b.signature.With(vendor.Key, vendor.Value)
		size += len(vendor.Key) + len(vendor.Value) + pieceCost
	}
	for _, raw := range rawjson.Elements(piece.Get(detailsField)) {
		size += b.addDetail(raw)
	}
	return size
}

func (b *reasoningBuilder) addDetail(raw jsontext.Value) (size int) {
	piece, err := rawjson.ParseObject(raw)
	if err != nil {
		return 0
	}
	if len(b.details) == 0 || !b.details[len(b.details)-1].goesOnWith(piece) {
		b.details = append(b.details, &detail{textKey: detailTextKeys[piece.Text("type")]})
	}
	return b.details[len(b.details)-1].add(piece)
}

func (b *reasoningBuilder) reasoning() Reasoning {
	var fields rawjson.Object
	for i, text := range b.texts {
		if text != nil {
			fields = fields.With(textFields[i], rawjson.String(text.String()))
		}
	}
	if b.signature != nil {
		fields = fields.With(signatureField, b.signature.JSON())
	}
	var details []jsontext.Value
	for _, block := range b.details {
		details = append(details, block.json())
	}
	if details != nil {
		fields = fields.With(detailsField, rawjson.Array(details))
	}
	return reasoningOf(fields)
}

// detail is one block of reasoning_details. A signature covers a whole block, so its pieces are joined.
type detail struct {
	fields  rawjson.Object
	textKey string
	text    strings.Builder
}

// detailTextKeys holds the types of block that come in pieces, each with the key of its text.
var detailTextKeys = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}

func (d *detail) goesOnWith(piece rawjson.Object) bool {
	isSame := func(key string) bool { return string(d.fields.Get(key)) == string(piece.Get(key)) }
	return d.textKey != "" && d.fields.Text("signature") == "" && isSame("type") && isSame("index")
}

func (d *detail) add(piece rawjson.Object) (size int) {
	for _, field := range piece {
		known := d.fields.Get(field.Key)
		switch {
		case field.Key == d.textKey && field.Value.Kind() == '"':
			written, _ := d.text.WriteString(rawjson.Plain(field.Value))
			size += written
		case known == nil || isBlank(known) && !isBlank(field.Value):
			d.fields = d.fields.With(field.Key, field.Value)
			size += len(field.Key) + len(field.Value) + pieceCost
		}
	}
	return size
}

func isBlank(value jsontext.Value) bool { return value.Kind() == 'n' || string(value) == `""` }

func (d *detail) json() jsontext.Value {
	if d.textKey == "" {
		return d.fields.JSON()
	}
	return d.fields.With(d.textKey, rawjson.String(d.text.String())).JSON()
}
