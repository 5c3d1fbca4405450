// Package fit makes the copy of a tool's schema that a language model is sent.
//
// The copy uses only what OpenAI, Anthropic, Gemini and Ollama all take and keep: one type, a description, an enum of
// texts, properties, required, items, and below the top an anyOf of different types. Other constraints become words
// in a description. It only guides the model: calls are checked against the original.
package fit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// maxBytes is the size above which a copy loses its deepest levels. The arguments themselves always stay.
	maxBytes = 16 << 10
	maxDepth = 10

	maxDescription      = 1000
	maxShortDescription = 200
	maxNote             = 2000
)

// Options say how a provider differs from the rest.
type Options struct {
	// OpenObjectsAsText asks for JSON text in place of an object with no properties. The gates convert it back.
	OpenObjectsAsText bool
}

// Parameters is a schema's copy.
type Parameters struct {
	// JSON is nil only with OpenObjectsAsText, for a tool that names no argument.
	JSON jsontext.Value
	// Note is what the top of a copy cannot say. It belongs in the tool's description.
	Note string
}

// Schema returns the copy of a mended input schema.
func Schema(schema jsontext.Value, options Options) Parameters {
	root := &source{text: schema}
	if whole, fits := copyOf(root, maxDepth, writer{options, maxDescription}); fits {
		return whole
	}
	short := writer{options, maxShortDescription}
	best, fits := copyOf(root, 1, short)
	for depth := 2; fits && depth <= maxDepth; depth++ {
		var deeper Parameters
		if deeper, fits = copyOf(root, depth, short); fits {
			best = deeper
		}
	}
	return best
}

// argumentName is what Anthropic takes as a key of the top level.
var argumentName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func copyOf(root *source, depth int, w writer) (parameters Parameters, fits bool) {
	r := &reader{root: root, budget: readBudget, level: topLevel, open: map[*source]int{}}
	arguments := r.read(root, depth)
	if r.ranOut && depth > 1 {
		return Parameters{}, false
	}
	arguments.declareRequired()
	notes := arguments.notes
	if len(arguments.values) > 0 {
		notes = append(notes, valuesNote(arguments.values))
	}
	arguments.names = slices.DeleteFunc(arguments.names, func(name string) bool {
		if argumentName.MatchString(name) {
			return false
		}
		notes = append(notes, w.argumentNote(arguments, name))
		return true
	})
	parameters.Note = models.Clip(strings.Join(notes, " "), maxNote)
	if len(arguments.names) > 0 || !w.OpenObjectsAsText {
		parameters.JSON = w.withProperties(typed("object"), arguments).JSON()
	}
	return parameters, len(parameters.JSON) <= maxBytes
}
