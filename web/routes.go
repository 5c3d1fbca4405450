package web

import (
	"net/http"

	"github.com/behalf-gateway/behalf/handlers/api"
	"github.com/behalf-gateway/behalf/handlers/dashboard"
	"github.com/behalf-gateway/behalf/models"
)

// Page is one route of the dashboard. A route that declares no need stops start-up.
type Page struct {
	Method, Path string
	Needs        dashboard.Needs
	handle       func(*dashboard.Visit) error
}

func needs(anyOf ...models.Permission) dashboard.Needs { return anyOf }

const (
	get  = http.MethodGet
	post = http.MethodPost
)

var (
	public            = needs(dashboard.Public)
	signedIn          = needs(dashboard.SignedIn)
	member            = needs(models.AnyMember)
	connectionReaders = needs(models.AccessRead, models.ConnectionsManage, models.ToolsManage, dashboard.ConnectionOwner)
)

// Pages is the dashboard's route table.
var Pages = []Page{
	{get, "/login", public, dashboard.LoginPage},
	{post, "/login", public, dashboard.Login},
	{get, "/setup", public, dashboard.SetupPage},
	{post, "/setup", public, dashboard.Setup},
	{post, "/logout", signedIn, dashboard.Logout},
	{post, "/workspace", signedIn, dashboard.SwitchWorkspace},

	{get, "/", member, dashboard.Overview},

	{get, "/audit", member, dashboard.Audit},
	{get, "/audit/:ref", member, dashboard.Action},
	{post, "/audit/:ref/reveal", needs(models.AuditPayloads), dashboard.RevealAction},

	{get, "/connect", member, dashboard.ConnectPage},
	{post, "/connect", member, dashboard.CreateToken},
	{post, "/grants/:id/revoke", member, dashboard.RevokeGrant},

	{get, "/connections", connectionReaders, dashboard.Connections},
	{get, "/connections/_new", needs(models.ConnectionsManage), dashboard.NewConnection},
	{post, "/connections", needs(models.ConnectionsManage), dashboard.CreateConnection},
	{get, "/connections/:name", connectionReaders, dashboard.Connection},
	{post, "/connections/:name/test", needs(models.ConnectionsManage), dashboard.TestConnection},
	{post, "/connections/:name/accept", needs(models.ToolsManage), dashboard.AcceptTools},
	{post, "/connections/:name/access", needs(models.ConnectionsManage, dashboard.ConnectionOwner), dashboard.SetAccess},

	{get, "/pages", needs(models.PagesRead), dashboard.Pages},
	{post, "/settings/pages", needs(models.SettingsManage), dashboard.SwitchPages},
	{get, "/pages/_new", needs(models.PagesWrite), dashboard.InPages(dashboard.NewPage)},
	{post, "/pages", needs(models.PagesWrite), dashboard.InPages(dashboard.CreatePage)},
	{get, "/pages/:id", needs(models.PagesRead), dashboard.InPages(dashboard.Page)},
	{get, "/pages/:id/edit", needs(models.PagesWrite), dashboard.InPages(dashboard.EditPage)},
	{post, "/pages/:id", needs(models.PagesWrite), dashboard.InPages(dashboard.UpdatePage)},
	{post, "/pages/:id/suggestions/:suggestion", needs(models.PagesApprove), dashboard.InPages(dashboard.DecideSuggestion)},
	{post, "/pages/:id/approve", needs(models.PagesApprove), dashboard.InPages(dashboard.ApprovePage)},
	{post, "/pages/:id/reject", needs(models.PagesApprove), dashboard.InPages(dashboard.RejectPage)},
	{post, "/pages/:id/schedule", needs(models.PagesPublish), dashboard.InPages(dashboard.SchedulePage)},
	{post, "/pages/:id/publish", needs(models.PagesPublish), dashboard.InPages(dashboard.PublishPage)},
	{post, "/pages/:id/unpublish", needs(models.PagesPublish), dashboard.InPages(dashboard.UnpublishPage)},
	{post, "/pages/:id/delete", needs(models.PagesDelete), dashboard.InPages(dashboard.DeletePage)},
	{get, "/campaigns", needs(models.PagesRead), dashboard.InPages(dashboard.Campaigns)},
	{post, "/campaigns", needs(models.CampaignsWrite), dashboard.InPages(dashboard.AddCampaignItem)},
	{post, "/campaigns/:id/audience", needs(models.CampaignsWrite), dashboard.InPages(dashboard.SetAudience)},
}

// API is the route table of /api. Gate 11 reads a built-in tool's permission from here.
var API = []api.Route{
	api.Gateway(get, "/api/whoami", models.AnyMember, api.WhoAmI),
	api.Gateway(get, "/api/members", models.MembersRead, api.ListMembers),
	api.Gateway(post, "/api/bans", models.BansManage, api.BanMember),
	api.Gateway(get, "/api/connections", models.AnyMember, api.ListConnections),
	api.Gateway(get, "/api/connections/:name", models.AnyMember, api.GetConnection),
	api.Gateway(post, "/api/explain", models.AnyMember, api.Explain),

	api.Pages(get, "/api/pages", models.PagesRead, api.ListPages),
	api.Pages(post, "/api/pages", models.PagesWrite, api.CreatePage),
	api.Pages(get, "/api/pages/:pageId", models.PagesRead, api.GetPage),
	api.Pages(http.MethodPatch, "/api/pages/:pageId", models.PagesWrite, api.UpdatePage),
	api.Pages(http.MethodDelete, "/api/pages/:pageId", models.PagesDelete, api.DeletePage),
	api.Pages(post, "/api/pages/:pageId/approve", models.PagesApprove, api.ApprovePage),
	api.Pages(post, "/api/pages/:pageId/reject", models.PagesApprove, api.RejectPage),
	api.Pages(post, "/api/pages/:pageId/publish", models.PagesPublish, api.PublishPage),
	api.Pages(post, "/api/pages/:pageId/unpublish", models.PagesPublish, api.UnpublishPage),
	api.Pages(post, "/api/schedule", models.PagesPublish, api.SchedulePages),
	api.Pages(get, "/api/campaigns", models.PagesRead, api.ListCampaigns),
	api.Pages(get, "/api/campaigns/:campaignId", models.PagesRead, api.GetCampaign),
	api.Pages(http.MethodPut, "/api/campaigns/:campaignId/audience", models.CampaignsWrite, api.SetAudience),
}
