package web

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/guard"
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
  - name: deploys need a second person
    when: connection.name == "deploys" && tool.effect == "destructive"
    then: approve
    approvers: {role: approver, count: 1}
`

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

// DemoOptions is what StageDemo cannot know by itself.
type DemoOptions struct {
	// Server is the command that runs deploys.Serve.
	Server []string
	// Week gives a new demo a week of trail. The app must not have been started.
	Week bool
}

// StageDemo fills the demo's inbox and trail by making real calls. It does so again once its cards have all ended.
func (a *App) StageDemo(ctx context.Context, options DemoOptions) error {
	workspace, err := models.FindWorkspace(ctx, a.DB, DemoWorkspace)
	if err != nil {
		return err
	}
	s := &demoStage{App: a, workspaceID: workspace.ID, callers: map[demoClient]guard.Caller{}}
	state, err := a.Guard.State(ctx, workspace.ID)
	if err != nil {
		return err
	}
	cards, err := approval.List(ctx, a.DB, state, demoOperator, approval.Filter{Tray: approval.All, Limit: 1})
	if err != nil {
		return err
	}
	if len(cards) == 0 {
		err = s.furnish(ctx, workspace, options)
	} else {
		err = s.followServer(ctx, options.Server)
	}
	if err != nil || len(cards) > 0 && cards[0].IsOpenAt(time.Now()) {
		return err
	}
	return s.playToday(ctx)
}

// furnish adds the rules and the connections, and the past week if it can.
func (s *demoStage) furnish(ctx context.Context, workspace *models.Workspace, options DemoOptions) error {
	if err := s.addDatabases(ctx); err != nil {
		return err
	}
	if err := s.applyServer(ctx, deploysEntry, options.Server); err != nil {
		return err
	}
	if err := s.apply(ctx, demoRules); err != nil {
		return err
	}
	if isNew, err := s.mayHavePast(ctx); err != nil || !isNew || !options.Week {
		return err
	}
	return s.playWeek(ctx, workspace.CreatedAt)
}

// playToday leaves the cards that wait.
func (s *demoStage) playToday(ctx context.Context) error {
	if err := s.stageBot(ctx); err != nil {
		return err
	}
	if err := s.stageConfigChange(ctx); err != nil {
		return err
	}
	for _, scene := range demoScenes() {
		caller, err := s.caller(ctx, demoClient{scene.role, scene.client})
		if models.HasCode(err, models.CodeNotFound) {
			continue // the member may have been removed
		} else if err != nil {
			return err
		}
		for _, call := range scene.calls {
			s.call(ctx, caller, call)
		}
	}
	if err := s.stageRequest(ctx); err != nil {
		return err
	}
	reader := guard.Caller{WorkspaceID: s.workspaceID, Surface: models.SurfaceReader, Via: models.ReaderSearch}
	for _, query := range []string{"agent", "pricing", "Pricing", "single sign-on"} {
		s.call(ctx, reader, demoCall{registry.SearchDocs, fmt.Sprintf(`{"query":%q}`, query)})
	}
	return nil
}

func (s *demoStage) apply(ctx context.Context, text string) error {
	file, err := config.Parse(strings.NewReader(text), nil)
	if err != nil {
		return err
	}
	err = s.change(ctx, func(c *models.Change) error { return file.Apply(ctx, c, s.Key, s.Registry, false) })
	for _, entry := range file.Connections {
		if err == nil {
			err = s.Guard.Connections.Discover(ctx, &models.Connection{WorkspaceID: s.workspaceID, Name: entry.Name}, demoOperator)
		}
	}
	return err
}
