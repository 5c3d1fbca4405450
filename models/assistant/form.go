package assistant

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Field is one argument of a tool, as a form asks for it.
type Field struct {
	Name, Description string
	Required          bool
	Kind              FieldKind
	Choices           []jsontext.Value // of a FieldChoice
}

// FieldKind says how a field is typed and read.
type FieldKind string

// The kinds of field.
const (
	FieldLine   FieldKind = "line"
	FieldText   FieldKind = "text"
	FieldSecret FieldKind = "secret"
	FieldNumber FieldKind = "number"
	FieldChoice FieldKind = "choice"
	FieldLines  FieldKind = "lines" // a list of text or numbers, one a line
	FieldJSON   FieldKind = "json"
)

// FormName is the field's name in the form, apart from the form's own.
func (f Field) FormName() string { return "arg." + url.QueryEscape(f.Name) }

// ExtraField holds, as a JSON object, the arguments that a schema does not list at its top.
const ExtraField = "extra"

var longText = regexp.MustCompile(`(?i)body|content|text|sql|description|message|comment`)

// FieldsOf returns a field for each argument that the tool's schema lists.
func FieldsOf(tool *policy.Tool) (fields []Field) {
	root, _ := rawjson.ParseObject(tool.Schema.JSON) // as written, so that a nullable text keeps its field
	for _, property := range root.Object("properties") {
		schema, _ := rawjson.ParseObject(property.Value) // true takes any JSON
		field := Field{Name: property.Key, Description: schema.Text("description"), Required: tool.Schema.Requires(property.Key), Kind: FieldJSON}
		switch kind := schema.Text("type"); {
		case schema.Get("enum") != nil:
			field.Kind, field.Choices = FieldChoice, rawjson.Elements(schema.Get("enum"))
		case kind == "boolean":
			field.Kind, field.Choices = FieldChoice, []jsontext.Value{rawjson.Must(true), rawjson.Must(false)}
		case kind == "integer" || kind == "number":
			field.Kind = FieldNumber
		case isSecretText(schema):
			field.Kind = FieldSecret
		case kind == "string" && longText.MatchString(property.Key):
			field.Kind = FieldText
		case kind == "string":
			field.Kind = FieldLine
		case kind == "array" && schema.Object("items").Text("type") == "string":
			field.Kind = FieldLines
		}
		fields = append(fields, field)
	}
	return fields
}

// isSecretText reports whether a schema is of a secret string, which may be optional: a union of that and null.
func isSecretText(schema rawjson.Object) bool {
	isText, isSecret := false, false
	for _, raw := range slices.Concat([]jsontext.Value{schema.JSON()}, rawjson.Elements(schema.Get("anyOf")), rawjson.Elements(schema.Get("oneOf"))) {
		part, _ := rawjson.ParseObject(raw) // anything else says neither
		for _, kind := range append(rawjson.Elements(part.Get("type")), part.Get("type")) {
			isText = isText || string(kind) == `"string"`
		}
		isSecret = isSecret || part.IsTrue("writeOnly") || part.Text("format") == "password"
	}
	return isText && isSecret
}

// HasSecrets reports whether a filled form holds a value that is not sent back when the form is shown again.
func HasSecrets(tool *policy.Tool, form url.Values) bool {
	return slices.ContainsFunc(FieldsOf(tool), func(field Field) bool {
		return field.Kind == FieldSecret && form.Get(field.FormName()) != ""
	})
}

// ArgumentsFrom reads a filled form. An empty field is left out, unless it is required and text. Numbers keep their digits.
func ArgumentsFrom(tool *policy.Tool, form url.Values, maxDepth int) (jsontext.Value, error) {
	extra := jsontext.Value(cmp.Or(strings.TrimSpace(form.Get(ExtraField)), "{}"))
	arguments, err := rawjson.ParseObject(extra)
	if err := cmp.Or(rawjson.CheckSyntax(extra, maxDepth), err); err != nil {
		return nil, models.Invalid(ExtraField, "%s", err)
	}
	for _, field := range FieldsOf(tool) {
		text := strings.ReplaceAll(form.Get(field.FormName()), "\r\n", "\n")
		value := jsontext.Value(strings.TrimSpace(text))
		switch isText := field.Kind == FieldLine || field.Kind == FieldText || field.Kind == FieldSecret; {
		case isText && (text != "" || field.Required):
			value = rawjson.String(text)
		case len(value) == 0:
			continue
		case field.Kind == FieldLines:
			value = rawjson.Must(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }))
		case field.Kind == FieldNumber && (value.Kind() != '0' || !value.IsValid()):
			return nil, models.Invalid(field.FormName(), "%q is not a number", models.Clip(text, 40))
		}
		if err := rawjson.CheckSyntax(value, maxDepth-1); err != nil {
			return nil, models.Invalid(field.FormName(), "%s", err)
		}
		arguments = arguments.With(field.Name, value)
	}
	return arguments.JSON(), nil
}
