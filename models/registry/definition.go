package registry

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// definition is a tool as MCP describes it, with every field that the upstream sent.
type definition struct{ rawjson.Object }

// What the OpenAPI importer adds to a definition.
const (
	operationKey = "behalf/operation"
	problemKey   = "behalf/problem"
	tagsKey      = "behalf/tags"
)

// TagsOf returns the OpenAPI tags in a stored definition.
func TagsOf(stored string) (tags []string) {
	for _, tag := range rawjson.Elements(parseDefinition(stored).Get(tagsKey)) {
		tags = append(tags, rawjson.Plain(tag))
	}
	return tags
}

func parseDefinition(text string) definition {
	object, _ := rawjson.ParseObject(jsontext.Value(text)) // a broken one has no schema, so it passes no call
	return definition{object}
}

func (d definition) title() string {
	if title := d.Text("title"); title != "" {
		return title
	}
	return d.Object.Object("annotations").Text("title")
}

// proposedEffect reads the upstream's hints. They are untrusted, so they only propose, and silence means the worst.
func (d definition) proposedEffect() models.Effect {
	hints := d.Object.Object("annotations")
	switch {
	case hints.IsTrue("readOnlyHint") && !hints.IsTrue("destructiveHint"):
		return models.EffectRead
	case hints.Get("destructiveHint").Kind() == 'f':
		return models.EffectWrite
	}
	return models.EffectDestructive
}

// behaviour digests the parts of a definition that are not mere wording.
func (d definition) behaviour() string {
	d = d.withArgumentsAsSent()
	parts := rawjson.Object{{Key: "annotations", Value: d.Object.Object("annotations").Without("title").JSON()}}
	for _, key := range []string{"inputSchema", "outputSchema"} {
		if schema := d.Get(key); schema != nil {
			parts = parts.With(key, unworded(schema, maxWordingDepth))
		}
	}
	if operation := d.Get(operationKey); operation != nil {
		parts = parts.With(operationKey, operation)
	}
	return rawjson.Digest(parts.JSON())
}

// withArgumentsAsSent calls an operation's arguments by the place and the name under which they are sent.
// What the importer calls them is wording: a release that does so in another way withholds no tool.
func (d definition) withArgumentsAsSent() definition {
	operation, schema := d.Object.Object(operationKey), d.Object.Object("inputSchema")
	parameters := rawjson.Elements(operation.Get("parameters"))
	if len(parameters) == 0 {
		return d
	}
	sentAs := map[string]string{}
	for i, raw := range parameters {
		parameter, _ := rawjson.ParseObject(raw) // the importer wrote it
		sentAs[parameter.Text("argument")] = parameter.Text("in") + " " + parameter.Text("name")
		parameters[i] = parameter.Without("argument").JSON()
	}
	properties, required := schema.Object("properties"), rawjson.Elements(schema.Get("required"))
	for i, property := range properties {
		properties[i].Key = cmp.Or(sentAs[property.Key], property.Key)
	}
	for i, name := range required {
		required[i] = rawjson.String(cmp.Or(sentAs[rawjson.Plain(name)], rawjson.Plain(name)))
	}
	schema = schema.With("properties", properties.JSON()).With("required", rawjson.Array(required))
	operation = operation.With("parameters", rawjson.Array(parameters))
	return definition{d.With("inputSchema", schema.JSON()).With(operationKey, operation.JSON())}
}

// maxWordingDepth bounds the work on a deep schema. Below it, wording counts as behaviour.
const maxWordingDepth = 16

// unworded leaves the titles and descriptions out of a schema, or a list of them. It follows only
// keywords that hold schemas, so a property or a constant that is called "title" stays.
func unworded(schema jsontext.Value, depthLeft int) jsontext.Value {
	if depthLeft == 0 {
		return schema
	}
	if list := rawjson.Elements(schema); list != nil {
		for i := range list {
			list[i] = unworded(list[i], depthLeft-1)
		}
		return rawjson.Array(list)
	}
	object, err := rawjson.ParseObject(schema)
	if err != nil {
		return schema
	}
	for i, member := range object {
		switch member.Key {
		case "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf":
			object[i].Value = unworded(member.Value, depthLeft-1)
		case "properties", "patternProperties", "$defs", "definitions":
			named := object.Object(member.Key)
			for j := range named {
				named[j].Value = unworded(named[j].Value, depthLeft-1)
			}
			object[i].Value = named.JSON()
		}
	}
	return object.Without("title", "description").JSON()
}

