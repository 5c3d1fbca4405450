package grants

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/uptrace/bun"
	"golang.org/x/net/idna"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/ratelimit"
)

const codeLifetime = 2 * time.Minute

// ServerConfig is what the authorization server needs.
type ServerConfig struct {
	DB     *models.DB
	Tokens *Tokens
	Log    *slog.Logger
	// Documents fetches client metadata documents. With none, they are not offered.
	Documents http.RoundTripper
	MaxAge    time.Duration
	// StillEmployed asks a user's sign-on provider about them again.
	StillEmployed func(ctx context.Context, userID string) (bool, error)
	// State returns a workspace's present state.
	State func(ctx context.Context, workspaceID string) (*policy.State, error)
}

// Server is the authorization server: the code flow with S256 and bots' client credentials, for this gateway's own resources.
type Server struct {
	ServerConfig
	// OmitIssuer leaves iss out of redirects. Strict clients refuse one that the metadata does not promise.
	OmitIssuer bool

	newClients, allNewClients, failures, readers, wrongSecrets *ratelimit.Window

	fetchNotes *ratelimit.Window
}

// NewServer returns an authorization server.
func NewServer(config ServerConfig) *Server {
	return &Server{
		ServerConfig: config, newClients: ratelimit.New(30, 10*time.Minute), allNewClients: ratelimit.New(1000, 10*time.Minute),
		failures: ratelimit.New(120, time.Minute), readers: ratelimit.New(readerTokensHourly, time.Hour),
		wrongSecrets: ratelimit.New(wrongSecretsAllowed, wrongSecretsPeriod),
		fetchNotes:   ratelimit.New(1, fetchNoteInterval),
	}
}

// Issuer is the server's name in metadata, redirects and tokens.
func (s *Server) Issuer() string { return s.Tokens.address.URL }

// IsAlias reports whether an origin is this server under another loopback name, which only one with no public URL answers to.
func (t *Tokens) IsAlias(origin string) bool {
	own, _ := url.Parse(t.address.URL) // checked when it was set
	other, err := url.Parse(origin)
	return err == nil && !t.address.Public && isLoopback(other) && other.Port() == own.Port() && origin == "http://"+other.Host
}

// siteResource matches the end of a Docs MCP's address.
var siteResource = regexp.MustCompile(`/site/([\w-]{1,40})$`)

// SiteScope stands for a site's resource with clients that send none.
func SiteScope(site string) string { return "site:" + site }

// resourceOf accepts no resource, or one of this gateway's any number of times, with or without a slash. It returns
// the name of the site, or "" for the members' resource, and whether any was given.
func (s *Server) resourceOf(resources []string) (site string, given bool, err error) {
	for _, resource := range resources {
		origin, named := strings.TrimSuffix(strings.TrimSuffix(resource, "/"), "/mcp"), ""
		if match := siteResource.FindStringSubmatch(origin); match != nil {
			origin, named = strings.TrimSuffix(origin, match[0]), match[1]
		}
		switch {
		case resource == "":
		case !strings.EqualFold(origin, s.Issuer()) && !s.Tokens.IsAlias(origin):
			return "", false, fmt.Errorf("the resource %q is not this gateway's, which is %s. If that is its address, start it with --public-url", models.Clip(resource, 100), s.Tokens.Resource())
		case given && named != site:
			return "", false, errors.New("a token is for one resource, and the request names several")
		default:
			site, given = named, true
		}
	}
	return site, given, nil
}

// SiteAskedFor names the site whose Docs MCP an authorization request is for, or returns "".
func (s *Server) SiteAskedFor(query url.Values) string {
	site, given, err := s.resourceOf(query["resource"])
	for scope := range strings.FieldsSeq(query.Get("scope")) {
		if name, isSite := strings.CutPrefix(scope, SiteScope("")); isSite && !given && err == nil && models.CheckName("site", name) == nil {
			return name
		}
	}
	return site
}

// Request is a client's request for a grant, checked.
type Request struct {
	Client      *Client
	RedirectURI string
	State       string
	challenge   string
	issuer      string
}

var challengePattern = regexp.MustCompile(`^[\w-]{43}$`)

