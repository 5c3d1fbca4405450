package guard

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// locate returns the call that is inside a wrapper, or the call with the entry that governs its URI as its tool, and that URI as its server knows it.
func (d *decider) locate(ctx context.Context, facts policy.Facts, in *inquiry) (policy.Call, error) {
	call := in.call
	mayBeWrapped := call.Method == models.MethodCall || in.purpose == forQuestion && call.Method == "" && !in.withoutArguments
	if mayBeWrapped && facts.Caller().MaySearch() {
		return facts.Search().Unwrap(call), nil
	}
	if in.uri == "" || call.Malformed != "" {
		return call, nil
	}
	var found policy.Location
	if call.Method == models.MethodComplete {
		found = facts.Directory().LocateTemplate(in.uri)
	} else {
		_, own := policy.Unqualify(in.uri)
		giverID, err := linksOf(d.db, in.caller).Giver(ctx, in.uri, own)
		if err != nil {
			return call, err
		}
		found = facts.Directory().Locate(in.uri, giverID)
	}
	call.Choices = found.Choices
	if found.Tool == nil {
		return call, nil
	}
	call.Tool = found.Tool.Name
	if call.Method != models.MethodComplete {
		call.Arguments = policy.URIArguments(found.URI)
	}
	return call, nil
}

// withoutWithheld takes out of a read, or of a member's own list, the other resources that the caller may not read.
func (c *call) withoutWithheld(answer jsontext.Value) jsontext.Value {
	tool := c.ruling.Tool
	if !tool.Kind.IsResource() {
		return answer
	}
	result, err := rawjson.ParseObject(answer)
	if err != nil {
		return answer
	}
	directory := c.ruling.facts.Directory()
	arguments, _ := rawjson.ParseObject(c.ruling.Arguments) // the gates have read them
	asked := arguments.Text("uri")
	result = keepResources(result, "contents", func(uri string) bool { return uri == asked || directory.MayRead(tool, uri) })
	result = keepResources(result, "resources", func(uri string) bool { return directory.MayList(tool, uri) })
	return result.JSON()
}

func keepResources(result rawjson.Object, key string, isAllowed func(uri string) bool) rawjson.Object {
	listed := result.Get(key)
	if listed.Kind() != '[' {
		return result
	}
	kept := slices.DeleteFunc(rawjson.Elements(listed), func(raw jsontext.Value) bool {
		resource, _ := rawjson.ParseObject(raw) // anything else has no URI
		return !isAllowed(resource.Text("uri"))
	})
	return result.With(key, rawjson.Array(kept))
}
