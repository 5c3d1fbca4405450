package mcp

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/httpargs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

func (c *Call) method() models.Method { return cmp.Or(c.Method, models.MethodCall) }

// callParams returns the members of a request's params, without the braces.
func callParams(c *Call) ([]byte, error) {
	if c.method() == models.MethodComplete {
		return completionParams(c), nil
	}
	isNamed := c.method() == models.MethodCall || c.method() == models.MethodPrompt
	key := `"uri":`
	if isNamed {
		key = `"name":`
	}
	params := append(make([]byte, 0, len(c.Tool)+len(c.Arguments)+32), key...)
	params, err := jsontext.AppendQuote(params, c.Tool)
	if err != nil {
		return nil, err
	}
	if c.Responses != nil {
		params = append(append(params, `,"inputResponses":`...), oneLine(c.Responses)...)
	}
	if c.State != nil {
		params = append(append(params, `,"requestState":`...), oneLine(c.State)...)
	}
	if !isNamed {
		return params, nil
	}
	params = append(params, `,"arguments":`...)
	if len(c.Arguments) == 0 {
		return append(params, "{}"...), nil
	}
	if c.Arguments.Kind() != '{' {
		return nil, errors.New("the arguments are not an object")
	}
	return jsontext.AppendFormat(params, c.Arguments, jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
}

// completionParams sends the argument that is being typed, and the others as its context.
func completionParams(c *Call) []byte {
	ref := rawjson.Object{{Key: "type", Value: rawjson.String("ref/resource")}, {Key: "uri", Value: rawjson.String(c.Tool)}}
	if c.IsPrompt {
		ref = rawjson.Object{{Key: "type", Value: rawjson.String("ref/prompt")}, {Key: "name", Value: rawjson.String(c.Tool)}}
	}
	arguments, _ := rawjson.ParseObject(c.Arguments) // the gates have read them
	typed := rawjson.Object{{Key: "name", Value: rawjson.String(c.Completing)}, {Key: "value", Value: arguments.Get(c.Completing)}}
	params := rawjson.Object{{Key: "ref", Value: ref.JSON()}, {Key: "argument", Value: typed.JSON()}}
	if others := arguments.Without(c.Completing); len(others) > 0 {
		params = params.With("context", rawjson.Object{{Key: "arguments", Value: others.JSON()}}.JSON())
	}
	return members(params)
}

// cancellable is false for the handshake, which the protocol forbids cancelling, and for what is not worth it.
func (r *request) cancellable() bool {
	return r.call != nil || slices.Contains([]string{methodList, methodListen}, r.method)
}

// mirror sets the headers in which a modern request repeats parts of its body.
func (c *Call) mirror(set func(name, value string)) {
	if c.method() != models.MethodComplete {
		set("Mcp-Name", httpargs.HeaderValue(c.Tool))
	}
	httpargs.Mirror(c.InputSchema, c.Arguments, set)
}
