package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/yamldoc"
)

const (
	maxDocumentDepth = 200
	maxAliasGrowth   = 8 << 20
)

var startsAsJSON = regexp.MustCompile(`^\s*(\{\s*["}/]|/[/*])`)

func parse(document []byte) (*node, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), document)
	if err != nil {
		return nil, fmt.Errorf("the document is not text: %w", err)
	}
	line := 0
	for content := range bytes.Lines(text) {
		if line++; !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text: save the document as UTF-8", line)
		}
	}
	if !startsAsJSON.Match(text) {
		return parseYAML(text)
	}
	if err := yamldoc.CheckValues(rawjson.CountValues(text), len(text)); err != nil {
		return nil, fmt.Errorf("the document is too dense to be read: %w", err)
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(text), rawjson.Lenient)
	root, err := readJSON(decoder)
	offset := decoder.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err, offset = syntax.Err, syntax.ByteOffset
	} else if err == nil && len(bytes.TrimSpace(text[offset:])) > 0 {
		err = errors.New("more text follows the document")
	}
	if err != nil {
		return nil, fmt.Errorf("the document is not valid JSON: line %d: %w", 1+bytes.Count(text[:min(int(offset), len(text))], []byte("\n")), err)
	}
	return root, nil
}

func readJSON(decoder *jsontext.Decoder) (*node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind()}
	switch {
	case decoder.StackDepth() > maxDocumentDepth:
		return nil, fmt.Errorf("it nests deeper than %d levels", maxDocumentDepth)
	case n.kind != '{' && n.kind != '[':
		n.text = token.String()
		return n, nil
	}
	n.parts = new(parts)
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var key string
		if n.kind == '{' {
			if token, err = decoder.ReadToken(); err != nil {
				return nil, err
			}
			key = token.String()
		}
		value, err := readJSON(decoder)
		if err != nil {
			return nil, err
		}
		if n.kind == '[' {
			n.add(value)
			continue
		}
		if n.get(key) != nil {
			n.parts.flaw = fmt.Errorf("the key %.80q is repeated", key)
		}
		n.set(key, value)
	}
	_, err = decoder.ReadToken()
	return n, err
}

func parseYAML(text []byte) (*node, error) {
	root, err := yamldoc.Parse(text)
	if err != nil {
		return nil, err
	}
	maxSize := min(4*len(text)+maxAliasGrowth, math.MaxInt32/2)
	reader := &yamlReader{anchors: map[*yaml.Node]*node{}, textSize: len(text), maxSize: maxSize}
	return reader.read(root, 0)
}

// yamlReader shares what an alias names, and only counts what it would expand to.
type yamlReader struct {
	anchors  map[*yaml.Node]*node
	textSize int
	maxSize  int
	merged   int // members that << has copied
}

func (r *yamlReader) read(source *yaml.Node, depth int) (*node, error) {
	if depth > maxDocumentDepth {
		return nil, fmt.Errorf("line %d: the document nests deeper than %d levels", source.Line, maxDocumentDepth)
	}
	var n *node
	switch source.Kind {
	case yaml.AliasNode:
		if n = r.anchors[source.Alias]; n == nil {
			return nil, fmt.Errorf("line %d: the alias *%s contains itself: use $ref", source.Line, source.Value)
		}
		return n, nil
	case yaml.ScalarNode:
		n = yamlScalar(source)
	default:
		n = &node{kind: '[', size: 1, parts: &parts{values: make([]*node, 0, len(source.Content))}}
	}
	for _, child := range source.Content {
		item, err := r.read(child, depth+1)
		if err != nil {
			return nil, err
		}
		if n.size += item.size; int(n.size) > r.maxSize {
			return nil, fmt.Errorf("line %d: YAML aliases expand the document beyond %d bytes", child.Line, r.maxSize)
		}
		n.add(item)
	}
	if source.Kind == yaml.MappingNode {
		n = yamlMapping(source, n)
		r.merged += max(0, len(n.names())-len(source.Content)/2)
		if err := yamldoc.CheckValues(r.merged, r.textSize); err != nil {
			return nil, fmt.Errorf("line %d: the document merges too much: %w", source.Line, err)
		}
	}
	source.Content = nil // so that the parser's tree is freed while this one grows
	if source.Anchor != "" {
		r.anchors[source] = n
	}
	return n, nil
}

func yamlMapping(source *yaml.Node, pairs *node) *node {
	n := newObject()
	n.size = pairs.size
	var merged []*node
	for i := 0; i+1 < len(pairs.items()); i += 2 {
		key, value := pairs.items()[i].text, pairs.items()[i+1]
		if source.Content[i].ShortTag() == "!!merge" {
			merged = append(append(merged, value), value.items()...)
			continue
		}
		if n.get(key) != nil {
			n.parts.flaw = fmt.Errorf("line %d: the key %.80q is repeated", source.Content[i].Line, key)
		}
		n.set(key, value)
	}
	for _, other := range merged {
		for _, key := range other.names() {
			if n.get(key) == nil {
				n.set(key, other.get(key))
			}
		}
	}
	return n
}

func yamlScalar(source *yaml.Node) *node {
	n := &node{kind: '"', text: source.Value, size: int32(len(source.Value) + 2)}
	switch source.ShortTag() {
	case "!!null":
		n.kind, n.text = 'n', "null"
	case "!!bool":
		if n.kind = 'f'; strings.EqualFold(n.text, "true") {
			n.kind = 't'
		}
	case "!!int", "!!float":
		if n.number() != "" {
			n.kind = '0'
		}
	}
	return n
}
