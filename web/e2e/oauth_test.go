package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// follow opens the address that a client gave, and signs in on the way to consent.
func (b *browser) follow(address, name string) {
	b.t.Helper()
	b.open(strings.TrimPrefix(address, b.url))
	b.fill("Email", name+"@example.com")
	b.fill("Password", Password)
	b.press("Sign in")
}

// loopbackCallback is a native client's redirect address, and the answers that arrive there.
func loopbackCallback(t *testing.T) (string, <-chan url.Values) {
	answers, routes := make(chan url.Values, 1), http.NewServeMux()
	routes.HandleFunc("/callback", func(w http.ResponseWriter, r *http.Request) {
		answers <- r.URL.Query()
		_, _ = io.WriteString(w, "Back at the client")
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL + "/callback", answers
}

// assertRefreshed checks that a client's calls were made under one grant, with a new token for the second.
func (s *server) assertRefreshed(client string) {
	s.t.Helper()
	rows := s.export(fmt.Sprintf("client:%q", client))
	if len(rows) < 2 {
		s.t.Fatalf("%s made %d calls", client, len(rows))
	}
	Equal(s.t, "one grant", rows[0].Text("grantId"), rows[1].Text("grantId"))
	Equal(s.t, "two sessions", rows[0].Text("sessionId") != rows[1].Text("sessionId"), true)
	Equal(s.t, "outcomes", rows[0].Text("status")+" "+rows[1].Text("status"), "auto_run auto_run")
	for _, row := range rows[2:] {
		Equal(s.t, "after the revocation", row.Text("error"), "invalid_token")
	}
}

func TestTheGoClientConnectsByOAuth(t *testing.T) {
	t.Parallel()
	// This client refuses an iss that was promised and is missing, and one that was not promised.
	for _, flag := range []string{"--hide-issuer-support=false", "--hide-issuer-support"} {
		t.Run(flag, func(t *testing.T) {
			connectGoClient(t, install(t).start("demo", "--no-week", "--password", Password, flag))
		})
	}
}

var errAskedAgain = errors.New("asked for consent again")

// dialByOAuth connects the official Go client to an endpoint. consent is given the address that the client opens.
func dialByOAuth(t *testing.T, endpoint string, consent func(address string)) (session *mcp.ClientSession, token *oauth2.Token, clientID string) {
	redirect, answers := loopbackCallback(t)
	var asked atomic.Bool
	addresses := make(chan string, 1)
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{ClientName: "Go client", RedirectURIs: []string{redirect}}},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			if asked.Swap(true) {
				return nil, errAskedAgain
			}
			addresses <- args.URL
			select {
			case answer := <-answers:
				return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
		NewTokenSource: func(ctx context.Context, config *oauth2.Config, first *oauth2.Token) (oauth2.TokenSource, error) {
			token, clientID = first, config.ClientID
			return config.TokenSource(ctx, first), nil
		},
	})
	Must(t, err)
	connected := make(chan error, 1)
	go func() {
		var err error
		session, err = mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: endpoint, OAuthHandler: handler}, nil)
		connected <- err
	}()
	select {
	case address := <-addresses:
		consent(address)
	case err := <-connected:
		t.Fatalf("the client asked for no consent: %v", err)
	}
	Must(t, <-connected)
	t.Cleanup(func() { _ = session.Close() })
	return session, token, clientID
}

func connectGoClient(t *testing.T, s *server) {
	b := newBrowser(t, s.url)
	session, token, clientID := dialByOAuth(t, s.url+"/mcp", func(address string) {
		b.follow(address, "editor")
		b.sees("Let Go client act as you?", "Name not verified")
		b.press("Allow")
		b.sees("Back at the client")
	})
	call := func() error {
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
		return err
	}

	b.open("/connect")
	b.sees("Go client", "None on record")
	Must(t, call())
	b.waitFor("Just now") // with no reload

	token.Expiry = time.Now().Add(-time.Minute)
	Must(t, call())
	form := url.Values{"client_id": {clientID}, "token": {token.RefreshToken}}.Encode()
	Equal(t, "revoking", (&App{T: t, URL: s.url}).Stranger().Do(http.MethodPost, "/oauth/revoke", "application/x-www-form-urlencoded", form).Status, http.StatusOK)
	Contains(t, fmt.Sprint(call()), errAskedAgain.Error())
	s.assertRefreshed("Go client")
}

