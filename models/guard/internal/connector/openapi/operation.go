package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/behalf-gateway/behalf/models/httpargs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// operation is "behalf/operation": all that Call needs.
type operation struct {
	Method     string      `json:"method"`
	Path       string      `json:"path"`
	Parameters []parameter `json:"parameters,omitempty"`
	Body       *body       `json:"body,omitzero"`
	// Blocked holds the canonical names that the keys of an open object may not take.
	Blocked []string `json:"blocked,omitempty"`
}

// parameter says how an argument, or a field of a form, is written.
type parameter struct {
	Argument  string `json:"argument,omitempty"`
	Name      string `json:"name"`
	In        string `json:"in,omitempty"`
	Style     string `json:"style,omitempty"`
	Explode   bool   `json:"explode,omitzero"`
	MediaType string `json:"mediaType,omitempty"` // in place of a style
	File      bool   `json:"file,omitzero"`
	// Keys are those of an object that may become names of their own. Open allows others too.
	Keys []string `json:"keys,omitempty"`
	Open bool     `json:"open,omitzero"`
	// Form is set for a whole query string that is written as one.
	Form *body `json:"form,omitzero"`
}

// input is a parameter with its part of the input schema.
type input struct {
	parameter
	schema      *node
	description string
	required    bool
}

var (
	places = []string{"path", "query", httpargs.WholeQuery, "header", "cookie"}
	styles = map[string][]string{ // the default comes first
		"path":   {"simple", "label", "matrix"},
		"query":  {"form", "spaceDelimited", "pipeDelimited", "deepObject"},
		"header": {"simple"},
		"cookie": {"form", "cookie"},
	}
	collectionStyles = map[string]string{"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
	placeholder      = regexp.MustCompile(`\{[^{}/]+\}`)
)

func (im *importer) operation(s source) (*operation, jsontext.Value, error) {
	if err := checkMethod(s.method); err != nil {
		return nil, nil, err
	}
	s.path, _, _ = strings.Cut(s.path, "#") // a fragment only tells two operations on one path apart
	if literal := placeholder.ReplaceAllString(s.path, "x"); !strings.HasPrefix(literal, "/") || strings.ContainsAny(literal, "{}?") || climbs(literal) {
		return nil, nil, fmt.Errorf("the path %.200q must start with / and hold no query, stray brace or dot segment", s.path)
	}
	declared, err := im.declared(s)
	if err != nil {
		return nil, nil, err
	}
	inputs, err := im.inputs(s.path, declared)
	if err != nil {
		return nil, nil, err
	}
	op := &operation{Method: s.method, Path: s.path}
	var content input
	if op.Body, content, err = im.body(s, declared); err != nil {
		return nil, nil, fmt.Errorf("the request body: %w", err)
	}
	im.nameArguments(inputs, op.Body != nil)
	for _, in := range inputs {
		op.Parameters = append(op.Parameters, in.parameter)
	}
	im.fence(op)
	if op.Body != nil {
		content.Argument = "body"
		inputs = append(inputs, content)
	}
	schema, err := im.inputSchema(inputs, op.Body != nil && op.Body.isForm())
	return op, schema, err
}

// declared lists the path's parameters and the operation's, which override them.
func (im *importer) declared(s source) ([]*node, error) {
	var declared []*node
	index := map[string]int{}
	for _, part := range slices.Concat(s.item.list("parameters"), s.node.list("parameters")) {
		p, err := im.root.resolve(part)
		if err = cmp.Or(err, im.spend(100+len(p.str("name")))); err != nil {
			return nil, fmt.Errorf("a parameter: %w", err)
		}
		key := p.str("in") + " " + p.str("name")
		switch p.str("in") {
		case "header":
			key = rawjson.Fold(key)
		case "body":
			key = "body"
		}
		if i, seen := index[key]; seen {
			declared[i] = p
		} else {
			index[key], declared = len(declared), append(declared, p)
		}
	}
	return declared, nil
}

func (im *importer) inputs(path string, declared []*node) ([]input, error) {
	var inputs []input
	unfilled := map[string]bool{}
	for _, name := range placeholder.FindAllString(path, -1) {
		if name = name[1 : len(name)-1]; im.blocks(name) {
			return nil, fmt.Errorf("its path needs the parameter %.80q, which is blocked", name)
		}
		unfilled[name] = true
	}
	for _, p := range declared {
		name, in := p.str("name"), p.str("in")
		switch {
		case in == httpargs.WholeQuery && im.since32:
			if name = cmp.Or(name, in); im.blocks(name) { // the name is not sent, and the standard's example has none
				continue
			}
		case im.swagger && (in == "body" || in == "formData"):
			continue
		case name == "" || styles[in] == nil:
			return nil, fmt.Errorf("the parameter %.80q in %.20q needs a name and a place: path, query, header or cookie", name, in)
		case im.blocks(name), in == "header" && isReservedHeader(name), in == "path" && !unfilled[name]:
			continue
		case (in == "header" || in == "cookie") && !httpguts.ValidHeaderFieldName(name):
			return nil, fmt.Errorf("%.80q cannot be the name of a %s", name, in)
		case in == "path":
			delete(unfilled, name)
		}
		next, err := im.input(p, name, in)
		if err != nil {
			return nil, fmt.Errorf("the parameter %.80q: %w", name, err)
		}
		inputs = append(inputs, next)
	}
	for _, name := range slices.Sorted(maps.Keys(unfilled)) {
		inputs = append(inputs, input{parameter: parameter{Name: name, In: "path", Style: "simple"}, schema: typed("string"), required: true})
	}
	slices.SortStableFunc(inputs, func(a, b input) int { return slices.Index(places, a.In) - slices.Index(places, b.In) })
	return inputs, checkWholeQuery(inputs)
}

func typed(kind string) *node {
	schema := newObject()
	schema.set("type", &node{kind: '"', text: kind})
	return schema
}

func (im *importer) input(p *node, name, place string) (input, error) {
	in := input{parameter{Name: name, In: place}, p.get("schema"), p.str("description"), place == "path" || p.isTrue("required")}
	var media *node
	if types := p.get("content").names(); len(types) > 0 {
		var err error
		if media = p.get("content").get(types[0]); im.since32 && media.is('{') {
			media, err = im.root.resolve(media)
		}
		if err != nil {
			return in, err
		}
		in.MediaType, in.schema = types[0], media.get("schema")
	}
	if place == httpargs.WholeQuery {
		return im.wholeQuery(in, media)
	}
	if media != nil {
		return in, nil
	}
	if in.schema == nil {
		in.schema = p // Swagger keeps the schema's keywords in the parameter
	}
	return in, im.style(&in.parameter, p, in.schema, place)
}

// style reads a style, or a collectionFormat, from a parameter or a field's encoding.
func (im *importer) style(p *parameter, from, schema *node, place string) error {
	p.Style = cmp.Or(from.str("style"), styles[place][0])
	if !slices.Contains(styles[place], p.Style) {
		return fmt.Errorf("the style %.40q is not defined for the %s", p.Style, place)
	}
	p.Explode = from.isTrue("explode") || from.get("explode") == nil && (p.Style == "form" || p.Style == "cookie")
	if im.swagger {
		format := from.str("collectionFormat")
		p.Style, p.Explode = cmp.Or(collectionStyles[format], p.Style), format == "multi"
	}
	if p.spreads() {
		shape, err := im.shape(schema)
		if err != nil {
			return err
		}
		p.Keys, p.Open = slices.DeleteFunc(shape.names(), im.blocks), p.Style == "deepObject" && shape.isOpen()
	}
	return nil
}

// spreads reports whether an object's keys become names in the query, the form or the cookies.
func (p parameter) spreads() bool {
	return p.Style == "deepObject" || p.Explode && p.In != "path" && p.In != "header"
}

// fence keeps an object's keys from standing in for another parameter, or a blocked one.
func (im *importer) fence(op *operation) {
	var others []string
	open := op.Body != nil && (op.Body.Open || slices.ContainsFunc(op.Body.Fields, func(p parameter) bool { return p.Style == "deepObject" }))
	for _, p := range op.Parameters {
		if p.In == "query" || p.In == "cookie" {
			others = append(others, httpargs.Canonical(p.Name))
		}
		if p.Form != nil {
			for _, field := range p.Form.Fields {
				others = append(others, httpargs.Canonical(field.Name))
			}
		}
		open = open || p.Style == "deepObject" || p.In == httpargs.WholeQuery
	}
	slices.Sort(others)
	for i, p := range op.Parameters {
		if p.Style != "deepObject" {
			op.Parameters[i].Keys = slices.DeleteFunc(p.Keys, func(key string) bool { return key != p.Name && httpargs.Names(others).Has(key) })
		}
	}
	if open {
		op.Blocked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(im.blocked, others))))
	}
}