// RequestParameters is the part of a query that is an authorization request.
func RequestParameters(query url.Values) url.Values {
	own := url.Values{}
	for _, name := range []string{"response_type", "client_id", "redirect_uri", "state", "code_challenge", "code_challenge_method", "resource", "scope"} {
		if query.Has(name) {
			own[name] = query[name]
		}
	}
	return own
}

// ParseRequest checks an authorization request. With an error, it returns the request too if that may be answered by a redirect.
func (s *Server) ParseRequest(ctx context.Context, query url.Values, address string) (*Request, error) {
	failure := Failure{Client: query.Get("client_id"), Code: "invalid_client"}
	if models.IsBotID(failure.Client) {
		failure.Code = "unauthorized_client"
		return nil, s.Fail(ctx, failure, "%s", onlyClientCredentials)
	}
	client, err := s.findClient(ctx, query.Get("client_id"), address)
	if err != nil {
		return nil, s.failOn(ctx, failure, err)
	}
	r := &Request{client, query.Get("redirect_uri"), query.Get("state"), query.Get("code_challenge"), s.Issuer()}
	if s.OmitIssuer {
		r.issuer = ""
	}
	if failure.Client, failure.Code = client.Name, "invalid_request"; r.RedirectURI == "" && len(client.RedirectURIs) == 1 {
		r.RedirectURI = client.RedirectURIs[0]
	}
	if !client.RedirectsTo(r.RedirectURI) {
		return nil, s.Fail(ctx, failure, "the client asked to be sent to %q, which is not an address that it registered", models.Clip(r.RedirectURI, 200))
	}
	switch _, _, err = s.resourceOf(query["resource"]); {
	case err != nil:
		failure.Code = "invalid_target"
	case query.Get("response_type") != "code":
		failure.Code, err = "unsupported_response_type", errors.New("response_type must be code")
	case query.Get("code_challenge_method") != "S256" || !challengePattern.MatchString(r.challenge):
		err = errors.New("the client must use PKCE, with a code_challenge by the method S256")
	default:
		return r, nil
	}
	if client.Origin != ByAdmin && r.target().Scheme != "http" { // which is loopback
		r = nil // else anyone could make this server send browsers to their site, or open an app's link
	}
	return r, s.Fail(ctx, failure, "%s", err)
}

func (r *Request) target() *url.URL {
	address, _ := url.Parse(r.RedirectURI) // checked when it was read
	return address
}

// StaysOnDevice reports whether the redirect goes to a program on the user's own device.
func (r *Request) StaysOnDevice() bool { return r.target().Scheme != "https" }

// RedirectHost says where the user is sent.
func (r *Request) RedirectHost() string {
	address := r.target()
	if address.Scheme != "http" && address.Scheme != "https" {
		return address.Scheme + "://" + shownHost(address)
	}
	return shownHost(address)
}

// shownHost is in ASCII, so that a look-alike name shows as one.
func shownHost(address *url.URL) string {
	host, err := idna.ToASCII(address.Host)
	if err != nil {
		return url.PathEscape(address.Host) // half converted, xn--example-.com would show as example.com
	}
	return host
}

func (r *Request) redirect(answer url.Values) string {
	if r.issuer != "" {
		answer.Set("iss", r.issuer)
	}
	if r.State != "" {
		answer.Set("state", r.State)
	}
	if strings.Contains(r.RedirectURI, "?") {
		return r.RedirectURI + "&" + answer.Encode()
	}
	return r.RedirectURI + "?" + answer.Encode()
}

// Refusal is the redirect that tells the client of a failure.
func (r *Request) Refusal(f *Failure) string {
	return r.redirect(url.Values{"error": {f.Code}, "error_description": {f.Error()}})
}

// CheckAdmission refuses a client that the workspace does not admit.
func (s *Server) CheckAdmission(ctx context.Context, r *Request, state *policy.State, email string) error {
	barred := state.Listings.Bars(state.Workspace, r.Client.ID, r.Client.Name)
	if r.Client.WorkspaceID != "" && r.Client.WorkspaceID != state.Workspace.ID {
		barred = "This client is registered for another workspace."
	}
	if barred == "" {
		return nil
	}
	return s.Fail(ctx, Failure{WorkspaceID: state.Workspace.ID, Client: r.Client.Name, UserEmail: email, Code: "access_denied"}, "%s Its id is %s", barred, r.Client.ID)
}

