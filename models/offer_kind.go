package models

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// OfferKind is what sort of thing a connection offers. Every sort is stored, gated and recorded as a tool is.
type OfferKind string

// The kinds. All but OfferTool only read.
const (
	OfferTool     OfferKind = ""
	OfferResource OfferKind = "resource"
	OfferTemplate OfferKind = "template"
	// OfferLinks stands for the resources that a connection names only to one member, as by a link in a result.
	OfferLinks        OfferKind = "links"
	OfferPrompt       OfferKind = "prompt"
	OfferInstructions OfferKind = "instructions"
)

// OfferKinds is in the order in which pages count them.
var OfferKinds = []OfferKind{OfferTool, OfferResource, OfferTemplate, OfferPrompt, OfferLinks, OfferInstructions}

// Compare orders kinds as OfferKinds does.
func (k OfferKind) Compare(other OfferKind) int {
	return slices.Index(OfferKinds, k) - slices.Index(OfferKinds, other)
}

// Word is the kind's name on pages.
func (k OfferKind) Word() string {
	if k == OfferTool {
		return "tool"
	}
	return string(k)
}

// Family is the kind as rules see it, to which templates and links are resources.
func (k OfferKind) Family() string {
	if k.IsResource() {
		return OfferResource.Word()
	}
	return k.Word()
}

// Count says in words how many of the kind there are. Links and instructions cannot be counted.
func (k OfferKind) Count(n int) string {
	switch k {
	case OfferLinks:
		return "linked resources"
	case OfferInstructions:
		return "instructions"
	default:
		return Plural(n, k.Word())
	}
}

// IsResource reports whether things of the kind are read by URI.
func (k OfferKind) IsResource() bool {
	return k == OfferResource || k == OfferTemplate || k == OfferLinks
}

// Name puts the kind before a name, as in prompt:git_review. A tool's own name never has a colon.
func (k OfferKind) Name(name string) string {
	if k == OfferTool {
		return name
	}
	return string(k) + ":" + name
}

// KindOfName returns the kind in a name that Name has made.
func KindOfName(name string) OfferKind {
	for _, kind := range OfferKinds[1:] {
		if strings.HasPrefix(name, kind.Name("")) {
			return kind
		}
	}
	return OfferTool
}

// CountNames says what the names are of, such as "3 tools and 1 prompt".
func CountNames(names []string) string { return JoinWords(CountsByKind(names)) }

// CountsByKind returns the parts of that phrase.
func CountsByKind(names []string) (parts []string) {
	counts := map[OfferKind]int{}
	for _, name := range names {
		counts[KindOfName(name)]++
	}
	for _, kind := range OfferKinds {
		if counts[kind] > 0 || kind == OfferTool && len(names) == 0 {
			parts = append(parts, kind.Count(counts[kind]))
		}
	}
	return parts
}

// Offering is the definition of something that a connection offers.
type Offering struct {
	Kind       OfferKind
	Definition jsontext.Value
}

// Keys that a connector adds to an Offering's definition.
const (
	// UnlistedKey marks a resource that only a tool names, as its view.
	UnlistedKey = "behalf/unlisted"
	// ListedLiveKey marks the links of a connection whose resources are listed for each member when they ask.
	ListedLiveKey = "behalf/listedLive"
)

// Method is what an MCP client asks for.
type Method string

// The methods that pass the gates as calls.
const (
	MethodCall      Method = "tools/call"
	MethodPrompt    Method = "prompts/get"
	MethodRead      Method = "resources/read"
	MethodSubscribe Method = "resources/subscribe"
	MethodComplete  Method = "completion/complete"
	// MethodOwnResources lists a member's own resources on one connection.
	MethodOwnResources Method = "resources/list"
)

// Method is how a thing of the kind is used. Instructions come only with the handshake.
func (k OfferKind) Method() Method {
	switch {
	case k == OfferTool:
		return MethodCall
	case k == OfferPrompt:
		return MethodPrompt
	case k.IsResource():
		return MethodRead
	}
	return ""
}

// Takes reports whether the method applies to the kind.
func (k OfferKind) Takes(method Method) bool {
	switch method {
	case MethodSubscribe:
		return k.IsResource()
	case MethodComplete:
		return k == OfferPrompt || k.IsResource()
	case MethodOwnResources:
		return k == OfferLinks
	}
	return method == k.Method()
}

// NamesURI reports whether the method's one argument is a resource's URI.
func (m Method) NamesURI() bool { return m == MethodRead || m == MethodSubscribe }

// CanWait reports whether a client can come back for the outcome, as it must if the request gets a card.
func (m Method) CanWait() bool {
	return m != MethodComplete && m != MethodSubscribe && m != MethodOwnResources
}
