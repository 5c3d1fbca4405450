package guard

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Reply is the answer to a call.
type Reply struct {
	// Result is the upstream's own, or the gateway's account of Failure as a tool result.
	Result rawjson.Object
	// Failure is set when the gateway refused the call or could not complete it.
	Failure *Failure
	// Lacking is the client capabilities for want of which the upstream refused the call, or nil.
	Lacking jsontext.Value
	// Ref names the call's row.
	Ref string
	// Wrapped is true if the call came in read_tool or call_tool.
	Wrapped bool
	// IsSearch is true if the call was of find_tools.
	IsSearch bool
}

// Failure is a refusal or a fault, in the form that agents get. It never holds an upstream's address or a secret.
type Failure struct {
	Code    policy.Code `json:"error"`
	Message string      `json:"message"`
	Ref     string      `json:"ref"`
	URL     string      `json:"url"`
	// Elicitations is the pages that the upstream wants the user to visit first, if it does.
	Elicitations jsontext.Value `json:"elicitations,omitzero"`
	// RetryAfter is the seconds until a rate or a limit has room for the call.
	RetryAfter int `json:"retryAfter,omitzero"`

	Gate policy.Gate `json:"-"` // the gate that refused, or 0
	// HeaderMismatch is set if a header disagreed with the argument that it mirrors.
	HeaderMismatch bool `json:"-"`
	// RPCCode is that of the JSON-RPC error with which the upstream answered, or 0.
	RPCCode int `json:"-"`
}

// CodeURLRequired is the error by which a legacy server sends the user to a page of its own.
const CodeURLRequired = -32042

// addElicitations also puts their addresses in the message, which is all that most clients show.
func (f *Failure) addElicitations(errorData jsontext.Value) {
	data, _ := rawjson.ParseObject(errorData) // anything else has none
	var kept []jsontext.Value
	var addresses []string
	for _, raw := range rawjson.Elements(data.Get("elicitations")) {
		if elicitation, _ := rawjson.ParseObject(raw); raw.IsValid() && isWebAddress(elicitation.Text("url")) {
			kept = append(kept, raw)
			addresses = append(addresses, elicitation.Text("url"))
		}
	}
	if len(kept) > 0 {
		f.Elicitations = rawjson.Array(kept)
		f.Message += " The server asks your user to open " + models.JoinWords(addresses) + " before the call is repeated."
	}
}

func (f *Failure) reply() Reply {
	return Reply{Failure: f, Result: connector.TextResult(string(rawjson.Must(f))).With("isError", jsontext.Value("true"))}
}

func (c *call) failure(code policy.Code, message string) *Failure {
	config := c.guard.config
	failure := &Failure{Code: code, Message: message, Ref: c.ref, URL: config.actionURL(c.ref)}
	if c.request.Caller.Surface == models.SurfaceReader {
		failure.URL = config.home(c.snap, c.request.Caller)
	} else if code == policy.CodeNotConnected {
		failure.URL = config.BaseURL + models.PathIn(c.snap.Workspace.Name, c.ruling.Tool.Connection.AccountPath())
	}
	return failure
}

func (c Config) actionURL(ref string) string { return c.BaseURL + "/audit/" + ref }

// home is the first page of the dashboard, or for a reader of the site.
func (c Config) home(snap *snapshot.Snapshot, caller Caller) string {
	if caller.Surface == models.SurfaceReader {
		return c.BaseURL + models.SitePath(snap.Workspace.Name)
	}
	return c.BaseURL + models.PathIn(snap.Workspace.Name, "/")
}

// Text is the result's text items, one after another. Other content is named by its type.
func (r Reply) Text() string {
	var parts []string
	for _, raw := range rawjson.Elements(asToolResult(r.Result).Get("content")) {
		item, _ := rawjson.ParseObject(raw) // anything else has no type
		if item.Text("type") == "text" {
			parts = append(parts, item.Text("text"))
		} else if text := item.Object("resource").Text("text"); text != "" {
			parts = append(parts, text)
		} else {
			parts = append(parts, fmt.Sprintf("[%s, %d bytes, sha256 %.8s]", item.Text("type"), len(raw), rawjson.Digest(raw)))
		}
	}
	if len(parts) == 0 {
		return string(r.Result.Get("structuredContent"))
	}
	return strings.Join(parts, "\n")
}

// asToolResult puts a resource's contents, or a prompt's messages, where a tool has its content.
func asToolResult(result rawjson.Object) rawjson.Object {
	var content []jsontext.Value
	for _, resource := range rawjson.Elements(result.Get("contents")) {
		content = append(content, rawjson.Object{{Key: "type", Value: rawjson.String("resource")}, {Key: "resource", Value: resource}}.JSON())
	}
	for _, raw := range rawjson.Elements(result.Get("messages")) {
		if message, _ := rawjson.ParseObject(raw); message.Get("content").Kind() == '{' {
			content = append(content, message.Get("content"))
		}
	}
	if content == nil {
		return result
	}
	content = append(content, rawjson.Elements(result.Get("content"))...)
	return result.Without("contents", "messages").With("content", rawjson.Array(content))
}
