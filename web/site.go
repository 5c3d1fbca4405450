package web

import (
	"time"

	"github.com/labstack/echo/v4"

	"github.com/behalf-gateway/behalf/handlers/mcpserver"
	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/handlers/site"
	"github.com/behalf-gateway/behalf/models"
)

// sitePages is the route table of a site, under /site/:site.
var sitePages = []struct {
	method, path string
	audience     site.Audience
	handle       func(*site.Visit) error
}{
	{get, "", site.Admitted, site.Index},
	{get, "/", site.Admitted, site.Index},
	{get, "/pages/:id", site.Admitted, site.Page},
	{get, "/ask", site.Anyone, site.Home},
	{post, "/ask", site.Admitted, site.Ask},
	{get, "/authorize", site.Admitted, site.Consent},
	{post, "/authorize", site.Admitted, site.Consent},
	{get, "/sign-in", site.Anyone, site.Home},
	{post, "/sign-in", site.Anyone, site.SignIn},
	{get, "/link", site.Anyone, site.LinkPage},
	{post, "/link", site.Anyone, site.UseLink},
	{post, "/sign-out", site.Anyone, site.SignOut},
	{echo.RouteNotFound, "/*", site.Admitted, site.NotFound},
}

const readerSession = 7 * 24 * time.Hour

func (a *App) mountSites(e *echo.Echo) {
	sessions := a.sessions()
	sessions.Cookie.Name, sessions.Cookie.Path, sessions.Lifetime = "behalf_reader", models.SitePath(""), readerSession
	sessions.Store = models.SessionStore{DB: a.DB, Prefix: "reader:"}
	services := &site.Services{
		DB: a.DB, Guard: a.Guard, Assistant: a.Assistant, OAuth: a.OAuth, Links: a.Links, Mailer: a.config.Mailer,
		Docs: mcpserver.NewDocs(a.mcpConfig()), Sessions: sessions, BaseURL: a.BaseURL(), Log: a.config.Log,
		Forms: once.New(a.DB, sessions, a.config.Log),
	}
	root, door := models.SitePath(":site"), site.Door(a.config.Limits.SiteRequests)
	for _, path := range []string{"/mcp", "/mcp/"} {
		e.Any(root+path, services.MCP, door)
	}
	for _, page := range sitePages {
		e.Add(page.method, root+page.path, services.Page(page.audience, page.handle), door, echo.WrapMiddleware(sessions.LoadAndSave), a.sameOrigin, a.csrfToken())
	}
}
