package guard

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// storedArguments is what the trail keeps of the call's arguments, and whether that is exactly what the gates judged.
// Arguments that are meant for another tool than the one called are kept no more openly than that tool's would be.
func (c *call) storedArguments() (stored string, exact bool) {
	judged := c.judgedArguments()
	arguments := judged
	switch tool := c.ruling.Tool; {
	case tool == nil:
		if c.maskAsFor(c.request.Tool) {
			arguments = audit.KeysOnly(arguments)
		}
	case tool.Connection == nil && tool.Name == registry.ExplainTool:
		arguments = c.maskQuestion(judged)
	}
	stored, exact = c.redactor.Inputs(arguments)
	return stored, exact && bytes.Equal(arguments, judged)
}

// judgedArguments is what was sent, with the values that the gates converted. A confirmation's flag stays in it.
func (c *call) judgedArguments() jsontext.Value {
	sent, checked := c.request.Arguments, c.ruling.Arguments
	if checked == nil || bytes.Equal(sent, checked) {
		return sent
	}
	flag := c.ruling.Tool.Schema.ConfirmKey()
	members, _ := rawjson.ParseObject(sent) // the gates have read both
	if c.ruling.Tool.Confirm == policy.ConfirmNone || members.Get(flag) == nil {
		return checked
	}
	if bytes.Equal(members.Without(flag).JSON(), checked) {
		return sent
	}
	converted, _ := rawjson.ParseObject(checked)
	return converted.With(flag, members.Get(flag)).JSON()
}

// maskQuestion keeps which tool and which user were asked about.
func (c *call) maskQuestion(arguments jsontext.Value) jsontext.Value {
	question, err := rawjson.ParseObject(arguments)
	if err != nil {
		return audit.KeysOnly(arguments)
	}
	if !c.maskAsFor(question.Text("tool")) {
		return arguments
	}
	for i, member := range question {
		if member.Key != "tool" && member.Key != "user" || member.Value.Kind() != '"' {
			question[i].Value = audit.KeysOnly(member.Value)
		}
	}
	return question.JSON()
}

// maskAsFor adds the masks of every tool that the name may mean, and reports whether one of them records no arguments.
func (c *call) maskAsFor(name string) (keysOnly bool) {
	names := rawjson.Names{}
	maps.Copy(names, c.redactor.Names)
	c.redactor.Names = names
	if tool := c.snap.ToolsByName[name]; tool != nil {
		maps.Copy(names, tool.Masked())
		return tool.Connection != nil && tool.Connection.Record == models.RecordMetadata
	}
	if c.request.Caller.Surface == models.SurfaceReader {
		return false // no connection is offered there
	}
	for _, connection := range connectionsMeant(c.snap.Connections, name) {
		if connection.Record == models.RecordMetadata {
			return true
		}
		for _, tool := range connection.Tools {
			maps.Copy(names, tool.Masked())
		}
	}
	return false
}

// connectionsMeant returns those that a mistyped name may be for: by its first word, or if that fits none, all.
func connectionsMeant(all []*policy.Connection, name string) []*policy.Connection {
	word := firstWord(name)
	fits := func(c *policy.Connection) bool { return c.Prefix != "" && strings.EqualFold(firstWord(c.Prefix), word) }
	if !slices.ContainsFunc(all, fits) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(c *policy.Connection) bool { return c.Prefix != "" && !fits(c) })
}

func firstWord(name string) string {
	if end := strings.IndexAny(name, "_-"); end >= 0 {
		return name[:end]
	}
	return name
}
