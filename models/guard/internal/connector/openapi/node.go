package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	maxRefHops = 32
	// maxUnindexed spares most objects a map, which would be the greater part of their size.
	maxUnindexed = 16
)

// node is a JSON or YAML value. A nil node reads as absent. A document has very many, so it is kept small.
type node struct {
	kind  jsontext.Kind
	size  int32  // with YAML aliases expanded
	text  string // a scalar as it was written, unquoted
	parts *parts // nil for a scalar
}

// parts is what a list or an object holds.
type parts struct {
	values []*node
	keys   []string
	index  map[string]int // nil up to maxUnindexed keys
	flaw   error
}

func newObject() *node { return &node{kind: '{', parts: new(parts)} }

func newList() *node { return &node{kind: '[', parts: new(parts)} }

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

func (n *node) get(key string) *node {
	if i := n.position(key); i >= 0 {
		return n.parts.values[i]
	}
	return nil
}

func (n *node) position(key string) int {
	switch {
	case !n.is('{'):
		return -1
	case n.parts.index == nil:
		return slices.Index(n.parts.keys, key)
	}
	if i, known := n.parts.index[key]; known {
		return i
	}
	return -1
}

func (n *node) str(key string) string {
	if value := n.get(key); value != nil && value.kind != 'n' {
		return value.text
	}
	return ""
}

func (n *node) isTrue(key string) bool { return strings.EqualFold(n.str(key), "true") }

func (n *node) names() []string {
	if !n.is('{') {
		return nil
	}
	return n.parts.keys
}

func (n *node) items() []*node {
	if !n.is('[') {
		return nil
	}
	return n.parts.values
}

func (n *node) list(key string) []*node { return n.get(key).items() }

// flaw is what is wrong with an object. It counts only if the object is used.
func (n *node) flaw() error {
	if !n.is('{') {
		return nil
	}
	return n.parts.flaw
}

// number is a scalar as a JSON number, with its digits, or "" if it cannot be one.
func (n *node) number() string {
	if value := jsontext.Value(n.text); value.Kind() == '0' && value.IsValid() {
		return n.text
	}
	if integer, ok := new(big.Int).SetString(n.text, 0); ok {
		return integer.String()
	}
	if float, err := strconv.ParseFloat(n.text, 64); err == nil && float-float == 0 {
		return strconv.FormatFloat(float, 'g', -1, 64)
	}
	return ""
}

// texts reads a list of words, or one word.
func (n *node) texts(key string) []string {
	if n.get(key).is('"') {
		return []string{n.str(key)}
	}
	var texts []string
	for _, item := range n.list(key) {
		texts = append(texts, item.text)
	}
	return texts
}

func (n *node) add(item *node) { n.parts.values = append(n.parts.values, item) }

func (n *node) set(key string, value *node) {
	object := n.parts
	if i := n.position(key); i >= 0 {
		object.values[i] = value
		return
	}
	object.keys = append(object.keys, key)
	object.values = append(object.values, value)
	if len(object.keys) <= maxUnindexed {
		return
	}
	if object.index == nil {
		object.index = map[string]int{}
	}
	for i := len(object.index); i < len(object.keys); i++ {
		object.index[object.keys[i]] = i
	}
}

func (n *node) json() jsontext.Value { return n.appendJSON(nil) }

func (n *node) appendJSON(text []byte) []byte {
	switch n.kind {
	case '{':
		text = append(text, '{')
		for i, key := range n.names() {
			text = append(append(text, rawjson.String(key)...), ':')
			text = append(n.parts.values[i].appendJSON(text), ',')
		}
		return append(bytes.TrimSuffix(text, []byte(",")), '}')
	case '[':
		text = append(text, '[')
		for _, item := range n.items() {
			text = append(item.appendJSON(text), ',')
		}
		return append(bytes.TrimSuffix(text, []byte(",")), ']')
	case '"':
		return append(text, rawjson.String(n.text)...)
	case '0':
		return append(text, n.number()...)
	}
	return append(text, n.kind.String()...)
}

// lookup follows one $ref, only ever within the document.
func (n *node) lookup(ref string) (*node, error) {
	document, pointer, _ := strings.Cut(ref, "#")
	if !n.isNamedBy(document) {
		return nil, fmt.Errorf("the $ref %.200q leads outside the document, and is not followed: bundle the files into one", ref)
	}
	if unescaped, err := url.PathUnescape(pointer); err == nil {
		pointer = unescaped
	}
	for key := range jsontext.Pointer(pointer).Tokens() {
		if n == nil {
			break
		}
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.items()) {
			n = n.items()[i]
		} else {
			n = n.get(key)
		}
	}
	if n == nil || !strings.HasPrefix(pointer, "/") {
		return nil, fmt.Errorf("the $ref %.200q names nothing in the document", ref)
	}
	return n, nil
}

// isNamedBy reports whether the part of a $ref before its # stands for this document, which $self may name.
func (n *node) isNamedBy(reference string) bool {
	if reference == "" {
		return true
	}
	self, err := url.Parse(n.str("$self"))
	if err != nil || n.str("$self") == "" {
		return false
	}
	// A $self may be relative. Where it starts from does not matter here.
	self = new(url.URL).ResolveReference(self)
	named, err := self.Parse(reference)
	return err == nil && named.String() == self.String()
}

// resolve follows $refs from part to the object that they name.
func (n *node) resolve(part *node) (*node, error) {
	for range maxRefHops {
		if !part.is('{') {
			return nil, errors.New("it is not an object")
		}
		if part.flaw() != nil || part.get("$ref") == nil {
			return part, part.flaw()
		}
		var err error
		if part, err = n.lookup(part.str("$ref")); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its $refs go round in a circle")
}
