// Package forms stores what makes a browser's forms dependable: which were sent and how they were answered,
// and those that came after their session had ended. All content is encrypted with a secret that only the
// browser has, so neither the database nor the server's key gives a token or a typed password away.
package forms

import (
	"context"
	"errors"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Secret names one row and opens its content. It is never stored.
type Secret string

func (s Secret) id() string { return models.Digest("id " + string(s)) }

func (s Secret) key() (*secrets.Key, error) { return secrets.NewKey(models.Digest("key " + string(s))) }

func (s Secret) seal(plain []byte) ([]byte, error) {
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	return key.Seal(plain, "a form"), nil
}

func (s Secret) open(sealed []byte) ([]byte, error) {
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	return key.Open(sealed, "a form")
}

// Sweep removes what is past its time.
func Sweep(ctx context.Context, db *models.DB) error {
	return errors.Join(sweepSubmissions(ctx, db), sweepUnsent(ctx, db))
}
