package dashboard

import (
	"net/http"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

const recentCalls = 8

// Overview sums up the last day's calls, the cards and the connections. In a new workspace it leads to the next step.
func Overview(v *Visit) (err error) {
	now := models.Now().In(v.zone())
	page := views.OverviewPage{Span: audit.Span{Since: now.Add(-24 * time.Hour), Until: now}}
	if page.FirstRun, err = v.firstRun(); err != nil {
		return err
	}
	if page.Connections, err = v.connectionRows(); err != nil {
		return err
	}
	if v.isCurrent(page.Stamp(v.State.Workspace)) {
		return v.NoContent(http.StatusNoContent)
	}
	if page.Day, err = v.search(audit.Query{}.During(page.Span)).Summarise(v.ctx, v.DB); err != nil {
		return err
	}
	if page.Recent, err = v.search(nil).Newest(v.ctx, v.DB, recentCalls); err != nil {
		return err
	}
	if page.Waiting, err = approval.Count(v.ctx, v.DB, v.State, v.Actor, approval.Filter{Tray: approval.Waiting}); err != nil {
		return err
	}
	return v.render(views.Overview(v.shell(), page))
}

// reachOf is the tools that a member's MCP clients are shown.
func (v *Visit) reachOf(userID string) []*policy.Tool {
	now := time.Now()
	tools, _ := policy.List(policy.NewFacts(v.State, v.State.AnyClient(userID, models.SurfaceMCP, now), now))
	return tools
}
