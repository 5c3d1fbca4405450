package fit

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// source is a value in the original schema. It is split once, however often it is referred to. It may be nil.
type source struct {
	text jsontext.Value
	key  string
	// base is the nearest schema around it that has an $id, from which its references start, or nil.
	base *source

	children []*source
	byKey    map[string]*source
	named    map[string]*source // the schemas within it, by their anchors and ids
}

// parts returns an object's values or an array's items.
func (s *source) parts() []*source {
	if s == nil {
		return nil
	}
	if kind := s.text.Kind(); s.byKey != nil || kind != '{' && kind != '[' {
		return s.children
	}
	s.byKey = map[string]*source{}
	for key, text := range rawjson.Children(s.text) {
		if s.text.Kind() == '[' {
			key = strconv.Itoa(len(s.children))
		}
		s.byKey[key] = &source{text: text, key: key}
		s.children = append(s.children, s.byKey[key])
	}
	if id := s.textOf("$id"); id != "" && id[0] != '#' {
		s.base = s
	}
	for _, child := range s.children {
		child.base = s.base
	}
	return s.children
}

func (s *source) get(key string) *source {
	if len(s.parts()) == 0 {
		return nil
	}
	return s.byKey[key]
}

func (s *source) is(kind jsontext.Kind) bool { return s != nil && s.text.Kind() == kind }

func (s *source) textOf(key string) string {
	if value := s.get(key); value.is('"') {
		return rawjson.Plain(value.text)
	}
	return ""
}

// resolve returns what a reference in this schema names, or nil.
func (s *source) resolve(ref string, root *source) *source {
	id, fragment, _ := strings.Cut(ref, "#")
	at := root
	if id != "" {
		at = root.find(id)
	} else if s.base != nil {
		at = s.base
	}
	pointer, err := url.PathUnescape(fragment)
	if err != nil || at == nil {
		return nil
	}
	if !jsontext.Pointer(pointer).IsValid() {
		return at.find("#" + fragment)
	}
	for key := range jsontext.Pointer(pointer).Tokens() {
		at = at.get(key)
	}
	return at
}

func (s *source) find(name string) *source {
	if s.named == nil {
		s.named = map[string]*source{}
		s.collectNames(s.named)
	}
	return s.named[name]
}

func (s *source) collectNames(named map[string]*source) {
	for _, name := range []string{s.textOf("$id"), "#" + s.textOf("$anchor"), "#" + s.textOf("$dynamicAnchor")} {
		if named[name] == nil {
			named[name] = s
		}
	}
	for _, part := range s.parts() {
		part.collectNames(named)
	}
}
