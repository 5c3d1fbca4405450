package registry

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/mend"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Mended says, in sentences, how a stored definition is changed so that every client takes it. Most need nothing.
func Mended(stored string) []string {
	d := parseDefinition(stored)
	if d.Object == nil || d.Text(problemKey) != "" {
		return nil
	}
	entry, notes := d.mended(policy.NewSchema(d.Get("inputSchema")))
	if isModernOnly(entry) {
		notes = append(notes, `The output schema is not of type "object", so clients of revisions before 2026-07-28 do not get it.`)
	}
	return notes
}

// mended is the definition as clients take it. Tasks are not relayed, so a tool must not offer to run as one.
func (d definition) mended(input *policy.Schema) (entry rawjson.Object, notes []string) {
	entry, notes = mend.Fields(d.Without("execution", operationKey, tagsKey))
	if listed := input.Listed(); listed != nil {
		entry = entry.With("inputSchema", listed)
	}
	notes = slices.Concat(notes, input.Mended())
	if entry.Get("outputSchema") == nil {
		return entry, notes
	}
	output := mend.Output(entry.Get("outputSchema"), policy.CanMatch)
	notes = append(notes, output.Notes...)
	if output.JSON == nil {
		return entry.Without("outputSchema"), notes
	}
	return entry.With("outputSchema", output.JSON), notes
}

// LegacyList is a JSON array of tools' listings for a client of a revision before 2026-07-28.
func LegacyList(tools jsontext.Value) jsontext.Value {
	if !bytes.Contains(tools, []byte(`"outputSchema"`)) {
		return tools
	}
	listings := rawjson.Elements(tools)
	for i, listing := range listings {
		entry, _ := rawjson.ParseObject(listing) // it was made from an object
		if isModernOnly(entry) {
			listings[i] = entry.Without("outputSchema").JSON()
		}
	}
	return rawjson.Array(listings)
}

// isModernOnly reports whether the output schema is one for which a legacy client would refuse the whole list.
func isModernOnly(entry rawjson.Object) bool {
	return entry.Get("outputSchema") != nil && entry.Object("outputSchema").Text("type") != "object"
}
