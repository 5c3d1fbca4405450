package config

import (
	"math"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// JSONObject is the JSON text of a mapping whose keys are free. Numbers keep their digits.
type JSONObject string

// maxJSONValues bounds a JSONObject while it is read, since aliases can multiply it, or lead back into it.
const maxJSONValues = 4096

// checkJSONObject expands the variables in a JSONObject. An unquoted one may stand for a number or for true.
func (s shapeCheck) checkJSONObject(node *yaml.Node, name string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if s.seen[visit{node, nil}] {
		return nil
	}
	s.seen[visit{node, nil}] = true
	for _, child := range node.Content {
		if err := s.checkJSONObject(child, name); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode {
		return nil
	}
	err := s.checkValue(node, reflect.TypeFor[string](), name)
	if s.expanded[node] && node.Style == 0 {
		node.Tag = ""
	}
	return err
}

// UnmarshalYAML reads a mapping.
func (o *JSONObject) UnmarshalYAML(node *yaml.Node) error {
	left := maxJSONValues
	value, err := jsonOf(node, &left)
	*o = JSONObject(value)
	return err
}

func jsonOf(node *yaml.Node, left *int) (jsontext.Value, error) {
	*left -= 1 + len(node.Value)/256
	switch {
	case *left < 0:
		return nil, atLine(node.Line, "this value is too large")
	case node.Kind == yaml.AliasNode:
		return jsonOf(node.Alias, left)
	case node.Kind == yaml.MappingNode:
		return jsonOfMapping(node, left)
	case node.Kind == yaml.ScalarNode:
		return jsonOfScalar(node)
	}
	elements := make([]jsontext.Value, len(node.Content))
	for i, item := range node.Content {
		var err error
		if elements[i], err = jsonOf(item, left); err != nil {
			return nil, err
		}
	}
	return rawjson.Array(elements), nil
}

func jsonOfMapping(node *yaml.Node, left *int) (jsontext.Value, error) {
	var members map[string]yaml.Node
	if err := node.Decode(&members); err != nil {
		return nil, err
	}
	var object rawjson.Object
	for key, member := range members {
		if strings.Contains(key, ":") && isNull(&member) {
			return nil, atLine(node.Line, "%q needs a space after its colon", models.Clip(key, 60))
		}
		value, err := jsonOf(&member, left)
		if err != nil {
			return nil, err
		}
		object = append(object, rawjson.Member{Key: key, Value: value})
	}
	return object.JSON(), nil
}

func jsonOfScalar(node *yaml.Node) (jsontext.Value, error) {
	switch node.ShortTag() {
	case "!!null":
		return jsontext.Value("null"), nil
	case "!!bool":
		var truth bool
		err := node.Decode(&truth)
		return rawjson.Must(truth), err
	case "!!int", "!!float":
		if written := jsontext.Value(node.Value); written.Kind() == '0' && written.IsValid() {
			return written, nil
		}
		var number float64
		if err := node.Decode(&number); err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, atLine(node.Line, "%s is no number that JSON has", models.Clip(node.Value, 40))
		}
		return rawjson.Must(number), nil
	}
	return rawjson.String(node.Value), nil
}

// MarshalYAML writes what UnmarshalYAML reads.
func (o JSONObject) MarshalYAML() (any, error) { return nodeOf(jsontext.Value(o)), nil }

func nodeOf(value jsontext.Value) *yaml.Node {
	var node *yaml.Node
	switch value.Kind() {
	case '{':
		node = &yaml.Node{Kind: yaml.MappingNode}
	case '[':
		node = &yaml.Node{Kind: yaml.SequenceNode}
	case '"':
		return &yaml.Node{Kind: yaml.ScalarNode, Value: rawjson.Plain(value), Style: yaml.DoubleQuotedStyle}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(value)}
	}
	for key, child := range rawjson.Children(value) {
		if node.Kind == yaml.MappingNode {
			node.Content = append(node.Content, nodeOf(rawjson.String(key)))
		}
		node.Content = append(node.Content, nodeOf(child))
	}
	return node
}
