package policy

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const maxReportedFaults = 5

// Schema is a tool's input schema. It compiles on first use.
type Schema struct {
	JSON jsontext.Value

	compiled func() (*compiledSchema, error)
}

type compiledSchema struct {
	validator  *jsonschema.Schema
	declared   []string // the names of the top-level arguments
	confirmKey string
}

// NewSchema wraps a JSON Schema.
func NewSchema(schema jsontext.Value) *Schema {
	return &Schema{JSON: schema, compiled: sync.OnceValues(func() (*compiledSchema, error) { return compile(schema) })}
}

func compile(schema jsontext.Value) (*compiledSchema, error) {
	const location = "behalf:///input-schema"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no file or network reference is ever fetched
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	validator, err := compiler.Compile(location)
	if err != nil {
		return nil, err
	}
	compiled := &compiledSchema{validator: validator, declared: declaredNames(validator, map[*jsonschema.Schema]bool{}), confirmKey: "confirm"}
	for compiled.twinOf(compiled.confirmKey) != "" {
		compiled.confirmKey = "behalf_" + compiled.confirmKey
	}
	return compiled, nil
}

func declaredNames(schema *jsonschema.Schema, seen map[*jsonschema.Schema]bool) []string {
	if schema == nil || seen[schema] {
		return nil
	}
	seen[schema] = true
	var names []string
	for name := range schema.Properties {
		names = append(names, name)
	}
	for _, part := range slices.Concat([]*jsonschema.Schema{schema.Ref, schema.Then, schema.Else}, schema.AllOf, schema.AnyOf, schema.OneOf) {
		names = append(names, declaredNames(part, seen)...)
	}
	return names
}

// twinOf returns the declared name that equals key in any case, preferring key itself.
func (c *compiledSchema) twinOf(key string) string {
	if slices.Contains(c.declared, key) {
		return key
	}
	for _, name := range c.declared {
		if strings.EqualFold(name, key) {
			return name
		}
	}
	return ""
}

// Err says why the schema cannot be enforced, or returns nil.
func (s *Schema) Err() error {
	_, err := s.compiled()
	return err
}

// Requires reports whether every valid call has this argument.
func (s *Schema) Requires(name string) bool {
	compiled, err := s.compiled()
	return err == nil && slices.Contains(compiled.validator.Required, name)
}

// Declares reports whether the schema names this argument, or names none and so may take any.
func (s *Schema) Declares(name string) bool {
	compiled, err := s.compiled()
	return err == nil && (len(compiled.declared) == 0 || slices.Contains(compiled.declared, name))
}

// ConfirmKey is the argument that confirms a call: "confirm", unless the tool has its own of that name.
func (s *Schema) ConfirmKey() string {
	if compiled, err := s.compiled(); err == nil {
		return compiled.confirmKey
	}
	return "confirm"
}

// Check validates arguments. For a tool with confirmation it first takes the flag out.
// Its errors name places, never the text of a value.
func (s *Schema) Check(arguments jsontext.Value, confirmable bool) (checked jsontext.Value, confirming bool, err error) {
	compiled, err := s.compiled()
	if err != nil {
		return nil, false, errors.New("the tool's schema cannot be enforced")
	}
	if err := rawjson.Check(arguments); err != nil {
		return nil, false, err
	}
	object, err := rawjson.ParseObject(arguments)
	if err != nil {
		return nil, false, errors.New("they are not a JSON object")
	}
	if flag := object.Get(compiled.confirmKey); confirmable && flag != nil {
		if flag.Kind() != 't' && flag.Kind() != 'f' {
			return nil, false, fmt.Errorf("%s must be true or false", compiled.confirmKey)
		}
		arguments, confirming = object.Without(compiled.confirmKey).JSON(), flag.Kind() == 't'
	}
	for _, member := range object {
		// A case-blind upstream would read it as the declared argument, unchecked.
		if twin := compiled.twinOf(member.Key); twin != "" && twin != member.Key {
			return nil, false, fmt.Errorf("the key %q differs only in case from the argument %q", member.Key, twin)
		}
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(arguments))
	if err == nil {
		err = compiled.validator.Validate(value)
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		err = errors.New(strings.Join(faults(invalid, nil), "; "))
	}
	return arguments, confirming, err
}

var english = message.NewPrinter(language.English)

func faults(invalid *jsonschema.ValidationError, found []string) []string {
	for _, cause := range invalid.Causes {
		found = faults(cause, found)
	}
	if len(invalid.Causes) > 0 || len(found) >= maxReportedFaults {
		return found
	}
	var fault string
	switch cause := invalid.ErrorKind.(type) {
	case *kind.Pattern:
		fault = "does not match the pattern " + cause.Want
	case *kind.Format:
		fault = "is not a valid " + cause.Want
	default:
		fault = cause.LocalizedString(english)
	}
	if len(invalid.InstanceLocation) > 0 {
		fault = strings.Join(invalid.InstanceLocation, ".") + ": " + fault
	}
	return append(found, models.Clip(fault, 300))
}

// compilePattern prefers Go's linear-time engine. Schemas made from JavaScript
// also use lookarounds, which need a backtracking engine and so a deadline.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(pattern); err == nil {
		return linear, nil
	}
	backtracking, err := regexp2.Compile(pattern, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = 100 * time.Millisecond
	return boundedPattern{backtracking}, nil
}

type boundedPattern struct{ *regexp2.Regexp }

func (p boundedPattern) MatchString(text string) bool {
	matched, err := p.Regexp.MatchString(text)
	return matched && err == nil
}
