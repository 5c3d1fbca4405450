// Package mend rewrites what servers get wrong in a tool's definition, so that every client takes it.
//
// What needs no mending keeps its bytes. A constraint that cannot be read is left to the server, and never guessed at.
package mend

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// maxPasses bounds the passes over a schema. One repair can call for another, as when it moves what a $ref names.
	maxPasses = 8
	// maxDepth bounds the work on a deep schema. What lies below it is not looked at.
	maxDepth = 100
)

// Schema is a mended schema, with sentences that say what was done to it.
type Schema struct {
	JSON  jsontext.Value
	Notes []string
}

// CanMatch reports whether a text can be checked against a pattern.
type CanMatch func(pattern string) bool

// Input mends an input schema, which may be nil. One that describes no object is returned as it is.
func Input(schema jsontext.Value, canMatch CanMatch) Schema {
	m := &mender{canMatch: canMatch}
	root, err := rawjson.ParseObject(schema)
	switch {
	case takesAnything(schema):
		m.note("nothing was described, so the tool takes any arguments")
		schema = jsontext.Value(`{"type":"object","properties":{}}`)
	case err != nil:
		return Schema{JSON: schema}
	case root.Text("type") != "object":
		if types := typesIn(root.Get("type")); len(types) > 0 && !slices.Contains(types, "object") {
			return Schema{JSON: schema}
		}
		m.note(`the arguments were given the type "object"`)
		schema = root.With("type", rawjson.String("object")).JSON()
	}
	schema = m.settle(schema)
	return Schema{schema, m.notes.sentences("In the input schema, ")}
}

// ForClients leaves out of a mended input schema the patterns that JavaScript may not compile. They are still enforced.
func ForClients(mended Schema) Schema {
	if mended.JSON.Kind() != '{' || !bytes.Contains(mended.JSON, []byte(`"pattern`)) {
		return mended
	}
	m := &mender{canMatch: isPortable, isEnforced: true}
	listed := m.settle(mended.JSON)
	if m.losses == 0 {
		return mended
	}
	return Schema{listed, slices.Concat(mended.Notes, m.notes.sentences("In the input schema, "))}
}

func takesAnything(schema jsontext.Value) bool {
	switch schema.Kind() {
	case '{', '[':
		return rawjson.Length(schema) == 0
	case 'n', 't':
		return true
	}
	return len(schema) == 0
}

// Output mends an output schema. Clients hold results to it, so if its meaning cannot be kept, its JSON is nil.
func Output(schema jsontext.Value, canMatch CanMatch) Schema {
	if schema.Kind() != '{' {
		return Schema{Notes: []string{"The output schema is left out: it is not an object."}}
	}
	m := &mender{isOutput: true, canMatch: func(pattern string) bool { return isPortable(pattern) && canMatch(pattern) }}
	schema = m.settle(schema)
	if m.firstLoss == "" && namesItsParts(schema) {
		m.firstLoss = "it names its parts with $id or an anchor, which clients mix up between tools"
	}
	if m.firstLoss != "" {
		return Schema{Notes: []string{"The output schema is left out: " + m.firstLoss + "."}}
	}
	return Schema{schema, m.notes.sentences("In the output schema, ")}
}

// mender is the work on one schema.
type mender struct {
	isOutput bool
	canMatch CanMatch
	// isEnforced is true if calls are held to the schema as it was before this work.
	isEnforced bool

	notes notes
	path  []string // the properties that lead to the part in hand
	// changes and losses only grow, so comparing them tells what happened within a part.
	changes, losses int
	firstLoss       string
	// lostInTarget is true once a part that a $ref names has lost a constraint.
	lostInTarget bool

	// These belong to one pass.
	draft draft
	survey
	headers, ids map[string]bool // those that were met
}

// settle makes passes until one finds nothing to mend. Only such a pass knows which references lead nowhere.
func (m *mender) settle(schema jsontext.Value) jsontext.Value {
	var broken map[string]bool
	for range maxPasses {
		before := m.changes
		m.survey = surveyOf(schema, broken)
		m.headers, m.ids = map[string]bool{}, map[string]bool{}
		schema = m.schema(schema, position{place: m.root, isMirrorable: true})
		if m.changes > before {
			continue
		}
		if broken = m.brokenRefs(); len(broken) == 0 {
			break
		}
	}
	return schema
}

// note records a change that keeps the schema's meaning.
func (m *mender) note(what string) {
	m.changes++
	m.notes.add(what, m.path)
}

// lose records that a constraint was left out because of this fault.
func (m *mender) lose(fault string) {
	m.losses++
	if m.isEnforced {
		m.note(fault + ", so it is checked but not listed")
	} else {
		m.note(fault + ", so that check is left to the server")
	}
	if m.firstLoss == "" {
		m.firstLoss = fault
	}
}
