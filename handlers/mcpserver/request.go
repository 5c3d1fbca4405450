package mcpserver

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// isCall reports whether the message passes all the gates, and not only those that judge its caller.
func (m message) isCall(caller guard.Caller, modern bool) bool {
	switch m.method {
	case methodCall:
		return true
	case methodPrompt, methodRead, methodComplete:
		return !isReader(caller)
	case methodSubscribe:
		return !isReader(caller) && !modern
	}
	return false
}

// kind is what the message names.
func (m message) kind() models.OfferKind {
	switch {
	case m.method == methodPrompt, m.method == methodComplete && m.params.Object("ref").Text("type") == "ref/prompt":
		return models.OfferPrompt
	case m.method == methodComplete, models.Method(m.method).NamesURI():
		return models.OfferResource
	}
	return models.OfferTool
}

// request is the call that the message makes, as far as it could be read.
func (m message) request(caller guard.Caller) guard.Request {
	request := guard.Request{Caller: caller, Tool: m.name, Arguments: m.arguments}
	if m.kind() == models.OfferTool {
		return request
	}
	request.Method = models.Method(m.method)
	name, uri := m.name, m.name
	if m.method == methodComplete {
		ref, typed := m.params.Object("ref"), m.params.Object("argument")
		name, uri = ref.Text("name"), ref.Text("uri")
		request.Completing = typed.Text("name")
		others := m.params.Object("context").Object("arguments")
		request.Arguments = others.With(request.Completing, rawjson.String(typed.Text("value"))).JSON()
	}
	if m.kind() == models.OfferPrompt {
		request.Tool = models.OfferPrompt.Name(name)
	} else {
		request.Tool, request.URI = "", uri
	}
	return request
}

// malformed is the request by which the guard puts a refusal on the record.
func (m message) malformed(caller guard.Caller, problem string) guard.Request {
	request := m.request(caller)
	request.Arguments, request.Malformed = nil, problem
	return request
}

// namesItsSubject reports whether a call for a resource or a completion says what it is for.
func (m message) namesItsSubject() bool {
	if m.method != methodComplete {
		return m.name != "" || m.kind() != models.OfferResource
	}
	ref, typed := m.params.Object("ref"), m.params.Object("argument")
	hasRef := ref.Text("type") == "ref/prompt" && ref.Text("name") != "" || ref.Text("type") == "ref/resource" && ref.Text("uri") != ""
	return hasRef && typed.Text("name") != "" && typed.Get("value").Kind() == '"'
}
