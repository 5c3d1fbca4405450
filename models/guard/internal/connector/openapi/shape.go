package openapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// maxWeight bounds the schemas that one value is checked against, which $refs can multiply.
const maxWeight = 5000

// shape is what a schema says of a value, through its $refs and combinations.
type shape struct {
	properties   map[string]*node
	items        *node
	open, closed bool
	binary, text bool
}

func (s shape) names() []string { return slices.Sorted(maps.Keys(s.properties)) }

// isOpen reports whether the document asks for keys that it does not name.
func (s shape) isOpen() bool { return !s.closed && (s.open || len(s.properties) == 0) }

func (im *importer) shape(schema *node) (shape, error) {
	s := shape{properties: map[string]*node{}}
	if _, err := im.weigh(schema, 0); err != nil {
		return s, err
	}
	for queue := []*node{schema}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		properties, more := n.get("properties"), n.get("additionalProperties")
		if err := im.spend(10 + 10*len(properties.names())); err != nil {
			return s, err
		}
		for _, name := range properties.names() {
			if s.properties[name] == nil {
				s.properties[name] = properties.get(name)
			}
		}
		if s.items == nil {
			s.items = n.get("items")
		}
		s.open, s.closed = s.open || more.is('t') || more.is('{'), s.closed || more.is('f')
		s.binary, s.text = s.binary || isBinary(n), s.text || slices.Contains(n.texts("type"), "string")
		parts, _ := im.parts(n) // weigh has followed them all
		queue = append(queue, parts...)
	}
	return s, nil
}

func isBinary(n *node) bool {
	return n.str("type") == "file" || n.str("format") == "binary" ||
		n.get("contentEncoding") == nil && n.get("contentMediaType") != nil && encodingOf(n.str("contentMediaType")) == "base64"
}

// parts returns the other schemas that describe the same value.
func (im *importer) parts(n *node) ([]*node, error) {
	parts := slices.Concat(im.allOf(n), n.list("anyOf"), n.list("oneOf"))
	for _, keyword := range []string{"not", "if", "then", "else"} {
		if part := n.get(keyword); part != nil {
			parts = append(parts, part)
		}
	}
	for _, name := range n.get("dependentSchemas").names() {
		parts = append(parts, n.get("dependentSchemas").get(name))
	}
	if n.get("$ref") == nil {
		return parts, nil
	}
	target, err := im.root.lookup(n.str("$ref"))
	return append(parts, target), err
}

// allOf cuts the loop of a child that extends a parent which lists it among its alternatives.
func (im *importer) allOf(child *node) []*node {
	parts := slices.Clone(child.list("allOf"))
	for i, part := range parts {
		parent, _ := im.root.resolve(part)
		alternatives := slices.Concat(parent.list("oneOf"), parent.list("anyOf"))
		if im.spend(10*len(alternatives)) != nil || !slices.ContainsFunc(alternatives, func(alternative *node) bool {
			target, _ := im.root.resolve(alternative)
			return target == child
		}) {
			continue
		}
		parts[i] = newObject()
		for _, key := range parent.names() {
			if key != "oneOf" && key != "anyOf" {
				parts[i].set(key, parent.get(key))
			}
		}
	}
	return parts
}

// weigh counts the schemas that a validator would apply to one value.
func (im *importer) weigh(n *node, depth int) (int, error) {
	if weight := im.weights[n]; weight > 0 {
		return weight, nil
	}
	if depth > maxSchemaDepth {
		return 0, errors.New("a schema is defined as itself, or through too many others")
	}
	parts, err := im.parts(n)
	if err != nil {
		return 0, err
	}
	if err := im.spend(10 * len(parts)); err != nil {
		return 0, err
	}
	total := 1
	for _, part := range parts {
		weight, err := im.weigh(part, depth+1)
		if err != nil {
			return 0, err
		}
		if total += weight; total > maxWeight {
			return 0, fmt.Errorf("a schema combines more than %d others", maxWeight)
		}
	}
	im.weights[n] = total
	return total, nil
}
