package mcpconfig

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// members returns an object's members as JavaScript reads them: of a repeated key, the last. A null is left out.
func members(value jsontext.Value) rawjson.Object {
	all, _ := rawjson.ParseObject(value) // anything else has no members
	last := make(map[string]int, len(all))
	for i, member := range all {
		last[member.Key] = i
	}
	var kept rawjson.Object
	for i, member := range all {
		if last[member.Key] == i && member.Value.Kind() != 'n' {
			kept = append(kept, member)
		}
	}
	return kept
}

// fields reads an object of an entry. A value of the wrong shape is the entry's problem, and is never passed over:
// it may be what switches a server or a tool off.
type fields struct {
	rawjson.Object
	server *Server
}

func (s *Server) fail(format string, args ...any) {
	if s.Problem == "" {
		s.Problem = fmt.Sprintf(format, args...)
	}
}

func (s *Server) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// first returns whichever of a setting's names the object has. Clients differ in them.
func (f fields) first(keys ...string) (key string, value jsontext.Value) {
	for _, key := range keys {
		if value := f.Get(key); value != nil {
			return key, value
		}
	}
	return "", nil
}

func (f fields) has(keys ...string) bool {
	_, value := f.first(keys...)
	return value != nil
}

func (f fields) scalar(key string, value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		return rawjson.Plain(value)
	case '{', '[', 'n':
		f.server.fail("%s must be text", shown(key))
	}
	return string(value)
}

func (f fields) text(keys ...string) string { return f.scalar(f.first(keys...)) }

func (f fields) list(keys ...string) (texts []string) {
	key, value := f.first(keys...)
	if value != nil && value.Kind() != '[' {
		f.server.fail(`%s must be a list, such as ["a", "b"]`, key)
	}
	for _, element := range rawjson.Elements(value) {
		texts = append(texts, f.scalar("each of "+key, element))
	}
	return texts
}

// is reports whether the switch is there, and set that way.
func (f fields) is(key string, want bool) bool {
	value := f.Get(key)
	if value != nil && value.Kind() != 't' && value.Kind() != 'f' {
		f.server.fail("%s must be true or false, without quotes", key)
		return false
	}
	return value != nil && (value.Kind() == 't') == want
}

func (f fields) inner(keys ...string) fields {
	_, value := f.first(keys...)
	return fields{members(value), f.server}
}

func (f fields) pairs(keys ...string) map[string]string {
	key, value := f.first(keys...)
	if value != nil && value.Kind() != '{' {
		f.server.fail("%s must be a set of names and values", key)
	}
	pairs := map[string]string{}
	for _, member := range members(value) {
		pairs[member.Key] = f.scalar(member.Key, member.Value)
	}
	return pairs
}
