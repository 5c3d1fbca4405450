package registry

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	maxMaskedNames = 100
	maxSchemaDepth = 128
)

// checkMask vets an admin's list of keys to mask.
func checkMask(names []string) error {
	if len(names) > maxMaskedNames {
		return models.Invalid("mask", "mask may list up to %d names", maxMaskedNames)
	}
	for _, name := range names {
		if clean, err := models.CleanText("mask", name, 200); err != nil {
			return err
		} else if name == "" || clean != name || strings.ContainsAny(name, ",\r\n") {
			return models.Invalid("mask", "%q is not the name of one key: it is empty, or has a comma, a line break or a space at its end", name)
		}
	}
	return nil
}

// maskedNames works out, on first use, which keys of a tool hold secrets.
func maskedNames(listed []string, schemas ...jsontext.Value) func() rawjson.Names {
	return sync.OnceValue(func() rawjson.Names {
		names := rawjson.Names{}
		for _, name := range listed {
			names.Add(name)
		}
		for _, schema := range schemas {
			if bytes.Contains(schema, []byte(`"writeOnly"`)) || bytes.Contains(schema, []byte(`"password"`)) {
				parts := schemaParts{}
				parts.index("", schema, maxSchemaDepth)
				parts.addSecrets(names)
			}
		}
		return names
	})
}

// schemaParts is every object in a schema, by what follows the # of a reference to it.
type schemaParts map[string]rawjson.Object

func (p schemaParts) index(at jsontext.Pointer, value jsontext.Value, depthLeft int) {
	if depthLeft == 0 {
		return
	}
	for i, element := range rawjson.Elements(value) {
		p.index(at.AppendToken(strconv.Itoa(i)), element, depthLeft-1)
	}
	object, err := rawjson.ParseObject(value)
	if err != nil {
		return
	}
	p[string(at)] = object
	if anchor := object.Text("$anchor"); anchor != "" {
		p[anchor] = object
	}
	for _, member := range object {
		p.index(at.AppendToken(member.Key), member.Value, depthLeft-1)
	}
}

// addSecrets goes by name, not by place: that errs towards masking, and holds for arguments that do not fit the schema.
func (p schemaParts) addSecrets(names rawjson.Names) {
	if p.isSecret(p[""], map[string]bool{}) {
		names.Add(rawjson.AnyName)
	}
	for _, part := range p {
		for _, property := range part.Object("properties") {
			if schema, _ := rawjson.ParseObject(property.Value); p.isSecret(schema, map[string]bool{}) {
				names.Add(property.Key)
			}
		}
	}
}

// isSecret reports whether a value of this schema may be a secret, or hold one that has no name of its own.
func (p schemaParts) isSecret(schema rawjson.Object, followed map[string]bool) bool {
	if schema.IsTrue("writeOnly") || schema.Text("format") == "password" {
		return true
	}
	if ref, err := url.Parse(schema.Text("$ref")); err == nil && ref.Fragment != "" && !followed[ref.Fragment] {
		if followed[ref.Fragment] = true; p.isSecret(p[ref.Fragment], followed) {
			return true
		}
	}
	var inner []jsontext.Value
	for _, member := range schema {
		switch member.Key {
		case "allOf", "anyOf", "oneOf", "then", "else", "items", "prefixItems", "additionalItems", "contains", "additionalProperties":
			inner = append(append(inner, member.Value), rawjson.Elements(member.Value)...)
		case "patternProperties":
			for _, pattern := range schema.Object(member.Key) {
				inner = append(inner, pattern.Value)
			}
		}
	}
	return slices.ContainsFunc(inner, func(value jsontext.Value) bool {
		part, err := rawjson.ParseObject(value)
		return err == nil && p.isSecret(part, followed)
	})
}
