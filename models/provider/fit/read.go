package fit

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// readBudget bounds the work on one copy, in bytes read, since references can multiply a schema without end.
	readBudget = 1 << 20
	visitCost  = 64
	// arraysBelow is how many levels of arrays are followed below the last level of objects.
	arraysBelow = 2
	topLevel    = 1
)

// reader turns schemas into shapes.
type reader struct {
	root   *source
	budget int
	ranOut bool
	level  int             // how deep the value in hand lies
	open   map[*source]int // the schemas that are being read, each with its level
}

// read follows properties for depth levels. A schema that is met within itself is followed no further.
func (r *reader) read(schema *source, depth int) *shape {
	r.budget -= visitCost
	r.ranOut = r.ranOut || r.budget < 0
	openedAt := r.open[schema]
	if !schema.is('{') || r.budget < 0 || openedAt == r.level || depth < -arraysBelow {
		return new(shape)
	}
	isRepeated := openedAt > 0
	if isRepeated {
		depth = min(depth, 0)
	}
	r.open[schema] = r.level
	defer func() { r.open[schema] = openedAt }()

	s := r.readValue(schema)
	if isRepeated {
		s.addNote("It has the form of a value around it.")
	}
	r.level++
	r.readObject(s, schema, depth)
	r.readArray(s, schema, depth)
	r.level--
	r.readParts(s, schema, depth)
	return s
}

// constraints are the keywords that become words. Ollama drops them all, and Gemini refuses some.
var constraints = []string{
	"format", "pattern", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf", "minLength",
	"maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "contentEncoding", "default",
	"deprecated",
}

// readValue reads the keywords that hold no schema.
func (r *reader) readValue(schema *source) *shape {
	s := &shape{description: models.Clip(schema.textOf("description"), maxDescription)}
	r.budget -= len(s.description)
	for _, name := range append(r.valuesIn(schema.get("type")), rawjson.String(schema.textOf("type"))) {
		if slices.Contains(allTypes, rawjson.Plain(name)) {
			s.types = union(s.types, []string{rawjson.Plain(name)})
		}
	}
	s.values = r.valuesIn(schema.get("enum"))
	if constant := schema.get("const"); constant != nil {
		s.values = []jsontext.Value{constant.text}
		r.budget -= len(constant.text)
	}
	for _, keyword := range constraints {
		if value := schema.get(keyword); value != nil && !value.is('n') && len(value.text) <= maxShortDescription {
			s.addNote("(" + keyword + ": " + string(value.text) + ")")
			r.budget -= len(value.text)
		}
	}
	for _, name := range r.valuesIn(schema.get("required")) {
		s.required = append(s.required, rawjson.Plain(name))
	}
	return s
}

func (r *reader) valuesIn(list *source) (values []jsontext.Value) {
	if !list.is('[') {
		return nil
	}
	r.budget -= len(list.text)
	for _, value := range list.parts() {
		values = append(values, value.text)
	}
	return values
}

func (r *reader) readObject(s *shape, schema *source, depth int) {
	properties := schema.get("properties").parts()
	if depth <= 0 {
		s.isCut = len(properties) > 0
		return
	}
	for _, property := range properties {
		if !property.is('f') {
			r.budget -= len(property.key)
			s.setProperty(property.key, r.readProperty(property, depth-1))
		}
	}
	others := slices.Concat(schema.get("patternProperties").parts(), []*source{schema.get("additionalProperties")})
	s.others = r.readAny(others, depth-1)
}

// readProperty gives an argument half of the budget that is left, so that it cannot starve those after it.
func (r *reader) readProperty(property *source, depth int) *shape {
	if isArgument := r.level == topLevel+1; !isArgument {
		return r.read(property, depth)
	}
	kept := r.budget / 2
	r.budget -= kept
	s := r.read(property, depth)
	r.budget = max(r.budget, 0) + kept
	return s
}

func (r *reader) readArray(s *shape, schema *source, depth int) {
	items := slices.Concat(schema.get("prefixItems").parts(), []*source{schema.get("items")})
	if schema.get("items").is('[') {
		items = schema.get("items").parts()
	}
	// An array of objects is one level, as an object is.
	if depth <= 0 {
		depth--
	}
	s.items = r.readAny(items, depth)
}

// readParts adds what the schemas say that apply to the same value.
func (r *reader) readParts(s *shape, schema *source, depth int) {
	if ref := cmp.Or(schema.textOf("$ref"), schema.textOf("$dynamicRef"), schema.textOf("$recursiveRef")); ref != "" {
		r.budget -= len(ref)
		s.narrow(r.read(schema.resolve(ref, r.root), depth))
	}
	for _, part := range schema.get("allOf").parts() {
		s.narrow(r.read(part, depth))
	}
	for _, keyword := range []string{"oneOf", "anyOf"} {
		if either := r.readAny(schema.get(keyword).parts(), depth); either != nil {
			s.narrow(either)
		}
	}
	conditional := []*source{schema.get("then"), schema.get("else")}
	conditional = slices.Concat(conditional, schema.get("dependentSchemas").parts(), schema.get("dependencies").parts())
	for _, part := range conditional {
		if part != nil {
			s.addMissingProperties(r.read(part, depth))
		}
	}
}

// readAny returns the shape of a value that fits one of the schemas, or nil if there are none.
func (r *reader) readAny(schemas []*source, depth int) *shape {
	var alternatives []*shape
	for _, schema := range schemas {
		if schema != nil && !schema.is('f') {
			alternatives = append(alternatives, r.read(schema, depth))
		}
	}
	if len(alternatives) == 0 {
		return nil
	}
	return anyOf(alternatives)
}
