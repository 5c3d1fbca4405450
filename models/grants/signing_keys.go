package grants

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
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
}

func loadSigningKeys(ctx context.Context, db *models.DB, key *secrets.Key) (*signingKeys, error) {
	var rows []signingKeyRow
	if err := db.NewSelect().Model(&rows).Order("created_at").Scan(ctx); err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		if err := createFirstKey(ctx, db, key); err != nil {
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
		keys.public.Keys = append(keys.public.Keys, jwk.Public())
		keys.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: signingAlgorithm, Key: jwk}, new(jose.SignerOptions).WithType(tokenType))
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// createFirstKey uses a fixed id, so that processes that start together agree on one key.
func createFirstKey(ctx context.Context, db *models.DB, key *secrets.Key) error {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	raw, err := private.Bytes()
	if err != nil {
		return err
	}
	row := signingKeyRow{ID: "1"}
	_, err = db.WriteOne(ctx, "INSERT INTO signing_keys (id, sealed, created_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
		row.ID, key.Seal(raw, row.place()), models.Now())
	return err
}
