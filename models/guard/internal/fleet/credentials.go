package fleet

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
)

// access is a target, with the member's own account if it was opened for it.
type access struct {
	connector.Target
	account *personal.Opened
}

// open decrypts the connection's secrets, and adds the member's identity. The member is nil for a listing as nobody.
func (f *Fleet) open(ctx context.Context, snap *snapshot.Snapshot, connection *policy.Connection, user *models.User) (access, error) {
	credentials, err := registry.OpenCredentials(f.config.Key, connection.Connection)
	if err != nil {
		return access{}, err
	}
	a := access{Target: connector.Target{
		Connection: registry.WithRealAddresses(connection.Connection, credentials), Credentials: credentials,
		Owner: ownerOf(connection, user), Masker: snap.Maskers[connection.ID], AllowPrivate: f.config.AllowPrivate,
	}}
	if len(a.Command) > 0 {
		a.Masker = a.Masker.With(sandbox.ProxyMasker())
	}
	identity := connection.Identity
	switch {
	case identity.IsShared() || user == nil:
		return a, nil
	case identity.Mode == models.IdentityHeader:
		value, problem := identity.Assert(user)
		if problem != "" {
			return access{}, models.Conflict("the address %s %s", user.Email, problem)
		}
		a.Headers = with(a.Headers, identity.Header, value)
		return a, nil
	case connection.Accounts[user.ID] == nil:
		return access{}, personal.ErrNotConnected
	}
	own, err := f.config.Personal.Open(ctx, a.Connection, connection.Accounts[user.ID].ID)
	if err != nil {
		return access{}, err
	}
	a.use(own)
	return a, nil
}

func ownerOf(connection *policy.Connection, user *models.User) string {
	switch shared := connection.Identity.IsShared(); {
	case shared && (user == nil || connection.Sharing == models.SharingShared):
		return ""
	case user == nil:
		return connector.Nobody
	}
	return user.ID
}

// use puts a member's own secret where the connection says that it goes.
func (a *access) use(own personal.Opened) {
	a.account = &own
	a.OwnSecret, a.Stamp, a.Masker = own.Secret, own.ID+" "+models.Digest(own.Secret), a.Masker.With(own.Masker)
	switch header := cmp.Or(a.Identity.Header, "Authorization"); {
	case a.Identity.Env != "":
		a.Env = with(a.Env, a.Identity.Env, own.Secret)
	case header == "Authorization" && !strings.Contains(own.Secret, " "):
		a.Headers = with(a.Headers, header, "Bearer "+own.Secret)
	default:
		a.Headers = with(a.Headers, header, own.Secret)
	}
}

func with(values map[string]string, name, value string) map[string]string {
	values = maps.Collect(maps.All(values)) // never nil
	values[name] = value
	return values
}
