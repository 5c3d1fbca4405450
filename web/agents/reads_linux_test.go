package agents

import (
	"fmt"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestWhatTheModelReadsIsTrue(t *testing.T) {
	for _, agent := range agents {
		for _, listing := range []models.ToolListing{models.ListAll, models.ListSearch} {
			t.Run(agent.name+"/"+string(listing), func(t *testing.T) {
				t.Parallel()
				g, i := newGateway(t, listing), agent.install(t)
				g.connectByOAuth(i)
				s := scene{t, g, i.chat(agent.run)}
				if listing == models.ListSearch {
					s.aSearch()
					s.anUnknownTool()
				}
				s.aCall()
				s.refusals()
				s.aConfirmation()
				s.approvals()
				s.aRejection()
				s.aReset()
				s.anErrorOfTheTool()
				s.aBareValue()
				s.aPause()
				s.aBan()
				s.chat.end()
				Equal(t, "requests for consent", len(i.opened()), 1)
			})
		}
	}
}

func TestEachAgentCallsWithAToken(t *testing.T) {
	for _, agent := range agents {
		t.Run(agent.name, func(t *testing.T) {
			t.Parallel()
			g, i := newGateway(t, models.ListAll), agent.install(t)
			g.connectByToken(i)
			s := scene{t, g, i.chat(agent.run)}
			s.aCall()
			s.chat.end()
			Equal(t, "the caller", g.LastAction().Client, agent.name)
			Equal(t, "requests for consent", len(i.opened()), 0)
		})
	}
}

func TestCodexAsksBeforeAWriteThroughSearchButNotBeforeARead(t *testing.T) {
	t.Parallel()
	g, i := newGateway(t, models.ListSearch), codex.install(t)
	g.connectByToken(i)
	chat := i.chat(codexAsking)
	Contains(t, chat.call("find_tools", `{"query":"read a file"}`), "files_read_text_file")
	note := fmt.Sprintf(`{"path":%q}`, g.path("note"))
	Contains(t, chat.call("read_tool", wrapped("files_read_text_file", note)), "the note's words")

	write, rows := wrapped("up_write", `{"text":"unasked"}`), len(g.Actions())
	Contains(t, chat.call("call_tool", write), "approval is unavailable")
	Equal(t, "calls that Codex let through", len(g.Actions()), rows)
	Contains(t, chat.call("read_tool", write), "call_tool")
	Equal(t, "calls upstream", len(g.up.Calls()), 0)
	chat.end()
}
