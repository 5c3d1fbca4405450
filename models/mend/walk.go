package mend

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// This file holds the way from a schema to the schemas within it. A nil value means that the keyword is left out.

// position is where a part of a schema stands.
type position struct {
	depth int
	place *place
	// isMirrorable is true if only "properties" lead here.
	isMirrorable bool
	// hasOwnBase is true within a part that has an $id.
	hasOwnBase bool
}

func (p position) within(key string) position {
	return position{depth: p.depth + 1, place: p.place.child(key), hasOwnBase: p.hasOwnBase}
}

func (m *mender) schema(value jsontext.Value, at position) jsontext.Value {
	if at.place != nil {
		at.place.isSchema = true
	}
	switch {
	case value.Kind() == 't' || value.Kind() == 'f':
		return value
	case value.Kind() != '{':
		return m.notASchema(value)
	case at.depth > 2*maxDepth && m.isOutput:
		m.firstLoss = "it nests too deeply"
		return value
	case at.depth > 2*maxDepth:
		return value
	}
	changes, losses := m.changes, m.losses
	object, _ := rawjson.ParseObject(value) // the definition was read as a whole
	object = m.respellOldDrafts(object, at)
	at.hasOwnBase = at.hasOwnBase || at.depth > 0 && setsBase(object)
	object = m.withOwnAnchors(object, at)
	object = m.keywords(object, at)
	object = m.nullable(object, at)
	object = m.withItems(object)
	object = m.header(object, at)
	if m.losses > losses {
		m.lostInTarget = m.lostInTarget || at.place != nil && at.place.isTarget
		object = object.Without("unevaluatedProperties", "unevaluatedItems") // what was lost may have named some
	}
	if m.changes == changes {
		return value
	}
	return object.JSON()
}

func (m *mender) notASchema(value jsontext.Value) jsontext.Value {
	if types := typesIn(value); value.Kind() == '"' && len(types) == 1 {
		m.note("a type's name that stood for a schema was written as one")
		return rawjson.Object{{Key: "type", Value: rawjson.String(types[0])}}.JSON()
	}
	m.lose("a part is not a schema")
	return jsontext.Value("{}")
}

func (m *mender) keywords(object rawjson.Object, at position) rawjson.Object {
	kept := make(rawjson.Object, 0, len(object))
	var widened []string
	for _, member := range object {
		losses := m.losses
		value := m.keyword(member.Key, member.Value, at)
		if value != nil {
			kept = append(kept, rawjson.Member{Key: member.Key, Value: value})
		}
		if m.losses > losses || m.lostInTarget && bytes.Contains(value, []byte(`"$ref"`)) {
			widened = append(widened, member.Key)
		}
	}
	for _, key := range widened {
		kept = m.afterWidening(kept, key)
	}
	return kept
}

// dependsOnExact lists, for a keyword, those that would refuse valid values once it takes more than it did.
var dependsOnExact = map[string][]string{"not": {"not"}, "if": {"if", "then", "else"}, "contains": {"maxContains"}}

func (m *mender) afterWidening(object rawjson.Object, key string) rawjson.Object {
	if choices := object.Get("oneOf"); key == "oneOf" && choices != nil {
		m.lose("the choices of a oneOf can no longer be told apart")
		if object.Get("anyOf") != nil {
			return object.Without("oneOf")
		}
		return object.Without("oneOf").With("anyOf", choices)
	}
	without := object.Without(dependsOnExact[key]...)
	if len(without) < len(object) {
		m.lose("a condition rests on a part that is not checked")
	}
	return without
}

func (m *mender) keyword(key string, value jsontext.Value, at position) jsontext.Value {
	inner := at.within(key)
	switch key {
	case "properties":
		return m.properties(value, inner, at.isMirrorable)
	case "$defs", "definitions", "patternProperties", "dependentSchemas", "dependencies":
		return m.named(key, value, inner)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return m.list(key, value, inner)
	case "items":
		if value.Kind() == '[' {
			return m.list(key, value, inner)
		}
		return m.single(key, value, inner)
	case "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "propertyNames",
		"contains", "not", "if", "then", "else", "contentSchema":
		return m.single(key, value, inner)
	case "$ref", "$dynamicRef":
		return m.ref(key, value, at)
	case "$id":
		return m.id(value)
	}
	if isKnown(key) || inner.place == nil {
		return m.plain(key, value)
	}
	return m.plain(key, m.unknown(value, inner))
}

func (m *mender) single(key string, value jsontext.Value, at position) jsontext.Value {
	if value.Kind() == 'n' {
		return m.malformed(key, value)
	}
	return m.schema(value, at)
}

func (m *mender) list(key string, value jsontext.Value, at position) jsontext.Value {
	if value.Kind() != '[' || rawjson.Length(value) == 0 {
		return m.malformed(key, value)
	}
	return m.eachItem(value, at, m.schema)
}

func (m *mender) eachItem(
	list jsontext.Value, at position, mend func(jsontext.Value, position) jsontext.Value,
) jsontext.Value {
	changes := m.changes
	items := rawjson.Elements(list)
	for i, item := range items {
		items[i] = mend(item, at.within(strconv.Itoa(i)))
	}
	if m.changes == changes {
		return list
	}
	return rawjson.Array(items)
}

func (m *mender) eachMember(object jsontext.Value, mend func(rawjson.Member) jsontext.Value) jsontext.Value {
	changes := m.changes
	members, _ := rawjson.ParseObject(object) // the definition was read as a whole
	for i, member := range members {
		members[i].Value = mend(member)
	}
	if m.changes == changes {
		return object
	}
	return slices.DeleteFunc(members, func(member rawjson.Member) bool { return member.Value == nil }).JSON()
}

func (m *mender) properties(value jsontext.Value, at position, isMirrorable bool) jsontext.Value {
	if value.Kind() != '{' {
		return m.malformed("properties", value)
	}
	return m.eachMember(value, func(property rawjson.Member) jsontext.Value {
		m.path = append(m.path, property.Key)
		defer func() { m.path = m.path[:len(m.path)-1] }()
		inner := at.within(property.Key)
		inner.isMirrorable = isMirrorable
		return m.schema(m.asObject(property.Value), inner)
	})
}

// asObject spells out true and false, which the TypeScript SDK does not take for a property.
func (m *mender) asObject(schema jsontext.Value) jsontext.Value {
	if schema.Kind() != 't' && schema.Kind() != 'f' {
		return schema
	}
	m.note("a property that was only true or false was written as a schema")
	if schema.Kind() == 't' {
		return jsontext.Value(`{}`)
	}
	return jsontext.Value(`{"not":{}}`)
}

func (m *mender) named(key string, value jsontext.Value, at position) jsontext.Value {
	if value.Kind() != '{' {
		return m.malformed(key, value)
	}
	return m.eachMember(value, func(member rawjson.Member) jsontext.Value {
		if key == "dependencies" && member.Value.Kind() == '[' {
			return m.names(key, member.Value)
		}
		return m.schema(member.Value, at.within(member.Key))
	})
}

// unknown mends the schemas that references find under a keyword of the server's own, such as "components".
func (m *mender) unknown(value jsontext.Value, at position) jsontext.Value {
	switch {
	case at.place == nil:
		return value
	case value.Kind() == '[':
		return m.eachItem(value, at, m.unknown)
	case value.Kind() != '{':
		return value
	case at.place.isTarget:
		return m.schema(value, at)
	}
	return m.eachMember(value, func(member rawjson.Member) jsontext.Value {
		return m.unknown(member.Value, at.within(member.Key))
	})
}
