package web_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/doctor"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// front is a proxy that ends TLS, and whose behaviour a test changes.
type front struct {
	URL     string
	handler atomic.Pointer[http.Handler]
	trust   func(*doctor.Examination)
}

func newFront(t *testing.T, certificateLife time.Duration) *front {
	f, authority := new(front), upstreamtest.NewAuthority(t)
	server := authority.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*f.handler.Load()).ServeHTTP(w, r)
	}), time.Now().Add(certificateLife))
	f.URL = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority.PEM))
	f.trust = func(e *doctor.Examination) {
		e.ToServer = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	}
	return f
}

func (f *front) use(config *web.Config) {
	config.Listen = strings.TrimPrefix(config.Address.URL, "http://")
	config.Address = grants.Address{URL: f.URL, Public: true}
}

func (f *front) serve(handler http.Handler) { f.handler.Store(&handler) }

// passing is a proxy that is set up well, but for the flaws.
func passing(app *App, flaws ...func(*httputil.ProxyRequest)) http.Handler {
	target, err := url.Parse(app.URL)
	Must(app.T, err)
	return upstreamtest.Proxy(func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
		for _, flaw := range flaws {
			flaw(r)
		}
	})
}

func TestTheDoctorFollowsThePublicURL(t *testing.T) {
	t.Parallel()
	f := newFront(t, 60*24*time.Hour)
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	app := New(t, f.use, func(c *web.Config) { c.TrustedProxies = loopback })
	through := func(proxy http.Handler) examined {
		f.serve(proxy)
		return examine(t, app.Storage(), f.trust)
	}
	through(passing(app)).says(doctor.OK, f.URL+" leads to this installation").says(doctor.OK, "The proxy is trusted").
		lacks("certificate", "Host header")
	examine(t, app.Storage()).says(doctor.Fault, "certificate is not trusted", "SSL_CERT_FILE")

	through(passing(app, func(r *httputil.ProxyRequest) { r.Out.Host = "" })).
		says(doctor.Warning, "replaces the Host header with 127.0.0.1")
	through(passing(app, func(r *httputil.ProxyRequest) { r.Out.Host = "backend" })).
		says(doctor.Fault, "clients cannot sign in", "HTTP 403")
	through(passing(app, func(r *httputil.ProxyRequest) { r.Out.Header.Del("X-Forwarded-For") })).
		says(doctor.Warning, "sends no X-Forwarded-For")
	hidesDocuments := http.NewServeMux()
	hidesDocuments.Handle("/mcp", passing(app))
	through(hidesDocuments).says(doctor.Fault, "/.well-known/oauth-protected-resource/mcp answers HTTP 404")
	// On PostgreSQL, the tests' installations even have the same key.
	through(passing(New(t))).says(doctor.Fault, "does not lead to this installation").
		says(doctor.OK, "The server is running")
	elsewhere := upstreamtest.NewHTTP(t, upstreamtest.Options{})
	through(http.RedirectHandler(elsewhere.URL, http.StatusFound)).says(doctor.Fault, "with HTTP 302")
	Equal(t, "requests where it redirects", elsewhere.Requests(), 0)

	app = app.Restart(f.use)
	through(passing(app)).says(doctor.Warning, "everyone shares one address", "--trusted-proxy 127.0.0.1/32")
	examine(t, app.Storage(), f.trust, given(doctor.Given{TrustedProxies: loopback})).
		says(doctor.OK, "The proxy is trusted")

	next := newFront(t, 48*time.Hour)
	next.serve(passing(app))
	examine(t, app.Storage(), next.trust, given(doctor.Given{PublicURL: next.URL})).
		says(doctor.Warning, "the running server is at "+f.URL).
		says(doctor.Warning, "The certificate of "+next.URL+" expires")
	expired := newFront(t, -time.Hour)
	examine(t, app.Storage(), expired.trust, given(doctor.Given{PublicURL: expired.URL})).
		says(doctor.Fault, "certificate expired")

	stopLongAgo(t, app)
	through(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })).
		says(doctor.Warning, "The server is not running").says(doctor.CannotTell, "shows only while the server runs")
}

