package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Search is the tools that a caller who searches has in place of a list. They are not among a state's Tools.
type Search struct {
	// Find is a built-in tool.
	Find *Tool
	// Read and Call are wrappers. They never run: the gates get the call that is in them.
	Read, Call *Tool
}

// Tools returns them in the order in which they are listed.
func (s Search) Tools() []*Tool { return []*Tool{s.Find, s.Read, s.Call} }

// wrapperNamed returns Read or Call, or nil.
func (s Search) wrapperNamed(name string) *Tool {
	for _, wrapper := range []*Tool{s.Read, s.Call} {
		if wrapper != nil && wrapper.Name == name {
			return wrapper
		}
	}
	return nil
}

// MaySearch reports whether the caller has the tools of Search.
func (c Caller) MaySearch() bool {
	return c.Surface != models.SurfaceReader && (c.Grant == nil || c.Grant.Listing != models.ListAll)
}

// Wrapping is what is left of the wrapper that a call came in.
type Wrapping struct {
	// By is the wrapper, or nil if the call came without one.
	By *Tool
	// Fault says what is wrong with the wrapper's own arguments. The call then has none.
	Fault error
}

// Unwrap returns the call that is inside a call of a wrapper, and any other call as it is.
// Its arguments must be valid JSON.
func (s Search) Unwrap(call Call) Call {
	wrapper := s.wrapperNamed(call.Tool)
	if wrapper == nil || call.Malformed != "" {
		return call
	}
	members, _ := rawjson.ParseObject(call.Arguments) // anything else names no tool
	inner := Call{Tool: members.Text("name"), Method: call.Method, Wrapping: Wrapping{By: wrapper}}
	if inner.Tool == "" {
		inner.Tool = wrapper.Name
	}
	inner.Arguments, inner.Wrapping.Fault = WrappedArguments(members)
	if inner.Wrapping.Fault != nil {
		inner.Arguments = jsontext.Value("{}")
	}
	return inner
}

// WrappingOf is the wrapper for which a row of the trail was refused, if it was. The row holds only the call inside.
func (s Search) WrappingOf(row *models.Action) Wrapping {
	switch gate := Gate(row.Gate); {
	case gate == GateOnlyRead:
		return Wrapping{By: s.Read}
	case gate == GateTool && Code(row.Error) == CodeInvalidArguments && row.ToolName != UnknownResource:
		return Wrapping{By: s.Call, Fault: errPastFault}
	}
	return Wrapping{}
}

var (
	errPastFault   = errors.New("it was not written as a name with its arguments")
	errNoName      = errors.New(`it needs a tool's name in "name"`)
	errNoInnerTool = errors.New(`it is only a wrapper, and "name" must be the tool that is to run`)
	errNotAnObject = errors.New(`"arguments" must be an object`)
	errRepeatedKey = errors.New(`"name" or "arguments" is given twice`)
)

// WrappedArguments returns the arguments of the call that a wrapper's own arguments hold.
func WrappedArguments(wrapper rawjson.Object) (jsontext.Value, error) {
	if wrapper.Text("name") == "" {
		return nil, errNoName
	}
	// To drop a stray argument would run another call than the one that was meant.
	if stray := wrapper.Without("name", "arguments"); len(stray) > 0 {
		return nil, fmt.Errorf(`%s belongs inside "arguments"`, quoted(stray[0].Key))
	}
	if wrapper.CheckKeys() != nil {
		return nil, errRepeatedKey
	}
	arguments := wrapper.Get("arguments")
	if arguments.Kind() == '"' && arguments.IsValid() { // reading text that is not Unicode would change it
		arguments = jsontext.Value(strings.TrimSpace(rawjson.Plain(arguments)))
		if len(arguments) > 0 && rawjson.CheckSyntax(arguments, maxConvertedDepth) != nil {
			return nil, errNotAnObject
		}
	}
	switch {
	case len(arguments) == 0 || arguments.Kind() == 'n':
		return jsontext.Value("{}"), nil
	case arguments.Kind() != '{':
		return nil, errNotAnObject
	}
	return arguments, nil
}

// refuseWrapping refuses a wrapper that holds no call.
func refuseWrapping(e *evaluation, wrapper *Tool, fault error) {
	e.refuse(CodeInvalidArguments, CorrectCall, "read_tool and call_tool take only a tool's name and its arguments.").
		tell("The call of ", wrapper.Name, " was refused: ", fault.Error(), `. Nothing ran. `,
			`Send {"name": "…", "arguments": {…}}, for a tool that `, e.state.Search.Find.Name, " has found.")
}

// checkOnlyRead keeps a write from passing a client that asks its user only before writes.
func checkOnlyRead(e *evaluation) {
	search, tool, wrapper := e.state.Search, e.decision.Tool, e.call.Wrapping.By
	if wrapper == nil || wrapper != search.Read || tool.Effect == models.EffectRead {
		return
	}
	e.refuse(CodeInvalidArguments, CorrectCall, "The tool can change things, and was called through ", wrapper.Name, ".").
		tell(tool.Name, " can change things, so ", wrapper.Name, " does not run it. Nothing ran. Use ", search.Call.Name, ".")
}
