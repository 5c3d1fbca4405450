package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Directory turns the URIs that one caller uses into connections' resources, and back. It decides nothing.
//
// A URI stays as its server wrote it while only one of the caller's connections has it. Otherwise each
// connection's is qualified, and the bare one is refused: a read never goes to a server by guess.
type Directory struct{ facts Facts }

// Directory returns the caller's.
func (f Facts) Directory() Directory {
	f.Untraced = true
	return Directory{f}
}

// An MCP App's view must keep its scheme, or no client shows it.
const (
	qualifier     = "behalf://"
	viewScheme    = "ui://"
	viewQualifier = "ui://behalf/"
)

// Qualify returns the URI, or template, in the form that names its connection.
func Qualify(c *Connection, uri string) string {
	if view, isView := strings.CutPrefix(uri, viewScheme); isView {
		return viewQualifier + c.Name + "/" + view
	}
	return qualifier + c.Name + "/" + uri
}

// Unqualify undoes Qualify. Any other URI names no connection, and stays as it is.
func Unqualify(uri string) (connection, own string) {
	if rest, isView := strings.CutPrefix(uri, viewQualifier); isView {
		connection, own, _ = strings.Cut(rest, "/")
		return connection, viewScheme + own
	}
	if rest, isOther := strings.CutPrefix(uri, qualifier); isOther {
		connection, own, _ = strings.Cut(rest, "/")
		return connection, own
	}
	return "", uri
}

func isQualified(uri string) bool {
	return strings.HasPrefix(uri, qualifier) || strings.HasPrefix(uri, viewQualifier)
}

// candidates returns the connections that a URI may be of, and the URI as they know it.
func (d Directory) candidates(uri string) ([]*Connection, string) {
	state := d.facts.state
	if !isQualified(uri) {
		return state.Connections, uri
	}
	name, own := Unqualify(uri)
	if c := state.Connection(name); c != nil {
		return []*Connection{c}, own
	}
	return nil, uri
}

func (d Directory) isShown(tool *Tool) bool {
	return tool != nil && Decide(d.facts.AboutListing(tool.Name)).Outcome == Allow
}

// Location is where a URI leads.
type Location struct {
	// Tool is the entry whose gates apply, even if they would refuse. It is nil if there is none, or several.
	Tool *Tool
	// URI is as the connection knows it.
	URI string
	// Choices is the qualified URIs, if several of the caller's connections have this one.
	Choices []string
}

// Locate finds a resource. giverID is the connection that has given this URI to the caller's user, or "".
func (d Directory) Locate(uri, giverID string) Location {
	return d.locate(uri, func(c *Connection, own string) *Tool { return c.governing(own, c.ID == giverID) })
}

// LocateTemplate finds the template, or the resource, that is listed as this text.
func (d Directory) LocateTemplate(text string) Location {
	return d.locate(text, func(c *Connection, own string) *Tool {
		if i := slices.IndexFunc(c.resources.templates, func(t template) bool { return t.Key == own && !t.Dormant }); i >= 0 {
			return c.resources.templates[i].Tool
		}
		return c.resources.exact[own]
	})
}

func (d Directory) locate(uri string, find func(*Connection, string) *Tool) Location {
	connections, own := d.candidates(uri)
	var shown, refused *Tool
	var choices []string
	for _, c := range connections {
		if tool := find(c, own); d.isShown(tool) {
			shown = tool
			choices = append(choices, Qualify(c, own))
		} else if tool != nil && (refused == nil || d.hasAccess(c)) {
			refused = tool
		}
	}
	if len(choices) > 1 {
		return Location{URI: own, Choices: choices}
	}
	return Location{Tool: cmp.Or(shown, refused), URI: own}
}

func (d Directory) hasAccess(c *Connection) bool {
	userID := d.facts.caller.UserID
	member := d.facts.state.Members[userID]
	return member != nil && c.Access.Best(userID, member.Roles) != nil
}

// PublicURI returns a connection's URI as the caller must write it.
func (d Directory) PublicURI(c *Connection, uri string) string {
	alsoHasIt := func(other *Connection) bool { return other != c && d.isShown(other.governing(uri, false)) }
	if isQualified(uri) || slices.ContainsFunc(d.facts.state.Connections, alsoHasIt) {
		return Qualify(c, uri)
	}
	return uri
}

// PublicTemplate is PublicURI for a template.
func (d Directory) PublicTemplate(tool *Tool) string {
	c := tool.Connection
	own := c.resources.templates[slices.IndexFunc(c.resources.templates, func(t template) bool { return t.Tool == tool })]
	overlaps := func(other *Connection) bool { return other != c && other.resources.overlaps(own, d.isShown) }
	if isQualified(tool.Key) || slices.ContainsFunc(d.facts.state.Connections, overlaps) {
		return Qualify(c, tool.Key)
	}
	return tool.Key
}

// AsLink says whether the caller could read a URI that the connection gives them, and whether only as a link.
func (d Directory) AsLink(c *Connection, uri string) (isReadable, needsLink bool) {
	tool := c.governing(uri, true)
	if !d.isShown(tool) {
		return false, false
	}
	return true, tool != c.governing(uri, false)
}

// entryFor returns the reviewed entry for a URI that came with the answer of another, or else that other.
func entryFor(answering *Tool, uri string) *Tool {
	c := answering.Connection
	if tool := c.governing(uri, true); tool != nil && tool != c.Links() && tool.State != models.ToolNew {
		return tool
	}
	return answering
}

// MayList reports whether the caller is shown a URI that the entry's answer names.
func (d Directory) MayList(answering *Tool, uri string) bool {
	return d.isShown(entryFor(answering, uri))
}

// MayRead reports whether a read of a URI whose content came with the entry's answer would run at once.
func (d Directory) MayRead(answering *Tool, uri string) bool {
	read := Call{Tool: entryFor(answering, uri).Name, Method: models.MethodRead, Arguments: URIArguments(uri)}
	return Decide(d.facts.AboutCall(read)).Outcome == Allow
}

// URIArguments is the arguments of a read.
func URIArguments(uri string) jsontext.Value {
	return rawjson.Object{{Key: "uri", Value: rawjson.String(uri)}}.JSON()
}

// UnknownResource stands in the trail for a resource that no entry governs. Its URI is data, and no name.
const UnknownResource = "resource:unknown-uri"