func TestTheDoctorHearsOfAProxyThatNoFlagNames(t *testing.T) {
	t.Parallel()
	app := New(t)
	examine(t, app.Storage()).says(doctor.OK, "no public URL").lacks("X-Forwarded-For")
	proxy := httptest.NewServer(passing(app))
	defer proxy.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, proxy.URL+"/login", nil)
	Must(t, err)
	_, err = Send(proxy.Client(), request)
	Must(t, err)
	examine(t, app.Storage()).says(doctor.Warning, "X-Forwarded-For has come from", "--trusted-proxy 127.0.0.1/32")
	trusted := doctor.Given{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	examine(t, app.Storage(), given(trusted)).lacks("X-Forwarded-For")
}

func TestAHeartbeatSpeaksForAServerOutOfReach(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Jobs.Every(100*time.Millisecond, "beat sooner", func(ctx context.Context) error {
		_, err := app.DB.WriteOne(ctx, "UPDATE replicas SET seen_at = ?", models.Now())
		return err
	})
	outOfReach := func(e *doctor.Examination) { e.ToServer = noInternet{} }
	examine(t, app.Storage(), outOfReach).says(doctor.OK, "running, by its heartbeat")
	// A beat that is recent, but is never followed by another, is that of a server that has just stopped.
	app.Jobs.Stop()
	_, err := app.DB.WriteOne(t.Context(), "UPDATE replicas SET seen_at = ?", models.Now().Add(-6*time.Second))
	Must(t, err)
	examine(t, app.Storage(), outOfReach).says(doctor.Warning, "The server is not running")
}

func TestAForgedChallengeIsAnOrdinaryRequest(t *testing.T) {
	t.Parallel()
	app := New(t)
	for _, challenge := range []string{"x", app.Key.SealText("nonce", "another place")} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, app.URL+"/mcp", nil)
		Must(t, err)
		request.Header.Set("Behalf-Doctor", challenge)
		response, err := Send(http.DefaultClient, request)
		Must(t, err)
		Equal(t, "its status", response.Status, http.StatusUnauthorized)
	}
}

func TestTheDoctorContactsEachConnection(t *testing.T) {
	t.Parallel()
	app, p := New(t), newProvider(t, providerScript{})
	const secret = "hush-0123456789-hush"
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.ConnectHTTP("down", upstreamtest.Options{}).Down()
	off := app.ConnectHTTP("off", upstreamtest.Options{})
	app.Apply("connections: [{name: off, disabled: true}]")
	app.Apply("connections: [{name: fresh, url: " + upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL + "}]")
	app.Connect("own", "url: "+p.protect(off.URL)+"/mcp", "identity: {mode: oauth}")
	app.Connect("team", "url: "+p.protect(off.URL)+"/mcp", sharedOAuth)
	app.Connect("leaky", `command: [sh, -c, 'printf "Error: \\033[2J$TOKEN" >&2; exit 1']`, "env: {TOKEN: "+secret+"}")
	app.ConnectStdio("loose", upstreamtest.Options{}, "sandbox: false")
	api := newShelves(t)
	api.connect(app)
	app.Connect("gone", "kind: openapi", "url: http://"+closedPort(t), "spec: "+api.URL+"/spec.yaml")

	examine(t, app.Storage()).
		says(doctor.OK, "up answers, and lists 9 tools").says(doctor.Fault, "down does not work").
		says(doctor.OK, "off is disabled").
		says(doctor.Warning, "fresh has 9 tools that agents get only after a review", "/connections/fresh").
		says(doctor.Warning, "Nobody has access to fresh", "access: {").
		says(doctor.CannotTell, "own takes each member's own account").
		says(doctor.Fault, "team does not work", "once an admin has signed in").
		says(doctor.Fault, "leaky does not work", "[masked]").
		says(doctor.Warning, "loose runs unconfined", "sandbox: true").
		says(doctor.OK, "lib can be reached").says(doctor.Fault, "gone does not work", "refused").
		lacks(secret, "\x1b", "Nobody has access to up", "up has", "up runs")

	p.signIn(app.SignIn("editor"), "own")
	examine(t, app.Storage()).says(doctor.OK, "own answers")
}