// vet says why an offered tool cannot be served, or returns nil.
func vet(offered jsontext.Value) error {
	if !offered.IsValid() {
		return errors.New("its definition repeats a key or is not valid Unicode")
	}
	d := parseDefinition(string(offered))
	if name := d.Text("name"); models.Storable(name) != name {
		return errors.New("its name holds a NUL")
	}
	if problem := d.Text(problemKey); problem != "" {
		return errors.New(problem)
	}
	if d.Object.Object("execution").Text("taskSupport") == "required" {
		return errors.New("it runs only as a task, and Behalf does not relay tasks")
	}
	schema := policy.NewSchema(d.Get("inputSchema"))
	if root, _ := rawjson.ParseObject(schema.Listed()); root.Text("type") != "object" {
		return errors.New(`its inputSchema is not of type "object"`)
	}
	if err := schema.Err(); err != nil {
		return fmt.Errorf("its inputSchema cannot be enforced: %w", err)
	}
	return nil
}

// listing is the definition as agents see it.
func (d definition) listing(tool *policy.Tool) jsontext.Value {
	entry, _ := d.mended(tool.Schema)
	entry = withTrueHints(entry.With("name", rawjson.String(tool.Name)), tool.Effect)
	if tool.Redact != nil {
		// Clients check structuredContent against it, and a mask breaks formats and types.
		entry = entry.Without("outputSchema")
	}
	if tool.Confirm == policy.ConfirmNone {
		if output := entry.Object("outputSchema"); output != nil {
			entry = entry.With("outputSchema", withRoomForOwnAnswers(output).JSON())
		}
		return entry.JSON()
	}
	key := tool.Schema.ConfirmKey()
	description := strings.TrimSpace(tool.Description + "\n\nThe first call only returns a preview. Show it to your user; once they agree, repeat the call with " + key + ": true.")
	root := entry.Object("inputSchema")
	// Clients reject a preview from a tool that promises structured output.
	return entry.Without("outputSchema").With("description", rawjson.String(description)).
		With("inputSchema", allowConfirm(root, root, key, maxInlinedRefs).JSON()).JSON()
}

// withTrueHints corrects the hints that call a tool milder than its effect here. Clients go by them to ask their user.
func withTrueHints(entry rawjson.Object, effect models.Effect) rawjson.Object {
	hints := entry.Object("annotations")
	claimsRead, claimsHarmless := hints.IsTrue("readOnlyHint"), hints.Get("destructiveHint").Kind() == 'f'
	isDestructive := effect == models.EffectDestructive
	if effect == models.EffectRead || !claimsRead && (!claimsHarmless || !isDestructive) {
		return entry
	}
	hints = hints.With("readOnlyHint", rawjson.Must(false)).With("destructiveHint", rawjson.Must(isDestructive))
	return entry.With("annotations", hints.JSON())
}

const maxInlinedRefs = 4

var confirmSchema = jsontext.Value(`{"type":"boolean","description":"Set to true, with otherwise identical arguments, only after the user has approved the preview."}`)

// allowConfirm declares the confirmation flag in a schema and in every part that also
// describes the whole object, since any of them may be closed to other properties.
func allowConfirm(schema, root rawjson.Object, key string, refsLeft int) rawjson.Object {
	if target := resolveLocal(root, schema.Text("$ref")); target != nil && refsLeft > 0 {
		return allowConfirm(inline(schema.Without("$ref"), target), root, key, refsLeft-1)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		parts := rawjson.Elements(schema.Get(keyword))
		for i, part := range parts {
			if object, err := rawjson.ParseObject(part); err == nil {
				parts[i] = allowConfirm(object, root, key, refsLeft).JSON()
			}
		}
		if parts != nil {
			schema = schema.With(keyword, rawjson.Array(parts))
		}
	}
	return schema.With("properties", schema.Object("properties").With(key, confirmSchema).JSON())
}

// inline merges a referenced schema into the one that refers to it. If both constrain the same keyword, both must hold.
func inline(schema, target rawjson.Object) rawjson.Object {
	merged := schema
	for _, member := range target {
		switch own := schema.Get(member.Key); {
		case own == nil:
			merged = merged.With(member.Key, member.Value)
		case member.Key != "title" && member.Key != "description" && rawjson.Digest(own) != rawjson.Digest(member.Value):
			return schema.With("allOf", rawjson.Array(append(rawjson.Elements(schema.Get("allOf")), target.JSON())))
		}
	}
	return merged
}

func resolveLocal(root rawjson.Object, ref string) rawjson.Object {
	pointer, local := strings.CutPrefix(ref, "#")
	if !local || pointer == "" {
		return nil
	}
	for key := range jsontext.Pointer(pointer).Tokens() {
		root = root.Object(key)
	}
	return root
}
