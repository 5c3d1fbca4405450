package passkey

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	maxKeys       = 20
	maxNameLength = 60
)

// Key is the public half of a passkey.
type Key struct {
	bun.BaseModel `bun:"table:passkeys"`

	ID           string `bun:",pk"`
	UserID       string
	Name         string
	Host         string // the relying party's id
	CredentialID string // in base64url
	PublicKey    []byte // in COSE
	Transports   string // with spaces between them
	SignCount    int64
	// Confirmed is true if the key is known to be that of the owner of the account's address.
	Confirmed bool
	CreatedAt time.Time
	UsedAt    time.Time `bun:",nullzero"`
}

// Fingerprint names a public key by the first 128 bits of its SHA-256.
func Fingerprint(publicKey []byte) string {
	sum := models.Digest(string(publicKey))
	return sum[:8] + "-" + sum[8:16] + "-" + sum[16:24] + "-" + sum[24:32]
}

// Fingerprint is that of the key's public key.
func (k *Key) Fingerprint() string { return Fingerprint(k.PublicKey) }

// SignsIn reports whether the key is trusted without a password. One from before the account changed hands is not:
// it may be that of the inviter, who had the account's link too, or of someone since unlinked from it.
func (k *Key) SignsIn(user *models.User) bool { return k.Confirmed || !user.Verified }

func (k *Key) fields() models.Fields { return models.Fields{"name": k.Name, "key": k.Fingerprint()} }

// List returns the user's keys, oldest first.
func List(ctx context.Context, q models.Querier, userID string) ([]*Key, error) {
	var keys []*Key
	err := q.NewSelect().Model(&keys).Where("user_id = ?", userID).Order("created_at", "id").Scan(ctx)
	return keys, err
}

// Get returns one of the user's keys.
func Get(ctx context.Context, q models.Querier, userID, id string) (*Key, error) {
	key := new(Key)
	err := q.NewSelect().Model(key).Where("user_id = ? AND id = ?", userID, models.Storable(id)).Scan(ctx)
	return key, models.OrNotFound(err, "you have no such passkey")
}

// Count returns how many keys the user has.
func Count(ctx context.Context, q models.Querier, userID string) (int, error) {
	count, err := q.NewSelect().Model((*Key)(nil)).Where("user_id = ?", userID).Count(ctx)
	return int(count), err
}

// Holders returns which of the users have a key.
func Holders(ctx context.Context, q models.Querier, userIDs []string) (map[string]bool, error) {
	holders := map[string]bool{}
	if len(userIDs) == 0 {
		return holders, nil
	}
	var found []string
	err := q.NewRaw("SELECT DISTINCT user_id FROM passkeys WHERE user_id IN (?)", bun.List(userIDs)).Scan(ctx, &found)
	for _, userID := range found {
		holders[userID] = true
	}
	return holders, err
}

// CleanName vets what a key is to be called.
func CleanName(name string) (string, error) {
	name, err := models.CleanText("name", name, maxNameLength)
	if err != nil {
		return "", err
	}
	if models.OneLine(name) != name {
		return "", models.Invalid("name", "the name holds a line break or an invisible character")
	}
	return cmp.Or(name, "Passkey"), nil
}

// descriptors tells a browser which of the keys are this site's.
func (s *Site) descriptors(keys []*Key) (descriptors []protocol.CredentialDescriptor) {
	for _, key := range keys {
		if !s.Accepts(key) {
			continue
		}
		descriptor := protocol.CredentialDescriptor{Type: protocol.PublicKeyCredentialType}
		descriptor.CredentialID, _ = base64.RawURLEncoding.DecodeString(key.CredentialID) // it was encoded here
		for transport := range strings.FieldsSeq(key.Transports) {
			descriptor.Transport = append(descriptor.Transport, protocol.AuthenticatorTransport(transport))
		}
		descriptors = append(descriptors, descriptor)
	}
	return descriptors
}
