package web_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// sends writes text to the stream before the next step does.
func sends(text string, next Step) Step {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, text)
		next(w, r)
	}
}

func TestAStreamThatEndsBadlyRunsNoCall(t *testing.T) {
	t.Parallel()
	c := chat(t)
	const begun = `{"tool_calls":[{"index":0,"id":"a","function":{"name":"up_echo"}}]}`
	for _, reason := range []string{"error", "content_filter", "abort"} {
		Contains(t, c.say("go", Streams(reason, begun)), "its answer ended early: "+reason)
	}
	Contains(t, c.say("go", sends(`data: {"id":"c","error":{"code":402,"message":"No credit"},"choices":[]}`+"\n\n", Streams("error", begun))), "No credit")
	Equal(t, "calls", len(c.up.Calls()), 0)
}

func TestStreamsOfOtherShapesAreUnderstood(t *testing.T) {
	t.Parallel()
	c := chat(t)
	Contains(t, c.say("think", sends(strings.Repeat(": still working\n\n", 400), Says("Thought."))), "Thought.")
	Contains(t, c.say("refuse", Streams("stop", `{"refusal":"I will not."}`)), "I will not.")
	const bare = `{"tool_calls":[{"function":{"name":"up_echo","arguments":"{\"n\":%d}"}}]}`
	c.say("two calls with no index or id", Streams("stop", fmt.Sprintf(bare, 1), fmt.Sprintf(bare, 2)), Says("Both."))
	Equal(t, "calls", len(c.up.Calls()), 2)
}

func TestABrokenCallIsNotSentBackToTheProvider(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.say("go", Calls("up_echo", `[1]`, "multi_tool_use.parallel", `{}`, "", `{}`), Says("Sorry."))
	Lacks(t, c.model.Last(), `"arguments":"[1]"`, `"name":"multi_tool_use.parallel"`, `"function":{"arguments"`)
	Equal(t, "the name in the trail", c.Actions()[1].ToolName, "multi_tool_use.parallel")
}

func TestStopKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.start("go", Stalls("So far"))
	Contains(t, c.user.Press(c.path, "Stop", "message", "my next thought").Body, "my next thought</textarea>")
	Contains(t, c.words(), "Stopped.")
}

func TestPagingToolsLeavesTheRecentChats(t *testing.T) {
	t.Parallel()
	c := chat(t)
	c.say("my only chat", Says("Yes."))
	Contains(t, c.user.Get("/assistant/run?page=2").Words(), "my only chat")
}

func TestAHugeToolLimitIsRefused(t *testing.T) {
	t.Parallel()
	c := chat(t)
	Contains(t, c.SignIn("admin").Press("/settings/assistant", "Save and test", "max_tools", "99999999999").Words(), "from 1 to 100000")
	Equal(t, "requests", len(c.model.Requests()), 0)
}
