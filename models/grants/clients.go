package grants

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/ratelimit"
)

const (
	maxRedirects = 20
	// The bounds on fetching a metadata document, and how long one is trusted.
	maxDocument      = 32 << 10
	documentTimeout  = 5 * time.Second
	documentLifetime = time.Hour
	// unusedLifetime is how long a client that registered itself is kept if nobody connects it.
	unusedLifetime = 24 * time.Hour
)

// Origin says how a client became known, and so how far its name can be trusted.
type Origin string

// The origins.
const (
	SelfRegistered Origin = "dynamic"  // its name is its own claim
	ByDocument     Origin = "document" // its id is a URL, whose host vouches for it
	ByAdmin        Origin = "admin"
	AsBot          Origin = "bot" // only in lists: a bot is no row of oauth_clients
)

// Client is an OAuth client.
type Client struct {
	bun.BaseModel `bun:"table:oauth_clients,alias:client"`

	ID           string `bun:",pk"`
	WorkspaceID  string // set if an admin registered it
	Origin       Origin
	Name         string
	RedirectURIs []string `bun:"redirect_uris"`
	SecretHash   string
	Used         bool
	CreatedAt    time.Time

	Grants int `bun:",scanonly"` // live ones, set by ListClients
}

// Publisher is the host of the client's metadata document.
func (c *Client) Publisher() string {
	address, err := url.Parse(c.ID)
	if err != nil {
		return ""
	}
	return shownHost(address)
}

// Metadata is what a client says of itself, when it registers or in its document.
type Metadata struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported,omitempty"`
}

// AuthMethods are the ways in which a client can authenticate.
var AuthMethods = []string{"none", "client_secret_basic", "client_secret_post"}

// appSchemes are those of known desktop clients. Any reversed domain name, as RFC 8252 has it, is accepted too.
var appSchemes = []string{"claude", "cursor", "vscode", "vscode-insiders", "windsurf", "zed"}

func isLoopback(address *url.URL) bool {
	ip, err := netip.ParseAddr(address.Hostname())
	return address.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}

func checkRedirect(text string) error {
	address, err := url.Parse(text)
	switch {
	case err != nil || len(text) > 500 || strings.ContainsAny(text, "# \\") || address.User != nil || address.Opaque != "" || models.OneLine(text) != text:
	case address.Scheme == "https" && address.Hostname() != "", address.Scheme == "http" && isLoopback(address):
		return nil
	case slices.Contains(appSchemes, address.Scheme) || strings.Contains(address.Scheme, "."):
		return nil
	}
	return models.Invalid("redirect_uris", "the redirect %q must be https, http on loopback, or an app's own scheme, with no fragment", models.Clip(text, 100))
}

// RedirectsTo reports whether the address is one of the client's. The port is ignored on loopback only.
func (c *Client) RedirectsTo(text string) bool {
	withoutPort := func(text string) string {
		address, err := url.Parse(text)
		if err != nil || address.Scheme != "http" || !isLoopback(address) {
			return text
		}
		address.Host = strings.TrimSuffix(address.Host, ":"+address.Port())
		return address.String()
	}
	return checkRedirect(text) == nil && slices.ContainsFunc(c.RedirectURIs, func(own string) bool { return withoutPort(own) == withoutPort(text) })
}

func (m Metadata) client(origin Origin) (*Client, error) {
	if len(m.RedirectURIs) == 0 || len(m.RedirectURIs) > maxRedirects {
		return nil, models.Invalid("redirect_uris", "a client needs 1 to %d redirects", maxRedirects)
	}
	for _, address := range m.RedirectURIs {
		if err := checkRedirect(address); err != nil {
			return nil, err
		}
	}
	name := models.OneLine(models.Clip(strings.Join(strings.Fields(m.Name), " "), 80))
	return &Client{ID: models.NewID("client"), Origin: origin, Name: cmp.Or(name, "Unnamed client"), RedirectURIs: m.RedirectURIs, CreatedAt: models.Now()}, nil
}

func (c *Client) store(ctx context.Context, tx models.Querier, withSecret bool) (secret string, err error) {
	if withSecret {
		secret = rand.Text() + rand.Text()
		c.SecretHash = models.Digest(secret)
	}
	_, err = tx.NewInsert().Model(c).On("CONFLICT (id) DO UPDATE").Set("name = EXCLUDED.name, redirect_uris = EXCLUDED.redirect_uris, created_at = EXCLUDED.created_at").Exec(ctx)
	return secret, err
}

// Register is dynamic registration. The client gets a secret only if it asks for one.
func (s *Server) Register(ctx context.Context, m Metadata, address string) (client *Client, secret string, err error) {
	if err := cmp.Or(models.OneOf("token_endpoint_auth_method", cmp.Or(m.AuthMethod, "none"), AuthMethods...), s.throttle(address)); err != nil {
		return nil, "", err
	}
	if client, err = m.client(SelfRegistered); err != nil {
		return nil, "", err
	}
	err = s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		secret, err = client.store(ctx, tx, strings.HasPrefix(m.AuthMethod, "client_secret"))
		return err
	})
	return client, secret, err
}

func (s *Server) throttle(address string) error {
	if s.newClients.Take(ratelimit.Machine(address), time.Now()) > 0 || s.allNewClients.Take("", time.Now()) > 0 {
		return &models.Error{Code: models.CodeThrottled, Message: "too many new clients: try again in a few minutes"}
	}
	return nil
}

