package models

import (
	"context"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// IdentityMode says as whom a connection's system is called.
type IdentityMode string

// The modes.
const (
	IdentityShared IdentityMode = "shared"
	IdentitySecret IdentityMode = "user_secret" // each member's own secret or DSN
	IdentityOAuth  IdentityMode = "oauth"       // each member's own account at a provider
	IdentityHeader IdentityMode = "header"      // a header that the system trusts names the member

	IdentitySharedOAuth IdentityMode = "shared_oauth"       // one account at a provider, for all members
	IdentityClient      IdentityMode = "client_credentials" // a token that Behalf gets as a client of its own
)

// What a trusted header can carry.
const (
	HeaderEmail      = "email"
	HeaderEmailLocal = "email_local"
)

// NoResource is the Resource for a provider that refuses the parameter.
const NoResource = "none"

// Identity is how a connection tells its system who is calling.
type Identity struct {
	Mode IdentityMode `json:"mode,omitempty" yaml:"mode,omitempty"`
	// Header is the trusted header, or the one that carries a member's own secret. Env carries that to a process.
	Header string `json:"header,omitempty" yaml:"header,omitempty"`
	Env    string `json:"env,omitempty" yaml:"env,omitempty"`
	Value  string `json:"value,omitempty" yaml:"value,omitempty"`
	Domain string `json:"domain,omitempty" yaml:"domain,omitempty"`

	// What OAuth is not told here, it discovers and registers.
	Issuer       string   `json:"issuer,omitempty" yaml:"issuer,omitempty"`
	AuthorizeURL string   `json:"authorize_url,omitempty" yaml:"authorize_url,omitempty"`
	TokenURL     string   `json:"token_url,omitempty" yaml:"token_url,omitempty"`
	ClientID     string   `json:"client_id,omitempty" yaml:"client_id,omitempty"`
	Scopes       []string `json:"scopes,omitempty" yaml:"scopes,omitempty,flow"`
	// Resource is what a token is asked for, or NoResource.
	Resource string `json:"resource,omitempty" yaml:"resource,omitempty"`
	// ClientSecret is only ever passed through: it is stored with the connection's secrets.
	ClientSecret string `json:"-" yaml:"client_secret,omitempty"`

	// ListAs is the address of the member as whom the tools are listed.
	ListAs string `json:"list_as,omitempty" yaml:"list_as,omitempty"`
}

// IsPersonal reports whether each member must connect an account of their own.
func (i Identity) IsPersonal() bool { return i.Mode == IdentitySecret || i.Mode == IdentityOAuth }

// IsShared reports whether the system sees every member as the same caller.
func (i Identity) IsShared() bool { return !i.IsPersonal() && i.Mode != IdentityHeader }

// IsDefault reports whether the system gets only the connection's own headers, variables or DSN.
func (i Identity) IsDefault() bool { return i.Mode == "" || i.Mode == IdentityShared }

// SignsIn reports whether a person signs in at an OAuth provider.
func (i Identity) SignsIn() bool { return i.Mode == IdentityOAuth || i.Mode == IdentitySharedOAuth }

// UsesOAuth reports whether the system gets a token from an OAuth provider.
func (i Identity) UsesOAuth() bool { return i.SignsIn() || i.Mode == IdentityClient }

// Assert returns what the trusted header says of a user, or else why it can say nothing.
func (i Identity) Assert(user *User) (value, problem string) {
	at := strings.LastIndexByte(user.Email, '@')
	switch {
	case !user.Verified:
		return "", "is not verified"
	case i.Domain != "" && user.Email[at+1:] != i.Domain:
		return "", "is not at " + i.Domain
	case i.Value == HeaderEmailLocal:
		return user.Email[:at], ""
	}
	return user.Email, ""
}

// PersonalCredential is one member's own secret or OAuth account for one connection.
// A shared OAuth account is stored under the member who signed in.
type PersonalCredential struct {
	bun.BaseModel `bun:"table:personal_credentials"`

	ID           string `bun:",pk"` // new each time that they connect
	WorkspaceID  string
	ConnectionID string
	UserID       string
	Sealed       []byte
	SealedMasks  []byte
	CreatedAt    time.Time
	// RefreshingUntil is one process's lease on its refresh token, which may work only once.
	RefreshingUntil time.Time `bun:",nullzero"`
	// AcceptedAt is when the system first took the credential, and RejectedAt when it turned it down.
	AcceptedAt time.Time `bun:",nullzero"`
	RejectedAt time.Time `bun:",nullzero"`
}

// IsUsable reports whether there is a credential that its system has not rejected.
func (p *PersonalCredential) IsUsable() bool { return p != nil && p.RejectedAt.IsZero() }

// ListPersonalCredentials returns who has connected what in the workspace, without the secrets.
func ListPersonalCredentials(ctx context.Context, q Querier, workspaceID string) (rows []*PersonalCredential, err error) {
	err = q.NewSelect().Model(&rows).ExcludeColumn("sealed").Where("workspace_id = ?", workspaceID).Scan(ctx)
	return rows, err
}
