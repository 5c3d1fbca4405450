package models

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// Operations picks from an OpenAPI document.
type Operations struct {
	Tags   []string `json:"tags,omitempty" yaml:"tags,omitempty,flow"`
	Search string   `json:"search,omitempty" yaml:"search,omitempty"`
	// Block names parameters that no tool offers or sends.
	Block []string `json:"block,omitempty" yaml:"block,omitempty,flow"`
}

// Environment says how much is at stake behind a connection.
type Environment string

// The environments.
const (
	Development Environment = "development"
	Staging     Environment = "staging"
	Production  Environment = "production"
)

// Environments lists them from least to most at stake.
var Environments = []Environment{Development, Staging, Production}

// Recording is how much of a connection's calls the trail keeps.
type Recording string

// The levels of recording.
const (
	RecordEverything Recording = "everything"
	RecordArguments  Recording = "arguments" // but no results
	RecordMetadata   Recording = "metadata"  // neither arguments nor results
)

// Connection is a system behind the gateway.
type Connection struct {
	bun.BaseModel `bun:"table:connections"`

	ID          string `bun:",pk"`
	WorkspaceID string
	Name        string
	Kind        Kind
	Environment Environment
	Prefix      string
	// URL, Command and Spec have Masked in place of each credential. A database's URL lacks its account.
	URL         string   `bun:"url"`
	Command     []string `bun:",notnull"`
	EnvNames    []string `bun:",notnull"`
	HeaderNames []string `bun:",notnull"`
	Masking     Masking
	// ByOperator is true if the operator set the URL, command or DSN, which may then be private. The other
	// addresses each have a standing of their own.
	ByOperator         bool
	SpecByOperator     bool
	IssuerByOperator   bool
	TokenURLByOperator bool   `bun:"token_url_by_operator"`
	CA                 string `bun:"ca"` // certificates, as PEM, that are trusted besides the system's
	Identity           Identity
	MaxCalls           int  // at once, on each replica
	ReadOnly           bool // a database's
	Sharing            Sharing
	// Paths and Unconfined are a local server's, AllowSuperuser a database's. Only the operator sets them.
	Paths          Paths
	Unconfined     bool
	AllowSuperuser bool
	// Spec is the URL of an OpenAPI document, or the name of the file that is stored with this digest.
	Spec, SpecDigest string
	Operations       Operations
	// SealedSecrets holds the values of EnvNames and HeaderNames, and the addresses that have a credential.
	// SealedMasks recognises the secrets among them in text, without revealing them.
	SealedSecrets []byte
	SealedMasks   []byte
	Revision      int64 // advances when the address or a secret changes
	AcceptTools   bool  // accept what the first contact offers
	Disabled      bool
	Untrusted     bool // strangers may have written what its tools return
	Record        Recording
	Redact        Redaction `bun:",notnull"` // hidden from agents in what any of its tools returns
	Pause         Pause
	Requests      RequestTerms
	DiscoveredAt  time.Time `bun:",nullzero"` // zero until the first contact at this address
	CreatedAt     time.Time
}

// Address is the connection's URL or command line, for display.
func (c *Connection) Address() string {
	if c.URL != "" {
		return c.URL
	}
	return JoinCommand(c.Command)
}

// FetchesSpec reports whether the connection's OpenAPI document is at a URL.
func (c *Connection) FetchesSpec() bool { return c.Spec != "" && c.SpecDigest == "" }

// SharesOrigin reports whether an address has the scheme, host and port of the connection's URL.
func (c *Connection) SharesOrigin(address string) bool {
	own, err := url.Parse(c.URL)
	other, otherErr := url.Parse(address)
	return err == nil && otherErr == nil && own.Scheme == other.Scheme && own.Host == other.Host
}

// IsSQLite reports whether the connection is to a SQLite file.
func (c *Connection) IsSQLite() bool {
	return c.Kind.Traits().IsDatabase && strings.HasPrefix(c.URL, "sqlite:")
}

// AccountPath is the page on which a member connects their own account.
func (c *Connection) AccountPath() string { return "/accounts/" + c.Name }

// StoredDocument returns the OpenAPI document that came as a file.
func (c *Connection) StoredDocument(ctx context.Context, q Querier) (body []byte, err error) {
	err = q.QueryRowContext(ctx, "SELECT body FROM connection_documents WHERE connection_id = ?", c.ID).Scan(&body)
	return body, err
}