var errSchemaTooLarge = fmt.Errorf("its input schema is larger than %d bytes", maxSchemaBytes)

func (im *importer) inputSchema(inputs []input, formBody bool) (jsontext.Value, error) {
	c := &converter{importer: im}
	var properties rawjson.Object
	var required []string
	for _, in := range inputs {
		schema := c.convert(in.schema, scope{hides: in.spreads() && in.In != "" || in.Form != nil || formBody && in.In == ""})
		if c.err != nil {
			return nil, fmt.Errorf("the schema of %.80q: %w", in.Argument, c.err)
		}
		if object, err := rawjson.ParseObject(schema); err == nil && in.description != "" {
			schema = object.With("description", rawjson.String(in.description)).JSON()
			c.spend(len(in.description))
		}
		properties = append(properties, rawjson.Member{Key: in.Argument, Value: schema})
		if in.required {
			required = append(required, in.Argument)
		}
	}
	root := rawjson.Object{}.With("type", rawjson.String("object")).With("properties", properties.JSON())
	if required != nil {
		root = root.With("required", rawjson.Must(required))
	}
	root = root.With("additionalProperties", jsontext.Value("false"))
	defs, err := c.reachable()
	if err != nil {
		return nil, err
	}
	if defs != nil {
		root = root.With("$defs", defs.JSON())
	}
	schema := root.JSON()
	if len(schema) > maxSchemaBytes {
		return nil, errSchemaTooLarge
	}
	if c.count > maxSubschemas {
		return nil, fmt.Errorf("its input schema has more than %d parts", maxSubschemas)
	}
	if err := im.spend(c.count * (300 + c.count/2)); err != nil { // compiling takes quadratic time
		return nil, err
	}
	if err := policy.NewSchema(schema).Err(); err != nil {
		return nil, fmt.Errorf("its input schema cannot be enforced: %.300w", err)
	}
	return schema, nil
}
