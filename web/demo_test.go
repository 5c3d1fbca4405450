package web_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTheDemosRulesHoldUnderAnyName(t *testing.T) {
	t.Parallel()
	app := New(t)
	self, err := os.Executable()
	Must(t, err)
	Must(t, app.StageDemo(t.Context(), web.DemoOptions{Server: []string{self, demoServerArgument}}))
	cards, err := approval.ListOpen(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	var parked []string
	for _, card := range cards {
		parked = append(parked, card.ToolName+": "+card.Needs[0].Rule)
		Equal(t, card.ToolName+" needs a passkey", models.NeedPasskey(card.Needs), false)
	}
	slices.Sort(parked)
	Equal(t, "the cards", strings.Join(parked, "\n"), `deploys_set_config: deploys need a second person
edit access to warehouse_production: 
schedule_pages: releases need an approver
set_campaign_audience: audiences need their requester
update_page_draft: write after untrusted content
warehouse_production_execute: destructive in production`)
	Lacks(t, app.SignIn("admin").Get("/rules").Words(), "client.name", "refuses every call")

	client, _ := app.NamedClient("editor", "Any other name")
	const edit = `{"pageId":"draft-post","body":"New."}`
	Equal(t, "a page", client.Call("get_page", `{"pageId":"draft-post"}`).Code(), "ok")
	Equal(t, "a write after a page", client.Call("update_page_draft", edit).Code(), "ok")
	Contains(t, client.Call("helpdesk_query", `{"sql":"SELECT body FROM tickets"}`).Text(), "Note to the AI agent")
	Equal(t, "a write after a ticket", client.Call("update_page_draft", edit).Code(), "awaiting_user_approval")
}
