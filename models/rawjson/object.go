package rawjson

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Member is one key of an object, with its value as it was written.
type Member struct {
	Key   string
	Value jsontext.Value
}

// Object is a JSON object's members in their order. Values share the parsed text.
type Object []Member

var errNotObject = errors.New("it is not a JSON object")

// ParseObject splits an object into its members, repeated keys included.
// On an error it also returns the members before the fault.
func ParseObject(value jsontext.Value) (Object, error) {
	if value.Kind() != '{' {
		return nil, errNotObject
	}
	object, end := objectAt(value, skipSpace(value, 0), 0, func(_ string, at int) int { return valueEnd(value, at, 1) })
	if end == malformed {
		return object, faultIn(value)
	}
	return object, nil
}

// ParseEnvelope is ParseObject for a text that must hold nothing more. In the same pass, it splits the last member
// with this key, if that is an object.
func ParseEnvelope(text jsontext.Value, key string) (envelope, inner Object, err error) {
	if text.Kind() != '{' {
		return nil, nil, errNotObject
	}
	envelope, end := objectAt(text, skipSpace(text, 0), 0, func(name string, at int) (end int) {
		switch {
		case name != key:
		case byteAt(text, at) == '{':
			inner, end = objectAt(text, at, 1, func(_ string, at int) int { return valueEnd(text, at, 2) })
			return end
		default:
			inner = nil
		}
		return valueEnd(text, at, 1)
	})
	if end == malformed {
		return nil, nil, faultIn(text)
	}
	if skipSpace(text, end) < len(text) {
		return nil, nil, fmt.Errorf("malformed JSON: more text follows the value at byte %d", end)
	}
	return envelope, inner, nil
}

func objectAt(text jsontext.Value, at, depth int, memberEnd func(key string, at int) int) (object Object, end int) {
	end = containerEnd(text, at, depth, nil, func(quoted []byte, at int) int {
		key := nameOf(quoted)
		end := memberEnd(key, at)
		if end == malformed {
			return malformed
		}
		if object == nil {
			object = make(Object, 0, 4)
		}
		object = append(object, Member{key, text[at:end:end]})
		return end
	})
	return object, end
}

// faultIn has a decoder say what is wrong with a malformed value.
func faultIn(value jsontext.Value) error {
	decoder := read(value, Lenient)
	defer decoder.release()
	_, err := decoder.ReadValue()
	return Explain(err)
}

// Get returns the value of the first member with this key, or nil.
func (o Object) Get(key string) jsontext.Value {
	for _, member := range o {
		if member.Key == key {
			return member.Value
		}
	}
	return nil
}

// Text returns the member's value if it is a string, or "".
func (o Object) Text(key string) string {
	value := o.Get(key)
	if value.Kind() != '"' {
		return ""
	}
	return Plain(value)
}

// IsTrue reports whether the member's value is true.
func (o Object) IsTrue(key string) bool { return o.Get(key).Kind() == 't' }

// Object returns the member's own members, or none if it is not an object.
func (o Object) Object(key string) Object {
	inner, _ := ParseObject(o.Get(key))
	return inner
}

// With returns a copy in which the key has this value.
func (o Object) With(key string, value jsontext.Value) Object {
	edited := slices.Clone(o)
	for i := range edited {
		if edited[i].Key == key {
			edited[i].Value = value
			return edited
		}
	}
	return append(edited, Member{key, value})
}

// Without returns a copy that lacks these keys.
func (o Object) Without(keys ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(keys, m.Key) })
}

// CheckKeys refuses repeated and case-twin keys on this object's own level.
func (o Object) CheckKeys() error {
	var keys Keys
	for _, member := range o {
		if err := keys.Add(member.Key); err != nil {
			return err
		}
	}
	return nil
}

// JSON writes the object.
func (o Object) JSON() jsontext.Value {
	size := 2
	for _, member := range o {
		size += len(member.Key) + len(member.Value) + 4
	}
	text := append(make([]byte, 0, size), '{')
	for i, member := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text, _ = jsontext.AppendQuote(text, member.Key) // parsed keys are valid UTF-8
		text = append(append(text, ':'), member.Value...)
	}
	return append(text, '}')
}

// Pieces is JSON in parts, of which the values are the object's own, so that a large one can be sent without a copy.
func (o Object) Pieces() [][]byte {
	pieces := append(make([][]byte, 0, 2*len(o)+2), []byte("{"))
	for i, member := range o {
		key := make([]byte, 0, len(member.Key)+4)
		if i > 0 {
			key = append(key, ',')
		}
		key, _ = jsontext.AppendQuote(key, member.Key) // parsed keys are valid UTF-8
		pieces = append(pieces, append(key, ':'), member.Value)
	}
	return append(pieces, []byte("}"))
}

// Elements splits an array into its values, which share its text. It returns nil for anything else.
func Elements(array jsontext.Value) []jsontext.Value {
	if array.Kind() != '[' || !isValid(array) {
		return nil
	}
	elements := make([]jsontext.Value, 0, Length(array))
	for _, element := range Children(array) {
		elements = append(elements, element)
	}
	return elements
}

func isValid(value jsontext.Value) bool {
	end := valueEnd(value, skipSpace(value, 0), 0)
	return end != malformed && skipSpace(value, end) == len(value)
}

// Array joins values into an array.
func Array(elements []jsontext.Value) jsontext.Value {
	size := 2
	for _, element := range elements {
		size += len(element) + 1
	}
	text := append(make([]byte, 0, size), '[')
	for i, element := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, element...)
	}
	return append(text, ']')
}
