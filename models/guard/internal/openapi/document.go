package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strconv"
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
	maxRefHops       = 32
	// maxUnindexed spares most objects a map, which would be the greater part of their size.
	maxUnindexed = 16
)

// node is a JSON or YAML value. Numbers keep their digits. A nil node reads as absent.
type node struct {
	kind   jsontext.Kind
	size   int32  // with YAML aliases expanded
	text   string // a scalar as it was written, unquoted
	number string // a number as JSON
	keys   []string
	fields *fields
	items  []*node
	flaw   error // counts only if the node is used
}

// fields is an object's values, in the order of its keys.
type fields struct {
	values []*node
	index  map[string]int // nil up to maxUnindexed keys
}

func newObject() *node { return &node{kind: '{', fields: new(fields)} }

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

func (n *node) get(key string) *node {
	if i := n.position(key); i >= 0 {
		return n.fields.values[i]
	}
	return nil
}

func (n *node) position(key string) int {
	switch {
	case !n.is('{'):
		return -1
	case n.fields.index == nil:
		return slices.Index(n.keys, key)
	}
	if i, known := n.fields.index[key]; known {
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
	if n == nil {
		return nil
	}
	return n.keys
}

func (n *node) list(key string) []*node {
	if value := n.get(key); value != nil {
		return value.items
	}
	return nil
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

func (n *node) set(key string, value *node) {
	if i := n.position(key); i >= 0 {
		n.fields.values[i] = value
		return
	}
	n.keys = append(n.keys, key)
	n.fields.values = append(n.fields.values, value)
	if len(n.keys) <= maxUnindexed {
		return
	}
	if n.fields.index == nil {
		n.fields.index = map[string]int{}
	}
	for i := len(n.fields.index); i < len(n.keys); i++ {
		n.fields.index[n.keys[i]] = i
	}
}

func (n *node) json() jsontext.Value { return n.appendJSON(nil) }

func (n *node) appendJSON(text []byte) []byte {
	switch n.kind {
	case '{':
		text = append(text, '{')
		for i, key := range n.keys {
			text = append(append(text, rawjson.String(key)...), ':')
			text = append(n.fields.values[i].appendJSON(text), ',')
		}
		return append(bytes.TrimSuffix(text, []byte(",")), '}')
	case '[':
		text = append(text, '[')
		for _, item := range n.items {
			text = append(item.appendJSON(text), ',')
		}
		return append(bytes.TrimSuffix(text, []byte(",")), ']')
	case '"':
		return append(text, rawjson.String(n.text)...)
	case '0':
		return append(text, n.number...)
	}
	return append(text, n.kind.String()...)
}

// lookup follows one $ref, only ever within the document.
func (n *node) lookup(ref string) (*node, error) {
	pointer, local := strings.CutPrefix(ref, "#")
	if !local {
		return nil, fmt.Errorf("the $ref %.200q leads outside the document, and is not followed: bundle the files into one", ref)
	}
	if unescaped, err := url.PathUnescape(pointer); err == nil {
		pointer = unescaped
	}
	for key := range jsontext.Pointer(pointer).Tokens() {
		if n == nil {
			break
		}
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.items) {
			n = n.items[i]
		} else {
			n = n.get(key)
		}
	}
	if n == nil || !strings.HasPrefix(pointer, "/") {
		return nil, fmt.Errorf("the $ref %.200q names nothing in the document", ref)
	}
	return n, nil
}

// resolve follows $refs from part to the object that they name.
func (n *node) resolve(part *node) (*node, error) {
	for range maxRefHops {
		if !part.is('{') {
			return nil, errors.New("it is not an object")
		}
		if part.flaw != nil || part.get("$ref") == nil {
			return part, part.flaw
		}
		var err error
		if part, err = n.lookup(part.str("$ref")); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its $refs go round in a circle")
}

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
	case n.kind == '{':
		n.fields = new(fields)
	case n.kind != '[':
		n.text = token.String()
		n.number = n.text
		return n, nil
	}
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
			n.items = append(n.items, value)
			continue
		}
		if n.get(key) != nil {
			n.flaw = fmt.Errorf("the key %.80q is repeated", key)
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
		n = &node{kind: '[', size: 1, items: make([]*node, 0, len(source.Content))}
	}
	for _, child := range source.Content {
		item, err := r.read(child, depth+1)
		if err != nil {
			return nil, err
		}
		if n.size += item.size; int(n.size) > r.maxSize {
			return nil, fmt.Errorf("line %d: YAML aliases expand the document beyond %d bytes", child.Line, r.maxSize)
		}
		n.items = append(n.items, item)
	}
	if source.Kind == yaml.MappingNode {
		n = yamlMapping(source, n)
		r.merged += max(0, len(n.keys)-len(source.Content)/2)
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
	for i := 0; i+1 < len(pairs.items); i += 2 {
		key, value := pairs.items[i].text, pairs.items[i+1]
		if source.Content[i].ShortTag() == "!!merge" {
			merged = append(append(merged, value), value.items...)
			continue
		}
		if n.get(key) != nil {
			n.flaw = fmt.Errorf("line %d: the key %.80q is repeated", source.Content[i].Line, key)
		}
		n.set(key, value)
	}
	for _, other := range merged {
		for _, key := range other.keys {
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
		if value := jsontext.Value(n.text); value.Kind() == '0' && value.IsValid() {
			n.kind, n.number = '0', n.text
		} else if integer, ok := new(big.Int).SetString(n.text, 0); ok {
			n.kind, n.number = '0', integer.String()
		} else if float, err := strconv.ParseFloat(n.text, 64); err == nil && float-float == 0 {
			n.kind, n.number = '0', strconv.FormatFloat(float, 'g', -1, 64)
		}
	}
	return n
}
