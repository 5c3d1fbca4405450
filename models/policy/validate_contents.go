package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// This file holds the keywords that look into an object or an array.

// maxNamedKeys bounds the keys that one fault lists.
const maxNamedKeys = 10

func (v *validation) contents(s *jsonschema.Schema, at visit) bool {
	switch at.value.Kind() {
	case '{':
		fits := v.keys(s, at)
		return (fits || v.wantsFaults(at)) && v.members(s, at) && fits
	case '[':
		fits := v.length(s, at)
		return (fits || v.wantsFaults(at)) && v.items(s, at) && v.contains(s, at) && fits
	case '"':
		return v.text(s, at)
	}
	return true
}

// enter applies a schema to a member or an item.
func (v *validation) enter(s *jsonschema.Schema, to step, value jsontext.Value, quiet bool) bool {
	v.path = append(v.path, to)
	fits := v.apply(s, visit{value: value, quiet: quiet})
	v.path = v.path[:len(v.path)-1]
	return fits
}

// dependents is what each key asks for when it is present.
func dependents(s *jsonschema.Schema) (required map[string][]string, schemas map[string]*jsonschema.Schema) {
	if len(s.Dependencies) == 0 {
		return s.DependentRequired, s.DependentSchemas
	}
	required = map[string][]string{}
	schemas = map[string]*jsonschema.Schema{}
	maps.Copy(required, s.DependentRequired)
	maps.Copy(schemas, s.DependentSchemas)
	for key, dependency := range s.Dependencies {
		switch dependency := dependency.(type) {
		case []string:
			required[key] = slices.Concat(required[key], dependency)
		case *jsonschema.Schema:
			if other := schemas[key]; other != nil {
				dependency = &jsonschema.Schema{AllOf: []*jsonschema.Schema{dependency, other}}
			}
			schemas[key] = dependency
		}
	}
	return required, schemas
}

// keys checks which members an object has, and how many.
func (v *validation) keys(s *jsonschema.Schema, at visit) bool {
	required, schemas := dependents(s)
	if len(s.Required)+len(required)+len(schemas) == 0 && s.MinProperties == nil && s.MaxProperties == nil {
		return true
	}
	if !v.read(at.value) {
		return false
	}
	present := map[string]bool{} // of the keys that the schema asks about
	ask := func(keys ...string) {
		for _, key := range keys {
			present[key] = false
		}
	}
	ask(s.Required...)
	for key, others := range required {
		ask(key)
		ask(others...)
	}
	for key := range schemas {
		ask(key)
	}
	count := 0
	for key := range rawjson.Spans(at.value) {
		count++
		if _, asked := present[key]; asked {
			present[key] = true
		}
	}
	missing := func(keys []string) []string {
		return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return present[key] })
	}
	fits := true
	if s.MinProperties != nil && count < *s.MinProperties {
		fits = v.fault(at, &kind.MinProperties{Got: count, Want: *s.MinProperties})
	}
	if s.MaxProperties != nil && count > *s.MaxProperties {
		fits = v.fault(at, &kind.MaxProperties{Got: count, Want: *s.MaxProperties})
	}
	if absent := missing(s.Required); len(absent) > 0 {
		fits = v.fault(at, &kind.Required{Missing: absent})
	}
	if len(required)+len(schemas) == 0 {
		return fits
	}
	for _, key := range slices.Sorted(maps.Keys(present)) {
		if !present[key] {
			continue
		}
		if absent := missing(required[key]); len(absent) > 0 {
			fits = v.fault(at, &kind.DependentRequired{Prop: key, Missing: absent})
		}
		if dependent := schemas[key]; dependent != nil {
			fits = v.apply(dependent, at) && fits
		}
	}
	return fits
}

func (v *validation) members(s *jsonschema.Schema, at visit) bool {
	if len(s.Properties)+len(s.PatternProperties) == 0 && s.AdditionalProperties == nil && s.PropertyNames == nil {
		return true
	}
	fits := v.read(at.value)
	var unknown []string
	position := 0
	for key, value := range rawjson.Children(at.value) {
		if !fits && !v.wantsFaults(at) || len(unknown) == maxNamedKeys {
			break
		}
		if s.PropertyNames != nil && !v.apply(s.PropertyNames, visit{value: rawjson.String(key), quiet: at.quiet}) {
			fits = false
		}
		schemas := v.schemasOf(s, key)
		for _, schema := range schemas {
			fits = v.enter(schema, step{key, -1}, value, at.quiet) && fits
		}
		if len(schemas) == 0 && s.AdditionalProperties == false {
			unknown = append(unknown, models.Clip(key, 100))
			fits = false
		} else if len(schemas) > 0 || s.AdditionalProperties == true {
			at.evaluated.add(position)
		}
		position++
	}
	if len(unknown) > 0 {
		return v.fault(at, &kind.AdditionalProperties{Properties: unknown})
	}
	return fits
}

