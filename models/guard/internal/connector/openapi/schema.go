package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const maxSchemaDepth = 64

// converter rewrites schemas as JSON Schema 2020-12. It keeps only keywords that it knows,
// so $id and the like cannot redirect a $ref. Its first error sticks.
type converter struct {
	*importer
	refs  []string
	size  int
	count int // of subschemas
	err   error
}

// converted is a schema that $refs name. It is made once, and shared by the tools that reach it.
type converted struct {
	converter
	schema jsontext.Value
}

// scope is what a schema passes to the others that describe the same value.
type scope struct {
	depth    int
	hides    bool             // properties become parameters, so blocked ones are left out
	siblings map[string]*node // the value's properties, wherever they are declared
}

func (c *converter) fail(err error) { c.err = cmp.Or(c.err, err) }

func (c *converter) spend(size int) {
	c.fail(c.importer.spend(size))
	if c.size += size; c.size > maxSchemaBytes {
		c.fail(errSchemaTooLarge)
	}
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

func (im *importer) defName(ref string) string {
	prefix := "#/components/schemas/"
	if im.swagger {
		prefix = "#/definitions/"
	}
	if name, ok := strings.CutPrefix(ref, prefix); ok && plainName.MatchString(name) {
		return name
	}
	return notWord.ReplaceAllString(ref[strings.LastIndexByte(ref, '/')+1:], "_") + "@" + shortHash(ref)
}

// reachable returns the definitions that the converted schemas lead to, by name, and counts them in.
func (c *converter) reachable() (rawjson.Object, error) {
	im, refs := c.importer, c.refs
	var defs rawjson.Object
	seen, size := map[string]bool{}, 0
	for ; len(refs) > 0; refs = refs[1:] {
		ref := refs[0]
		if seen[ref] {
			continue
		}
		seen[ref] = true
		def := im.defs[ref]
		if def == nil {
			target, err := im.root.lookup(ref)
			def = &converted{converter: converter{importer: im, err: err}}
			def.schema, im.defs[ref] = def.convert(target, scope{}), def
		}
		if err := cmp.Or(def.err, im.spend(len(def.schema))); err != nil {
			return nil, fmt.Errorf("the schema %.200q: %w", ref, err)
		}
		c.count += def.count
		if size += len(def.schema); size > maxSchemaBytes {
			return nil, errSchemaTooLarge
		}
		defs, refs = append(defs, rawjson.Member{Key: im.defName(ref), Value: def.schema}), append(refs, def.refs...)
	}
	slices.SortFunc(defs, func(a, b rawjson.Member) int { return strings.Compare(a.Key, b.Key) })
	return defs, nil
}

func (c *converter) convert(n *node, s scope) jsontext.Value {
	if c.count++; n.is('t') || n.is('f') {
		return n.json()
	}
	if s.depth++; s.depth > maxSchemaDepth {
		c.fail(fmt.Errorf("it nests deeper than %d levels", maxSchemaDepth))
	}
	if c.spend(2); c.err != nil || !n.is('{') {
		return jsontext.Value("{}")
	}
	c.fail(n.flaw())
	if s.siblings == nil {
		shape, err := c.shape(n)
		c.fail(err)
		s.siblings, s.hides = shape.properties, s.hides && slices.ContainsFunc(shape.names(), c.blocks)
	}
	var out rawjson.Object
	for _, key := range n.names() {
		// Before 3.1, what stands beside a $ref constrains nothing.
		if !c.modern && n.get("$ref") != nil && !slices.Contains([]string{"description", "readOnly", "writeOnly", "format"}, key) {
			continue
		}
		value := c.applicator(n, key, s)
		if value == nil {
			value = c.assertion(n, key, s)
			c.spend(len(value) + 1)
		}
		if value != nil {
			out = append(out, rawjson.Member{Key: key, Value: value})
		}
	}
	if ref := n.str("$ref"); ref != "" && s.hides {
		target, _ := c.root.lookup(ref) // shape has followed it
		out = out.With("allOf", rawjson.Array(append(rawjson.Elements(out.Get("allOf")), c.convert(target, s))))
	} else if ref != "" {
		c.refs = append(c.refs, ref)
		out = out.With("$ref", rawjson.String("#/$defs/"+c.defName(ref)))
	}
	return nullable(n, modernise(n, out)).JSON()
}

// applicator converts a keyword that holds schemas. It returns nil for any other.
func (c *converter) applicator(n *node, key string, s scope) jsontext.Value {
	value, inner := n.get(key), scope{depth: s.depth}
	switch key {
	case "allOf":
		return c.convertAll(c.allOf(n), s)
	case "anyOf", "oneOf":
		return c.convertAll(value.items(), s)
	case "prefixItems":
		return c.convertAll(value.items(), inner)
	case "not", "if", "then", "else":
		return c.convert(value, inner)
	case "items", "contains", "propertyNames", "additionalProperties", "unevaluatedProperties", "unevaluatedItems":
		if value.is('[') {
			return c.convertAll(value.items(), inner)
		}
		return c.convert(value, inner)
	case "properties", "patternProperties", "dependentSchemas":
		c.fail(value.flaw())
		var members rawjson.Object
		for _, name := range value.names() {
			if c.spend(len(name) + 4); s.hides && c.blocks(name) || key == "patternProperties" && !compiles(name) {
				continue
			}
			members = append(members, rawjson.Member{Key: name, Value: c.convert(value.get(name), inner)})
		}
		return members.JSON()
	}
	return nil
}

func (c *converter) convertAll(schemas []*node, s scope) jsontext.Value {
	if len(schemas) == 0 {
		return nil
	}
	var all []jsontext.Value
	for _, schema := range schemas {
		all = append(all, c.convert(schema, s))
	}
	return rawjson.Array(all)
}

func compiles(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil
}

var (
	jsonTypes   = []string{"array", "boolean", "integer", "null", "number", "object", "string"}
	wholeNumber = regexp.MustCompile(`^\d{1,18}(\.0+)?$`)
)

// assertion converts any other keyword. It returns nil for one that is unknown or malformed.
func (c *converter) assertion(n *node, key string, s scope) jsontext.Value {
	value, keep := n.get(key), false
	switch key {
	case "type":
		return typeOf(n)
	case "required":
		return c.required(n, s)
	case "enum", "const":
		allowed := literal(n, value)
		c.fail(rawjson.Check(allowed))
		if key == "const" || len(value.items()) > 0 {
			return allowed
		}
	case "default":
		return literal(n, value)
	case "title", "description", "format", "contentEncoding", "contentMediaType":
		keep = value.is('"')
	case "pattern":
		keep = value.is('"') && compiles(value.text)
	case "readOnly", "writeOnly", "deprecated", "uniqueItems":
		keep = value.is('t')
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		keep = value.is('0') && rawjson.Check(value.json()) == nil && (key != "multipleOf" || value.number() != "0" && value.number()[0] != '-')
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		keep = value.is('0') && wholeNumber.MatchString(value.number())
	case "dependentRequired":
		keep = value.is('{')
	}
	if !keep {
		return nil
	}
	return value.json()
}

func typeOf(n *node) jsontext.Value {
	var types []string
	for _, name := range n.texts("type") {
		if name = strings.ToLower(name); name == "file" {
			name = "string"
		}
		if slices.Contains(jsonTypes, name) && !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	switch len(types) {
	case 0:
		return nil
	case 1:
		return rawjson.String(types[0])
	}
	return rawjson.Must(types)
}

// literal writes a value of the schema. YAML authors leave strings such as 1.10 and true unquoted.
func literal(schema, value *node) jsontext.Value {
	switch {
	case schema.str("type") != "string" || value.is('n') || value.is('{'):
		return value.json()
	case !value.is('['):
		return rawjson.String(value.text)
	}
	var items []jsontext.Value
	for _, item := range value.items() {
		items = append(items, literal(schema, item))
	}
	return rawjson.Array(items)
}

// required leaves out what only responses have, and what is hidden.
func (c *converter) required(n *node, s scope) jsontext.Value {
	names := map[string]bool{}
	for _, item := range n.list("required") {
		property := s.siblings[item.text]
		target, _ := c.root.resolve(property)
		if !property.isTrue("readOnly") && !target.isTrue("readOnly") && (!s.hides || !c.blocks(item.text)) {
			names[item.text] = true
		}
	}
	if len(names) == 0 {
		return nil
	}
	return rawjson.Must(slices.Sorted(maps.Keys(names)))
}

// modernise respells what OpenAPI and older drafts say in their own way.
func modernise(n *node, out rawjson.Object) rawjson.Object {
	rename := func(from, to string) {
		if value := out.Get(from); value != nil {
			out = out.Without(from).With(to, value)
		}
	}
	if n.isTrue("exclusiveMinimum") {
		rename("minimum", "exclusiveMinimum")
	}
	if n.isTrue("exclusiveMaximum") {
		rename("maximum", "exclusiveMaximum")
	}
	if n.get("items").is('[') {
		rename("items", "prefixItems")
	}
	// Alternatives that a discriminator tells apart usually overlap.
	if n.get("discriminator") != nil && out.Get("anyOf") == nil {
		rename("oneOf", "anyOf")
	}
	if len(out.Object("patternProperties")) < len(n.get("patternProperties").names()) {
		out = out.Without("additionalProperties", "unevaluatedProperties")
	}
	if isBinary(n) || n.str("format") == "byte" {
		out = out.With("contentEncoding", rawjson.String("base64"))
	}
	return out
}

func nullable(n *node, out rawjson.Object) rawjson.Object {
	if !n.isTrue("nullable") && !n.isTrue("x-nullable") {
		return out
	}
	if out.Get("$ref") != nil || out.Get("allOf") != nil || out.Get("anyOf") != nil || out.Get("oneOf") != nil {
		// Secrets are recognised by these two, so they stay in sight.
		marks := slices.DeleteFunc(slices.Clone(out), func(m rawjson.Member) bool { return m.Key != "writeOnly" && m.Key != "format" })
		return marks.With("anyOf", rawjson.Array([]jsontext.Value{out.JSON(), jsontext.Value(`{"type":"null"}`)}))
	}
	if name := out.Text("type"); name != "" && name != "null" {
		out = out.With("type", rawjson.Must([]string{name, "null"}))
	}
	if values := rawjson.Elements(out.Get("enum")); values != nil && !slices.ContainsFunc(values, isNull) {
		out = out.With("enum", rawjson.Array(append(values, jsontext.Value("null"))))
	}
	return out
}

func isNull(value jsontext.Value) bool { return value == nil || value.Kind() == 'n' }
