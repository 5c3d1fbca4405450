package web

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/behalf-gateway/behalf/handlers/dashboard"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/views"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func securityHeaders(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		if c.Path() != "/mcp" { // which no browser can show, since it takes no cookie and answers only JSON
			header.Set("Content-Security-Policy", contentSecurityPolicy)
			header.Set("Referrer-Policy", "same-origin")
		}
		return next(c)
	}
}

// checkHost stops DNS rebinding, which needs a name of the attacker's. IP addresses and localhost are always safe.
func (a *App) checkHost(next echo.HandlerFunc) echo.HandlerFunc {
	base, _ := url.Parse(a.BaseURL()) // checked when it was set
	return func(c echo.Context) error {
		if used := forwardedOrigin(c.Request(), base); !strings.EqualFold(used, base.Scheme+"://"+base.Hostname()) && c.Path() != healthPath {
			return c.String(http.StatusForbidden, fmt.Sprintf("A proxy says that this request was for %q, but Behalf believes that it is at %s. Start it with the right --public-url.\n", used, a.BaseURL()))
		}
		host := (&url.URL{Host: c.Request().Host}).Hostname()
		if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || strings.EqualFold(host, base.Hostname()) || c.Path() == healthPath {
			return next(c)
		}
		return c.String(http.StatusForbidden, fmt.Sprintf("Behalf does not answer to the host %q. To use that name, start it with --public-url.\n", host))
	}
}

// forwardedOrigin is the scheme and host that a proxy says were asked for. It can only get a request refused, so any proxy is believed.
func forwardedOrigin(request *http.Request, base *url.URL) string {
	first := func(header string) string {
		return strings.TrimSpace(strings.Split(request.Header.Get(header), ",")[0])
	}
	scheme := base.Scheme
	if first("X-Forwarded-Proto") == "https" { // a second proxy behind one that ends TLS says http, rightly
		scheme = "https"
	}
	return scheme + "://" + cmp.Or((&url.URL{Host: first("X-Forwarded-Host")}).Hostname(), base.Hostname())
}

var errForgedForm = models.Forbidden("this form came from another site, or has expired, so nothing was changed: reload the page and try again")

// sameOrigin refuses a change that the browser says another origin asked for, even a sibling on the same site.
func (a *App) sameOrigin(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if a.crossOrigin.Check(c.Request()) != nil {
			return errForgedForm
		}
		return next(c)
	}
}

// csrfToken covers the browsers that do not say where a request came from.
func (a *App) csrfToken() echo.MiddlewareFunc {
	return middleware.CSRFWithConfig(middleware.CSRFConfig{
		TokenLookup: "form:" + views.CSRFField, CookieName: "behalf_csrf", CookiePath: "/", CookieHTTPOnly: true,
		CookieSecure: a.isHTTPS(), CookieSameSite: http.SameSiteLaxMode,
		ErrorHandler: func(error, echo.Context) error { return errForgedForm },
	})
}

// maxPublicForm bounds what anyone may send without signing in.
const maxPublicForm = 64 << 10

// parseForm reads a bounded form before anything else does, so that no handler sees half of one.
func (a *App) parseForm(pages *dashboard.Services, needs dashboard.Needs) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			request, limit := c.Request(), a.config.Limits.RequestBytes
			isPublic := slices.Contains(needs, dashboard.Public)
			isSignedOut := pages.SessionUser(c) == ""
			switch {
			case !isPublic && isSignedOut && request.ContentLength > maxPublicForm:
				return errSignedOut
			case isPublic || isSignedOut:
				limit = min(limit, maxPublicForm)
			case slices.Contains(uploadRoutes, c.Path()):
				limit += a.config.Limits.DocumentBytes
			}
			return withForm(c, limit, next)
		}
	}
}

var errSignedOut = echo.NewHTTPError(http.StatusRequestEntityTooLarge,
	"you are signed out, so this large form was not read: sign in in another tab, then reload this page to send it again")

// uploadRoutes take an OpenAPI document.
var uploadRoutes = []string{"/connections", "/connections/:name/address"}

func withForm(c echo.Context, limit int, next echo.HandlerFunc) error {
	const inMemory = 1 << 20
	request := c.Request()
	request.Body = http.MaxBytesReader(c.Response(), request.Body, int64(limit))
	err := request.ParseForm()
	if err == nil && strings.HasPrefix(request.Header.Get("Content-Type"), echo.MIMEMultipartForm) {
		if err = request.ParseMultipartForm(inMemory); err == nil {
			defer func() { _ = request.MultipartForm.RemoveAll() }()
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return echo.NewHTTPError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the form is larger than the limit of %s", models.ByteSize(limit)))
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		// No page can be made, since a failed read ends the request's context.
		return c.String(http.StatusRequestTimeout, "The form came too slowly, so nothing was changed. Send it again.\n")
	} else if err != nil {
		return echo.NewHTTPError(http.StatusBadRequest, "the form or the address is malformed")
	}
	return next(c)
}

// signOnRoutes are open to anyone, and each request stores a session or asks the provider.
var signOnRoutes = []string{"/login/sso", "/login/sso/callback"}

// signOnsPerMinute leaves room for an office behind one address.
const signOnsPerMinute = 60

// throttle refuses an address that has made too many requests within a minute.
func throttle(perMinute int) echo.MiddlewareFunc {
	requests := ratelimit.New(perMinute, time.Minute)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if wait := requests.Take(ratelimit.Machine(c.RealIP()), time.Now()); wait > 0 {
				c.Response().Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())+1))
				return echo.NewHTTPError(http.StatusTooManyRequests, "too many attempts came from your address: try again in a minute")
			}
			return next(c)
		}
	}
}

// visitorAddress believes X-Forwarded-For only from the operator's proxies. Sign-in is throttled by this address.
func (a *App) visitorAddress() echo.IPExtractor {
	trust := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, proxy := range a.config.TrustedProxies {
		trust = append(trust, echo.TrustIPRange(&net.IPNet{IP: proxy.Masked().Addr().AsSlice(), Mask: net.CIDRMask(proxy.Bits(), proxy.Addr().BitLen())}))
	}
	return echo.ExtractIPFromXFFHeader(trust...)
}
