// Package grants is the OAuth authorization server, and issues and verifies access tokens. A token is a signed JWT that
// names a grant. It proves who is calling; whether the grant is still live is gate 1's question.
package grants

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	tokenType        = "at+jwt"
	maxTokenLength   = 4096
	maxVerifiedCache = 20_000
)

// The reasons for which a token is not accepted.
var (
	ErrNotOurs       = errors.New("the token is not a JWT that this gateway signed")
	ErrWrongAudience = errors.New("the token was issued for another address than this one")
)

// Session is what a verified token says.
type Session struct {
	ID          string // "mcp:" and the first 32 hex digits of the token's SHA-256
	WorkspaceID string
	UserID      string
	GrantID     string
	ExpiresAt   time.Time
	site        string // that a reader's token is for
}

type claims struct {
	jwt.Claims
	WorkspaceID string `json:"org_id"`
	GrantID     string `json:"grant_id"`
	Client      string `json:"client_id"`
	Site        string `json:"site,omitempty"`
}

// Tokens signs and verifies the tokens for one gateway's /mcp.
type Tokens struct {
	db      *models.DB
	key     *secrets.Key
	keys    atomic.Pointer[signingKeys]
	address Address
	// installation names this gateway's /mcp whatever its address. Tokens carry it until the
	// operator sets a public URL, so they work before the first start and on another port.
	installation string

	mu       sync.RWMutex
	verified map[[sha256.Size]byte]Session
}

// Open loads the signing keys, making the first one if need be.
func Open(ctx context.Context, db *models.DB, key *secrets.Key, address Address) (*Tokens, error) {
	keys, err := loadSigningKeys(ctx, db, key)
	if err != nil {
		return nil, err
	}
	installation, err := models.SettingInstallation.GetOrSet(ctx, db, models.NewID("i"))
	t := &Tokens{db: db, key: key, address: address, installation: "urn:behalf:" + installation + ":mcp", verified: map[[sha256.Size]byte]Session{}}
	t.keys.Store(keys)
	return t, err
}

// Resource is the URL that tokens are bound to.
func (t *Tokens) Resource() string { return t.address.URL + "/mcp" }

// audiences are the names of the members' resource or, given a site, of its Docs MCP. The first is its URL.
func (t *Tokens) audiences(site string) jwt.Audience {
	if site != "" {
		return jwt.Audience{t.address.URL + models.SitePath(site) + "/mcp"}
	}
	return jwt.Audience{t.Resource(), t.installation}
}

// Terms is what a member, or the operator, chooses for a new grant.
type Terms struct {
	Lifetime time.Duration
	// Listing is models.ListAll unless it is set.
	Listing models.ToolListing
}

// Issue creates a grant for a member's client and returns a token that lasts as long as the grant.
// Only the member, or the operator's command line, may do so: no admin can become another user.
func (t *Tokens) Issue(ctx context.Context, c *models.Change, user *models.User, client string, terms Terms) (string, error) {
	if c.Actor.Surface != models.SurfaceCLI && (c.Actor.UserID != user.ID || c.Actor.IsAgent()) {
		return "", models.Forbidden("you can only create tokens for yourself")
	}
	client, err := models.CleanText("client", client, 80)
	if err != nil {
		return "", err
	}
	if client == "" {
		return "", models.Invalid("client", "name the client, so that its calls can be told apart in the trail")
	}
	if terms.Lifetime <= 0 {
		return "", models.Invalid("lifetime", "a token must last for some time")
	}
	grant := &models.Grant{
		ID: models.NewID("g"), WorkspaceID: c.Workspace.ID, UserID: user.ID, Client: client,
		Scope: models.Everything(), Listing: terms.Listing, CreatedAt: c.Now, ExpiresAt: c.Now.Add(terms.Lifetime),
	}
	if c.Actor.Surface != models.SurfaceCLI {
		grant.ClientID = models.TokenClient
	}
	if err := createGrant(ctx, c, grant, user.Email); err != nil {
		return "", err
	}
	return t.Sign(grant, terms.Lifetime)
}

