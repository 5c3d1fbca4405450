package web_test

import (
	"fmt"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestRefusalsThatCostNothingShareARow(t *testing.T) {
	t.Parallel()
	app := New(t)
	for _, c := range []struct {
		who, code string
		change    func(string)
	}{
		{"editor", "invalid_token", app.Revoke}, {"viewer", "user_banned", app.Ban}, {"support", "no_cms_membership", app.Remove},
		{"approver", "mcp_ineligible_tier", func(string) { app.Apply("plan: none") }},
	} {
		clients := []*Client{app.Client(c.who), app.Client(c.who)}
		c.change(c.who)
		for _, client := range clients {
			rows := len(app.Actions())
			for i := range 5 {
				answer := client.Call(fmt.Sprint("tool_", i), `{}`)
				Equal(t, "the refusal", answer.Code(), c.code)
				Equal(t, "its ref", answer.Refusal().Text("ref"), app.LastAction().Ref)
			}
			Equal(t, "rows for one grant's "+c.code, len(app.Actions())-rows, 1)
		}
	}
}
