package guard

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

func linksOf(db *models.DB, caller Caller) models.Links {
	return models.Links{DB: db, WorkspaceID: caller.WorkspaceID, UserID: caller.UserID}
}

// mention is a URI in a result.
type mention struct {
	uri string
	// isLink is false for a resource that is embedded. A server may have taken its URI from an argument, unchecked.
	isLink bool
}

// replaceURIs passes each resource's URI in a result through replace.
func replaceURIs(result rawjson.Object, replace func(mention) string) rawjson.Object {
	inResource := func(resource rawjson.Object, isLink bool) rawjson.Object {
		if uri := resource.Text("uri"); uri != "" {
			return resource.With("uri", rawjson.String(replace(mention{uri, isLink})))
		}
		return resource
	}
	inLink := func(link rawjson.Object) rawjson.Object { return inResource(link, true) }
	inBlock := func(block rawjson.Object) rawjson.Object {
		switch block.Text("type") {
		case "resource_link":
			return inLink(block)
		case "resource":
			return withEach(block, "resource", func(embedded rawjson.Object) rawjson.Object { return inResource(embedded, false) })
		}
		return block
	}
	result = withEach(result, "content", inBlock)
	result = withEach(result, "contents", inLink)
	result = withEach(result, "resources", inLink)
	return withEach(result, "messages", func(message rawjson.Object) rawjson.Object { return withEach(message, "content", inBlock) })
}

// withEach changes the object under a key, or each one of a list.
func withEach(parent rawjson.Object, key string, change func(rawjson.Object) rawjson.Object) rawjson.Object {
	changed := func(value jsontext.Value) jsontext.Value {
		if object, err := rawjson.ParseObject(value); err == nil {
			return change(object).JSON()
		}
		return value
	}
	switch value := parent.Get(key); value.Kind() {
	case '{':
		return parent.With(key, changed(value))
	case '[':
		elements := rawjson.Elements(value)
		for i, element := range elements {
			elements[i] = changed(element)
		}
		return parent.With(key, rawjson.Array(elements))
	default:
		return parent
	}
}

// withReadableLinks writes a result's URIs as the caller must send them back, and lets them read those that no list has.
func (c *call) withReadableLinks(ctx context.Context, result rawjson.Object) rawjson.Object {
	connection := c.ruling.Tool.Connection
	if connection == nil || connection.Links() == nil || c.request.Caller.Surface != models.SurfaceMCP {
		return result
	}
	// Looking for them copies the result, and most have none.
	if !slices.ContainsFunc(result, func(member rawjson.Member) bool { return bytes.Contains(member.Value, []byte(`"uri"`)) }) {
		return result
	}
	directory := c.ruling.facts.Directory()
	public := map[string]string{}
	var unlisted []string
	replaceURIs(result, func(m mention) string {
		isReadable, needsLink := directory.AsLink(connection, m.uri)
		public[m.uri] = m.uri
		// A web address is first of all for the browser, and must stay one.
		if isReadable && !needsLink || !isWebAddress(m.uri) {
			public[m.uri] = directory.PublicURI(connection, m.uri)
		}
		if needsLink && m.isLink {
			unlisted = append(unlisted, m.uri)
		}
		return m.uri
	})
	if len(public) == 0 {
		return result
	}
	if err := c.giveLinks(ctx, connection, unlisted, public); err != nil {
		c.guard.config.Log.Error("a result's links could not be stored, and cannot be read", "ref", c.ref, "error", err)
	}
	if _, own := policy.Unqualify(c.request.URI); c.request.Method == models.MethodRead {
		public[own] = c.request.URI
	}
	return replaceURIs(result, func(m mention) string { return public[m.uri] })
}

// giveLinks stores the links in their public forms. One that another connection gave first is qualified.
func (c *call) giveLinks(ctx context.Context, connection *policy.Connection, uris []string, public map[string]string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	links := linksOf(c.guard.config.DB, c.request.Caller)
	given := make([]string, len(uris))
	for i, uri := range uris {
		given[i] = public[uri]
	}
	taken, err := links.Give(ctx, connection.ID, given)
	if err != nil {
		return err
	}
	taken = slices.DeleteFunc(taken, isWebAddress)
	for i, uri := range taken {
		taken[i] = policy.Qualify(connection, uri)
		public[uri] = taken[i]
	}
	_, err = links.Give(ctx, connection.ID, taken)
	return err
}

func isWebAddress(uri string) bool {
	return strings.HasPrefix(uri, "https://") || strings.HasPrefix(uri, "http://")
}