// schemasOf returns the schemas that s has for a member.
func (v *validation) schemasOf(s *jsonschema.Schema, key string) (schemas []*jsonschema.Schema) {
	if declared := s.Properties[key]; declared != nil {
		schemas = append(schemas, declared)
	}
	for pattern, schema := range s.PatternProperties {
		if v.matches(pattern, key) {
			schemas = append(schemas, schema)
		}
	}
	if additional, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && len(schemas) == 0 {
		schemas = append(schemas, additional)
	}
	return schemas
}

// length checks how many items an array has, and that they differ.
func (v *validation) length(s *jsonschema.Schema, at visit) bool {
	if s.MinItems != nil || s.MaxItems != nil {
		v.read(at.value)
		count := rawjson.Length(at.value)
		if s.MinItems != nil && count < *s.MinItems {
			return v.fault(at, &kind.MinItems{Got: count, Want: *s.MinItems})
		}
		if s.MaxItems != nil && count > *s.MaxItems {
			return v.fault(at, &kind.MaxItems{Got: count, Want: *s.MaxItems})
		}
	}
	return !s.UniqueItems || v.unique(at)
}

// itemSchemas returns the schemas of an array's first items and that of the rest, which may be nil, in any draft.
func itemSchemas(s *jsonschema.Schema) (first []*jsonschema.Schema, rest *jsonschema.Schema) {
	switch items := s.Items.(type) {
	case nil:
		return s.PrefixItems, s.Items2020
	case *jsonschema.Schema:
		return nil, items
	case []*jsonschema.Schema:
		first = items
	}
	switch additional := s.AdditionalItems.(type) {
	case bool:
		rest = &jsonschema.Schema{Bool: &additional}
	case *jsonschema.Schema:
		rest = additional
	}
	return first, rest
}

func (v *validation) items(s *jsonschema.Schema, at visit) bool {
	first, rest := itemSchemas(s)
	if len(first) == 0 && rest == nil {
		return true
	}
	fits := v.read(at.value)
	index := 0
	for _, item := range rawjson.Children(at.value) {
		schema := rest
		if index < len(first) {
			schema = first[index]
		}
		if schema == nil || !fits && !v.wantsFaults(at) {
			break
		}
		if schema.Bool != nil && !*schema.Bool && index >= len(first) {
			return v.refuse(at, fmt.Sprintf("has more than the %d items that are allowed", len(first)))
		}
		fits = v.enter(schema, step{index: index}, item, at.quiet) && fits
		at.evaluated.add(index)
		index++
	}
	return fits
}

func (v *validation) contains(s *jsonschema.Schema, at visit) bool {
	if s.Contains == nil {
		return true
	}
	v.read(at.value)
	index, found := 0, 0
	for _, item := range rawjson.Children(at.value) {
		if v.enter(s.Contains, step{index: index}, item, true) {
			found++
			if s.DraftVersion >= 2020 {
				at.evaluated.add(index)
			}
		}
		index++
	}
	least := 1
	if s.MinContains != nil {
		least = *s.MinContains
	}
	if found < least {
		return v.refuse(at, fmt.Sprintf("%d of its items fit 'contains', and at least %d must", found, least))
	}
	if s.MaxContains != nil && found > *s.MaxContains {
		return v.refuse(at, fmt.Sprintf("%d of its items fit 'contains', and at most %d may", found, *s.MaxContains))
	}
	return true
}

func (v *validation) unevaluated(s *jsonschema.Schema, at visit) bool {
	schema := s.UnevaluatedProperties
	isArray := at.value.Kind() == '['
	if isArray {
		schema = s.UnevaluatedItems
	}
	if schema == nil {
		return true
	}
	fits := v.read(at.value)
	position := 0
	for key, value := range rawjson.Children(at.value) {
		if !fits && !v.wantsFaults(at) {
			break
		}
		to := step{key, -1}
		if isArray {
			to.index = position
		}
		fits = (at.evaluated.has(position) || v.enter(schema, to, value, at.quiet)) && fits
		at.evaluated.add(position)
		position++
	}
	return fits
}
