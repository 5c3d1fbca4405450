package mend

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// This file holds the repairs that take several keywords of a schema together.

// draft is a version of JSON Schema.
type draft int

const (
	draft4    draft = 4
	draft7    draft = 7 // or 6
	draft2019 draft = 2019
	draft2020 draft = 2020
)

var (
	dialectURL = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[3467]|draft/2019-09|draft/2020-12)/schema#?$`)
	drafts     = map[string]draft{
		"draft-03": draft4, "draft-04": draft4, "draft-06": draft7, "draft-07": draft7,
		"draft/2019-09": draft2019, "draft/2020-12": draft2020,
	}
)

// draftOf reads a $schema. It reports false, and MCP's default, for one that it does not know.
func draftOf(dialect string) (_ draft, isKnown bool) {
	if match := dialectURL.FindStringSubmatch(dialect); match != nil {
		return drafts[match[1]], true
	}
	return draft2020, false
}

// dialect mends a $schema. Draft 7 is the oldest that clients take, and reads references and tuples as draft 4 does.
func (m *mender) dialect(value jsontext.Value) jsontext.Value {
	switch declared, isKnown := draftOf(rawjson.Plain(value)); {
	case !isKnown:
		m.note("an unknown $schema is left out")
		return nil
	case declared == draft4:
		m.note("an early draft of JSON Schema was rewritten as draft 7")
		return rawjson.String("http://json-schema.org/draft-07/schema#")
	}
	return value
}

func (m *mender) respellOldDrafts(schema rawjson.Object, at position) rawjson.Object {
	if at.depth == 0 {
		m.draft, _ = draftOf(schema.Text("$schema"))
	}
	if m.draft == draft4 && isText(schema.Get("id")) {
		m.note("an early draft of JSON Schema was rewritten as draft 7")
		schema = renamed(schema, "id", "$id")
	}
	schema = m.exclusive(schema, "exclusiveMinimum", "minimum")
	schema = m.exclusive(schema, "exclusiveMaximum", "maximum")
	schema = m.tuple(schema)
	schema = m.withRequiredFlags(schema)
	return m.withReadablePatterns(schema)
}

// renamed also removes what had the new name.
func renamed(schema rawjson.Object, from, to string) rawjson.Object {
	value := schema.Get(from)
	schema = schema.Without(from, to)
	if value == nil {
		return schema
	}
	return schema.With(to, value)
}

func (m *mender) exclusive(schema rawjson.Object, flag, bound string) rawjson.Object {
	if !isBoolean(schema.Get(flag)) {
		return schema
	}
	m.note(fmt.Sprintf("%q was true or false, and its bound is now written as a number", flag))
	if schema.IsTrue(flag) {
		return renamed(schema, bound, flag)
	}
	return schema.Without(flag)
}

func (m *mender) tuple(schema rawjson.Object) rawjson.Object {
	if items := schema.Get("items"); m.draft != draft2020 || !isList(items) || rawjson.Length(items) == 0 {
		return schema
	}
	if m.isOutput {
		m.lose(`clients disagree on what a list under "items" means`)
	}
	m.note(`a list under "items" was written as "prefixItems"`)
	schema = renamed(schema, "items", "prefixItems")
	return renamed(schema, "additionalItems", "items")
}

// withRequiredFlags lists the properties that say "required": true of themselves. The flags go when those are mended.
func (m *mender) withRequiredFlags(schema rawjson.Object) rawjson.Object {
	if !m.hasRequiredFlag {
		return schema
	}
	var flagged []jsontext.Value
	for _, property := range schema.Object("properties") {
		if inner, _ := rawjson.ParseObject(property.Value); inner.IsTrue("required") {
			flagged = append(flagged, rawjson.String(property.Key))
		}
	}
	if flagged == nil {
		return schema
	}
	return schema.With("required", rawjson.Array(distinct(append(rawjson.Elements(schema.Get("required")), flagged...))))
}

// withReadablePatterns leaves out the patterns of names that cannot be matched. Any name may have been one of theirs.
func (m *mender) withReadablePatterns(schema rawjson.Object) rawjson.Object {
	patterns := schema.Object("patternProperties")
	readable := slices.DeleteFunc(slices.Clone(patterns), func(p rawjson.Member) bool { return !m.canMatch(p.Key) })
	if len(readable) == len(patterns) {
		return schema
	}
	m.lose(unreadablePattern)
	return schema.With("patternProperties", readable.JSON()).Without("additionalProperties")
}

// mayRefuseNull is the keywords, besides "type" and "enum", that apply to a value of any type.
var mayRefuseNull = []string{"$ref", "const", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"}

// nullable rewrites OpenAPI's keyword, which validators ignore, or refuse if no "type" agrees with it.
func (m *mender) nullable(schema rawjson.Object, at position) rawjson.Object {
	if schema.Get("nullable") == nil {
		return schema
	}
	types := typesIn(schema.Get("type"))
	isNullable := schema.IsTrue("nullable") && at.depth > 0
	if !schema.IsTrue("nullable") && types != nil && !slices.Contains(types, "null") {
		return schema
	}
	m.note(`"nullable" was rewritten in JSON Schema's own terms`)
	schema = schema.Without("nullable")
	if !isNullable {
		return schema
	}
	if types != nil && !slices.Contains(types, "null") {
		schema = schema.With("type", rawjson.Must(append(types, "null")))
	}
	if values := rawjson.Elements(schema.Get("enum")); values != nil {
		schema = schema.With("enum", rawjson.Array(distinct(append(values, jsontext.Value("null")))))
	}
	moved := slices.DeleteFunc(slices.Clone(schema), func(member rawjson.Member) bool {
		return !slices.Contains(mayRefuseNull, member.Key)
	})
	if len(moved) == 0 {
		return schema
	}
	choices := []jsontext.Value{moved.JSON(), jsontext.Value(`{"type":"null"}`)}
	return schema.Without(mayRefuseNull...).With("anyOf", rawjson.Array(choices))
}

// withItems serves the model APIs that refuse an array without "items". Beside unevaluatedItems it would mean more.
func (m *mender) withItems(schema rawjson.Object) rawjson.Object {
	types := schema.Get("type")
	if m.isOutput || m.hasUnevaluatedItems || schema.Get("items") != nil || !strings.Contains(string(types), `"array"`) {
		return schema
	}
	m.note(`an array without "items" now says that it takes any`)
	return schema.With("items", jsontext.Value("{}"))
}

// header leaves out an x-mcp-header that breaks MCP's rules, for which clients would drop the tool.
func (m *mender) header(schema rawjson.Object, at position) rawjson.Object {
	const key = "x-mcp-header"
	if m.isOutput || schema.Get(key) == nil {
		return schema
	}
	name := strings.ToLower(schema.Text(key))
	isPrimitive := slices.Contains([]string{"string", "integer", "boolean"}, schema.Text("type"))
	if at.isMirrorable && isPrimitive && httpguts.ValidHeaderFieldName(name) && !m.headers[name] {
		m.headers[name] = true
		return schema
	}
	m.note("an x-mcp-header that breaks MCP's rules is left out")
	return schema.Without(key)
}
