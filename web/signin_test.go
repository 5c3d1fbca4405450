package web_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTheSetupLinkWorksOnce(t *testing.T) {
	t.Parallel()
	app := Serve(t, NewStorage(t))
	token, err := accounts.OpenSetup(t.Context(), app.DB)
	Must(t, err)
	visitor := app.Stranger()
	setup := func(token, email, password string) Response {
		return visitor.Post("/setup", "token", token, "email", email, "password", password, "name", "acme")
	}
	before := app.Domain()
	Equal(t, "a guessed link", setup("guess", "first@example.com", Password).Status, http.StatusForbidden)
	weak := setup(token, "first@example.com", "short")
	Contains(t, weak.Body, "A password needs 8", `value="first@example.com"`)
	Equal(t, "stored data", app.Domain(), before)

	Equal(t, "the link", setup(token, "First@Example.com", Password).Status, http.StatusSeeOther)
	Contains(t, visitor.Get("/").Words(), "acme", "first@example.com admin")
	Equal(t, "an operator", app.User("first").Operator, true)
	Contains(t, app.User("first").PasswordHash, "$argon2id$")
	Equal(t, "the link again", setup(token, "second@example.com", Password).Status, http.StatusForbidden)
	next, err := accounts.OpenSetup(t.Context(), app.DB)
	Must(t, err)
	Equal(t, "a link after setup", next, "")
	if _, err := app.SeedDemo(t.Context(), Password); !models.HasCode(err, models.CodeConflict) {
		t.Errorf("the demo was seeded into a database in use: %v", err)
	}
}

func TestSignInIsThrottled(t *testing.T) {
	t.Parallel()
	app := New(t)
	visitor := app.Stranger()
	try := func(name, password string) Response {
		return visitor.Post("/login", "email", name+"@example.com", "password", password)
	}
	Equal(t, "an unknown address looks like a wrong password", try("nobody", "x").Words(), try("editor", "x").Words())
	for range 7 {
		Equal(t, "a guess", try("editor", "x").Status, http.StatusUnprocessableEntity)
	}
	visitor.Header.Set("X-Forwarded-For", "203.0.113.9") // believed only from a trusted proxy
	Equal(t, "the right password, too late", try("editor", Password).Status, http.StatusTooManyRequests)
	Equal(t, "signed in", visitor.Get("/").Status, http.StatusSeeOther)
	Equal(t, "someone else", try("viewer", Password).Status, http.StatusSeeOther)
	Contains(t, strings.Join(app.Events(), "\n"), "user.sign_in_failed editor@example.com", "user.sign_in viewer@example.com")
}

func TestATrustedProxyNamesTheVisitor(t *testing.T) {
	t.Parallel()
	app := New(t, func(c *web.Config) { c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} })
	visitor := app.Stranger()
	visitor.Header.Set("X-Forwarded-For", "198.51.100.1, 203.0.113.9")
	visitor.Post("/login", "email", "viewer@example.com", "password", Password)
	Contains(t, strings.Join(app.Events(), "\n"), "address: 203.0.113.9")
}

func TestSignInReturnsOnlyToThisSite(t *testing.T) {
	t.Parallel()
	app := New(t)
	Equal(t, "to sign-in", app.Stranger().Get("/audit?q=x").Header.Get("Location"), "/login?next=%2Faudit%3Fq%3Dx")
	for next, want := range map[string]string{"/audit?q=x": "/audit?q=x", "//elsewhere.example": "/", `/\elsewhere.example`: "/", "/\t/elsewhere.example": "/"} {
		Equal(t, next, app.Stranger().Post("/login", "email", "viewer@example.com", "password", Password, "next", next).Header.Get("Location"), want)
	}
}

func TestBrowserAccessEnds(t *testing.T) {
	t.Parallel()
	app := New(t)
	leaving := app.SignIn("admin")
	thief := app.Stranger()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, app.URL, nil)
	Must(t, err)
	thief.HTTP.Jar.SetCookies(request.URL, leaving.HTTP.Jar.Cookies(request.URL))
	Equal(t, "a copied cookie", thief.Get("/").Status, http.StatusOK)
	leaving.Post("/logout")
	Equal(t, "after sign-out", thief.Get("/").Status, http.StatusSeeOther)

	editor, viewer, support := app.SignIn("editor"), app.SignIn("viewer"), app.SignIn("support")
	app.Ban("editor")
	Equal(t, "after a ban", editor.Get("/").Status, http.StatusForbidden)
	app.Remove("viewer")
	Equal(t, "after removal", viewer.Get("/").Status, http.StatusForbidden)
	Must(t, accounts.ResetPassword(t.Context(), app.DB, app.User("support"), "another password"))
	Equal(t, "after a new password", support.Get("/").Status, http.StatusSeeOther)
}

func TestForgedFormsChangeNothing(t *testing.T) {
	t.Parallel()
	app := New(t)
	admin := app.SignIn("admin")
	before := app.Domain()
	Equal(t, "no token", admin.Do(http.MethodPost, "/connect", "application/x-www-form-urlencoded", "client=x&lifetime=7d").Status, http.StatusForbidden)
	for header, value := range map[string]string{"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"} {
		admin.Header = http.Header{header: {value}}
		Equal(t, header, admin.Post("/connect", "client", "x", "lifetime", "7d").Status, http.StatusForbidden)
	}
	admin.Header = nil
	Equal(t, "another workspace's form", admin.Post("/connect", "client", "x", "lifetime", "7d", "_workspace", "w_other").Status, http.StatusConflict)
	Equal(t, "an oversized form", admin.Post("/connect", "client", strings.Repeat("x", 5<<20)).Status, http.StatusRequestEntityTooLarge)
	Equal(t, "stored data", app.Domain(), before)

	page := admin.Post("/connect", "client", "x", "lifetime", "7d")
	Equal(t, "the real form", page.Status, http.StatusOK)
	Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	Lacks(t, page.Header.Get("Content-Security-Policy"), "unsafe")
}

func TestOnlyTheOperatorSetsACommand(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.AddMember("second", "admin")
	admin := app.SignIn("second")
	before := app.Domain()
	response := admin.Post("/connections", "name", "shell", "environment", "staging", "command", "true")
	Equal(t, "status", response.Status, http.StatusForbidden)
	Contains(t, response.Words(), "Only the operator may set")
	Equal(t, "stored data", app.Domain(), before)
}
