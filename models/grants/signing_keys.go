package grants

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"slices"
	"strconv"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const signingAlgorithm = jose.ES256

type signingKeyRow struct {
	bun.BaseModel `bun:"table:signing_keys"`

	ID        string `bun:",pk"`
	Sealed    []byte
	CreatedAt time.Time
}

func (r *signingKeyRow) place() string { return "signing key " + r.ID }

// signingKeys signs with the newest key and verifies with any.
type signingKeys struct {
	signer jose.Signer
	public jose.JSONWebKeySet
	ids    []string
}

func loadSigningKeys(ctx context.Context, db *models.DB, key *secrets.Key) (*signingKeys, error) {
	var rows []signingKeyRow
	if err := db.NewSelect().Model(&rows).Order("created_at").Scan(ctx); err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		// The first key has a fixed id, so that processes that start together agree on one.
		if err := db.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return addKey(ctx, tx, key, "1") }); err != nil {
			return nil, err
		}
		return loadSigningKeys(ctx, db, key)
	}
	keys := new(signingKeys)
	for _, row := range rows {
		raw, err := key.Open(row.Sealed, row.place())
		if err != nil {
			return nil, err
		}
		private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
		if err != nil {
			return nil, err
		}
		jwk := jose.JSONWebKey{Key: private, KeyID: row.ID, Algorithm: string(signingAlgorithm), Use: "sig"}
		keys.public.Keys, keys.ids = append(keys.public.Keys, jwk.Public()), append(keys.ids, row.ID)
		keys.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: signingAlgorithm, Key: jwk}, new(jose.SignerOptions).WithType(tokenType))
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func addKey(ctx context.Context, tx bun.Tx, key *secrets.Key, id string) error {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	raw, err := private.Bytes()
	if err != nil {
		return err
	}
	row := signingKeyRow{ID: id}
	_, err = tx.ExecContext(ctx, "INSERT INTO signing_keys (id, sealed, created_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
		row.ID, key.Seal(raw, row.place()), models.Now())
	return err
}

// Rotate signs with a new key from now on. With retire, the tokens of earlier keys stop working.
func (t *Tokens) Rotate(ctx context.Context, retire bool) error {
	workspaces, err := models.ListWorkspaces(ctx, t.db)
	if err != nil {
		return err
	}
	err = t.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, "DELETE FROM signing_keys WHERE ?", retire); err != nil {
			return err
		}
		return addKey(ctx, tx, t.key, models.NewID("k"))
	})
	for i := 0; err == nil && i < len(workspaces); i++ {
		err = t.db.Change(ctx, workspaces[i].ID, models.Operator(models.SurfaceCLI), func(c *models.Change) error {
			return c.Note(ctx, "token.rotate_key", c.Workspace.Name, nil, models.Fields{"earlier keys retired": strconv.FormatBool(retire)})
		})
	}
	return cmp.Or(err, t.Reload(ctx))
}

// Reload notices a rotation by another process.
func (t *Tokens) Reload(ctx context.Context) error {
	var ids []string
	if err := t.db.NewRaw("SELECT id FROM signing_keys ORDER BY created_at").Scan(ctx, &ids); err != nil || slices.Equal(ids, t.keys.Load().ids) {
		return err
	}
	keys, err := loadSigningKeys(ctx, t.db, t.key)
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.keys.Store(keys)
		clear(t.verified)
	}
	return err
}

// PublicKeys is the key set that verifies tokens.
func (t *Tokens) PublicKeys() jose.JSONWebKeySet { return t.keys.Load().public }