func TestTheDoctorDoesNotWaitForASilentConnection(t *testing.T) {
	t.Parallel()
	app, up := New(t), upstreamtest.NewHTTP(t, upstreamtest.Options{})
	var isSilent atomic.Bool
	proxy := upstreamtest.ProxyTo(t, up.URL)
	authority := upstreamtest.NewAuthority(t)
	slow := authority.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isSilent.Load() {
			proxy.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // only then is a client's leaving noticed
		<-r.Context().Done()
	}), time.Now().Add(time.Hour))
	app.Connect("slow", "url: "+strings.Replace(slow.URL, "127.0.0.1", "localhost", 1),
		"ca: "+string(rawjson.Must(authority.PEM)))
	examine(t, app.Storage()).says(doctor.OK, "slow answers")
	isSilent.Store(true)
	examine(t, app.Storage(), func(e *doctor.Examination) { e.Patience = 2 * time.Second }).
		says(doctor.CannotTell, "slow did not answer within 2 seconds")
	isSilent.Store(false)
}

func TestTheDoctorGivesTheLineThatAllowsADeniedPath(t *testing.T) {
	t.Parallel()
	if guard.LandlockVersion() == 0 {
		t.Skip("needs Landlock")
	}
	app, settings := New(t), filepath.Join(t.TempDir(), "settings")
	Must(t, os.WriteFile(settings, nil, 0o600))
	// The script puts the path together, so that no argument names it.
	script := fmt.Sprintf(`cat %s$(echo ings) && exec "$@"`, strings.TrimSuffix(settings, "ings"))
	process := upstreamtest.NewStdio(t, upstreamtest.Options{})
	command := slices.Concat([]string{"sh", "-c", script, "sh"}, process.Command)
	app.Connect("up", "command: "+string(rawjson.Must(command)))
	line := "paths: {read: [" + settings + "]}"
	report := examine(t, app.Storage()).says(doctor.Fault, "up does not work").
		says(doctor.Warning, "denied it "+settings, line)
	Equal(t, "times that the line is given", strings.Count(report.String(), line), 1)
	app.Apply("connections:\n  - name: up\n    " + line)
	examine(t, app.Storage()).says(doctor.OK, "up answers").says(doctor.OK, "Landlock version").
		lacks("denied", "unconfined")
}

func TestTheDoctorHearsWhatTheServersOwnProcessWasDenied(t *testing.T) {
	t.Parallel()
	if guard.LandlockVersion() == 0 {
		t.Skip("needs Landlock")
	}
	app, folder := New(t), t.TempDir()
	flag, settings := filepath.Join(t.TempDir(), "flag"), filepath.Join(folder, "settings")
	Must(t, os.WriteFile(settings, nil, 0o600))
	Must(t, os.WriteFile(flag, []byte(settings), 0o600))
	// It reads the file that the flag names, so that once the flag is empty the doctor's own copy meets no denial.
	const script = `if [ -s "$0" ]; then cat "$(cat "$0")" || exit 1; fi; exec "$@"`
	process := upstreamtest.NewStdio(t, upstreamtest.Options{})
	app.Connect("up", "command: "+string(rawjson.Must(append([]string{"sh", "-c", script, flag}, process.Command...))))
	app.Jobs.Stop() // or it would try again
	Must(t, os.WriteFile(flag, nil, 0o600))
	examine(t, app.Storage()).says(doctor.Fault, "up answers this shell").says(doctor.Warning, "denied it "+settings)
}

