package fit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

var allTypes = []string{"string", "integer", "number", "boolean", "object", "array", "null"}

// shape is what a schema says of a value, with its references and combinations resolved. The zero shape takes anything.
type shape struct {
	types       []string
	description string
	notes       []string
	// values lists what is allowed, but only for the types that occur in it.
	values []jsontext.Value

	names      []string // of the properties, in their order
	properties map[string]*shape
	required   []string
	others     *shape // of the keys that are not named
	isCut      bool   // it has properties, which were not read
	items      *shape
}

const maxNotes = 16

func (s *shape) addNote(note string) {
	if len(s.notes) < maxNotes && !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

func (s *shape) setProperty(name string, property *shape) {
	if s.properties == nil {
		s.properties = map[string]*shape{}
	}
	if s.properties[name] == nil {
		s.names = append(s.names, name)
	}
	s.properties[name] = property
}

func (s *shape) addMissingProperties(other *shape) {
	for _, name := range other.names {
		s.setProperty(name, cmp.Or(s.properties[name], other.properties[name]))
	}
}

// declareRequired gives each required key a property, without which Gemini refuses it.
func (s *shape) declareRequired() {
	for _, name := range s.required {
		s.setProperty(name, cmp.Or(s.properties[name], new(shape)))
	}
}

func typeOf(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		return "string"
	case '0':
		return "number"
	case '{':
		return "object"
	case '[':
		return "array"
	case 'n':
		return "null"
	}
	return "boolean"
}

// widest takes an integer for the number that it is.
func widest(kind string) string {
	if kind == "integer" {
		return "number"
	}
	return kind
}

// likelyTypes returns the types that the schema names, or else those that its keywords are for. None means any.
func (s *shape) likelyTypes() (types []string) {
	switch {
	case len(s.types) > 0:
		return s.types
	case len(s.names) > 0 || s.isCut || s.others != nil:
		return []string{"object"}
	case s.items != nil:
		return []string{"array"}
	}
	for _, value := range s.values {
		if !slices.Contains(types, typeOf(value)) {
			types = append(types, typeOf(value))
		}
	}
	return types
}

func (s *shape) takes(kind string) bool {
	types := s.likelyTypes()
	return len(types) == 0 || slices.ContainsFunc(types, func(own string) bool { return widest(own) == widest(kind) })
}

func (s *shape) valuesOf(kind string) []jsontext.Value {
	return slices.DeleteFunc(slices.Clone(s.values), func(value jsontext.Value) bool {
		return typeOf(value) != widest(kind)
	})
}

// narrow makes s the shape of what fits both. It uses other up.
func (s *shape) narrow(other *shape) {
	s.types = commonTypes(s.types, other.types)
	s.description = cmp.Or(s.description, other.description)
	for _, note := range other.notes {
		s.addNote(note)
	}
	if len(s.values) == 0 || len(other.values) > 0 && len(other.values) < len(s.values) {
		s.values = other.values
	}
	for _, name := range other.names {
		s.setProperty(name, combine(s.properties[name], other.properties[name], (*shape).narrow))
	}
	s.required = append(s.required, other.required...)
	s.isCut = s.isCut || other.isCut
	s.others = combine(s.others, other.others, (*shape).narrow)
	s.items = combine(s.items, other.items, (*shape).narrow)
}

func commonTypes(a, b []string) (common []string) {
	for _, kind := range a {
		if slices.Contains(b, kind) {
			common = union(common, []string{kind})
		} else if widest(kind) == "number" && (slices.Contains(b, "integer") || slices.Contains(b, "number")) {
			common = union(common, []string{"integer"})
		}
	}
	switch {
	case len(a) == 0:
		return b
	case len(common) == 0:
		return a
	}
	return common
}

// combine joins two shapes, either of which may be nil.
func combine(a, b *shape, join func(a, b *shape)) *shape {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	join(a, b)
	return a
}

// anyOf returns the shape of what fits one of the alternatives, which it uses up. Objects become one object.
func anyOf(alternatives []*shape) *shape {
	var keySets []string
	for _, alternative := range alternatives {
		if keys := alternative.keySet(); keys != "" {
			keySets = append(keySets, keys)
		}
	}
	s := alternatives[0]
	for _, alternative := range alternatives[1:] {
		s.widen(alternative)
	}
	if keySets = union(keySets, nil); len(keySets) > 1 {
		s.addNote("Give the keys of one set (? is optional): " + models.Clip(strings.Join(keySets, " or "), maxDescription))
	}
	return s
}

// keySet describes an object among alternatives, such as {kind="card", number, name?}.
func (s *shape) keySet() string {
	var keys []string
	required := setOf(s.required)
	for _, name := range union(s.names, s.required) {
		key := name
		if !required[name] {
			key += "?"
		}
		if property := s.properties[name]; property != nil && len(property.values) == 1 {
			key += "=" + string(property.values[0])
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return ""
	}
	return "{" + strings.Join(keys, ", ") + "}"
}

// widen makes s the shape of what fits either. It uses other up.
func (s *shape) widen(other *shape) {
	ownTypes, otherTypes := s.likelyTypes(), other.likelyTypes()
	values := slices.Concat(s.valuesBeside(other), other.valuesBeside(s))
	switch {
	case s.takes("object") && other.takes("object"):
		s.required = intersection(s.required, other.required)
	case other.takes("object"):
		s.required = other.required
	}
	if slices.ContainsFunc(ownTypes, func(kind string) bool { return kind != "null" && other.takes(kind) }) {
		s.notes = intersection(s.notes, other.notes) // the rest hold for only some values of a type
	} else {
		s.notes = union(s.notes, other.notes)
	}
	if len(s.description) < maxDescription && !strings.Contains(s.description, other.description) {
		s.description = strings.TrimPrefix(s.description+" Or: "+other.description, " Or: ")
	}
	for _, name := range other.names {
		s.setProperty(name, combine(s.properties[name], other.properties[name], (*shape).widen))
	}
	s.isCut = s.isCut || other.isCut
	s.others = combine(s.others, other.others, (*shape).widen)
	s.items = combine(s.items, other.items, (*shape).widen)
	s.values, s.types = values, nil
	if len(ownTypes) > 0 && len(otherTypes) > 0 {
		s.types = union(ownTypes, otherTypes)
	}
}

// valuesBeside leaves out the values of a type that the other shape takes freely.
func (s *shape) valuesBeside(other *shape) (values []jsontext.Value) {
	for _, kind := range allTypes {
		if kind == widest(kind) && (!other.takes(kind) || len(other.valuesOf(kind)) > 0) {
			values = append(values, s.valuesOf(kind)...)
		}
	}
	return values
}

func setOf(texts []string) map[string]bool {
	set := map[string]bool{}
	for _, text := range texts {
		set[text] = true
	}
	return set
}

// union keeps the order, and has each text once.
func union(a, b []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(a, b), func(text string) bool {
		isRepeat := seen[text]
		seen[text] = true
		return isRepeat
	})
}

func intersection(a, b []string) []string {
	inB := setOf(b)
	return slices.DeleteFunc(slices.Clone(a), func(text string) bool { return !inB[text] })
}

func valuesNote(values []jsontext.Value) string {
	return "One of: " + models.Clip(string(rawjson.Array(values)), maxNote) + "."
}