type code struct {
	bun.BaseModel `bun:"table:oauth_codes"`

	Hash        string        `bun:",pk"`
	Grant       *models.Grant `bun:"grant_json,type:text"`
	RedirectURI string        `bun:"redirect_uri"`
	Challenge   string
	Used        bool
	CreatedAt   time.Time
}

// Allow is a member's consent. It returns the redirect that carries the code.
func (s *Server) Allow(ctx context.Context, r *Request, workspaceID, userID string, scope models.Scope, terms Terms) (string, error) {
	grant := &models.Grant{WorkspaceID: workspaceID, UserID: userID, Scope: scope, Listing: cmp.Or(terms.Listing, models.ListAll)}
	if err := grant.Listing.Check(); err != nil {
		return "", err
	}
	return s.allow(ctx, r, grant, terms.Lifetime)
}

// ReaderGrantLifetime is how long a reader's client stays connected.
const ReaderGrantLifetime = 30 * 24 * time.Hour

// readerTokensHourly bounds one reader's consents and refreshes together. Each is stored, and takes a lock that members' changes need.
const readerTokensHourly = 40

var errReaderTokens = &models.Error{Code: models.CodeThrottled, Message: "your clients have connected too often: try again in an hour"}

func readerKey(grant *models.Grant) string { return grant.WorkspaceID + grant.Reader }

var errNothingToAllow = models.Invalid("",
	"there is nothing to allow here: a public site needs no sign-in, "+
		"and a client of a limited one opens this page by itself")

// ParseSiteRequest is ParseRequest for a reader, who can allow only the Docs MCP of the limited site that they are on.
func (s *Server) ParseSiteRequest(
	ctx context.Context, site *models.Workspace, query url.Values, address string,
) (*Request, error) {
	if site.Site.Public || s.SiteAskedFor(query) != site.Name {
		return nil, errNothingToAllow
	}
	return s.ParseRequest(ctx, query, address)
}

// AllowReader is a reader's consent, which opens that site's Docs MCP and nothing else.
func (s *Server) AllowReader(ctx context.Context, r *Request, site *models.Workspace, email string) (string, error) {
	grant := &models.Grant{WorkspaceID: site.ID, Site: site.Name, Reader: email}
	if s.readers.Take(readerKey(grant), time.Now()) > 0 {
		return "", errReaderTokens
	}
	return s.allow(ctx, r, grant, ReaderGrantLifetime)
}

func (s *Server) allow(ctx context.Context, r *Request, grant *models.Grant, lifetime time.Duration) (string, error) {
	now, secret := models.Now(), rand.Text()+rand.Text()
	grant.ID, grant.Client, grant.ClientID = models.NewID("g"), r.Client.Name, r.Client.ID
	grant.CreatedAt, grant.ExpiresAt = now, now.Add(min(lifetime, s.MaxAge))
	err := s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, "UPDATE oauth_clients SET used = TRUE WHERE id = ?", r.Client.ID); err != nil {
			return err
		}
		_, err := tx.NewInsert().Model(&code{Hash: models.Digest(secret), Grant: grant, RedirectURI: r.RedirectURI, Challenge: r.challenge, CreatedAt: now}).Exec(ctx)
		return err
	})
	return r.redirect(url.Values{"code": {secret}}), err
}

// Sweep deletes what can no longer be used or looked up.
func (s *Server) Sweep(ctx context.Context) (err error) {
	now := models.Now()
	for statement, before := range map[string]time.Time{
		"DELETE FROM oauth_codes WHERE created_at < ?":                now.Add(-unusedLifetime),
		"DELETE FROM oauth_clients WHERE NOT used AND created_at < ?": now.Add(-unusedLifetime),
		"DELETE FROM refresh_tokens WHERE expires_at < ?":             now,
		"DELETE FROM connection_failures WHERE created_at < ?":        now.Add(-failureLifetime),
	} {
		_, failure := s.DB.WriteOne(ctx, statement, before)
		err = errors.Join(err, failure)
	}
	return err
}