func TestThePageAndTheDoctorSayWhatIsTrueOfAFolderNow(t *testing.T) {
	t.Parallel()
	app := New(t)
	needed, spare := filepath.Join(t.TempDir(), "needed"), filepath.Join(t.TempDir(), "spare")
	Must(t, os.Mkdir(needed, 0o700))
	const script = `[ -d "$0" ] || exit 1; shift; exec "$@"`
	process := upstreamtest.NewStdio(t, upstreamtest.Options{})
	command := slices.Concat([]string{"sh", "-c", script, needed, spare}, process.Command)
	app.Connect("up", "command: "+string(rawjson.Must(command)))
	app.Jobs.Stop() // so that the server starts no further process
	admin := app.SignIn("admin")
	Contains(t, admin.Get("/connections/up").Words(), spare+", which does not exist")
	examine(t, app.Storage()).says(doctor.OK, "up answers").says(doctor.Warning, spare+", which does not exist")

	Must(t, os.Mkdir(spare, 0o700))
	Lacks(t, admin.Get("/connections/up").Words(), "does not exist")
	examine(t, app.Storage()).lacks("does not exist")

	Must(t, os.Remove(needed))
	Contains(t, admin.Get("/connections/up").Words(), needed+", which does not exist")
	examine(t, app.Storage()).says(doctor.Fault, "up does not work", needed+", which does not exist")
}

func TestTheDoctorAsksForAnOwnerOnlyOnceThereIsATeam(t *testing.T) {
	t.Parallel()
	app := New(t).Another("solo")
	app.Apply("connections: [{name: up, command: [none-such]}]")
	const warning = "Requests for access to up can only expire"
	examine(t, app.Storage()).lacks(warning)
	app.AddMember("second", "viewer")
	examine(t, app.Storage()).says(doctor.Warning, warning)
}

func (c *oauthClient) connectByDocument(address string) {
	c.id = address
	Equal(c.T, "the client connects", c.connect().Status, http.StatusOK)
}

// documentHosts is an internet that records what it is asked for. Only hosts that start with "up" can be reached.
type documentHosts struct{ asked Buffer }

func (d *documentHosts) RoundTrip(r *http.Request) (*http.Response, error) {
	_, _ = fmt.Fprintln(&d.asked, r.URL.Host) // a buffer takes all
	if strings.HasPrefix(r.URL.Host, "up") {
		return anyDocument{}.RoundTrip(r)
	}
	return nil, os.ErrDeadlineExceeded
}

func TestTheDoctorTriesOnlyDocumentsThatWereNamedOrAdmitted(t *testing.T) {
	t.Parallel()
	app := New(t)
	examine(t, app.Storage()).says(doctor.OK, "They are off")
	if machine := doctor.ReadMachine(0); machine.HasNoRoute && !machine.HasProxy {
		t.Skip("this machine has no route, which settles the matter")
	}
	app = app.Restart(func(c *web.Config) { c.Documents = new(documentHosts) })
	c, internet := newOAuthClient(app), new(documentHosts)
	trying := func(documents ...string) examined {
		return examine(t, app.Storage(),
			func(e *doctor.Examination) { e.ToDocuments, e.Documents = internet, documents })
	}
	trying().says(doctor.CannotTell, "Whether the server reaches the internet", "--client-document URL")

	for i := range 5 {
		app.Stranger().Get(c.authorize("client_id", fmt.Sprintf("https://stranger-%d.example/id", i)))
	}
	noted, err := models.SettingDocumentMissed.Get(t.Context(), app.DB)
	Must(t, err)
	Contains(t, noted, "stranger-0.example") // and no later one was written
	trying().says(doctor.CannotTell, "stranger-0.example", "proves nothing")
	app.Stranger().Get(c.authorize("client_id", "https://up-stranger.example/id"))
	trying().says(doctor.OK, "The server reached up-stranger.example")
	Equal(t, "hosts that the doctor asked", internet.asked.String(), "")

	trying("https://down.example/id").says(doctor.Fault, "down.example", "Claude Code", "--no-client-documents")
	trying("https://up.example/id").says(doctor.OK, "up.example can be fetched")
	trying("up.example").says(doctor.Warning, "must be an https URL")

	c.connectByDocument("https://up.example/id")
	trying().says(doctor.OK, "up.example can be fetched")
	offline := func(e *doctor.Examination) { e.ToDocuments = noInternet{} }
	examine(t, app.Storage(), offline).says(doctor.Fault, "up.example could not be fetched", "--no-client-documents")
	examine(t, app.Storage(), offline, given(doctor.Given{NoDocuments: new(true)})).says(doctor.OK, "They are off")
	Lacks(t, internet.asked.String(), "stranger")
}

type noInternet struct{}

func (noInternet) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, os.ErrDeadlineExceeded
}
