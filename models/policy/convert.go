package policy

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Models and clients often send a value as its JSON text: "5", "true", "{\"a\":1}". Such a text is read as that value
// where the schema refuses the text and takes the value. Nothing else is converted, since nothing else loses nothing.

// maxConvertedDepth bounds the nesting of arguments once their texts are read, as the default does for a request.
var maxConvertedDepth = models.DefaultLimits().JSONDepth

var errAmbiguous = errors.New("the arguments have more than one reading")

// conversion is one search for the reading of one call's arguments. It pays for its work as a validation does.
type conversion struct{ *validation }

// convert returns the one reading of the arguments that fits the schema, or nil.
func (c *compiledSchema) convert(arguments jsontext.Value) jsontext.Value {
	search := conversion{c.newValidation(arguments)}
	converted := search.reading(c.validator, visit{value: arguments}, 0)
	if search.stopped != nil || rawjson.CheckSyntax(converted, maxConvertedDepth) != nil {
		return nil
	}
	return converted
}

// reading returns the value as it fits the schema, which is the value itself if it does as given, or else nil.
func (c conversion) reading(s *jsonschema.Schema, at visit, depth int) jsontext.Value {
	if c.try(s, visit{value: at.value}) {
		return at.value
	}
	if c.stopped != nil || depth > maxConvertedDepth || slices.Contains(at.applying, s) {
		return nil
	}
	switch at.value.Kind() {
	case '"':
		if value := c.spelledBy(at.value); value != nil {
			return c.reading(s, visit{value: value}, depth)
		}
	case '{', '[':
		at.applying = append(at.applying, s)
		if value := c.container(s, at, depth); value != nil && c.try(s, visit{value: value}) {
			return value
		}
	}
	return nil
}

// spelledBy returns the value that a text is the JSON of, or nil. It holds that value to the rules for any argument.
func (c conversion) spelledBy(text jsontext.Value) jsontext.Value {
	if !c.read(text) {
		return nil
	}
	written := jsontext.Value(rawjson.Plain(text))
	value := jsontext.Value(bytes.Trim(written, " \t\r\n"))
	isContainer := value.Kind() == '{' || value.Kind() == '['
	if value.Kind() == '"' || !isContainer && len(value) < len(written) {
		return nil
	}
	if rawjson.CheckSyntax(value, maxConvertedDepth) != nil || rawjson.Check(value) != nil {
		return nil
	}
	return value
}

// container passes an object or an array through each keyword that says what its parts must be.
func (c conversion) container(s *jsonschema.Schema, at visit, depth int) jsontext.Value {
	at.value = c.parts(s, at.value, depth)
	for _, part := range slices.Concat([]*jsonschema.Schema{s.Ref}, s.AllOf) {
		if part != nil && at.value != nil {
			at.value = c.reading(part, at, depth)
		}
	}
	for _, alternatives := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
		if len(alternatives) > 0 && at.value != nil {
			at.value = c.onlyReading(alternatives, at, depth)
		}
	}
	if s.If == nil || at.value == nil {
		return at.value
	}
	branch := s.Else
	if c.try(s.If, visit{value: at.value}) {
		branch = s.Then
	}
	if branch == nil {
		return at.value
	}
	return c.reading(branch, at, depth)
}

// onlyReading returns nil if two alternatives read the value in different ways, and none takes it as it is.
func (c conversion) onlyReading(alternatives []*jsonschema.Schema, at visit, depth int) (only jsontext.Value) {
	if slices.ContainsFunc(alternatives, func(s *jsonschema.Schema) bool { return c.try(s, visit{value: at.value}) }) {
		return at.value
	}
	for _, s := range alternatives {
		value := c.reading(s, at, depth)
		switch {
		case value == nil:
		case only == nil:
			only = value
		case rawjson.Digest(only) != rawjson.Digest(value):
			c.stop(errAmbiguous)
			return nil
		}
	}
	return only
}

// parts reads each member or item by the schemas that s itself has for it.
func (c conversion) parts(s *jsonschema.Schema, container jsontext.Value, depth int) jsontext.Value {
	if !c.read(container) {
		return nil
	}
	isObject := container.Kind() == '{'
	first, rest := itemSchemas(s)
	written := jsontext.Value{byte(container.Kind())}
	index := 0
	for key, value := range rawjson.Children(container) {
		schemas := []*jsonschema.Schema{rest}
		if isObject {
			schemas = c.schemasOf(s, key)
		} else if index < len(first) {
			schemas = first[index : index+1]
		}
		for _, schema := range schemas {
			if schema != nil && value != nil {
				value = c.reading(schema, visit{value: value}, depth+1)
			}
		}
		if value == nil {
			return nil
		}
		if index > 0 {
			written = append(written, ',')
		}
		if isObject {
			written = append(append(written, rawjson.String(key)...), ':')
		}
		written = append(written, value...)
		index++
	}
	if isObject {
		return append(written, '}')
	}
	return append(written, ']')
}