// IssueToken is Issue for a member, whose token lasts no longer than their consent to a client would.
func (s *Server) IssueToken(
	ctx context.Context, c *models.Change, user *models.User, client string, terms Terms,
) (string, error) {
	terms.Lifetime = min(terms.Lifetime, s.MaxAge)
	return s.Tokens.Issue(ctx, c, user, client, terms)
}

func createGrant(ctx context.Context, c *models.Change, grant *models.Grant, email string) error {
	grant.Listing = cmp.Or(grant.Listing, models.ListAll)
	if err := grant.Listing.Check(); err != nil {
		return err
	}
	listings, err := models.ListListings(ctx, c, c.Workspace.ID)
	if barred := listings.Bars(c.Workspace, grant.ClientID, grant.Client); err != nil || barred != "" {
		return cmp.Or(err, models.Forbidden("%s", barred))
	}
	if _, err := c.NewInsert().Model(grant).Exec(ctx); err != nil {
		return err
	}
	return c.Note(ctx, "grant.create", email, nil, models.Fields{
		"client": grant.Client, "client id": grant.ClientID, "grant": grant.ID, "expires": grant.ExpiresAt.Format(time.RFC3339), "narrowed": strconv.FormatBool(!grant.Scope.All),
		"listing": string(grant.Listing),
	})
}

// Sign makes a new token, and so a new session, under a grant. It does not outlast the grant.
func (t *Tokens) Sign(grant *models.Grant, lifetime time.Duration) (string, error) {
	now := time.Now()
	audience := t.audiences(grant.Site)
	if t.address.Public {
		audience = audience[:1]
	}
	return jwt.Signed(t.keys.Load().signer).Claims(claims{
		Claims: jwt.Claims{
			Issuer: t.address.URL, Subject: grant.UserID, Audience: audience, ID: rand.Text(),
			IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(min(lifetime, grant.ExpiresAt.Sub(now)))),
		},
		WorkspaceID: grant.WorkspaceID, GrantID: grant.ID, Client: cmp.Or(grant.ClientID, grant.Client), Site: grant.Site,
	}).Serialize()
}

// Verify checks a member's token: its signature, type and audience. It leaves expiry to the caller,
// so that a call with an expired token is still recorded under its user.
func (t *Tokens) Verify(token string) (Session, error) { return t.VerifyFor("", token) }

// VerifyFor is Verify for a reader's token to the site with this name.
func (t *Tokens) VerifyFor(site, token string) (Session, error) {
	session, err := t.verify(token)
	if err == nil && session.site != site {
		return Session{}, ErrWrongAudience
	}
	return session, err
}

func (t *Tokens) verify(token string) (Session, error) {
	if len(token) > maxTokenLength {
		return Session{}, ErrNotOurs
	}
	digest := sha256.Sum256([]byte(token))
	t.mu.RLock()
	session, known := t.verified[digest]
	t.mu.RUnlock()
	if known {
		return session, nil
	}
	return t.verifyAnew(token, digest)
}

func (t *Tokens) verifyAnew(token string, digest [sha256.Size]byte) (Session, error) {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{signingAlgorithm})
	if err != nil || parsed.Headers[0].ExtraHeaders[jose.HeaderType] != tokenType {
		return Session{}, ErrNotOurs
	}
	if !slices.Contains(t.keys.Load().ids, parsed.Headers[0].KeyID) {
		_ = t.Reload(context.Background()) // it may be of a key that is a moment old; if this fails, so does the token
	}
	var said claims
	keys := t.keys.Load()
	if err := parsed.Claims(keys.public, &said); err != nil {
		return Session{}, ErrNotOurs
	}
	if !slices.ContainsFunc(t.audiences(said.Site), said.Audience.Contains) {
		return Session{}, ErrWrongAudience
	}
	session := Session{
		ID: "mcp:" + hex.EncodeToString(digest[:16]), WorkspaceID: said.WorkspaceID, UserID: said.Subject,
		GrantID: said.GrantID, ExpiresAt: said.Expiry.Time(), site: said.Site,
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.verified) >= maxVerifiedCache {
		clear(t.verified)
	}
	if keys == t.keys.Load() {
		t.verified[digest] = session
	}
	return session, nil
}