// ListConnections returns the workspace's connections, by name.
func ListConnections(ctx context.Context, q Querier, workspaceID string) ([]*Connection, error) {
	var connections []*Connection
	err := q.NewSelect().Model(&connections).Where("workspace_id = ?", workspaceID).Order("name").Scan(ctx)
	return connections, err
}

// FindConnection returns the connection with this name.
func FindConnection(ctx context.Context, q Querier, workspaceID, name string) (*Connection, error) {
	connection := new(Connection)
	err := q.NewSelect().Model(connection).Where("workspace_id = ? AND name = ?", workspaceID, Storable(name)).Scan(ctx)
	return connection, OrNotFound(err, "there is no connection named %q", Clip(name, 60))
}

// EnabledConnections returns the enabled connections of every workspace, for the server's upkeep.
func EnabledConnections(ctx context.Context, q Querier) ([]*Connection, error) {
	var connections []*Connection
	err := q.NewSelect().Model(&connections).Where("NOT disabled").Scan(ctx)
	return connections, err
}

// Health is what was last seen of a connection.
type Health struct {
	bun.BaseModel `bun:"table:connection_health"`

	ConnectionID string `bun:",pk"`
	Healthy      bool
	CheckedAt    time.Time
	LastError    string
	LastErrorAt  time.Time `bun:",nullzero"`
	Account      string    // that a database says is in use
}

// ListHealth returns the health of the workspace's connections by id. One never contacted is absent.
func ListHealth(ctx context.Context, q Querier, workspaceID string) (map[string]*Health, error) {
	var rows []*Health
	err := q.NewSelect().Model(&rows).Where("connection_id IN (SELECT id FROM connections WHERE workspace_id = ?)", workspaceID).Scan(ctx)
	byID := make(map[string]*Health, len(rows))
	for _, row := range rows {
		byID[row.ConnectionID] = row
	}
	return byID, err
}

// SaveHealth records a contact with a connection; an empty failure means success.
// The last error stays on record after a recovery. If the connection was not failing
// before, onFailing runs in the same transaction, on only one of the replicas that saw it.
func (db *DB) SaveHealth(ctx context.Context, connectionID, failure string, onFailing func(context.Context, Querier, *Connection) error) error {
	update := "healthy = excluded.healthy, checked_at = excluded.checked_at"
	var failedAt bun.NullTime
	if failure != "" {
		update += ", last_error = excluded.last_error, last_error_at = excluded.last_error_at"
		failedAt.Time = Now()
	}
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		save := func(condition string) (int64, error) {
			return RowsChanged(tx.ExecContext(ctx, `INSERT INTO connection_health (connection_id, healthy, checked_at, last_error, last_error_at)
				SELECT id, ?, ?, ?, ? FROM connections WHERE id = ? ON CONFLICT (connection_id) DO UPDATE SET `+update+condition,
				failure == "", Now(), Clip(Storable(failure), 2000), failedAt, connectionID))
		}
		wasNotFailing, err := save(" WHERE connection_health.healthy")
		if err == nil && wasNotFailing == 0 {
			_, err = save("")
		}
		if err != nil || wasNotFailing == 0 || failure == "" {
			return err
		}
		connection := &Connection{ID: connectionID}
		if err := tx.NewSelect().Model(connection).WherePK().Scan(ctx); err != nil {
			return err
		}
		return onFailing(ctx, tx, connection)
	})
}

// SaveAccount records which account a connection's database says is in use.
func (db *DB) SaveAccount(ctx context.Context, connectionID, account string) error {
	_, err := db.WriteOne(ctx, "UPDATE connection_health SET account = ? WHERE connection_id = ?", Clip(Storable(account), 200), connectionID)
	return err
}

// CountByHealth counts every workspace's enabled connections as healthy, failing or, if never contacted, unknown.
func CountByHealth(ctx context.Context, q Querier) (map[string]int64, error) {
	var all, contacted, healthy int64
	err := q.NewRaw(`SELECT COUNT(*), COUNT(h.healthy), COUNT(CASE WHEN h.healthy THEN 1 END)
		FROM connections c LEFT JOIN connection_health h ON h.connection_id = c.id WHERE NOT c.disabled`).Scan(ctx, &all, &contacted, &healthy)
	if err != nil {
		return nil, err
	}
	return map[string]int64{"healthy": healthy, "failing": contacted - healthy, "unknown": all - contacted}, nil
}
