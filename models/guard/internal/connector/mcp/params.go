package mcp

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/httpargs"
)

func callParams(c *Call) ([]byte, error) {
	params := append(make([]byte, 0, len(c.Tool)+len(c.Arguments)+32), `"name":`...)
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
	params = append(params, `,"arguments":`...)
	if len(c.Arguments) == 0 {
		return append(params, "{}"...), nil
	}
	if c.Arguments.Kind() != '{' {
		return nil, errors.New("the arguments are not an object")
	}
	return jsontext.AppendFormat(params, c.Arguments, jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
}

// cancellable is false for the handshake, which the protocol forbids cancelling.
func (r *request) cancellable() bool { return r.method == methodCall || r.method == methodList }

// mirror sets the headers in which a modern request repeats parts of its body.
func (c *Call) mirror(set func(name, value string)) {
	set("Mcp-Name", httpargs.HeaderValue(c.Tool))
	httpargs.Mirror(c.InputSchema, c.Arguments, set)
}
