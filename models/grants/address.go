package grants

import (
	"cmp"
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// DefaultListen is where the server listens unless told otherwise.
const DefaultListen = "127.0.0.1:8080"

// Address is where the gateway is reached.
type Address struct {
	URL string
	// Public is true if the operator chose URL. Otherwise it only follows the listening port.
	Public bool
}

// Remember stores the server's address, for the commands that issue tokens.
func (a Address) Remember(ctx context.Context, db *models.DB) error {
	if a.Public {
		return models.SettingPublicURL.Set(ctx, db, a.URL)
	}
	if err := models.SettingPublicURL.Set(ctx, db, ""); err != nil {
		return err
	}
	return models.SettingListenURL.Set(ctx, db, a.URL)
}

// LastAddress is the address that a server last remembered, or the default one.
func LastAddress(ctx context.Context, q models.Querier) (Address, error) {
	if public, err := models.SettingPublicURL.Get(ctx, q); err != nil || public != "" {
		return Address{URL: public, Public: true}, err
	}
	listening, err := models.SettingListenURL.Get(ctx, q)
	return Address{URL: cmp.Or(listening, "http://"+DefaultListen)}, err
}
