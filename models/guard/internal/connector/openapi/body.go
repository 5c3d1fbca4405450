package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// body says how the argument "body" is sent.
type body struct {
	MediaType string `json:"mediaType"`
	// Encoding is json, sequence, form, multipart, text or base64.
	Encoding string      `json:"encoding"`
	Fields   []parameter `json:"fields,omitempty"`
	Open     bool        `json:"open,omitzero"`
}

func (b *body) isForm() bool { return b.Encoding == "form" || b.Encoding == "multipart" }

const (
	jsonType      = "application/json"
	jsonPatchType = "application/json-patch+json"
	mergeType     = "application/merge-patch+json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
	bytesType     = "application/octet-stream"
)

var encodings = []string{"json", "form", "multipart", "text", "base64"} // best first

func encodingOf(mediaType string) string {
	switch kind, _, _ := mime.ParseMediaType(mediaType); {
	case strings.HasSuffix(kind, "/json"), strings.HasSuffix(kind, "+json"):
		return "json"
	case kind == formType:
		return "form"
	case kind == multipartType:
		return "multipart"
	case strings.HasPrefix(kind, "text/"), strings.HasSuffix(kind, "/xml"), strings.HasSuffix(kind, "+xml"),
		strings.HasSuffix(kind, "yaml"), strings.HasSuffix(kind, "ndjson"), kind == "application/graphql", kind == "application/sql":
		return "text"
	}
	return "base64"
}

func bestType(types []string) string {
	rank := func(mediaType string) int {
		if mediaType == jsonType {
			return -1
		}
		return slices.Index(encodings, encodingOf(mediaType))
	}
	return slices.MinFunc(types, func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) })
}

// patchType prefers a merge patch where the body must be an object, which no JSON Patch is. Kubernetes offers both so.
func (im *importer) patchType(best string, types []string, schema *node) string {
	if best != jsonPatchType || !slices.Contains(types, mergeType) {
		return best
	}
	if target, _ := im.root.resolve(schema); target.str("type") == "object" {
		return mergeType
	}
	return best
}

func (im *importer) body(s source, declared []*node) (*body, input, error) {
	if im.swagger {
		return im.swaggerBody(s, declared)
	}
	if s.node.get("requestBody") == nil {
		return nil, input{}, nil
	}
	request, err := im.root.resolve(s.node.get("requestBody"))
	content := request.get("content")
	if err != nil || len(content.names()) == 0 {
		return nil, input{}, err
	}
	mediaType := bestType(content.names())
	best, _ := im.root.resolve(content.get(mediaType)) // its flaw is reported below
	mediaType = im.patchType(mediaType, content.names(), best.get("schema"))
	media, err := im.root.resolve(content.get(mediaType))
	if err != nil && !content.get(mediaType).is('n') {
		return nil, input{}, err
	}
	in := input{schema: media.get("schema"), description: request.str("description"), required: request.isTrue("required")}
	if schema := im.sequenceSchema(mediaType, media); schema != nil && httpguts.ValidHeaderFieldValue(mediaType) {
		in.schema = schema
		return &body{MediaType: mediaType, Encoding: "sequence"}, in, nil
	}
	return im.describeBody(mediaType, in, media.get("encoding"))
}

func (im *importer) swaggerBody(s source, declared []*node) (*body, input, error) {
	consumes := s.node.texts("consumes")
	if s.node.get("consumes") == nil {
		consumes = im.root.texts("consumes")
	}
	fields, required := newObject(), newList()
	mediaType := formType
	if len(consumes) > 0 && !slices.Contains(consumes, formType) && slices.Contains(consumes, multipartType) {
		mediaType = multipartType
	}
	for _, p := range declared {
		switch name, in := p.str("name"), p.str("in"); {
		case in == "body":
			if len(consumes) == 0 {
				consumes = []string{jsonType}
			}
			mediaType = im.patchType(bestType(consumes), consumes, p.get("schema"))
			return im.describeBody(mediaType, input{schema: p.get("schema"), description: p.str("description"), required: p.isTrue("required")}, nil)
		case in == "formData" && !im.blocks(name):
			fields.set(name, p)
			if p.isTrue("required") {
				required.add(p.get("name"))
			}
			if p.str("type") == "file" {
				mediaType = multipartType
			}
		}
	}
	if len(fields.names()) == 0 {
		return nil, input{}, nil
	}
	if fields.get("") != nil {
		return nil, input{}, errors.New("a field has no name")
	}
	schema := typed("object")
	schema.set("properties", fields)
	schema.set("required", required)
	schema.set("additionalProperties", &node{kind: 'f'})
	return im.describeBody(mediaType, input{schema: schema, required: len(required.items()) > 0}, fields)
}

func (im *importer) describeBody(mediaType string, in input, encoding *node) (*body, input, error) {
	shape, err := im.shape(in.schema)
	if err != nil {
		return nil, in, err
	}
	if strings.Contains(mediaType, "*") {
		switch {
		case strings.HasPrefix(mediaType, "text/"):
			mediaType = "text/plain"
		case in.schema != nil && !shape.binary && (mediaType == "*/*" || strings.HasPrefix(mediaType, "application/")):
			mediaType = jsonType
		default:
			mediaType = bytesType
		}
	}
	b := &body{MediaType: mediaType, Encoding: encodingOf(mediaType)}
	_, _, err = mime.ParseMediaType(mediaType)
	switch {
	case err != nil || !httpguts.ValidHeaderFieldValue(mediaType), b.Encoding != "multipart" && strings.HasPrefix(mediaType, "multipart/"):
		return nil, in, fmt.Errorf("the media type %.80q cannot be sent", mediaType)
	case b.isForm():
		b.Open = shape.isOpen()
		b.Fields, err = im.fields(shape, encoding, b.Encoding == "multipart")
	case b.Encoding == "json":
	case shape.binary || b.Encoding == "base64" && !shape.text:
		b.Encoding, in.schema = "base64", typed("file")
		in.description = strings.TrimSpace(in.description + "\n\nThe " + mediaType + " bytes, in base64.")
	case shape.text:
		b.Encoding = "text"
	default:
		in.schema = typed("string")
		in.description = strings.TrimSpace(in.description + "\n\nThe whole body, as " + mediaType + " text.")
	}
	return b, in, err
}

func (im *importer) fields(form shape, encoding *node, multipart bool) ([]parameter, error) {
	var fields []parameter
	for _, name := range slices.DeleteFunc(form.names(), im.blocks) {
		schema, how := form.properties[name], encoding.get(name)
		shape, err := im.shape(schema)
		if err == nil && shape.items != nil {
			shape, err = im.shape(shape.items)
		}
		field := parameter{Name: name, File: multipart && shape.binary}
		styled := im.swagger || how.get("style") != nil || how.get("explode") != nil
		if err == nil && styled && !field.File {
			err = im.style(&field, how, schema, "query")
		} else if first, _, _ := strings.Cut(how.str("contentType"), ","); !strings.Contains(first, "*") && httpguts.ValidHeaderFieldValue(first) {
			field.MediaType = strings.TrimSpace(first)
		}
		if err != nil {
			return nil, fmt.Errorf("the field %.80q: %w", name, err)
		}
		fields = append(fields, field)
	}
	return fields, nil
}
