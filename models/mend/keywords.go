package mend

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// This file holds the keywords that hold no schema.

// annotations say something of a value, and constrain nothing. Each has the test of what it may hold.
var annotations = map[string]func(jsontext.Value) bool{
	"title": isText, "description": isText, "$comment": isText, "format": isText,
	"contentEncoding": isText, "contentMediaType": isText,
	"readOnly": isBoolean, "writeOnly": isBoolean, "deprecated": isBoolean, "nullable": isBoolean,
	"examples": isList, "default": isAnything, "$vocabulary": isObjectOfBooleans,
	"$anchor": isAnchor, "$dynamicAnchor": isAnchor, "$recursiveAnchor": isAnything,
	// Ajv, which the TypeScript SDK uses, compiles no schema with the first, and checks nothing under the second.
	"id": isNothing, "$async": isNothing,
}

// constraints are the other keywords that need no more than such a test.
var constraints = map[string]func(jsontext.Value) bool{
	"minimum": isNumber, "maximum": isNumber, "exclusiveMinimum": isNumber, "exclusiveMaximum": isNumber,
	"minLength": isCount, "maxLength": isCount, "minItems": isCount, "maxItems": isCount,
	"minProperties": isCount, "maxProperties": isCount, "minContains": isCount, "maxContains": isCount,
	"multipleOf": isPositive, "uniqueItems": isBoolean, "const": isAnything,
}

func isKnown(key string) bool {
	return annotations[key] != nil || constraints[key] != nil || key == "enum" || key == "dependentRequired"
}

func isAnything(jsontext.Value) bool      { return true }
func isNothing(jsontext.Value) bool       { return false }
func isText(value jsontext.Value) bool    { return value.Kind() == '"' }
func isList(value jsontext.Value) bool    { return value.Kind() == '[' }
func isObject(value jsontext.Value) bool  { return value.Kind() == '{' }
func isBoolean(value jsontext.Value) bool { return value.Kind() == 't' || value.Kind() == 'f' }
func isNumber(value jsontext.Value) bool  { return value.Kind() == '0' }

func isObjectOfBooleans(value jsontext.Value) bool {
	members, err := rawjson.ParseObject(value)
	return err == nil && !slices.ContainsFunc(members, func(member rawjson.Member) bool { return !isBoolean(member.Value) })
}

func isPositive(value jsontext.Value) bool {
	number, err := strconv.ParseFloat(string(value), 64)
	return err == nil && number > 0
}

func isCount(value jsontext.Value) bool {
	number, err := strconv.ParseFloat(string(value), 64)
	return err == nil && number >= 0 && number == math.Trunc(number)
}

var anchorName = regexp.MustCompile(`^"[A-Za-z_][-\w.:]*"$`)

func isAnchor(value jsontext.Value) bool { return anchorName.Match(value) }

// formatBound matches the keywords that Ajv adds, and refuses beside most formats.
var formatBound = regexp.MustCompile(`^format(Exclusive)?(Minimum|Maximum)$`)

func (m *mender) plain(key string, value jsontext.Value) jsontext.Value {
	// JavaScript reads such a number as Infinity, which is no JSON, and Go does not read it.
	if !isText(value) && !rawjson.FitsFloats(value) {
		return m.malformed(key, value)
	}
	switch key {
	case "type":
		return m.types(value)
	case "enum":
		return m.enum(value)
	case "required":
		return m.names(key, value)
	case "pattern":
		return m.pattern(value)
	case "$schema":
		return m.dialect(value)
	case "$recursiveAnchor": // only one draft takes it for a flag
		if m.draft != draft2019 || !isBoolean(value) {
			return m.malformed(key, value)
		}
	case "$recursiveRef":
		if rawjson.Plain(value) != "#" || m.draft == draft2020 {
			return m.malformed(key, value)
		}
	case "dependentRequired":
		if !isObject(value) {
			return m.malformed(key, value)
		}
		return m.eachMember(value, func(member rawjson.Member) jsontext.Value { return m.names(key, member.Value) })
	}
	fits := annotations[key]
	if fits == nil {
		fits = constraints[key]
	}
	if fits != nil && !fits(value) || m.isOutput && formatBound.MatchString(key) {
		return m.malformed(key, value)
	}
	return value
}

