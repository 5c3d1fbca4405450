package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/alexedwards/scs/v2"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/behalf-gateway/behalf/handlers/api"
	"github.com/behalf-gateway/behalf/handlers/dashboard"
	"github.com/behalf-gateway/behalf/handlers/mcpserver"
	"github.com/behalf-gateway/behalf/handlers/oauth"
	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/static"
)

func (a *App) route() error {
	services := &dashboard.Services{
		DB: a.DB, Key: a.Key, Guard: a.Guard, Registry: a.Registry, Tokens: a.Tokens, SignIn: accounts.NewSignIn(a.DB, a.SSO.RefuseLeaver), OAuth: a.OAuth, Assistant: a.Assistant,
		Chain: a.Chain, Personal: a.Personal, Resets: a.Resets, Passkeys: a.Passkeys,
		Sessions: a.sessions(), Notifier: a.Notifier, Mailer: a.config.Mailer, BaseURL: a.BaseURL(), Log: a.config.Log,
	}
	services.Keys = &passkey.Keeper{DB: a.DB, Key: a.Key, Site: a.Passkeys, SignIn: services.SignIn, SSO: a.SSO}
	services.Examine = a.examine
	services.Forms = once.New(a.DB, services.Sessions, a.config.Log)
	a.crossOrigin = http.NewCrossOriginProtection()
	if err := a.crossOrigin.AddTrustedOrigin(a.BaseURL()); err != nil {
		return err
	}
	e := echo.New()
	e.HTTPErrorHandler = services.HandleError
	e.IPExtractor = a.visitorAddress()
	e.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{
		LogErrorFunc: func(_ echo.Context, err error, stack []byte) error { return fmt.Errorf("panic: %w\n%s", err, stack) },
	}), a.bodyDeadline, a.checkHost, securityHeaders)

	e.Match([]string{get, http.MethodHead}, healthPath, echo.WrapHandler(http.HandlerFunc(a.health)))
	e.GET("/static/:version/*", func(c echo.Context) error {
		static.Serve(c.Response(), c.Request(), c.Param("*"))
		return nil
	})
	a.mountMCP(e)
	a.mountSites(e)
	a.Handler = a.tracer.JoinHeaders(e)
	return errors.Join(a.mountAPI(e, services), a.mountPages(e, services, Pages))
}

// mountAPI serves the same routes behind two doors. The network's takes only the browser's
// cookie. The guard's takes only the sessions that it mints, and has no listener.
func (a *App) mountAPI(e *echo.Echo, pages *dashboard.Services) error {
	services := &api.Services{DB: a.DB, Guard: a.Guard, Registry: a.Registry, Limits: a.config.Limits, BaseURL: a.BaseURL(), Log: a.config.Log}
	document, err := api.OpenAPI(API, a.Registry, Version())
	if err != nil {
		return err
	}
	e.GET("/api/openapi.json", func(c echo.Context) error { return c.JSONBlob(http.StatusOK, document) })
	byCookie := func(c echo.Context) (guard.Session, error) {
		if err := a.crossOrigin.Check(c.Request()); err != nil {
			return guard.Session{}, errForgedForm
		}
		return pages.BrowserSession(c)
	}
	services.Mount(e, API, byCookie, echo.WrapMiddleware(pages.Sessions.LoadAndSave), a.shareBodies(pages))

	inProcess := echo.New()
	services.Mount(inProcess, API, services.MintedSession)
	a.InProcessAPI = inProcess
	return nil
}

func (a *App) mcpConfig() mcpserver.Config {
	return mcpserver.Config{
		Guard: a.Guard, Tokens: a.Tokens, Limits: a.config.Limits, BaseURL: a.BaseURL(), Version: Version(),
		Log: a.config.Log, Tracer: a.tracer,
	}
}

// mountMCP serves the one endpoint that takes a member's token. It never sees the session middleware, so no cookie opens it.
func (a *App) mountMCP(e *echo.Echo) {
	endpoint := mcpserver.New(a.mcpConfig())
	for _, path := range []string{"/mcp", "/mcp/"} {
		e.Any(path, echo.WrapHandler(endpoint))
	}
	oauth.Endpoints{Server: a.OAuth, HideIssuerSupport: a.config.HideIssuerSupport, Log: a.config.Log}.Mount(e)
}

func (a *App) mountPages(e *echo.Echo, services *dashboard.Services, pages []Page) error {
	session := echo.WrapMiddleware(services.Sessions.LoadAndSave)
	csrf := a.csrfToken()
	share := a.shareBodies(services)
	needsOf := map[string]dashboard.Needs{}
	services.NeedsOf = func(path string) dashboard.Needs { return needsOf[path] }
	for _, page := range pages {
		if len(page.Needs) == 0 {
			return fmt.Errorf("the route %s %s declares no permission", page.Method, page.Path)
		}
		if page.Method == get {
			needsOf[page.Path] = page.Needs
		}
		browser := []echo.MiddlewareFunc{session, a.sameOrigin, share, a.parseForm(services, page.Needs), csrf}
		browser = append(browser, services.FollowLinks(page.Needs))
		if slices.Contains(signOnRoutes, page.Path) {
			browser = append(browser, throttle(signOnsPerMinute))
		}
		e.Add(page.Method, page.Path, services.Page(page.Needs, page.handle), browser...)
	}
	e.RouteNotFound("/*", services.Page(public, dashboard.NotFound), session)
	return nil
}

func (a *App) isHTTPS() bool { return strings.HasPrefix(a.BaseURL(), "https:") }

func (a *App) sessions() *scs.SessionManager {
	sessions := scs.New()
	sessions.Store = models.SessionStore{DB: a.DB}
	sessions.HashTokenInStore = true
	sessions.Lifetime = 12 * time.Hour
	sessions.Cookie.Name, sessions.Cookie.Secure = "behalf_session", a.isHTTPS()
	return sessions
}
