package personal

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// clientTokens holds the tokens of the identity client_credentials. They are stored nowhere: each replica has its own.
type clientTokens struct {
	latest   sync.Map // connection id → *clientToken
	fetching singleflight.Group
	serial   atomic.Int64
}

type clientToken struct {
	credential
	id    string // of the connection's revision
	masks secrets.Masker
}

// OpenClient returns the token that Behalf has as a client of the connection's provider, asking for one if that is due.
func (k *Keeper) OpenClient(ctx context.Context, connection *models.Connection) (Opened, error) {
	return k.openClient(ctx, connection, 0)
}

// openClient returns a token that is not due, and has at least this serial.
func (k *Keeper) openClient(ctx context.Context, connection *models.Connection, serial int64) (Opened, error) {
	id := fmt.Sprint(connection.ID, "@", connection.Revision)
	seen := k.clientTokens.of(connection.ID, id)
	if seen.Secret != "" && !seen.isDue() && seen.Serial >= serial {
		return seen.opened(), nil
	}
	fetched, err, _ := k.clientTokens.fetching.Do(fmt.Sprint(id, " after ", seen.Serial), func() (any, error) {
		if latest := k.clientTokens.of(connection.ID, id); latest.Serial > seen.Serial {
			return latest, nil
		}
		return k.fetchClientToken(context.WithoutCancel(ctx), connection, seen) // other calls may wait for it
	})
	if err != nil {
		return Opened{}, err
	}
	return fetched.(*clientToken).opened(), nil
}

// of returns an empty token if the connection has none at this revision.
func (t *clientTokens) of(connectionID, id string) *clientToken {
	if latest, ok := t.latest.Load(connectionID); ok && latest.(*clientToken).id == id {
		return latest.(*clientToken)
	}
	return &clientToken{id: id}
}

func (t *clientToken) opened() Opened {
	return Opened{ID: t.id, Secret: t.Secret, Serial: t.Serial, Masker: t.masks}
}

func (k *Keeper) fetchClientToken(ctx context.Context, connection *models.Connection, earlier *clientToken) (*clientToken, error) {
	// Discovered each time, since nobody signs in again to mend what has gone stale.
	c, err := k.findClient(ctx, connection, "")
	if err != nil {
		return nil, err
	}
	if earlier.Client != nil && earlier.Client.TokenURL == c.TokenURL {
		c.Style = earlier.Client.Style
	}
	grant := url.Values{"grant_type": {"client_credentials"}}
	if len(c.Scopes) > 0 {
		grant.Set("scope", strings.Join(c.Scopes, " "))
	}
	token, err := k.askForToken(ctx, connection, &c, grant)
	if err != nil {
		return nil, err
	}
	fetched := &clientToken{credential: credentialOf(token, &c), id: earlier.id}
	fetched.Serial, fetched.Earlier = k.clientTokens.serial.Add(1), earlier.Secret
	fetched.masks = fetched.masker()
	k.clientTokens.latest.Store(connection.ID, fetched)
	return fetched, nil
}
