package config

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/yamldoc"
)

// MaxFileBytes is the size of the largest file that Parse reads.
const MaxFileBytes = 8 << 20

// Parse reads a file and expands ${NAME} in its values through lookup. Errors name their line.
func Parse(source io.Reader, lookup func(name string) (string, bool)) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(source, MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileBytes {
		return nil, models.Invalid("", "the file is larger than the limit of %d MiB", MaxFileBytes>>20)
	}
	root, err := yamldoc.Parse(text)
	if err != nil {
		return nil, models.Invalid("", "%s", err)
	}
	file := &File{lines: map[string]int{}, source: string(text)}
	shape := shapeCheck{lookup: lookup, lines: file.lines, seen: map[visit]bool{}, expanded: map[*yaml.Node]bool{}}
	if err := shape.check(root, reflect.TypeFor[File](), "", "the file"); err != nil {
		return nil, err
	}
	if err := root.Decode(file); err != nil {
		return nil, yamlError(err)
	}
	return file, nil
}

func yamlError(err error) error {
	if _, isWorded := errors.AsType[*models.Error](err); isWorded {
		return err
	}
	if wrongType, ok := errors.AsType[*yaml.TypeError](err); ok {
		return models.Invalid("", "%s", strings.Join(wrongType.Errors, "; "))
	}
	return models.Invalid("", "not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
}

func atLine(line int, format string, args ...any) error {
	return models.Invalid("", "line %d: %s", line, fmt.Sprintf(format, args...))
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// shapeCheck walks the document beside the File type. It does what the decoder's own strict mode
// cannot: expand variables after parsing, so that a value cannot add keys, and speak in the file's terms.
type shapeCheck struct {
	lookup   func(string) (string, bool)
	lines    map[string]int
	seen     map[visit]bool // so that aliases cost nothing twice
	expanded map[*yaml.Node]bool
}

type visit struct {
	node *yaml.Node
	as   reflect.Type
}

// writtenAsNone holds the keys for which none differs from left out.
var writtenAsNone = map[string]string{"access": "{}", "surfaces": "[]", "redact": "[]", "ca": `""`, "extra": "{}", "requests": "off"}

// writtenAsOneWord holds the types that have a short form.
var writtenAsOneWord = []reflect.Type{reflect.TypeFor[AccessLine](), reflect.TypeFor[RoleTerm](), reflect.TypeFor[Requests]()}

func (s shapeCheck) check(node *yaml.Node, want reflect.Type, path, name string) error {
	if _, known := s.lines[path]; !known {
		s.lines[path] = node.Line
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if want == reflect.TypeFor[Approvers]() && node.Kind == yaml.ScalarNode {
		if node.Value != requester {
			return atLine(node.Line, "approvers must be %s, or of the form {role: approver, count: 1}", requester)
		}
		return nil
	}
	if want == reflect.TypeFor[models.RedactEntry]() {
		want = reflect.TypeFor[models.RedactPattern]()
		if node.Kind == yaml.ScalarNode {
			want = reflect.TypeFor[models.RedactKind]()
		}
	}
	if slices.Contains(writtenAsOneWord, want) && node.Kind == yaml.ScalarNode {
		want = reflect.TypeFor[string]()
	}
	if none, ambiguous := writtenAsNone[name]; ambiguous && isNull(node) {
		return atLine(s.lines[path],
			"%s has no value, which could mean none or unchanged: write %s for none, or remove the key", name, none)
	}
	if name == "tools" && want.Kind() == reflect.Slice && isNull(node) {
		return atLine(s.lines[path], "tools has no value: write [] for none, or remove the key")
	}
	if isNull(node) || s.seen[visit{node, want}] {
		return nil
	}
	s.seen[visit{node, want}] = true
	if want == reflect.TypeFor[JSONObject]() {
		if node.Kind != yaml.MappingNode {
			return atLine(node.Line, "%s must be a set of key: value pairs", name)
		}
		return s.checkJSONObject(node, name)
	}
	switch want.Kind() {
	case reflect.Struct, reflect.Map:
		return s.checkMapping(node, want, path, name)
	case reflect.Slice:
		return s.checkList(node, want, path, name)
	default:
		return s.checkValue(node, want, name)
	}
}

func (s shapeCheck) checkList(node *yaml.Node, want reflect.Type, path, name string) error {
	if node.Kind != yaml.SequenceNode {
		return atLine(node.Line, "%s must be a list, such as [a, b]", name)
	}
	for i, item := range node.Content {
		if isNull(item) {
			return atLine(item.Line, "an entry of %s is empty", name)
		}
		if err := s.check(item, want.Elem(), path+"/"+strconv.Itoa(i), "an entry of "+name); err != nil {
			return err
		}
	}
	return nil
}

func (s shapeCheck) checkMapping(node *yaml.Node, want reflect.Type, path, name string) error {
	if node.Kind != yaml.MappingNode {
		return atLine(node.Line, "%s must be a set of key: value pairs", name)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if err := s.checkPair(pair[0], pair[1], want, path, name); err != nil {
			return err
		}
	}
	return nil
}

func (s shapeCheck) checkPair(key, value *yaml.Node, want reflect.Type, path, name string) error {
	if key.ShortTag() == "!!merge" {
		merged := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			merged = value.Content
		}
		for _, part := range merged {
			if err := s.check(part, want, path, name); err != nil {
				return err
			}
		}
		return nil
	}
	var valueType reflect.Type
	if want.Kind() == reflect.Map {
		if err := s.checkValue(key, want.Key(), "a key of "+name); err != nil {
			return err
		}
		valueType = want.Elem()
	} else if keys, types := fieldsOf(want); slices.Contains(keys, key.Value) {
		valueType = types[slices.Index(keys, key.Value)]
	} else {
		return atLine(key.Line, "unknown key %q in %s; the keys are %s", models.Clip(key.Value, 60), name, strings.Join(keys, ", "))
	}
	s.lines[path+"/"+key.Value] = key.Line
	return s.check(value, valueType, path+"/"+key.Value, key.Value)
}

func fieldsOf(shape reflect.Type) (keys []string, types []reflect.Type) {
	for field := range shape.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" {
			keys, types = append(keys, key), append(types, field.Type)
		}
	}
	return keys, types
}

