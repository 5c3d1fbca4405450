package registry

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// writeTool is a tool with these settings, in a connection that also has a tool that reads.
func writeTool(chosen settings) *policy.Tool {
	const schema = `"inputSchema":{"type":"object","properties":{"path":{},"body":{}}}`
	write := toolOf(`{"name":"write",`+schema+`,`+writeHints+`}`, chosen)
	read := toolOf(`{"name":"read",`+schema+`,`+readHints+`}`, settings{})
	write.Connection.Tools = []*policy.Tool{read, write}
	return write
}

func TestAHeadlineQuotesAnAgentsText(t *testing.T) {
	for name, test := range map[string]struct{ headline, arguments, want string }{
		"no headline":       {"", `{"path":"a"}`, "Run write"},
		"text":              {"Replace {path}", `{"path":"a.txt"}`, "Replace “a.txt”"},
		"a number":          {"Replace {path}", `{"path":9007199254740993}`, "Replace 9007199254740993"},
		"nested":            {"Name it {body.title}", `{"body":{"title":"Hi"}}`, "Name it “Hi”"},
		"missing":           {"Name it {body.title}", `{"body":"Hi"}`, "Name it (none)"},
		"a line break":      {"Replace {path}", `{"path":"a\nb"}`, "Replace “a⟨U+000A⟩b”"},
		"a closing quote":   {"Replace {path}", `{"path":"a” safely “b"}`, `Replace “a" safely "b”`},
		"a slot in a value": {"Replace {path}", `{"path":"{body}","body":"x"}`, "Replace “{body}”"},
	} {
		got := Headline(writeTool(settings{Headline: test.headline}), jsontext.Value(test.arguments))
		equal(t, name, got, test.want)
	}
	arguments := jsontext.Value(`{"path":"` + strings.Repeat("x", 500) + `"}`)
	long := Headline(writeTool(settings{Headline: "{path}"}), arguments)
	equal(t, "long text is cut and closed", strings.Count(long, "x") <= 60 && strings.HasSuffix(long, "”"), true)
}

func TestATitleFallsBack(t *testing.T) {
	for definition, want := range map[string]string{
		define("t", `"title":"Own"`, `"annotations":{"title":"Hinted"}`): "Own",
		define("t", `"annotations":{"title":"Hinted"}`):                  "Hinted",
		define("t", `"title":" "`):                                       "Run t",
	} {
		equal(t, definition, Title(toolOf(definition, settings{})), want)
	}
}

func TestABeforeReadTakesTheCallsArguments(t *testing.T) {
	arguments := jsontext.Value(`{"path":"a\"b","body":{"id":9007199254740993}}`)
	for template, want := range map[string]string{
		"{path}":         `{"path":"a\"b"}`,
		"{body.id}":      `{"path":9007199254740993}`,
		"{body}":         `{"path":{"id":9007199254740993}}`,
		"{absent}":       `{}`,
		"/srv/{path}":    `{"path":"/srv/a\"b"}`,
		"{body.id}0":     `{"path":"90071992547409930"}`,
		"a constant":     `{"path":"a constant"}`,
		`{"depth":true}`: `{"path":{"depth":true}}`,
	} {
		before := &models.BeforeRead{Tool: "read", Args: map[string]string{"path": template}}
		read, got := BeforeCall(writeTool(settings{Before: before}), arguments)
		equal(t, "tool", read.Name, "files_read")
		equal(t, template, string(got), want)
	}
	for name, before := range map[string]*models.BeforeRead{
		"none": nil, "gone": {Tool: "x"}, "a write": {Tool: "write"},
	} {
		read, _ := BeforeCall(writeTool(settings{Before: before}), arguments)
		equal(t, name, read, nil)
	}
}

func TestAfterTextTellsEmptyFromAbsent(t *testing.T) {
	tool := writeTool(settings{Before: &models.BeforeRead{Tool: "read", After: "body"}})
	equal(t, "text", *AfterText(tool, jsontext.Value(`{"body":"a\nb"}`)), "a\nb")
	equal(t, "empty", *AfterText(tool, jsontext.Value(`{"body":""}`)), "")
	equal(t, "absent", AfterText(tool, jsontext.Value(`{}`)), nil)
}

func TestCheckCard(t *testing.T) {
	before := func(tool, argument, template, after string) settings {
		args := map[string]string{argument: template}
		return settings{Before: &models.BeforeRead{Tool: tool, Args: args, After: after}}
	}
	for name, test := range map[string]struct {
		settings settings
		want     string
	}{
		"a headline":          {settings{Headline: "Write {body.title} to {path}"}, ""},
		"an unknown slot":     {settings{Headline: "Write {file}"}, "headline"},
		"a read":              {before("read", "path", "{path}", "body"), ""},
		"without after":       {before("read", "path", "{path}", ""), ""},
		"an unknown tool":     {before("stat", "path", "{path}", ""), "before"},
		"a tool that writes":  {before("write", "path", "{path}", ""), "before"},
		"not the read's":      {before("read", "file", "{path}", ""), "args"},
		"not the call's":      {before("read", "path", "{file}", ""), "args"},
		"an unknown new text": {before("read", "path", "{path}", "text"), "after"},
	} {
		equal(t, name, refusal(CheckCard(writeTool(settings{}), test.settings)), test.want)
	}
}
