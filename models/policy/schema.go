package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/behalf-gateway/behalf/models/mend"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Schema is a tool's input schema. It is mended and compiled on first use.
type Schema struct {
	// JSON is the schema as its server wrote it, which may be nil. Clients and models get Listed.
	JSON jsontext.Value

	mended   func() mend.Schema
	compiled func() (*compiledSchema, error)
}

type compiledSchema struct {
	validator  *jsonschema.Schema
	declared   []string // the names of the top-level arguments
	confirmKey string
	values     int      // in the schema's text
	assertions sync.Map // *jsonschema.Schema → its assertionsOf
}

// NewSchema wraps a JSON Schema.
func NewSchema(schema jsontext.Value) *Schema {
	s := &Schema{JSON: schema}
	enforced := sync.OnceValue(func() mend.Schema { return mend.Input(schema, CanMatch) })
	s.mended = sync.OnceValue(func() mend.Schema { return mend.ForClients(enforced()) })
	s.compiled = sync.OnceValues(func() (*compiledSchema, error) { return compile(enforced().JSON) })
	return s
}

// Listed is the schema that callers are shown. They are held to it, and to the patterns that it leaves out.
func (s *Schema) Listed() jsontext.Value { return s.mended().JSON }

// Mended says, in sentences, how that differs from what the server wrote.
func (s *Schema) Mended() []string { return s.mended().Notes }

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
	if remote, isRemote := errors.AsType[*jsonschema.LoadURLError](err); isRemote {
		return nil, fmt.Errorf("it refers to the document %s, which Behalf never fetches", remote.URL)
	} else if err != nil {
		return nil, err
	}
	compiled := &compiledSchema{validator: validator, declared: declaredNames(validator, map[*jsonschema.Schema]bool{}), confirmKey: "confirm"}
	compiled.values = rawjson.CountValues(schema)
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
	if arguments.Kind() != '{' {
		return nil, false, errors.New("they are not a JSON object")
	}
	var flag jsontext.Value
	for key, value := range rawjson.Children(arguments) {
		// A case-blind upstream would read it as the declared argument, unchecked.
		if twin := compiled.twinOf(key); twin != "" && twin != key {
			return nil, false, fmt.Errorf("the key %q differs only in case from the argument %q", key, twin)
		}
		if confirmable && key == compiled.confirmKey {
			flag = value
		}
	}
	if flag != nil {
		if flag.Kind() != 't' && flag.Kind() != 'f' {
			return nil, false, fmt.Errorf("%s must be true or false", compiled.confirmKey)
		}
		object, _ := rawjson.ParseObject(arguments) // it was just read
		arguments = object.Without(compiled.confirmKey).JSON()
	}
	return arguments, flag.Kind() == 't', compiled.validate(arguments)
}

// reading is a call's arguments as they may run.
type reading struct {
	arguments  jsontext.Value
	confirming bool
	converted  []string // the arguments that were sent as JSON text, or hold a value that was
}

// read is Check for a call. Arguments that do not fit are converted if they have exactly one reading that does.
func (s *Schema) read(arguments jsontext.Value, confirmable bool) (reading, error) {
	checked, confirming, err := s.Check(arguments, confirmable)
	if _, isMisfit := errors.AsType[faults](err); !isMisfit {
		return reading{arguments: checked, confirming: confirming}, err
	}
	compiled, _ := s.compiled() // it has just found faults
	converted := compiled.convert(checked)
	if converted == nil {
		return reading{}, err
	}
	r := reading{arguments: converted, confirming: confirming}
	sent, _ := rawjson.ParseObject(checked)
	read, _ := rawjson.ParseObject(converted) // it has the same keys, in their order
	for i, member := range read {
		if rawjson.Digest(member.Value) != rawjson.Digest(sent[i].Value) {
			r.converted = append(r.converted, member.Key)
		}
	}
	return r, nil
}
