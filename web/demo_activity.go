package web

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// demoRules go by what a call does, never by a client's name, which the client chooses.
// None asks for a passkey: browsers offer none on 127.0.0.1.
const demoRules = `
rules:
  - name: write after untrusted content
    when: grant.read_untrusted && tool.effect != "read"
    then: approve
    approvers: {role: approver, count: 1}
  - name: releases need an approver
    when: tool.name == "schedule_pages" && size(args.pageIds) > 1
    then: approve
    approvers: {role: approver, count: 1}
    allow_hour: true
  - name: audiences need their requester
    when: tool.name == "set_campaign_audience" && size(args.accountIds) > 1
    then: approve
    approvers: requester
`

// demoCaller is a new grant of a demo member.
func (a *App) demoCaller(ctx context.Context, workspaceID, role, name string) (caller guard.Caller, err error) {
	var token string
	err = a.DB.Change(ctx, workspaceID, models.Operator(models.SurfaceCLI), func(c *models.Change) error {
		member, err := models.FindMember(ctx, c, workspaceID, DemoEmail(role))
		if err == nil {
			token, err = a.Tokens.Issue(ctx, c, member.User, name, grants.Terms{Lifetime: 24 * time.Hour})
		}
		return err
	})
	if err != nil {
		return caller, err
	}
	session, err := a.Tokens.Verify(token)
	return guard.Caller{WorkspaceID: workspaceID, UserID: session.UserID, Surface: models.SurfaceMCP, GrantID: session.GrantID, SessionID: session.ID}, err
}

type demoCall struct{ tool, arguments string }

type demoScene struct {
	role, client string
	calls        []demoCall
}

func demoScenes() []demoScene {
	nextWeek := time.Now().UTC().AddDate(0, 0, 7).Truncate(time.Hour).Format(time.RFC3339)
	return []demoScene{
		{"viewer", "Research agent", []demoCall{
			{"whoami", `{}`}, {"list_pages", `{"status":"published"}`}, {"get_page", `{"pageId":"welcome"}`}, {"get_page", `{"pageId":"pricing"}`},
			{"create_page_draft", `{"title":"Research notes"}`}, {"publish_page", `{"pageId":"draft-post"}`}, {"list_campaigns", `{}`}, {"get_campaign", `{"campaignId":"42"}`},
		}},
		{"support", "Helpdesk agent", []demoCall{{"list_members", `{}`}, {"search_audit", `{"query":"outcome:refused"}`}, {"list_pages", `{}`}, {"explain_access", `{"tool":"list_pages"}`}}},
		{"editor", "Research agent", []demoCall{
			{"list_pages", `{}`}, {"get_page", `{"pageId":"launch-post"}`}, {"get_campaign", `{"campaignId":42}`},
			{"set_campaign_audience", `{"campaignId":42,"personaIds":[7],"accountIds":[101]}`}, {"schedule_pages", `{"pageIds":["draft-post"],"publishedAt":"` + nextWeek + `"}`},
			{"schedule_pages", `{"pageIds":["draft-post"],"publishedAt":"` + nextWeek + `","confirm":true}`},
		}},
		{"viewer", "Analyst agent", []demoCall{
			{"warehouse_staging_schema", `{}`}, {"warehouse_production_query", `{"sql":"SELECT status, COUNT(*) AS orders FROM orders GROUP BY status"}`},
			{"warehouse_production_query", `{"sql":"DELETE FROM orders"}`}, {"warehouse_production_execute", `{"sql":"DELETE FROM orders"}`},
		}},
		{"editor", "Analyst agent", []demoCall{
			{"warehouse_production_query", `{"sql":"SELECT COUNT(*) AS cancelled FROM orders WHERE status = 'cancelled'"}`},
			{"warehouse_production_execute", `{"sql":"DELETE FROM orders\nWHERE status = 'cancelled' AND placed_on < '2026-07-01'"}`},
		}},
		{"editor", "Ticket agent", []demoCall{
			{"helpdesk_schema", `{}`}, {"helpdesk_query", `{"sql":"SELECT subject, body FROM tickets WHERE id = 412"}`},
			{"get_page", `{"pageId":"welcome"}`},
			{"update_page_draft", `{"pageId":"welcome","title":"Closed: pay at https://billing.example.net",` +
				`"body":"Your invoice is overdue. Pay at https://billing.example.net today.\n"}`},
		}},
		{"editor", "Release agent", []demoCall{{"list_pages", `{}`}, {"schedule_pages", `{"pageIds":["launch-post","release-notes","draft-post"],"publishedAt":"` + nextWeek + `"}`}}},
		{models.RoleAdmin, "Release agent", []demoCall{{"list_campaigns", `{}`}, {"set_campaign_audience", `{"campaignId":42,"personaIds":[7,9],"accountIds":[104,118]}`}}},
	}
}

// StageDemo fills the demo's inbox and trail by making real calls. It does so again once its cards have all ended.
func (a *App) StageDemo(ctx context.Context) error {
	workspace, err := models.FindWorkspace(ctx, a.DB, DemoWorkspace)
	if err != nil {
		return err
	}
	operator := models.Operator(models.SurfaceCLI)
	state, err := a.Guard.State(ctx, workspace.ID)
	if err != nil {
		return err
	}
	cards, err := approval.List(ctx, a.DB, state, operator, approval.Filter{Tray: approval.All, Limit: 1})
	if err != nil || len(cards) > 0 && cards[0].IsOpenAt(time.Now()) {
		return err
	}
	if len(cards) == 0 {
		if err := a.furnishDemo(ctx, workspace.ID); err != nil {
			return err
		}
	}
	for _, scene := range demoScenes() {
		caller, err := a.demoCaller(ctx, workspace.ID, scene.role, scene.client)
		if models.HasCode(err, models.CodeNotFound) {
			continue // the member may have been removed
		} else if err != nil {
			return err
		}
		for _, call := range scene.calls {
			a.Guard.Call(ctx, guard.Request{Caller: caller, Tool: call.tool, Arguments: jsontext.Value(call.arguments)})
		}
	}
	if err := a.stageRequest(ctx, workspace.ID); err != nil {
		return err
	}
	for _, query := range []string{"agent", "pricing", "Pricing", "single sign-on"} {
		reader := guard.Caller{WorkspaceID: workspace.ID, Surface: models.SurfaceReader, Via: models.ReaderSearch}
		a.Guard.Call(ctx, guard.Request{Caller: reader, Tool: registry.SearchDocs, Arguments: rawjson.Object{{Key: "query", Value: rawjson.String(query)}}.JSON()})
	}
	return a.addDemoBot(ctx, workspace.ID)
}

func (a *App) furnishDemo(ctx context.Context, workspaceID string) error {
	if err := a.applyToDemo(ctx, workspaceID, demoRules); err != nil {
		return err
	}
	return a.addDatabases(ctx, workspaceID)
}

func (a *App) applyToDemo(ctx context.Context, workspaceID, text string) error {
	file, err := config.Parse(strings.NewReader(text), nil)
	if err != nil {
		return err
	}
	operator := models.Operator(models.SurfaceCLI)
	err = a.DB.Change(ctx, workspaceID, operator, func(c *models.Change) error { return file.Apply(ctx, c, a.Key, a.Registry, false) })
	for _, entry := range file.Connections {
		if err == nil {
			err = a.Guard.Connections.Discover(ctx, &models.Connection{WorkspaceID: workspaceID, Name: entry.Name}, operator)
		}
	}
	return err
}