// variable matches ${NAME}, any other ${, and $${, which stands for the text ${.
var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*\})?`)

func (s shapeCheck) checkValue(node *yaml.Node, want reflect.Type, name string) (err error) {
	if node.Kind != yaml.ScalarNode {
		return atLine(node.Line, "%s must be a single value", name)
	}
	if !s.expanded[node] && variable.MatchString(node.Value) {
		s.expanded[node] = true
		node.Value = variable.ReplaceAllStringFunc(node.Value, func(reference string) string {
			if strings.HasPrefix(reference, "$$") {
				return reference[1:]
			}
			if reference == "${" {
				err = atLine(node.Line, "a variable is written ${NAME}, with no default; write $${ for the text ${")
				return ""
			}
			value, set := s.lookup(reference[2 : len(reference)-1])
			if !set {
				err = atLine(node.Line, "the environment variable %s is not set", reference[2:len(reference)-1])
			}
			return value
		})
	}
	if err != nil || want.Kind() == reflect.String {
		return err
	}
	node.Tag, node.Style = "", 0 // "true" in quotes, or from a variable, is still true
	if node.Decode(reflect.New(want).Interface()) == nil && !isNull(node) && !hasFraction(node) {
		return nil
	}
	if want.Kind() == reflect.Bool {
		return atLine(node.Line, "%s must be true or false", name)
	}
	return atLine(node.Line, "%s must be a whole number", name)
}

// hasFraction reports what the decoder would cut off to make a whole number.
func hasFraction(node *yaml.Node) bool {
	var number float64
	return node.Decode(&number) == nil && number != math.Trunc(number)
}

// locate adds to a refusal the line of the entry at path, or of the field that it names.
func (f *File) locate(path string, err error) error {
	refusal, ok := errors.AsType[*models.Error](err)
	if !ok || strings.HasPrefix(refusal.Message, "line ") {
		return err
	}
	line := f.lines[path+"/"+refusal.Field]
	for ; line == 0 && path != ""; path = path[:strings.LastIndex(path, "/")] {
		line = f.lines[path]
	}
	if line == 0 {
		return err
	}
	return atLine(line, "%s", refusal.Message)
}
