package registry

import (
	"context"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

type settings = models.ToolSettings

func TestSettingsOverrideWhatIsProposed(t *testing.T) {
	read, unhinted := define("t", readHints), define("t")
	const both = " on mcp, assistant"
	for name, test := range map[string]struct {
		definition string
		settings   settings
		want       string
	}{
		"a graver effect":  {read, settings{Effect: "destructive"}, "destructive high preview" + both},
		"a milder effect":  {unhinted, settings{Effect: "read"}, "read low none" + both},
		"a higher risk":    {read, settings{Risk: "high"}, "read high none" + both},
		"a lower risk":     {unhinted, settings{Risk: "low"}, "destructive low preview" + both},
		"a confirmed read": {read, settings{Confirm: new(true)}, "read low preview" + both},
		"an exemption":     {unhinted, settings{Confirm: new(false), Exempt: "tmp"}, "destructive high exempt" + both},
		"no reason":        {unhinted, settings{Confirm: new(false)}, "destructive high preview" + both},
		"confirm wins":     {unhinted, settings{Confirm: new(true), Exempt: "tmp"}, "destructive high preview" + both},
		"one surface":      {read, settings{Surfaces: on("assistant")}, "read low none on assistant"},
		"no surface":       {read, settings{Surfaces: on()}, "read low none on none"},
	} {
		equal(t, name, row(toolOf(test.definition, test.settings)), test.want)
	}
}

func TestCheckSettings(t *testing.T) {
	for name, test := range map[string]struct {
		settings settings
		want     string
	}{
		"none":                     {settings{}, ""},
		"an unknown effect":        {settings{Effect: "harmless"}, "effect"},
		"an unknown risk":          {settings{Risk: "medium"}, "risk"},
		"for readers":              {settings{Surfaces: on("mcp", "reader")}, "surfaces"},
		"a long headline":          {settings{Headline: strings.Repeat("x", 201)}, "headline"},
		"before without a tool":    {settings{Before: &models.BeforeRead{}}, "before"},
		"unconfirmed":              {settings{Confirm: new(false)}, "confirm"},
		"unconfirmed, destructive": {settings{Confirm: new(false), Effect: "destructive"}, "confirm"},
		"a blank exemption":        {settings{Confirm: new(false), Exempt: "  "}, "confirm"},
		"a written exemption":      {settings{Confirm: new(false), Exempt: "scratch folder"}, ""},
		"an unconfirmed write":     {settings{Confirm: new(false), Effect: "write"}, ""},
		"unconfirmed, off mcp":     {settings{Confirm: new(false), Surfaces: on("assistant")}, ""},
	} {
		equal(t, name, refusal(CheckSettings("t", &test.settings)), test.want)
	}
}

func TestSaveSettings(t *testing.T) {
	run(t, "a star holds for tools with no entry of their own", func(t *testing.T, f fixture) {
		files := f.connect(define("a", readHints), define("b", readHints))
		save := func(wanted map[string]settings, replace bool) change {
			return func(ctx context.Context, c *models.Change) error {
				return SaveSettings(ctx, c, files.ID, files.Name, wanted, replace)
			}
		}
		rows := func() string { return row(f.state().Tools[0]) + "; " + row(f.state().Tools[1]) }
		hidden := map[string]settings{"*": {Surfaces: on()}}

		f.refuse("an editor", f.Actor("editor"), save(hidden, false), "forbidden")
		f.Change(save(hidden, false))
		f.Change(save(map[string]settings{"a": {Risk: "high"}}, false))
		equal(t, "with both", rows(), "read high none on mcp, assistant; read low none on none")
		f.Unchanged("the same again", func() { f.Change(save(hidden, false)) })
		f.Change(save(hidden, true))
		equal(t, "once replaced", rows(), "read low none on none; read low none on none")
		equal(t, "admin events", len(f.Events("tool.settings")), 3)
	})
}

func TestChoosingARow(t *testing.T) {
	choose := func(f fixture, name string, edit func(*Choice)) change {
		tool := f.state().ToolsByName[name]
		choice := ChoiceOf(tool)
		edit(&choice)
		return func(ctx context.Context, c *models.Change) error { return new(Registry).Choose(ctx, c, tool, choice) }
	}
	run(t, "a tool found to be destructive gets the cautious defaults", func(t *testing.T, f fixture) {
		f.connect(define("get", readHints))
		f.Change(choose(f, "files_get", func(c *Choice) { c.Effect = models.EffectDestructive }))
		equal(t, "row", row(f.state().Tools[0]), "destructive high preview on mcp, assistant")
	})
	run(t, "only what differs is pinned", func(t *testing.T, f fixture) {
		files := f.connect(define("get", readHints))
		f.Unchanged("no edit", func() { f.Change(choose(f, "files_get", func(*Choice) {})) })
		f.Change(choose(f, "files_get", func(c *Choice) { c.Surfaces = *on("mcp") }))
		f.Change(offer(files, define("get")))
		equal(t, "row under new hints", row(f.state().Tools[0]), "destructive high preview on mcp")
	})
	run(t, "a destructive tool needs a preview or a reason", func(t *testing.T, f fixture) {
		f.connect(define("wipe"))
		for _, hurdle := range []Hurdle{HurdleNone, HurdleExempt} {
			edit := choose(f, "files_wipe", func(c *Choice) { c.Hurdle = hurdle })
			f.refuse(string(hurdle), operator, edit, "files_wipe")
		}
		exempt := choose(f, "files_wipe", func(c *Choice) { c.Hurdle, c.Exempt = HurdleExempt, "scratch folder" })
		f.refuse("an editor", f.Actor("editor"), exempt, "forbidden")
		f.Change(exempt)
		equal(t, "row", row(f.state().Tools[0]), "destructive high exempt on mcp, assistant")
	})
}

func TestAnEditKeepsWhatOthersChangedMeanwhile(t *testing.T) {
	seen := Choice{Effect: "read", Risk: "low", Hurdle: HurdleNone, Surfaces: *on("mcp", "assistant")}
	present := Choice{Effect: "write", Risk: "low", Hurdle: HurdlePreview, Surfaces: *on("assistant")}
	for name, test := range map[string]struct{ sent, want Choice }{
		"no edit": {seen, present},
		"the risk": {
			Choice{Effect: "read", Risk: "high", Hurdle: HurdleNone, Surfaces: seen.Surfaces},
			Choice{Effect: "write", Risk: "high", Hurdle: HurdlePreview, Surfaces: *on("assistant")},
		},
		"the other surface": {
			Choice{Effect: "read", Risk: "low", Hurdle: HurdleNone, Surfaces: *on("mcp")},
			Choice{Effect: "write", Risk: "low", Hurdle: HurdlePreview},
		},
	} {
		equal(t, name, present.WithEdit(seen, test.sent).Fields().JSON(), test.want.Fields().JSON())
	}
}
