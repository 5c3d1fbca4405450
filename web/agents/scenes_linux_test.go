package agents

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// scene is an agent at work through a gateway.
type scene struct {
	t *testing.T
	*gateway
	chat *chat
}

func wrapped(tool, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
}

// call calls a tool in the way that the grant's listing offers, and returns what the model reads.
func (s scene) call(tool, arguments string) string {
	s.t.Helper()
	if s.listing == models.ListAll {
		return s.chat.call(tool, arguments)
	}
	if strings.HasPrefix(tool, "files_read") {
		return s.chat.call("read_tool", wrapped(tool, arguments))
	}
	return s.chat.call("call_tool", wrapped(tool, arguments))
}

// use is call, and also returns the one row that the call left.
func (s scene) use(tool, arguments string) (string, *models.Action) {
	s.t.Helper()
	earlier := len(s.Actions())
	read := s.call(tool, arguments)
	rows := s.Actions()[earlier:]
	if len(rows) != 1 {
		s.t.Fatalf("a call of %s left %d rows", tool, len(rows))
	}
	Equal(s.t, "the tool in the trail", rows[0].ToolName, tool)
	return read, rows[0]
}

func (s scene) writing(name string) string {
	return fmt.Sprintf(`{"path":%q,"content":"by the agent"}`, s.path(name))
}

// writers are a tool with a closed output schema, and one with none.
var writers = []string{"files_write_file", "up_write"}

func (s scene) aCall() {
	read, row := s.use("files_read_text_file", fmt.Sprintf(`{"path":%q}`, s.path("note")))
	Contains(s.t, read, "the note's words")
	Equal(s.t, "the call's status", row.Status, models.StatusAutoRun)
	Equal(s.t, "its user", row.UserEmail, "editor@example.com")
}

func (s scene) refusals() {
	for _, tool := range writers {
		read, row := s.use(tool, s.writing("secret"))
		Contains(s.t, read, "denied_by_rule", "no secrets", s.URL+"/audit/"+row.Ref)
		Equal(s.t, "the refusal in the trail", row.Error, "denied_by_rule")
	}
	Equal(s.t, "the refused file", s.file("secret"), "")
	Equal(s.t, "calls upstream", len(s.up.Calls()), 0)
}

func (s scene) aConfirmation() {
	s.put("draft", "first")
	move := fmt.Sprintf(`{"source":%q,"destination":%q`, s.path("draft"), s.path("final"))
	read, row := s.use("files_move_file", move+`}`)
	Contains(s.t, read, "Nothing has changed", "confirm: true", row.Ref)
	Equal(s.t, "the file after a preview", s.file("final"), "")

	read, run := s.use("files_move_file", move+`,"confirm":true}`)
	Contains(s.t, read, "Successfully moved")
	Lacks(s.t, read, "Nothing ran again")
	Equal(s.t, "the file after the confirmation", s.file("final"), "first")

	s.put("draft", "second")
	read, row = s.use("files_move_file", move+`,"confirm":true}`)
	Contains(s.t, read, "Successfully moved", "Nothing ran again", run.Ref)
	Equal(s.t, "the replay in the trail", row.ReplayOf, run.Ref)
	Equal(s.t, "the file after a replay", s.file("draft"), "second")
}

// park makes a call that waits for approval, and returns its card's ref.
func (s scene) park(tool, arguments string) string {
	s.t.Helper()
	read, row := s.use(tool, arguments)
	Contains(s.t, read, "awaiting_user_approval", "Nothing has run", s.URL+"/approvals/"+row.Ref)
	return row.Ref
}

func (s scene) check(ref string) string { return s.chat.call("check_approval", `{"ref":"`+ref+`"}`) }

