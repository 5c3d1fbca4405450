package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// writer turns shapes into schemas.
type writer struct {
	Options
	descriptionLimit int
}

func typed(kind string) rawjson.Object { return rawjson.Object{}.With("type", rawjson.String(kind)) }

func (w writer) write(s *shape) jsontext.Value {
	types, words := s.likelyTypes(), slices.Concat([]string{models.Clip(s.description, w.descriptionLimit)}, s.notes)
	if slices.Contains(types, "null") {
		words = append(words, "May be null.")
	}
	types = slices.DeleteFunc(slices.Clone(types), func(kind string) bool {
		return kind == "null" || kind == "integer" && slices.Contains(types, "number")
	})
	if len(types) == 0 {
		// Gemini wants a type everywhere, so "anything" is spelled out.
		types = []string{"string", "number", "boolean", "object", "array"}
		s = &shape{items: &shape{types: types[:4]}}
	}
	var branches []jsontext.Value
	for _, kind := range types {
		if kind == "object" && w.OpenObjectsAsText && len(s.names) == 0 && slices.Contains(types, "string") {
			continue
		}
		branches = append(branches, w.writeAs(kind, s, words))
		words = nil // Gemini takes nothing beside an anyOf, so its first branch has the description
	}
	if len(branches) == 1 {
		return branches[0]
	}
	return rawjson.Object{}.With("anyOf", rawjson.Array(branches)).JSON()
}

func (w writer) writeAs(kind string, s *shape, words []string) jsontext.Value {
	schema := typed(kind)
	// Gemini's enum holds only texts, and no empty one.
	if values := s.valuesOf(kind); kind == "string" && len(values) > 0 && !slices.ContainsFunc(values, isEmptyText) {
		schema = schema.With("enum", rawjson.Must(union(textsOf(values), nil)))
	} else if len(values) > 0 {
		words = append(words, valuesNote(values))
	}
	switch {
	case kind == "array":
		schema = schema.With("items", w.write(cmp.Or(s.items, new(shape))))
	case kind == "object" && len(s.names) > 0:
		s.declareRequired()
		schema = w.withProperties(schema, s)
	case kind == "object" && w.OpenObjectsAsText:
		schema = typed("string")
		words = append(words, "A JSON object.")
	case kind == "object" && s.isCut:
		words = append(words, "Its keys are not listed here.")
	case kind == "object":
		words = append(words, "Takes any keys.")
	}
	if kind == "object" && s.others != nil && len(s.others.likelyTypes()) > 0 {
		words = append(words, "Values of unlisted keys: "+models.Clip(string(w.write(s.others)), w.descriptionLimit))
	}
	if description := strings.TrimSpace(strings.Join(words, " ")); description != "" {
		schema = slices.Insert(schema, 1, rawjson.Member{Key: "description", Value: rawjson.String(description)})
	}
	return schema.JSON()
}

func isEmptyText(value jsontext.Value) bool { return string(value) == `""` }

func textsOf(values []jsontext.Value) (texts []string) {
	for _, value := range values {
		texts = append(texts, rawjson.Plain(value))
	}
	return texts
}

func (w writer) withProperties(schema rawjson.Object, s *shape) rawjson.Object {
	var properties rawjson.Object
	for _, name := range s.names {
		properties = append(properties, rawjson.Member{Key: name, Value: w.write(s.properties[name])})
	}
	schema = schema.With("properties", properties.JSON())
	if required := intersection(union(s.required, nil), s.names); len(required) > 0 {
		schema = schema.With("required", rawjson.Must(required))
	}
	return schema
}

// argumentNote describes in words an argument whose name cannot be a property.
func (w writer) argumentNote(arguments *shape, name string) string {
	verb := "takes"
	if slices.Contains(arguments.required, name) {
		verb = "requires"
	}
	schema := models.Clip(string(w.write(arguments.properties[name])), maxShortDescription)
	return fmt.Sprintf("It also %s the argument %s: %s", verb, rawjson.String(name), schema)
}
