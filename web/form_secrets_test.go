package web_test

import (
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestASecretInAToolsFormReachesOnlyTheTool(t *testing.T) {
	t.Parallel()
	const phrase, pin = "open-sesame-42", "qz71x"
	const schema = `{"type":"object","properties":{"id":{"type":"integer"},"phrase":{"type":"string","format":"password"},
		"pin":{"anyOf":[{"type":"string","format":"password"},{"type":"null"}]}}}`
	c := chat(t)
	vault := c.ConnectHTTP("vault", upstreamtest.Options{Tools: []string{
		readTool("look", schema), `{"name":"turn","inputSchema":` + schema + `}`,
	}})
	secrets := []string{"arg.phrase", phrase, "arg.pin", pin}

	refused := c.user.Press("/assistant/run?tool=vault_look", "Run", append(secrets, "arg.id", "x")...)
	Contains(t, refused.Words(), "is not a number", "Enter their values again", "Enter it again")
	Lacks(t, refused.Body, phrase, pin)

	for i, tool := range []string{"vault_look", "vault_turn"} {
		c.path = c.user.Press("/assistant/run?tool="+tool, "Run", append(secrets, "arg.id", "7")...).Header.Get("Location")
		if tool == "vault_turn" {
			Lacks(t, c.words(), phrase, pin)
			c.user.Press(c.path, "Approve")
		}
		words := c.words()
		Equal(t, "what the tool got", vault.Calls()[i].Arguments, `{"id":7,"phrase":"`+phrase+`","pin":"`+pin+`"}`)
		Contains(t, words, `"id": 7`, `"phrase": "[masked]"`)
		Lacks(t, words, phrase, pin)
		c.say("and now?", Calls("up_echo", `{}`), Says("Nothing."))
		Contains(t, c.model.Last(), "[masked]")
		Lacks(t, c.model.Last(), phrase, pin)
	}

	Must(t, c.TryApply("members: [{email: admin@example.com, roles: [admin]}, {email: editor@example.com, roles: [editor]}]", true))
	words := c.words()
	Contains(t, words, `"phrase": "[masked]"`)
	Lacks(t, words, phrase, pin) // with the tool gone
}