func (s scene) approvals() {
	const ranOnce = "was approved and ran once. Nothing ran again."
	results := map[string]string{"files_write_file": "Successfully wrote", "up_write": "by the agent"}
	for _, tool := range writers {
		ref := s.park(tool, s.writing("contract"))
		run := s.approve(ref)
		Contains(s.t, s.check(ref), results[tool], ranOnce, run.Ref)
	}
	Equal(s.t, "the approved file", s.file("contract"), "by the agent")

	for _, tool := range writers {
		run := s.approve(s.park(tool, s.writing("next-contract")))
		s.put("next-contract", "changed since")
		read, row := s.use(tool, s.writing("next-contract"))
		Contains(s.t, read, results[tool], ranOnce, run.Ref)
		Equal(s.t, "the repeat in the trail", row.ReplayOf, run.Ref)
		Equal(s.t, "the file after a repeat", s.file("next-contract"), "changed since")
	}
	Equal(s.t, "calls upstream", len(s.up.Calls()), 2)
}

func (s scene) aRejection() {
	reject := func(ref string) { s.user.Press("/approvals/"+ref, "Reject", "reason", "Not this quarter") }
	ref := s.park("files_write_file", s.writing("bad-contract"))
	reject(ref)
	Contains(s.t, s.check(ref), "rejected this call, and nothing ran", "Not this quarter")

	ref = s.park("files_write_file", s.writing("worse-contract"))
	reject(ref)
	read, _ := s.use("files_write_file", s.writing("worse-contract"))
	Contains(s.t, read, "rejected this call, and nothing ran", "Not this quarter", s.URL+"/approvals/"+ref)
	Equal(s.t, "the rejected files", s.file("bad-contract")+s.file("worse-contract"), "")
}

func (s scene) aReset() {
	s.use("up_closed", `{"text":"before"}`)
	s.up.ForgetSessions()
	read, _ := s.use("up_closed", `{"text":"after"}`)
	Contains(s.t, read, "after", "your state on up was reset")
}

func (s scene) anErrorOfTheTool() {
	read, row := s.use("broken_print", `{}`)
	Contains(s.t, read, "out of paper")
	Equal(s.t, "the error in the trail", row.Error, "tool_error")
}

func (s scene) aBareValue() {
	read, _ := s.use("api_count", `{}`)
	Contains(s.t, read, bareValue)
}

func (s scene) aPause() {
	calls := len(s.up.Calls())
	s.Change(func(ctx context.Context, c *models.Change) error { return c.SetPause(ctx, nil, models.PauseAll) })
	Contains(s.t, s.call("up_write", `{}`), "workspace_paused", s.URL+"/audit/")
	Equal(s.t, "calls upstream", len(s.up.Calls()), calls)
}

func (s scene) aBan() {
	calls := len(s.up.Calls())
	s.Ban("editor")
	Contains(s.t, s.call("up_write", `{}`), "user_banned", "Ask an admin", s.URL+"/audit/")
	Equal(s.t, "calls upstream", len(s.up.Calls()), calls)
}

func (s scene) aSearch() {
	listed := s.Client("editor").List().Tools()
	editing := listed["files_edit_file"]
	Lacks(s.t, s.chat.request(), "files_edit_file", editing.Text("description")[:40], "oldText", "up_write")
	for name := range s.chat.tools() {
		Equal(s.t, name+" is a connection's", strings.HasPrefix(name, "files_"), false)
	}
	// An agent that closed this object would leave a real model no way to pass anything.
	for _, wrapper := range []string{"read_tool", "call_tool"} {
		arguments := s.chat.tools()[wrapper].schema.Object("properties").Object("arguments")
		Equal(s.t, wrapper+" takes an object", arguments.Text("type"), "object")
		Equal(s.t, wrapper+" takes any arguments", arguments.IsTrue("additionalProperties"), true)
	}
	found := s.chat.call("find_tools", `{"query":"edit lines of a text file"}`)
	Contains(s.t, found, "files_edit_file", string(editing.Get("inputSchema")))
}

func (s scene) anUnknownTool() {
	read, row := s.use("up_absent", `{}`)
	Contains(s.t, read, "unknown tool: up_absent", "find_tools")
	Equal(s.t, "the refusal in the trail", row.Error, "unknown_tool")
}
