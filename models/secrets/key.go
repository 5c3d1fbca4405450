// Package secrets encrypts what Behalf stores, hashes passwords, and finds secrets
// in text so that they can be masked.
package secrets

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

const minKeyLength = 32

// Key encrypts secrets at rest.
type Key struct{ aead cipher.AEAD }

// NewKey derives the key from the operator's secret.
func NewKey(secret string) (*Key, error) {
	secret = strings.TrimSpace(secret)
	if len(secret) < minKeyLength {
		return nil, fmt.Errorf("the secret key must be at least %d characters of random text; `openssl rand -hex 32` makes one", minKeyLength)
	}
	derived, err := hkdf.Key(sha256.New, []byte(secret), nil, "behalf secrets at rest", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Key{aead}, err
}

// ReadKeyFile returns the key kept at path.
func ReadKeyFile(path string) (*Key, error) {
	secret, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return NewKey(string(secret))
}

// CreateKeyFile writes a random key to path, unless one is there.
func CreateKeyFile(path string) error {
	// Linked into place once whole, so that a second process never reads half a key.
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	secret := make([]byte, 32)
	rand.Read(secret)
	_, err = draft.WriteString(hex.EncodeToString(secret) + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Seal encrypts plain for one place, such as a row and column. It opens nowhere else.
func (k *Key) Seal(plain []byte, place string) []byte {
	return k.aead.Seal(nil, nil, plain, []byte(place))
}

// Open decrypts what was sealed for the place.
func (k *Key) Open(sealed []byte, place string) ([]byte, error) {
	plain, err := k.aead.Open(nil, nil, sealed, []byte(place))
	if err != nil {
		return nil, fmt.Errorf("decrypt %s: %w", place, err)
	}
	return plain, nil
}

// SealText is Seal for a text column.
func (k *Key) SealText(plain, place string) string {
	return base64.StdEncoding.EncodeToString(k.Seal([]byte(plain), place))
}

// OpenText decrypts what SealText wrote.
func (k *Key) OpenText(sealed, place string) (string, error) {
	raw, err := base64.StdEncoding.DecodeString(sealed)
	if err != nil {
		return "", err
	}
	plain, err := k.Open(raw, place)
	return string(plain), err
}

// Bind ties a new database to this key, and refuses a database tied to another.
func (k *Key) Bind(ctx context.Context, db *models.DB) error {
	const place = string(models.SettingKeyCheck)
	check, err := models.SettingKeyCheck.GetOrSet(ctx, db, k.SealText("", place))
	if err != nil {
		return err
	}
	if _, err := k.OpenText(check, place); err != nil {
		return errors.New("the secret key is not the one that this database was created with")
	}
	return nil
}
