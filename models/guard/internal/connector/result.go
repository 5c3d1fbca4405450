package connector

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Result is what a tool answered.
type Result struct {
	// JSON is an MCP tool result.
	JSON jsontext.Value
	// Parsed is the members of JSON, if the connector has them at hand. It spares a large result a pass.
	Parsed rawjson.Object
	// IsData is true if its text only repeats its structuredContent, which holds Records things.
	IsData  bool
	Records int64
	// Status is the system's own code for a result that is an error, such as "HTTP 500". It quotes no data.
	Status string
	// Effect is set by Preview.
	Effect Effect
}

// Members splits the result.
func (r Result) Members() (rawjson.Object, error) {
	if r.Parsed != nil {
		return r.Parsed, nil
	}
	return rawjson.ParseObject(r.JSON)
}

// Replace puts other JSON in place of the result's, which it may also be.
func (r *Result) Replace(changed jsontext.Value) {
	if !bytes.Equal(changed, r.JSON) { // at once, if they are the same slice
		r.JSON, r.Parsed = changed, nil
	}
}

// IsError reports whether the tool answered with an error.
func (r Result) IsError() bool {
	members, _ := r.Members() // anything else is no error of the tool's
	return members.IsTrue("isError")
}

// Effect is what a call would do.
type Effect struct {
	models.Preview
	// Rows is how many it would change, if that is known.
	Rows *int64
}

// Stamp identifies what was found out about a call's effect: a dry run's changes, a read's text, or their problem.
func Stamp(changes []models.Transition, read, problem string) string {
	return models.Digest(string(rawjson.Must(changes)) + read + "\x00" + problem)[:16]
}

// TextResult is a tool result with one text item.
func TextResult(text string) rawjson.Object {
	return rawjson.Object{{Key: "content", Value: rawjson.Array([]jsontext.Value{TextItem(text)})}}
}

// TextItem is an item of a result's content.
func TextItem(text string) jsontext.Value {
	return rawjson.Object{{Key: "type", Value: jsontext.Value(`"text"`)}, {Key: "text", Value: rawjson.String(text)}}.JSON()
}

// ErrorText is the first text of a result that is an error, or else "".
func ErrorText(result jsontext.Value) string {
	members, _ := rawjson.ParseObject(result) // anything else is no error
	if !members.IsTrue("isError") {
		return ""
	}
	for _, raw := range rawjson.Children(members.Get("content")) {
		item, _ := rawjson.ParseObject(raw)
		return item.Text("text")
	}
	return ""
}

// CountRecords estimates how many things a result's data holds: the length of its one list, or else 1.
func CountRecords(data jsontext.Value) int64 {
	if lengths := rawjson.ListLengths(data); len(lengths) == 1 {
		return int64(lengths[0])
	}
	return 1
}

// Error is why a call or a listing got no result.
type Error struct {
	// Message is for the agent. It holds no address.
	Message string
	// Summary replaces Message in the trace, if that quotes the system. It holds no data.
	Summary string
	// Detail is for the connection's managers, and may hold the address.
	Detail string
	// Code is set for a definite refusal. Without one, the system failed.
	Code policy.Code

	// RPCCode and RPCData are those of the JSON-RPC error with which an MCP server answered. The data is unmasked.
	RPCCode int
	RPCData jsontext.Value

	// MayHaveRun means that the request may have reached the tool and no definite answer came.
	MayHaveRun bool
	// Unauthorized means that the system did not accept the credential.
	Unauthorized bool
	// NotAsShown means that the call would no longer do what Request.Shown stands for, and so did nothing.
	NotAsShown bool
	// Cause is the context's, if the caller cancelled.
	Cause error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Cause }

// AsError returns a connector's error as an *Error, or nil for nil.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok || err == nil {
		return known
	}
	return &Error{Message: "The connection failed.", Detail: err.Error(), MayHaveRun: true}
}
