package webtest

import (
	"context"
	"html"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/views"
	"github.com/behalf-gateway/behalf/web"
)

// transport is not the default one, whose connections are closed whenever any test's httptest.Server stops.
var transport = &http.Transport{IdleConnTimeout: time.Minute}

// Visitor uses the dashboard as a browser without JavaScript would. It does not follow redirects.
type Visitor struct {
	T      T
	URL    string
	HTTP   *http.Client
	Header http.Header
	csrf   string
}

// Stranger returns a visitor who has seen the sign-in page, but not signed in.
func (a *App) Stranger() *Visitor {
	a.T.Helper()
	jar, err := cookiejar.New(nil)
	Must(a.T, err)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v := &Visitor{T: a.T, URL: a.URL, HTTP: &http.Client{Transport: transport, Jar: jar, CheckRedirect: stay}, Header: http.Header{}}
	v.csrf = v.Get("/login").Field(views.CSRFField)
	return v
}

// SignIn returns a visitor signed in as NAME@example.com.
func (a *App) SignIn(name string) *Visitor {
	a.T.Helper()
	v := a.Stranger()
	if response := v.Post("/login", "email", web.DemoEmail(name), "password", Password); response.Status != http.StatusSeeOther {
		a.T.Fatalf("signing in as %s: HTTP %d", name, response.Status)
	}
	return v
}

// SetCookie sets one as a page's script would.
func (v *Visitor) SetCookie(name, value string) {
	address, err := url.Parse(v.URL)
	Must(v.T, err)
	v.HTTP.Jar.SetCookies(address, []*http.Cookie{{Name: name, Value: value}})
}

// Do sends a request with a body of this type.
func (v *Visitor) Do(method, path, contentType, body string) Response {
	v.T.Helper()
	request, err := http.NewRequestWithContext(context.Background(), method, v.URL+path, strings.NewReader(body))
	Must(v.T, err)
	request.Header.Set("Content-Type", contentType)
	maps.Copy(request.Header, v.Header)
	response, err := Send(v.HTTP, request)
	Must(v.T, err)
	return response
}

// Get fetches a page.
func (v *Visitor) Get(path string) Response {
	v.T.Helper()
	return v.Do(http.MethodGet, path, "", "")
}

// Follow fetches the page that a response redirects to.
func (v *Visitor) Follow(response Response) Response {
	v.T.Helper()
	Equal(v.T, "the status of a redirect", response.Status, http.StatusSeeOther)
	return v.Get(response.Header.Get("Location"))
}

// Post submits a form of name, value pairs, with the CSRF token.
func (v *Visitor) Post(path string, pairs ...string) Response {
	v.T.Helper()
	form := url.Values{views.CSRFField: {v.csrf}}
	for pair := range slices.Chunk(pairs, 2) {
		form.Add(pair[0], pair[1])
	}
	return v.Do(http.MethodPost, path, "application/x-www-form-urlencoded", form.Encode())
}

// Field returns the value of the page's first input with this name.
func (r Response) Field(name string) string {
	match := regexp.MustCompile(`name="` + regexp.QuoteMeta(name) + `" value="([^"]*)"`).FindStringSubmatch(r.Body)
	if match == nil {
		return ""
	}
	return html.UnescapeString(match[1])
}

var markup = regexp.MustCompile(`<[^>]*>`)

// Words is the page's text without markup, with single spaces.
func (r Response) Words() string {
	unbroken := strings.ReplaceAll(r.Body, "<wbr>", "")
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(unbroken, " "))), " ")
}