// script is a running Node program.
type script struct {
	t     *testing.T
	stdin io.Writer
	lines *bufio.Scanner
	log   *Buffer
	wait  func() error
}

func startScript(t *testing.T, node string, args ...string) *script {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	command, log := exec.CommandContext(ctx, node, args...), new(Buffer)
	command.Stderr = log
	stdin, err := command.StdinPipe()
	Must(t, err)
	stdout, err := command.StdoutPipe()
	Must(t, errors.Join(err, command.Start()))
	t.Cleanup(func() { cancel(); _ = command.Wait() })
	return &script{t, stdin, bufio.NewScanner(io.TeeReader(stdout, log)), log, command.Wait}
}

// next returns what the pattern matches in the next line that has it.
func (s *script) next(pattern string) string {
	s.t.Helper()
	for wanted := regexp.MustCompile(pattern); s.lines.Scan(); {
		if found := wanted.FindString(s.lines.Text()); found != "" {
			return found
		}
	}
	s.t.Fatalf("the script ended before printing %s:\n%s", pattern, s.log)
	return ""
}

const consentAddress = `http://\S+/oauth/authorize\?\S+`

func TestTheTypeScriptClientsConnectByOAuth(t *testing.T) {
	t.Parallel()
	modules := filepath.Dir(filepath.Dir(nodeFile(t, "@modelcontextprotocol/sdk")))
	s := install(t).demo()
	b := newBrowser(t, s.url)
	for _, label := range []string{"v1", "v2"} {
		client := startScript(t, "node", "testdata/oauth.cjs", modules, s.url+"/mcp", label)
		b.follow(client.next(consentAddress), "editor")
		b.press("Allow")
		b.sees("Back at the client")
		Contains(t, client.next("called .*"), "editor@example.com")
		Contains(t, client.next("called .*"), "editor@example.com")
		Equal(t, label, client.next("rotated .*"), "rotated true")

		b.open("/connect")
		b.press("Revoke TypeScript " + label)
		b.press("Revoke it")
		b.press("Sign out")
		_, err := io.WriteString(client.stdin, "go on\n")
		Must(t, err)
		client.next(consentAddress) // its refresh was refused too
		Contains(t, client.next("called .*"), "threw")
		s.assertRefreshed("TypeScript " + label)
	}
}

// node22 is the first Node.js on PATH that is 22 or later.
func node22(t *testing.T) string {
	t.Helper()
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		node := filepath.Join(folder, "node")
		if exec.CommandContext(t.Context(), node, "-e", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() == nil {
			return node
		}
	}
	Missing(t, "Node.js 22 or later on PATH")
	return ""
}

func (s *server) register(name, redirect string) string {
	s.t.Helper()
	metadata := fmt.Sprintf(`{"client_name":%q,"redirect_uris":[%q]}`, name, redirect)
	client, err := rawjson.ParseObject([]byte((&App{T: s.t, URL: s.url}).Stranger().Do(http.MethodPost, "/oauth/register", "application/json", metadata).Body))
	Must(s.t, err)
	return client.Text("client_id")
}

