package openapi

import (
	"errors"
	"mime"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// This file holds the media types that are a row of JSON values, which OpenAPI 3.2 describes as an array.

// framing returns what stands before each value, and whether the media type is such a row.
func framing(mediaType string) (prefix string, isSequence bool) {
	switch kind, _, _ := mime.ParseMediaType(mediaType); {
	case strings.HasSuffix(kind, "/json-seq"), strings.HasSuffix(kind, "+json-seq"):
		return "\x1e", true
	case strings.HasSuffix(kind, "jsonl"), strings.HasSuffix(kind, "jsonlines"), strings.HasSuffix(kind, "ndjson"):
		return "", true
	}
	return "", false
}

// sequenceSchema returns the schema of a body that is given as an array of values, or nil if it is not.
func (im *importer) sequenceSchema(mediaType string, media *node) *node {
	if _, isSequence := framing(mediaType); !isSequence || !im.since32 {
		return nil
	}
	whole, item := media.get("schema"), media.get("itemSchema")
	// A flaw in the schema is reported when it is converted.
	if shape, _ := im.shape(whole); item == nil && (shape.text || shape.binary) {
		return nil
	}
	schema := typed("array")
	if item != nil {
		schema.set("items", item)
	}
	if whole != nil {
		schema.set("allOf", newList())
		schema.get("allOf").add(whole)
	}
	return schema
}

func writeSequence(mediaType string, array jsontext.Value) ([]byte, error) {
	if array.Kind() != '[' {
		return nil, errors.New("it is not an array")
	}
	prefix, _ := framing(mediaType)
	var written []byte
	for _, item := range rawjson.Children(array) {
		written = append(written, prefix+asMedia(jsonType, item)+"\n"...)
	}
	return written, nil
}