// RegisterByAdmin adds a client to the workspace, and to its list.
func RegisterByAdmin(ctx context.Context, c *models.Change, m Metadata, withSecret bool) (*Client, string, error) {
	client, err := m.client(ByAdmin)
	if err := cmp.Or(c.Actor.Require(models.ClientsManage), err); err != nil {
		return nil, "", err
	}
	client.WorkspaceID, client.Used = c.Workspace.ID, true
	secret, err := client.store(ctx, c, withSecret)
	if err == nil {
		err = c.Note(ctx, "client.register", client.Name, nil,
			models.Fields{"client id": client.ID, "redirects": strings.Join(client.RedirectURIs, " ")})
	}
	return client, secret, cmp.Or(err, c.SetListing(ctx, client.ID, new(true)))
}

// ListClients returns the clients that the workspace has registered, listed or ever granted, by name.
func ListClients(ctx context.Context, q models.Querier, workspaceID string) (clients []*Client, err error) {
	err = q.NewRaw(`SELECT client.*, COALESCE(g.grants, 0) AS grants FROM oauth_clients client LEFT JOIN
		(SELECT client_id, COUNT(*) FILTER (WHERE revoked_at IS NULL AND expires_at > ?1) AS grants FROM grants WHERE workspace_id = ?0 GROUP BY client_id) g ON g.client_id = client.id
		WHERE g.client_id IS NOT NULL OR workspace_id = ?0 OR id IN (SELECT client FROM client_listings WHERE workspace_id = ?0) ORDER BY name, id`, workspaceID, models.Now()).Scan(ctx, &clients)
	return clients, err
}

func (s *Server) storedClient(ctx context.Context, id string) (*Client, error) {
	client := &Client{ID: models.Storable(id)}
	return client, models.OrNotFound(s.DB.NewSelect().Model(client).WherePK().Scan(ctx), "the client is not registered here, or was never used and has been swept: remove the server from the client, and add it again")
}

// findClient returns a registered client, or the one that a metadata document describes.
func (s *Server) findClient(ctx context.Context, id, address string) (*Client, error) {
	client, err := s.storedClient(ctx, id)
	if !strings.HasPrefix(id, "https://") || err == nil && time.Since(client.CreatedAt) < documentLifetime {
		return client, err
	}
	if s.Documents == nil {
		return nil, models.Invalid("", "this server does not fetch client metadata documents: "+
			"remove the server from the client and add it again, so that the client registers itself")
	}
	if err := s.throttle(address); err != nil {
		return nil, err
	}
	client, err = fetchDocument(ctx, s.Documents, id)
	s.noteFetch(ctx, id, err)
	s.logRefusal(ctx, id, err)
	if errors.Is(err, errNotFetched) {
		return nil, models.Invalid("", "the client's metadata document %s. %s", err, withoutDocuments)
	} else if err != nil {
		return nil, models.Invalid("", "the client's metadata document cannot be used: %s", err)
	}
	return client, s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		_, err := client.store(ctx, tx, false)
		return err
	})
}

// errNotFetched is a document that never arrived, as none does on a server without internet access.
var errNotFetched = errors.New("could not be fetched")

// These refuse a document before anything is sent, so they say nothing of the network.
var (
	errNotPublic       = fmt.Errorf("%w: it is not at a public address", errNotFetched)
	errDocumentAddress = errors.New("its address must be an https URL with a path")
)

const withoutDocuments = "If this server has no internet access, its operator can start Behalf with " +
	"--no-client-documents. Then sign in from the client again, so that it registers itself"

// notFetched names the kind of cause and no more, since the error may hold an address of the server's own network.
func notFetched(err error) error {
	_, unknownName := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, netguard.ErrPrivate) || errors.Is(err, netguard.ErrForbidden):
		return errNotPublic
	case errors.Is(err, netguard.ErrUnresolved) || unknownName:
		return fmt.Errorf("%w: its host's name cannot be looked up here", errNotFetched)
	case untrusted:
		return fmt.Errorf("%w: its host's certificate is not trusted here", errNotFetched)
	}
	return fmt.Errorf("%w: its host cannot be reached from here", errNotFetched)
}

func fetchDocument(ctx context.Context, transport http.RoundTripper, id string) (*Client, error) {
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil || checkRedirect(id) != nil || strings.Trim(request.URL.Path, "/") == "" || strings.Contains(request.URL.Path+"/", "./") {
		return nil, errDocumentAddress
	}
	request.Header.Set("Accept", "application/json")
	response, err := transport.RoundTrip(request) // which follows no redirect
	if err != nil {
		return nil, notFetched(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its server answered %d", response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxDocument))
	if err != nil {
		return nil, notFetched(err)
	}
	var m Metadata
	switch err := json.Unmarshal(document, &m); {
	case err != nil:
		return nil, fmt.Errorf("it is not JSON of at most %s", models.ByteSize(maxDocument))
	case m.ID != id:
		return nil, errors.New("its client_id is not its own address")
	case cmp.Or(m.AuthMethod, "none") != "none" && !slices.Contains(m.AuthMethods, "none"):
		return nil, errors.New(`it does not offer the authentication method "none"`)
	}
	client, err := m.client(ByDocument)
	if err == nil {
		client.ID = id
	}
	return client, err
}
