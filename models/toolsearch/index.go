// Package toolsearch ranks tools for a query in words. It needs no model and no storage.
package toolsearch

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// How much a word counts, by the best place in which a tool has it.
const (
	inName       = 1.0
	inSummary    = 0.75
	inConnection = 0.7
	inPath       = 0.6
	inArguments  = 0.45
	inDetails    = 0.35
)

// A long definition is read only so far, which bounds the index and what a wordy server gains.
const (
	maxSummary       = 160
	maxDetails       = 2000
	maxArgumentNames = 100
	maxArgumentDepth = 2
)

// Index holds the words of a state's tools. It is never modified.
type Index struct {
	entries  []entry
	position map[*policy.Tool]int
	termIDs  map[string]int
	postings [][]posting // by term id
}

type entry struct {
	tool   *policy.Tool
	action action
	// name and summary are the ids of the terms that say what the tool is for, without its connection's prefix and its verbs.
	name, summary []int
}

type posting struct {
	entry  int
	weight float64
}

// New indexes those of the tools that can be called by name.
func New(tools []*policy.Tool) *Index {
	b := builder{Index: &Index{position: map[*policy.Tool]int{}, termIDs: map[string]int{}}, byWord: map[string]int{}}
	for _, tool := range tools {
		if tool.Kind == models.OfferTool && tool.State == models.ToolAccepted {
			b.add(tool)
		}
	}
	return b.Index
}

type builder struct {
	*Index
	byWord map[string]int // term ids, since stemming is most of the work
}

var pathParameter = regexp.MustCompile(`\{[^{}]*\}`)

func (b builder) add(tool *policy.Tool) {
	operation, _ := rawjson.ParseObject(tool.Operation) // only an OpenAPI tool has one
	summary := firstSentence(tool.Description)
	added := entry{tool: tool, action: actionOfTool(tool, operation.Text("method"))}
	added.name = b.file(tool.UpstreamName, inName)
	added.summary = b.file(cmp.Or(summary, firstSentence(tool.Title)), inSummary)
	b.file(firstSentence(tool.Title), inSummary)
	if tool.Connection != nil {
		b.file(tool.Connection.Name+" "+tool.Connection.Prefix+" "+string(tool.Connection.Environment), inConnection)
	}
	b.file(pathParameter.ReplaceAllString(operation.Text("path"), " "), inPath)
	b.file(strings.Join(argumentNames(nil, tool.Schema.JSON, maxArgumentDepth), " "), inArguments)
	b.file(models.Clip(tool.Description, maxDetails), inDetails)
	b.position[tool] = len(b.entries)
	b.entries = append(b.entries, added)
}

// file posts the next entry under a text's terms. It returns those that are not verbs, each once.
func (b builder) file(text string, weight float64) (subjects []int) {
	next := len(b.entries)
	for word := range words(text) {
		if isFiller(word) {
			continue
		}
		term := b.termID(word)
		postings := b.postings[term]
		if last := len(postings) - 1; last >= 0 && postings[last].entry == next {
			postings[last].weight = max(postings[last].weight, weight)
		} else {
			b.postings[term] = append(postings, posting{next, weight})
		}
		if weight >= inSummary && !isMereVerb(word) && !slices.Contains(subjects, term) {
			subjects = append(subjects, term)
		}
	}
	return subjects
}

func (b builder) termID(word string) int {
	if id, known := b.byWord[word]; known {
		return id
	}
	term := termOf(word)
	if _, known := b.termIDs[term]; !known {
		b.termIDs[term] = len(b.postings)
		b.postings = append(b.postings, nil)
	}
	b.byWord[word] = b.termIDs[term]
	return b.byWord[word]
}

// isMereVerb reports whether a word in a name says only what the tool's action does.
func isMereVerb(word string) bool {
	return plainVerb[word] != noAction || word == "list" || word == "add"
}

func firstSentence(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	text, _, _ = strings.Cut(text, ". ")
	return models.Clip(text, maxSummary)
}

// argumentNames appends the names of a schema's properties and the values of its enums, outermost first.
func argumentNames(names []string, schema jsontext.Value, depthLeft int) []string {
	members, _ := rawjson.ParseObject(schema) // anything else has none
	for _, value := range rawjson.Elements(members.Get("enum")) {
		names = append(names, rawjson.Plain(value))
	}
	if depthLeft > 0 {
		properties := members.Object("properties")
		for _, property := range properties {
			names = append(names, property.Key)
		}
		for i := 0; i < len(properties) && len(names) < maxArgumentNames; i++ {
			names = argumentNames(names, properties[i].Value, depthLeft-1)
		}
	}
	return names[:min(len(names), maxArgumentNames)]
}

// actionOfTool goes by the effect that the gates know, then by the tool's own verb, then by its HTTP method.
func actionOfTool(tool *policy.Tool, method string) action {
	if tool.Effect == models.EffectRead {
		return reading
	}
	for word := range words(tool.UpstreamName + " " + firstSentence(cmp.Or(tool.Title, tool.Description))) {
		if action := actionOf(word); action != noAction {
			return action
		}
	}
	switch method {
	case http.MethodDelete:
		return deleting
	case http.MethodPatch:
		return changing
	}
	return writing
}
