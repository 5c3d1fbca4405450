package mcp

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// maxReviewedResources is how many resources an admin can be asked to accept one by one. More are data, not a catalogue.
const maxReviewedResources = 1000

// catalogue is an upstream's lists.
type catalogue struct {
	tools, prompts, templates, resources []jsontext.Value

	instructions string
	hasResources bool
	// listedLive is set if its resources are listed for each member when they ask.
	listedLive bool
}

// readCatalogue takes isPersonal for a server that knows its caller. Its resources are one member's, and are not read.
func readCatalogue(ctx context.Context, l *link, limit int, isPersonal bool) (c catalogue, f *failure) {
	d := l.dialect
	c = catalogue{instructions: d.instructions, hasResources: d.hasResources, listedLive: isPersonal}
	c.tools, f = toolList.readAll(ctx, l, limit)
	hasOnlyOthers := !d.hasTools && (c.hasResources || d.hasPrompts)
	if f != nil && (f.answer == nil || !hasOnlyOthers) {
		return c, f
	}
	if d.hasPrompts {
		if c.prompts, f = promptList.readAll(ctx, l, limit); isFatal(f) {
			return c, f
		}
	}
	if !c.hasResources {
		return c, nil
	}
	if c.templates, f = templateList.readAll(ctx, l, limit); isFatal(f) {
		return c, f
	}
	if isPersonal {
		return c, nil
	}
	return c, c.readResources(ctx, l)
}

// isFatal lets a server refuse a list that it has declared, as many do for templates, and still offer the rest.
func isFatal(f *failure) bool { return f != nil && f.answer == nil }

func (c *catalogue) readResources(ctx context.Context, l *link) *failure {
	resources, f := resourceList.read(ctx, l, maxReviewedResources)
	if isFatal(f) {
		return f
	}
	c.resources = nil
	c.listedLive = len(resources) > maxReviewedResources
	if c.listedLive {
		return nil
	}
	for _, resource := range resources {
		c.resources = append(c.resources, lasting(resource))
	}
	return nil
}

// lasting leaves out what changes with a resource's content. Pinned, it would soon be false.
func lasting(resource jsontext.Value) jsontext.Value {
	members, err := rawjson.ParseObject(resource)
	if err != nil {
		return resource
	}
	if annotations := members.Object("annotations"); annotations.Get("lastModified") != nil {
		members = members.With("annotations", annotations.Without("lastModified").JSON())
	}
	return members.Without("size", models.UnlistedKey).JSON()
}

func (c catalogue) offerings() (all []models.Offering) {
	add := func(kind models.OfferKind, definitions ...jsontext.Value) {
		for _, definition := range definitions {
			all = append(all, models.Offering{Kind: kind, Definition: definition})
		}
	}
	add(models.OfferPrompt, c.prompts...)
	add(models.OfferTemplate, c.templates...)
	add(models.OfferResource, slices.Concat(c.resources, c.views())...)
	if c.hasResources {
		links := rawjson.Object{}
		if c.listedLive {
			links = links.With(models.ListedLiveKey, jsontext.Value("true"))
		}
		add(models.OfferLinks, links.JSON())
	}
	if strings.TrimSpace(c.instructions) != "" {
		add(models.OfferInstructions, rawjson.Object{{Key: "instructions", Value: rawjson.String(c.instructions)}}.JSON())
	}
	return all
}

// views returns the MCP Apps that the tools name. A server need not list them, and a listed one comes first.
func (c catalogue) views() (views []jsontext.Value) {
	for _, tool := range c.tools {
		policy.ReplaceViews(tool, func(uri string) string {
			views = append(views, rawjson.Object{
				{Key: "uri", Value: rawjson.String(uri)},
				{Key: "description", Value: rawjson.String("A view that a tool shows.")},
				{Key: models.UnlistedKey, Value: jsontext.Value("true")},
			}.JSON())
			return uri
		})
	}
	return views
}
