package web

import (
	"net/http"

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
}