// malformed leaves a keyword out. Servers write null, and PHP ones an empty list, for what they do not set.
func (m *mender) malformed(key string, value jsontext.Value) jsontext.Value {
	name := strconv.Quote(models.Clip(key, 40))
	switch {
	case value.Kind() == 'n' || isList(value) && rawjson.Length(value) == 0 && key != "enum":
		m.note(fmt.Sprintf("an empty %s is left out", name))
	case annotations[key] != nil:
		m.note(fmt.Sprintf("%s holds what clients refuse, and is left out", name))
	default:
		m.lose(fmt.Sprintf("%s holds what clients refuse", name))
	}
	return nil
}

// typeNames has JSON Schema's types, and the names that programming languages have for them.
var typeNames = map[string]string{
	"string": "string", "str": "string", "integer": "integer", "int": "integer", "long": "integer",
	"number": "number", "float": "number", "double": "number", "boolean": "boolean", "bool": "boolean",
	"array": "array", "list": "array", "object": "object", "dict": "object", "null": "null",
}

// typesIn reads the value of "type". It returns nil unless it knows every name.
func typesIn(value jsontext.Value) (types []string) {
	for _, name := range listOf(value) {
		known := typeNames[strings.ToLower(rawjson.Plain(name))]
		if known == "" {
			return nil
		}
		if !slices.Contains(types, known) {
			types = append(types, known)
		}
	}
	return types
}

// listOf takes a single value for a list of one.
func listOf(value jsontext.Value) []jsontext.Value {
	if isList(value) {
		return rawjson.Elements(value)
	}
	return []jsontext.Value{value}
}

func (m *mender) types(value jsontext.Value) jsontext.Value {
	types := typesIn(value)
	if types == nil || value.Kind() == 'n' {
		return m.malformed("type", value)
	}
	isSame := func(written jsontext.Value, name string) bool {
		return isText(written) && rawjson.Plain(written) == name
	}
	if slices.EqualFunc(listOf(value), types, isSame) {
		return value
	}
	m.note("a type was given its name in JSON Schema")
	if len(types) == 1 {
		return rawjson.String(types[0])
	}
	return rawjson.Must(types)
}

func (m *mender) enum(value jsontext.Value) jsontext.Value {
	values := rawjson.Elements(value)
	if len(values) == 0 {
		return m.malformed("enum", value)
	}
	if once := distinct(values); len(once) < len(values) {
		m.note(`the repeats in an "enum" are left out`)
		return rawjson.Array(once)
	}
	return value
}

func distinct(values []jsontext.Value) (once []jsontext.Value) {
	seen := make(map[string]bool, len(values))
	for _, value := range values {
		if key := identity(value); !seen[key] {
			seen[key] = true
			once = append(once, value)
		}
	}
	return once
}

// identity is the same for the spellings of one value, such as 1 and 1.0.
func identity(value jsontext.Value) string {
	switch {
	case isText(value):
		return `"` + rawjson.Plain(value)
	case isNumber(value) && rawjson.Check(value) == nil:
		number, _ := new(big.Rat).SetString(string(value)) // its size was just checked
		return number.String()
	}
	return rawjson.Digest(value)
}

// names mends a list of properties' names.
func (m *mender) names(key string, value jsontext.Value) jsontext.Value {
	if key == "required" && isBoolean(value) {
		m.note(`"required" on a property was moved to its object's list`)
		return nil
	}
	if !isList(value) && !isText(value) {
		return m.malformed(key, value)
	}
	written := listOf(value)
	names := slices.DeleteFunc(distinct(written), func(name jsontext.Value) bool { return !isText(name) })
	if isList(value) && len(names) == len(written) {
		return value
	}
	m.note(fmt.Sprintf("%q was made a list of distinct names", key))
	return rawjson.Array(names)
}

func (m *mender) pattern(value jsontext.Value) jsontext.Value {
	if !isText(value) {
		return m.malformed("pattern", value)
	}
	if !m.canMatch(rawjson.Plain(value)) {
		m.lose(unreadablePattern)
		return nil
	}
	return value
}

const unreadablePattern = "a pattern has syntax that not every client can compile"
