package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	maxStream = 64 << 20 // a token comes in some 300 bytes of JSON
	maxReply  = 1 << 20
	// pieceCost is what a call or a field counts for beside its text, so that empty ones are bounded too.
	pieceCost = 100
)

// reply joins the pieces of a stream.
type reply struct {
	text      strings.Builder
	reasoning reasoningBuilder
	calls     []*callBuilder
	byIndex   map[string]*callBuilder
	size      int
}

type callBuilder struct {
	id, tool  string
	arguments strings.Builder
	reasoning reasoningBuilder
}

// read takes a stream, and calls onLine for each of its lines, comments too.
// Only a stream that says it has finished counts: half a call must not run.
func (r *reply) read(stream io.Reader, onLine func()) error {
	limited := &io.LimitedReader{R: stream, N: maxStream}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, 2*maxReply)
	var stray []byte // what is no event: some providers write an error there, over several lines
	for lines.Scan() {
		field, value, _ := bytes.Cut(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")), []byte(":"))
		value = bytes.TrimSpace(value)
		switch string(field) {
		case "", "event", "id", "retry":
		case "error":
			return refusalInStream(value)
		case "data":
			if finished, err := r.addEvent(bytes.Clone(value)); finished || err != nil {
				return err
			}
		default:
			if len(stray) < maxErrorBody {
				stray = append(stray, lines.Bytes()...)
			}
		}
		onLine()
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong) || limited.N == 0:
		return errTooLong
	case messageIn(stray) != "":
		return refusalInStream(stray)
	case len(stray) == 0 || r.size > 0 || lines.Err() != nil:
		return errCut
	}
	return errNotAStream
}

func (r *reply) addEvent(data jsontext.Value) (finished bool, err error) {
	chunk, err := rawjson.ParseObject(data)
	switch {
	case len(data) == 0:
		return false, nil
	case string(data) == "[DONE]" || errors.Is(err, io.ErrUnexpectedEOF):
		return false, errCut
	case err != nil && messageIn(data) == "":
		return false, errNotAStream
	case err != nil || holdsError(chunk):
		return false, refusalInStream(data)
	}
	for _, raw := range rawjson.Elements(chunk.Get("choices")) {
		choice, _ := rawjson.ParseObject(raw) // anything else adds nothing
		if holdsError(choice) {
			return false, refusalInStream(raw)
		}
		r.add(choice.Object("delta"))
		if r.size > maxReply {
			return false, errTooLong
		}
		if reason := choice.Text("finish_reason"); reason != "" && reason != "null" {
			return true, checkFinish(reason)
		}
	}
	return false, nil
}

func holdsError(object rawjson.Object) bool {
	return object.Get("error") != nil && !isBlank(object.Get("error")) || object.Text("object") == "error"
}

// checkFinish is nil for the reasons that servers give for a whole answer.
func checkFinish(reason string) error {
	switch strings.ToLower(reason) {
	case "stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn", "tool_use":
		return nil
	case "length":
		return errTooLong
	}
	return badAnswer("its answer ended early: " + reason)
}

func (r *reply) add(delta rawjson.Object) {
	text := delta.Text("content") + delta.Text("refusal")
	for _, raw := range rawjson.Elements(delta.Get("content")) {
		part, _ := rawjson.ParseObject(raw) // anything else has no text
		text += part.Text("text")
	}
	r.text.WriteString(text)
	r.size += len(text) + r.reasoning.add(delta)
	for _, raw := range rawjson.Elements(delta.Get("tool_calls")) {
		if piece, err := rawjson.ParseObject(raw); err == nil {
			r.addToCall(piece)
		}
	}
}

func (r *reply) addToCall(piece rawjson.Object) {
	id, name, arguments := piece.Text("id"), piece.Object("function").Text("name"), argumentsIn(piece)
	index := "0"
	if piece.Get("index").Kind() == '0' {
		index = string(piece.Get("index"))
	}
	call := r.byIndex[index]
	if call == nil || call.isFollowedBy(id, name, arguments) {
		call = &callBuilder{id: cmp.Or(id, models.NewID("call"))}
		r.calls = append(r.calls, call)
		r.byIndex[index] = call
		r.size += len(id) + pieceCost
	}
	if call.tool == "" {
		call.tool = name
		r.size += len(name)
	}
	call.arguments.WriteString(arguments)
	r.size += len(arguments) + call.reasoning.add(piece)
}

// argumentsIn also takes an object, which some servers send in place of its text.
func argumentsIn(piece rawjson.Object) string {
	arguments := piece.Object("function").Get("arguments")
	if arguments.Kind() == 'n' {
		return ""
	}
	return rawjson.Plain(arguments)
}

// isFollowedBy tells calls apart for servers that number them all 0: by id, or else by a name after whole arguments.
func (c *callBuilder) isFollowedBy(id, name, arguments string) bool {
	if id != "" {
		return id != c.id
	}
	return name != "" && arguments != "" && isObject(c.arguments.String())
}

func isObject(text string) bool {
	return jsontext.Value(text).Kind() == '{' && jsontext.Value(text).IsValid()
}

func (r *reply) hasOutput() bool { return r.text.Len() > 0 || len(r.calls) > 0 }

func (r *reply) message(author string) Message {
	message := Message{Role: Assistant, Text: r.text.String(), Author: author, Reasoning: r.reasoning.reasoning()}
	for _, call := range r.calls {
		message.Calls = append(message.Calls, Call{
			ID: call.id, Tool: ownName(call.tool), Arguments: call.arguments.String(), Reasoning: call.reasoning.reasoning(),
		})
	}
	return message
}
