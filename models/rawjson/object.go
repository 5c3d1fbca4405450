package rawjson

import (
	"errors"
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
	decoder := read(value, Lenient)
	defer decoder.release()
	if _, err := decoder.ReadToken(); err != nil {
		return nil, Explain(err)
	}
	var object Object
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return object, Explain(err)
		}
		key := token.String()
		member, err := decoder.ReadValue()
		if err != nil {
			return object, Explain(err)
		}
		end := int(decoder.InputOffset())
		if object == nil {
			object = make(Object, 0, 4)
		}
		object = append(object, Member{key, value[end-len(member) : end : end]})
	}
	return object, nil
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

// Elements splits an array into its values, which share its text. It returns nil for anything else.
func Elements(array jsontext.Value) []jsontext.Value {
	if array.Kind() != '[' || !array.IsValid(Lenient) {
		return nil
	}
	elements := make([]jsontext.Value, 0, Length(array))
	for _, element := range Children(array) {
		elements = append(elements, element)
	}
	return elements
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
