package registry

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// slot is where a headline or a read's argument takes one of the call's arguments, such as {path} or {body.title}.
var slot = regexp.MustCompile(`\{([^{}"\s]+)\}`)

func argumentAt(arguments jsontext.Value, path string) jsontext.Value {
	for key := range strings.SplitSeq(path, ".") {
		object, _ := rawjson.ParseObject(arguments) // anything else has no members
		arguments = object.Get(key)
	}
	return arguments
}

const maxSlotText = 60

// Headline says what a call of the tool does. An agent's text in it is quoted, short and on one line.
func Headline(tool *policy.Tool, arguments jsontext.Value) string {
	if tool.Settings.Headline == "" {
		return Title(tool)
	}
	return slot.ReplaceAllStringFunc(tool.Settings.Headline, func(name string) string {
		value := argumentAt(arguments, strings.Trim(name, "{}"))
		switch text := models.OneLine(models.Clip(rawjson.Plain(value), maxSlotText)); {
		case value == nil:
			return "(none)"
		case value.Kind() == '"':
			return "“" + strings.NewReplacer("“", `"`, "”", `"`).Replace(text) + "”"
		default:
			return text
		}
	})
}

// Outline is the tool's headline with no argument in it.
func Outline(tool *policy.Tool) string {
	if tool.Settings.Headline == "" {
		return Title(tool)
	}
	return slot.ReplaceAllLiteralString(tool.Settings.Headline, "…")
}

// Title says what the tool does, without any argument.
func Title(tool *policy.Tool) string {
	return models.OneLine(models.Clip(cmp.Or(strings.TrimSpace(tool.Title), "Run "+tool.UpstreamName), 2*maxSlotText))
}

// BeforeCall returns the read that shows what a call would replace, or no tool if the tool has none.
// A value that is one slot keeps its JSON type, and is left out if the call lacks it.
func BeforeCall(tool *policy.Tool, arguments jsontext.Value) (*policy.Tool, jsontext.Value) {
	before := tool.Settings.Before
	if before == nil || tool.Connection == nil {
		return nil, nil
	}
	read := tool.Connection.ToolNamed(before.Tool)
	if read == nil || read.Effect != models.EffectRead {
		return nil, nil
	}
	var mapped rawjson.Object
	for _, name := range slices.Sorted(maps.Keys(before.Args)) {
		template := before.Args[name]
		value := rawjson.String(slot.ReplaceAllStringFunc(template, func(name string) string { return rawjson.Plain(argumentAt(arguments, strings.Trim(name, "{}"))) }))
		if template != "" && slot.FindString(template) == template {
			value = argumentAt(arguments, strings.Trim(template, "{}"))
		} else if jsontext.Value(template).IsValid() {
			value = jsontext.Value(template)
		}
		if value != nil {
			mapped = mapped.With(name, value)
		}
	}
	return read, mapped.JSON()
}

// AfterText is the new text that a call would put in place of what its read shows, if its tool names an argument for that.
func AfterText(tool *policy.Tool, arguments jsontext.Value) *string {
	if before := tool.Settings.Before; before != nil && before.After != "" {
		if value := argumentAt(arguments, before.After); value != nil {
			return new(rawjson.Plain(value))
		}
	}
	return nil
}

// CheckCard vets a tool's card settings against the tools as they are now.
func CheckCard(tool *policy.Tool, settings models.ToolSettings) error {
	checkSlots := func(field, text string) error {
		for _, match := range slot.FindAllStringSubmatch(text, -1) {
			if name, _, _ := strings.Cut(match[1], "."); !tool.Schema.Declares(name) {
				return models.Invalid(field, "%s has no argument named %q", tool.Name, name)
			}
		}
		return nil
	}
	before := settings.Before
	if err := checkSlots("headline", settings.Headline); err != nil || before == nil {
		return err
	}
	read := tool.Connection.ToolNamed(before.Tool)
	if read == nil || read.Effect != models.EffectRead {
		return models.Invalid("before", "%s has no tool named %q whose effect is read", tool.Connection.Name, before.Tool)
	}
	for _, name := range slices.Sorted(maps.Keys(before.Args)) {
		if !read.Schema.Declares(name) {
			return models.Invalid("args", "%s has no argument named %q", read.Name, name)
		}
		if err := checkSlots("args", before.Args[name]); err != nil {
			return err
		}
	}
	return checkSlots("after", "{"+before.After+"}")
}

// SaveCard stores what the tool's cards show, what is masked or redacted, and whether its results are untrusted.
func (r *Registry) SaveCard(ctx context.Context, c *models.Change, tool *policy.Tool, card models.ToolSettings) (err error) {
	settings := tool.Settings
	settings.Untrusted, settings.Headline, settings.Before, settings.Mask = card.Untrusted, card.Headline, card.Before, card.Mask
	settings.Redact = card.Redact
	if err := r.checkFor(tool, &settings); err != nil {
		return err
	}
	if err := cmp.Or(c.Actor.Require(models.ToolsManage), CheckCard(tool, settings)); err != nil || maps.Equal(settings.Fields(), tool.Settings.Fields()) {
		return err
	}
	return saveFor(ctx, c, tool, settings, tool.Settings.Fields(), settings.Fields())
}
