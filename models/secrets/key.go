// Package secrets encrypts what Behalf stores, hashes passwords, and finds secrets
// in text so that they can be masked.
package secrets

import (
	"bytes"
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
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

const (
	minKeyLength = 32
	// labelLength is how much of its place's SHA-256 a sealed value starts with. So Reseal need not know the place.
	labelLength = 16
)

// ErrWrongKey says that a database is tied to another key.
var ErrWrongKey = errors.New("the secret key is not this database's")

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
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return models.SyncFolder(filepath.Dir(path))
}

func labelOf(place string) []byte {
	sum := sha256.Sum256([]byte(place))
	return sum[:labelLength]
}

// Seal encrypts plain for one place, such as a row and column. It opens nowhere else.
// Store it in a column whose name starts with "sealed", or as a setting: that is where Rotate looks.
func (k *Key) Seal(plain []byte, place string) []byte { return k.seal(plain, labelOf(place)) }

func (k *Key) seal(plain, label []byte) []byte {
	return k.aead.Seal(slices.Clone(label), nil, plain, label)
}

func (k *Key) open(sealed, label []byte) ([]byte, error) {
	encrypted, labelled := bytes.CutPrefix(sealed, label)
	if !labelled {
		return nil, errors.New("it was not sealed for this place")
	}
	return k.aead.Open(nil, nil, encrypted, label)
}

// Reseal returns what this key sealed, as the next key would have sealed it for the same place.
func (k *Key) Reseal(sealed []byte, next *Key) ([]byte, error) {
	label := sealed[:min(labelLength, len(sealed))]
	plain, err := k.open(sealed, label)
	if err != nil {
		return nil, err
	}
	return next.seal(plain, label), nil
}

// Open decrypts what was sealed for the place.
func (k *Key) Open(sealed []byte, place string) ([]byte, error) {
	plain, err := k.open(sealed, labelOf(place))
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

const checkPlace = string(models.SettingKeyCheck)

// Check returns ErrWrongKey if the database is tied to another key. It writes nothing.
func (k *Key) Check(ctx context.Context, q models.Querier) error {
	check, err := models.SettingKeyCheck.Get(ctx, q)
	if err != nil || check == "" {
		return err
	}
	return k.matches(check)
}

func (k *Key) matches(check string) error {
	if _, err := k.OpenText(check, checkPlace); err != nil {
		return ErrWrongKey
	}
	return nil
}

// Bind ties a new database to this key, and refuses one tied to another. After it, db writes only while the key is still this one.
func (k *Key) Bind(ctx context.Context, db *models.DB) error {
	check, err := models.SettingKeyCheck.GetOrSet(ctx, db, k.SealText("", checkPlace))
	if err != nil {
		return err
	}
	db.PinKey(check)
	return k.matches(check)
}
