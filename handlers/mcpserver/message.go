package mcpserver

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	methodCall        = string(models.MethodCall)
	methodPrompt      = string(models.MethodPrompt)
	methodRead        = string(models.MethodRead)
	methodSubscribe   = string(models.MethodSubscribe)
	methodComplete    = string(models.MethodComplete)
	methodUnsubscribe = "resources/unsubscribe"
	// maxProtocolValues bounds a message apart from a call's arguments. The SDK decodes that part whole.
	maxProtocolValues = 10_000
)

// message is one JSON-RPC message, read once and strictly.
type message struct {
	envelope  rawjson.Object
	id        jsontext.Value
	method    string
	params    rawjson.Object
	name      string // of the tool or the prompt, or the resource's URI
	arguments jsontext.Value
	meta      rawjson.Object

	// fault, if set, is why the message is refused, with this HTTP status and JSON-RPC code.
	fault  error
	status int
	code   int64
}

// skim reads as much as it can, so that a refusal can carry the caller's id and name the tool.
func skim(body jsontext.Value) message {
	if body.Kind() == '[' {
		for _, first := range rawjson.Children(body) {
			body = first
			break
		}
	}
	envelope := firstMembers(body)
	m := message{envelope: envelope, method: envelope.Text("method"), params: firstMembers(envelope.Get("params"))}
	if id := envelope.Get("id"); (id.Kind() == '"' || id.Kind() == '0') && id.IsValid() {
		m.id = id
	}
	m.meta = firstMembers(m.params.Get("_meta"))
	if m.takesArguments() {
		m.name, m.arguments = m.params.Text("name"), m.params.Get("arguments")
	} else if models.Method(m.method).NamesURI() {
		m.name = m.params.Text("uri")
	}
	return m
}

func (m message) takesArguments() bool { return m.method == methodCall || m.method == methodPrompt }

// firstMembers is all the members of an object in a message that vet will pass.
func firstMembers(object jsontext.Value) (members rawjson.Object) {
	if object.Kind() != '{' {
		return nil
	}
	for key, value := range rawjson.Children(object) {
		if len(members) == maxProtocolValues {
			break
		}
		members = append(members, rawjson.Member{Key: key, Value: value})
	}
	return members
}

// isCrowded counts only if there is text enough for too many values.
func (m message) isCrowded(body jsontext.Value) bool {
	return len(body)-len(m.arguments) > maxProtocolValues &&
		rawjson.CountValues(body)-rawjson.CountValues(m.arguments) > maxProtocolValues
}

func unreadable(body []byte, status int, code int64, fault error) message {
	m := skim(body)
	m.fault, m.status, m.code = fault, status, code
	return m
}

func parseMessage(body jsontext.Value, maxDepth int) message {
	if err := rawjson.CheckSyntax(body, maxDepth); errors.Is(err, rawjson.ErrTooDeep) {
		return unreadable(body, http.StatusBadRequest, jsonrpc.CodeInvalidRequest, err)
	} else if err != nil {
		return unreadable(body, http.StatusBadRequest, jsonrpc.CodeParseError, err)
	}
	m := skim(body)
	m.fault, m.status, m.code = m.vet(body), http.StatusBadRequest, jsonrpc.CodeInvalidRequest
	return m
}

func (m message) vet(body jsontext.Value) error {
	switch {
	case body.Kind() == '[':
		return errors.New("batches are not supported: send one message per request")
	case m.isCrowded(body):
		return fmt.Errorf("apart from a call's arguments, a message may hold at most %d values", maxProtocolValues)
	case body.Kind() != '{' || m.envelope.Text("jsonrpc") != "2.0":
		return errors.New(`the request is not a JSON-RPC message: it must be an object with "jsonrpc": "2.0"`)
	case m.envelope.Get("id") != nil && !isEchoable(m.id):
		return errors.New("the id must be a string, or a whole number of at most 15 digits")
	case m.method == "" && m.envelope.Get("result") == nil && m.envelope.Get("error") == nil:
		return errors.New("the message has no method")
	case !m.takesArguments():
		return rawjson.Check(body)
	}
	if err := errors.Join(m.envelope.CheckKeys(), m.params.CheckKeys()); err != nil {
		return err
	}
	for _, member := range m.params {
		if member.Key != "arguments" && strings.EqualFold(member.Key, "arguments") {
			return fmt.Errorf(`the key %q differs only in case from "arguments"`, member.Key)
		}
	}
	// The arguments are gate 8's to look at, not ours.
	if err := rawjson.Check(m.withoutArguments()); err != nil {
		return err
	}
	if m.id == nil || m.params.Get("name").Kind() != '"' {
		return fmt.Errorf("%s needs an id, and the %s's name in params", m.method, m.kind().Word())
	}
	return nil
}

var smallInteger = regexp.MustCompile(`^-?\d{1,15}$`)

// isEchoable reports whether the SDK, which reads numbers as floats, would answer with this same id.
func isEchoable(id jsontext.Value) bool { return id.Kind() == '"' || smallInteger.Match(id) }

// withoutArguments is the part of the message that is the protocol's.
func (m message) withoutArguments() jsontext.Value {
	if m.arguments == nil {
		return m.envelope.JSON()
	}
	return m.envelope.With("params", m.params.Without("arguments").JSON()).JSON()
}
