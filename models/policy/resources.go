package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// resourceIndex finds which of a connection's resources, templates and links governs a URI.
type resourceIndex struct {
	exact, loose map[string]*Tool
	templates    []template // the most specific first
	links        *Tool
}

type template struct {
	*Tool
	// loose matches the looseURI of what exact does.
	exact, loose *regexp.Regexp
}

// IndexResources must be called once the connection has all its tools. Dormant entries need not be among them.
func (c *Connection) IndexResources(others ...*Tool) {
	index := resourceIndex{exact: map[string]*Tool{}, loose: map[string]*Tool{}}
	for _, tool := range slices.Concat(c.Tools, others) {
		switch tool.Kind {
		case models.OfferResource:
			if !tool.Dormant {
				index.exact[tool.Key] = tool
			}
			if key := looseURI(tool.Key); tool.State != models.ToolNew && (index.loose[key] == nil || tool.isWithheld()) {
				index.loose[key] = tool
			}
		case models.OfferTemplate:
			loose := looseURI(queryExpression.ReplaceAllString(tool.Key, ""))
			index.templates = append(index.templates, template{tool, compileTemplate(tool.Key), compileTemplate(loose)})
		case models.OfferLinks:
			index.links = tool
		case models.OfferTool, models.OfferPrompt, models.OfferInstructions:
		}
	}
	literals := func(t template) int { return len(templateExpression.ReplaceAllString(t.Key, "")) }
	slices.SortStableFunc(index.templates, func(a, b template) int { return literals(b) - literals(a) })
	c.resources = index
}

var queryExpression = regexp.MustCompile(`\{[?&#][^{}]*\}`)

// isWithheld reports whether it has been reviewed, and is not offered. What is merely new blocks nothing else.
func (t *Tool) isWithheld() bool {
	return t.State != models.ToolNew && (t.State != models.ToolAccepted || !t.VisibleOn(models.SurfaceMCP))
}

// Links returns the entry that stands for the connection's unlisted resources, or nil.
func (c *Connection) Links() *Tool { return c.resources.links }

// governing returns the entry whose gates a read of the URI passes, or nil. isLinked is whether the
// connection has given the URI to this member. A wide template or a link is no way round a narrower entry.
func (c *Connection) governing(uri string, isLinked bool) *Tool {
	index := c.resources
	listed := index.exact[uri]
	if listed != nil && listed.State != models.ToolNew {
		return listed
	}
	var open, unreviewed *Tool
	for _, t := range index.templates {
		switch {
		case t.Dormant || !t.exact.MatchString(uri):
		case t.State == models.ToolNew:
			unreviewed = cmp.Or(unreviewed, t.Tool)
		default:
			open = cmp.Or(open, t.Tool)
		}
	}
	if open == nil && isLinked {
		open = index.links
	}
	if open == nil {
		return cmp.Or(listed, unreviewed)
	}
	narrowest := index.narrowest(uri, open)
	if open.isWithheld() && !narrowest.isWithheld() {
		return open
	}
	return narrowest
}

// narrowest returns the resource or the narrower template that a server may take the URI for, or else the open entry.
func (index resourceIndex) narrowest(uri string, open *Tool) *Tool {
	loose := looseURI(uri)
	// A template with a query is meant for URIs that differ from a listed one only in that.
	if twin := index.loose[loose]; twin != nil && (twin.isWithheld() || twin.Key == uri || !queryExpression.MatchString(open.Key)) {
		return twin
	}
	for _, t := range index.templates {
		if t.Tool == open {
			break
		}
		if t.State != models.ToolNew && t.loose.MatchString(loose) {
			return t.Tool
		}
	}
	return open
}

// overlaps reports whether one of the entries for which isShown holds may have a URI that the template leads to.
func (index resourceIndex) overlaps(other template, isShown func(*Tool) bool) bool {
	stem := templateStem(other.Key)
	for _, t := range index.templates {
		own := templateStem(t.Key)
		if (strings.HasPrefix(own, stem) || strings.HasPrefix(stem, own)) && !t.Dormant && isShown(t.Tool) {
			return true
		}
	}
	for uri, resource := range index.exact {
		if strings.HasPrefix(uri, stem) && other.exact.MatchString(uri) && isShown(resource) {
			return true
		}
	}
	return false
}

// toolFor returns the entry whose gates a call passes, or nil.
func (s *State) toolFor(call Call) *Tool {
	tool := s.ToolsByName[call.Tool]
	if find := s.Search.Find; tool == nil && find != nil && call.Tool == find.Name {
		tool = find
	}
	switch {
	case tool == nil || call.Method != "" && !tool.Kind.Takes(call.Method):
		return nil
	case call.Method != "" || call.Arguments == nil || !tool.Kind.IsResource():
		return tool
	}
	// Since the read was first decided, a narrower entry may have come to govern its URI.
	arguments, _ := rawjson.ParseObject(call.Arguments) // a later gate refuses anything else
	return cmp.Or(tool.Connection.governing(arguments.Text("uri"), tool.Kind == models.OfferLinks), tool)
}
