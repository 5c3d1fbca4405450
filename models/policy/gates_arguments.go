package policy

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/httpargs"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/redact"
)

// This file holds the gates that read a call's arguments. A trace names an argument, and never quotes its value.

func checkArguments(e *evaluation) {
	if e.question == askTool {
		e.note(Skipped, "No arguments given")
		return
	}
	tool := e.decision.Tool
	if e.call.Checked && tool.Confirm == ConfirmNone {
		e.decision.Arguments = e.call.Arguments
		e.note(Passed, "Fit the schema")
		return
	}
	read, err := tool.Schema.read(e.call.Arguments, tool.Confirm != ConfirmNone)
	if err != nil {
		e.refuse(CodeInvalidArguments, CorrectCall, "The arguments do not fit the tool's schema: ", tool.Schema.forTrace(err), ".").
			tell("The arguments were refused: ", err.Error(), ". Correct them and call again.")
		return
	}
	e.decision.Arguments, e.decision.Confirming = read.arguments, read.confirming
	if read.converted == nil {
		e.note(Passed, "Fit the schema")
		return
	}
	e.note(Passed, "Fit the schema after JSON text was converted in ", tool.Schema.nameForTrace(read.converted))
}

// checkHeaders refuses a header that disagrees with its argument. A proxy in front may have acted on it.
func checkHeaders(e *evaluation) {
	if e.call.Headers == nil {
		return
	}
	header := httpargs.Mismatch(e.call.Headers, e.decision.Tool.Schema.Listed(), e.decision.Arguments)
	if header != "" {
		reason := "The header " + header + " does not match its argument."
		e.refuse(CodeInvalidRequest, CorrectCall, reason).tell(reason, " Nothing ran. List the tools again, and send both alike.")
	}
}

// checkBlocked comes before the schema, which would only call a blocked name unknown. It also looks
// at the keys of a body, since many frameworks read parameters there too.
func checkBlocked(e *evaluation) {
	tool, connection := e.decision.Tool, e.decision.Tool.Connection
	if connection == nil || len(connection.Operations.Block) == 0 || e.call.Arguments.Kind() != '{' {
		return
	}
	blocked := httpargs.NewNames(connection.Operations.Block...)
	name, metText := firstBlocked(tool, e.call.Arguments, blocked)
	if name == "" && metText {
		// The next gate may read that text as an object. If it cannot, it refuses the call.
		read, _ := tool.Schema.read(e.call.Arguments, tool.Confirm != ConfirmNone)
		name, _ = firstBlocked(tool, read.arguments, blocked)
	}
	if name != "" {
		reason := "The argument " + quoted(name) + " is blocked on " + connection.Name + "."
		e.refuse(CodeInvalidArguments, CorrectCall, reason).tell(reason, " Nothing was sent. Call again without it.")
	}
}

// firstBlocked also reports whether it met a text where it would have looked at an object's keys.
func firstBlocked(tool *Tool, arguments jsontext.Value, blocked httpargs.Names) (name string, metText bool) {
	parameters := httpargs.ParametersOf(tool.Operation)
	for key, value := range rawjson.Children(arguments) {
		isOurFlag := tool.Confirm != ConfirmNone && key == tool.Schema.ConfirmKey()
		parameter, isParameter := parameters[key]
		if !isOurFlag && (blocked.Has(key) || isParameter && blocked.Has(parameter.Name)) {
			return key, false
		}
		if key != "body" && parameter.In != httpargs.WholeQuery {
			continue
		}
		if name := firstKeyAmong(value, blocked); name != "" {
			return name, false
		}
		metText = metText || value.Kind() == '"'
	}
	return "", metText
}

func firstKeyAmong(object jsontext.Value, names httpargs.Names) string {
	if object.Kind() != '{' {
		return ""
	}
	for key := range rawjson.Children(object) {
		if names.Has(key) {
			return key
		}
	}
	return ""
}

// checkMasks keeps an agent from writing one of our masks over the value that it hid. It holds for every write:
// the mask may come from another connection, or from a setting that has since been turned off.
func checkMasks(e *evaluation) {
	if e.decision.Tool.Effect == models.EffectRead {
		return
	}
	argument, mask := redact.FindMask(e.decision.Arguments)
	if mask == "" {
		return
	}
	reason := "The argument " + quoted(argument) + " holds " + mask + ", which stands for a value that Behalf hid."
	e.refuse(CodeInvalidArguments, CorrectCall, reason).
		tell(reason, " Writing it would replace the real value, so nothing was sent. ",
			"Change only the parts that you could read, or ask your user to make this change.")
}

func quoted(name string) string { return strconv.Quote(models.Clip(name, 80)) }