func TestTheConformanceSuitesAuthorizationScenarios(t *testing.T) {
	t.Parallel()
	conformance, node := nodeFile(t, ".bin/conformance"), node22(t)
	s := install(t).demo()
	b := newBrowser(t, s.url)
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	id, port := s.register("Conformance", "http://127.0.0.1/callback"), strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	Must(t, free.Close())
	suite := startScript(t, node, conformance, "authorization", "--url", s.url, "--client-id", id, "--resource", s.url+"/mcp", "--port", port)
	b.follow(suite.next(consentAddress), "editor")
	b.press("Allow")
	suite.next("Total: .*")
	for _, scenario := range []string{"authorization-server-metadata-endpoint", "authorization-code-grant"} {
		Equal(t, scenario+" passed in\n"+suite.log.String(), regexp.MustCompile(scenario+`: [1-9]\d* passed, 0 failed`).MatchString(suite.log.String()), true)
	}
	Must(t, suite.wait())
}

func TestAMemberNarrowsAGrantAndAnAdminBlocksItsClient(t *testing.T) {
	t.Parallel()
	s := install(t).demo()
	s.feed(fmt.Sprintf(`connections: [{name: billing, environment: production, url: %q, accept_tools: true, access: {"role:admin": edit}}]`, upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL), "apply", "-")
	s.feed(`members: [{email: admin@example.com, roles: [admin]}]`, "apply", "--workspace", "research", "-")
	redirect, answers := loopbackCallback(t)
	config := oauth2.Config{ClientID: s.register("Desk <img src=x> agent", redirect), RedirectURL: redirect, Endpoint: oauth2.Endpoint{AuthURL: "/oauth/authorize", TokenURL: s.url + "/oauth/token"}}
	verifier := oauth2.GenerateVerifier()
	consent := config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))

	b := newBrowser(t, s.url)
	b.follow(consent, "admin")
	b.press("research")
	Lacks(t, b.text(), "billing")
	b.press("demo")
	b.sees("production", "billing")
	b.inspect("consent")
	b.toggle("Chosen tools")
	b.press("Allow")
	b.sees("No tool is chosen")
	b.fill("Tools of billing", "named")
	b.toggle("billing_echo")
	b.toggle("billing_write")
	b.inspect("consent-chosen")
	b.press("Allow")
	b.sees("Back at the client")
	token, err := config.Exchange(t.Context(), (<-answers).Get("code"), oauth2.VerifierOption(verifier))
	Must(t, err)
	client := s.client(token.AccessToken)
	Equal(t, "chosen, and not", client.Call("billing_write", `{}`).Code()+" "+client.Call("list_pages", `{}`).Code(), "ok not_delegated")

	b.open("/connect")
	b.toggle("Cursor")
	b.inspect("connect-oauth")
	b.press("Narrow Desk")
	b.toggle("billing_write")
	b.inspect("grant")
	b.press("Narrow the grant")
	Equal(t, "kept, and taken", client.Call("billing_echo", `{}`).Code()+" "+client.Call("billing_write", `{}`).Code(), "ok not_delegated")

	b.open("/clients/apps")
	b.press("Block Desk")
	Equal(t, "blocked", client.Call("billing_echo", `{}`).Code(), "invalid_token")
	b.open(consent)
	b.sees("An admin has blocked this client")
	b.inspect("consent-blocked")
	b.open("/clients/apps")
	b.fill("Name", "Our portal")
	b.fill("Redirect addresses", "https://portal.example/callback")
	b.toggle("Give it a secret")
	b.press("Register")
	b.sees("Our portal is registered", "Failed connections")
	b.inspect("apps")

	b.open(strings.Replace(consent, "callback", "elsewhere", 1))
	b.sees("This client cannot connect")
	b.inspect("cannot-connect")
	b.open("/audit?q=" + b.eval(`document.querySelector("code").textContent`))
	b.sees("not an address that it registered")
	b.inspect("failed-connection")

	// The end of a host is what says whose it is, so none of it may be cut off.
	config.RedirectURL = "https://client.example." + strings.Repeat("padding-", 7) + "x.elsewhere.example/cb"
	config.ClientID = s.register(strings.Repeat("W", 80), config.RedirectURL)
	b.open(config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)))
	b.inspect("consent-long")
	Equal(t, "clipped", b.eval(`[...document.querySelectorAll("dd")].filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent).join()`), "")
}
