package mend

import (
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// place is a point in a schema that some $ref names or passes through. Any other point is a nil place.
type place struct {
	children map[string]*place
	isTarget bool
	isSchema bool   // the pass met a schema there
	next     *place // what that schema's own $ref names
}

func (p *place) child(key string) *place {
	if p == nil {
		return nil
	}
	return p.children[key]
}

// leadsToSchema is false for a place that holds none, and for references that only go round.
func (p *place) leadsToSchema() bool {
	at := p
	for hops := 0; at != nil && hops < maxDepth; hops++ {
		at = at.next
	}
	return p.isSchema && at == nil
}

// survey is what a pass must know of the whole schema before it starts.
type survey struct {
	root    *place
	targets map[string]*place // by the reference, as it is written
	anchors map[string]bool   // those that this pass has met, each with its #
	broken  map[string]bool   // the references that an earlier pass found to lead nowhere
	met     map[string]bool   // the references that this pass has met
	// hasRequiredFlag and hasUnevaluatedItems spare most schemas a closer look.
	hasRequiredFlag, hasUnevaluatedItems bool
}

func surveyOf(schema jsontext.Value, broken map[string]bool) survey {
	s := survey{
		root: new(place), targets: map[string]*place{}, anchors: map[string]bool{}, broken: broken, met: map[string]bool{},
	}
	rawjson.Replace(schema, func(key string, token jsontext.Value) jsontext.Value {
		switch key {
		case "$ref", "$dynamicRef":
			s.addTarget(rawjson.Plain(token))
		case "required":
			s.hasRequiredFlag = s.hasRequiredFlag || token.Kind() == 't'
		case "unevaluatedItems":
			s.hasUnevaluatedItems = true
		}
		return nil
	})
	return s
}

func (s *survey) addTarget(ref string) {
	if ref != "#" && !strings.HasPrefix(ref, "#/") || s.targets[ref] != nil {
		return
	}
	pointer, err := url.PathUnescape(ref[1:])
	if err != nil || !jsontext.Pointer(pointer).IsValid() || strings.Count(pointer, "/") > 2*maxDepth {
		return
	}
	at := s.root
	for key := range jsontext.Pointer(pointer).Tokens() {
		if at.children == nil {
			at.children = map[string]*place{}
		}
		if at.children[key] == nil {
			at.children[key] = new(place)
		}
		at = at.children[key]
	}
	at.isTarget = true
	s.targets[ref] = at
}

func (s *survey) brokenRefs() map[string]bool {
	broken := map[string]bool{}
	for ref := range s.met {
		target := s.targets[ref]
		if target == nil && !s.anchors[ref] || target != nil && !target.leadsToSchema() {
			broken[ref] = true
		}
	}
	return broken
}

// ref mends a $ref. One that leads outside an input schema stays, for the compiler to resolve or refuse.
func (m *mender) ref(key string, value jsontext.Value, at position) jsontext.Value {
	ref := rawjson.Plain(value)
	isLocal := strings.HasPrefix(ref, "#")
	switch {
	case value.Kind() != '"':
		return m.malformed(key, value)
	case m.isOutput && (!isLocal || at.hasOwnBase):
		m.lose("a $ref leads to another schema")
		return nil
	case !isLocal || at.hasOwnBase:
		return value
	case m.broken[ref]:
		m.lose("a $ref leads nowhere")
		return nil
	}
	m.met[ref] = true
	if at.place != nil && key == "$ref" {
		at.place.next = m.targets[ref]
	}
	return value
}

// id mends an $id. Clients keep the output schemas of all tools under their ids, so two that share one collide.
func (m *mender) id(value jsontext.Value) jsontext.Value {
	id := rawjson.Plain(value)
	parsed, err := url.Parse(id)
	isValid := value.Kind() == '"' && err == nil && (parsed.Fragment == "" || m.draft <= draft7)
	if m.isOutput || !isValid || m.ids[id] {
		m.note("an $id that clients could refuse or mix up is left out")
		return nil
	}
	m.ids[id] = true
	return value
}

// withOwnAnchors notes a schema's anchors, and leaves out one that an earlier part has taken.
func (m *mender) withOwnAnchors(schema rawjson.Object, at position) rawjson.Object {
	keys := []string{"$anchor", "$dynamicAnchor"}
	switch {
	case at.hasOwnBase:
		return schema
	case m.draft <= draft7:
		m.anchors[schema.Text("$id")] = true
		return schema
	case m.draft == draft2019:
		keys = keys[:1]
	}
	var own []string
	for _, key := range keys {
		switch name := "#" + schema.Text(key); {
		case !isAnchor(schema.Get(key)):
		case m.anchors[name]:
			m.note("an anchor that another part also has is left out")
			schema = schema.Without(key)
		default:
			own = append(own, name)
		}
	}
	for _, name := range own {
		m.anchors[name] = true
	}
	return schema
}

// setsBase reports whether the references within a schema start from it, and not from the root.
func setsBase(schema rawjson.Object) bool {
	id := schema.Text("$id")
	return id != "" && id[0] != '#'
}

// namesItsParts looks everywhere, as Ajv does, and not only where schemas belong.
func namesItsParts(schema jsontext.Value) (found bool) {
	rawjson.Replace(schema, func(key string, token jsontext.Value) jsontext.Value {
		switch key {
		case "$id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef":
			found = found || token.Kind() != '{'
		}
		return nil
	})
	return found
}
