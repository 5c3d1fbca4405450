package guard

import (
	"cmp"
	"context"
	"maps"
	"os"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/openapi"
	"github.com/behalf-gateway/behalf/models/guard/internal/sqldb"
	"github.com/behalf-gateway/behalf/models/guard/internal/upstream"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// reach is what a connector needs to call one connection as one member. It holds secrets.
type reach struct {
	*models.Connection
	registry.Credentials
	owner, stamp string // of a process or session that is not shared
	ownDSN       string
	masker       secrets.Masker
}

// unnamed owns the process that lists a personal connection's tools while there is no member to list them as.
const unnamed = "nobody"

// open decrypts the connection's secrets, and adds the member's identity. The member is nil for a listing as nobody.
func (g *Guard) open(ctx context.Context, connection *policy.Connection, masker secrets.Masker, user *models.User) (*reach, error) {
	credentials, err := registry.OpenCredentials(g.config.Key, connection.Connection)
	r, identity := &reach{Connection: registry.WithRealAddresses(connection.Connection, credentials), Credentials: credentials, masker: masker}, connection.Identity
	if err != nil || identity.IsShared() {
		if user != nil && connection.Sharing != models.SharingShared {
			r.owner = user.ID
		}
		return r, err
	}
	if r.owner = unnamed; user == nil {
		return r, nil
	}
	r.owner = user.ID
	if identity.Mode == models.IdentityHeader {
		value, problem := identity.Assert(user)
		if r.Headers = with(r.Headers, identity.Header, value); problem != "" {
			return r, models.Conflict("the address %s %s", user.Email, problem)
		}
		return r, nil
	}
	account := connection.Accounts[user.ID]
	if account == nil {
		return r, personal.ErrNotConnected
	}
	own, err := g.config.Personal.Open(ctx, r.Connection, account.ID)
	r.stamp, r.masker = own.ID+" "+models.Digest(own.Secret), masker.With(own.Masker)
	switch header := cmp.Or(identity.Header, "Authorization"); {
	case r.Kind == models.KindSQL:
		r.ownDSN = own.Secret
	case identity.Env != "":
		r.Env = with(r.Env, identity.Env, own.Secret)
	case header == "Authorization" && !strings.Contains(own.Secret, " "):
		r.Headers = with(r.Headers, header, "Bearer "+own.Secret)
	default:
		r.Headers = with(r.Headers, header, own.Secret)
	}
	return r, err
}

func with(values map[string]string, name, value string) map[string]string {
	values = maps.Collect(maps.All(values)) // never nil
	values[name] = value
	return values
}

func (g *Guard) addressPolicy(byOperator bool) netguard.Policy {
	return netguard.Policy{AllowPrivate: g.config.AllowPrivate, ByOperator: byOperator}
}

func (g *Guard) mcpTarget(r *reach) upstream.Target {
	return upstream.Target{
		ID: r.ID, WorkspaceID: r.WorkspaceID, Revision: r.Revision,
		Owner: r.owner, OwnCredentials: !r.Identity.IsShared(), Stamp: r.stamp, Shared: r.Sharing == models.SharingShared,
		Command: r.Command, Env: r.Env, Paths: r.Paths, Unconfined: r.Unconfined,
		URL: r.URL, Headers: r.Headers, Control: g.addressPolicy(r.ByOperator).Control,
		Mask: r.masker.Text,
	}
}

func (g *Guard) apiTarget(r *reach) openapi.Target {
	return openapi.Target{URL: r.URL, OwnAccount: r.Identity.IsPersonal(), Headers: r.Headers, Transport: g.transports[r.ByOperator], MaxResultBytes: g.config.Limits.ResultBytes}
}

func (g *Guard) database(r *reach, application string) (sqldb.Options, sqldb.Target, error) {
	limits := g.config.Limits
	database, err := g.config.Personal.Database(r.Connection, r.ownDSN)
	if err == nil && database.SQLite && isSameFile(database.Path, g.config.OwnDatabase) {
		const refusal = "the gateway's own database cannot be a connection"
		err = &upstream.Error{Message: refusal, Detail: refusal}
	}
	return sqldb.Options{MaxRows: limits.SQLRows, MaxResultBytes: limits.ResultBytes, Timeout: limits.CallTimeout},
		sqldb.Target{DSN: database, ReadOnly: r.ReadOnly, AllowSuperuser: r.AllowSuperuser, Application: application, Control: g.addressPolicy(r.ByOperator).Control}, err
}

func isSameFile(path, other string) bool {
	first, err := os.Stat(path)
	second, otherErr := os.Stat(other)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
