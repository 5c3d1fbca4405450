package fleet

import (
	"cmp"
	"context"
	"errors"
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

// access is a target, with the account or token that was opened for it, if any.
type access struct {
	connector.Target
	account *personal.Opened
	token   *personal.LiveToken
	// isRenewed is true if the token was issued after the system had refused the one before.
	isRenewed bool
}

// open decrypts the connection's secrets, and adds the member's identity. The member is nil for a listing as nobody.
func (f *Fleet) open(ctx context.Context, snap *snapshot.Snapshot, connection *policy.Connection, user *models.User) (access, error) {
	target, err := f.targetFor(snap, connection, user)
	if err != nil {
		return access{}, err
	}
	a := access{Target: target}
	switch identity := connection.Identity; {
	case identity.IsDefault() || user == nil && !identity.IsShared():
	case user == nil:
		err = f.addSharedToListing(ctx, &a, connection)
	case identity.Mode == models.IdentityHeader:
		value, problem := identity.Assert(user)
		if problem != "" {
			return access{}, models.Conflict("the address %s %s", user.Email, problem)
		}
		a.Headers = with(a.Headers, identity.Header, value)
	default:
		err = f.addAccount(ctx, &a, connection.AccountFor(user.ID))
	}
	return a, err
}

// targetFor has the connection's own secrets, and no account.
func (f *Fleet) targetFor(snap *snapshot.Snapshot, connection *policy.Connection, user *models.User) (connector.Target, error) {
	credentials, err := registry.OpenCredentials(f.config.Key, connection.Connection)
	if err != nil {
		return connector.Target{}, err
	}
	target := connector.Target{
		Connection: registry.WithRealAddresses(connection.Connection, credentials), Credentials: credentials,
		Owner: ownerOf(connection, user), Masker: snap.Maskers[connection.ID], AllowPrivate: f.config.AllowPrivate,
	}
	if len(target.Command) > 0 {
		target.Masker = target.Masker.With(sandbox.ProxyMasker())
	}
	return target, nil
}

// addAccount adds a stored account, which may be missing, or the token that Behalf has as a client.
func (f *Fleet) addAccount(ctx context.Context, a *access, stored *models.PersonalCredential) (err error) {
	var opened personal.Opened
	switch {
	case a.Identity.Mode == models.IdentityClient:
		opened, err = f.config.Personal.OpenClient(ctx, a.Connection)
	case stored == nil:
		err = personal.ErrNotConnected
	default:
		opened, err = f.config.Personal.Open(ctx, a.Connection, stored.ID)
	}
	switch {
	case err != nil:
	case a.Identity.UsesOAuth():
		f.useToken(a, opened)
	default:
		a.use(opened)
	}
	return err
}

// addSharedToListing fails with a Conflict for the connection's managers.
func (f *Fleet) addSharedToListing(ctx context.Context, a *access, connection *policy.Connection) error {
	stored := connection.AccountFor("")
	err := f.addAccount(ctx, a, stored)
	switch isMissing := errors.Is(err, personal.ErrNotConnected); {
	case isMissing && stored == nil && connection.Spec != "":
		return nil // a document may be had without an account
	case isMissing && stored == nil:
		workspace, err := models.GetWorkspace(ctx, f.config.DB, connection.WorkspaceID)
		if err != nil {
			return err
		}
		page := f.config.Personal.BaseURL + models.PathIn(workspace.Name, connection.AccountPath())
		return models.Conflict("its tools are listed once an admin has signed in to its shared account, at %s", page)
	case err != nil:
		return models.Conflict("%s", detailOf(a.Target, f.openFailure(ctx, a.Connection, err)))
	}
	return nil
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
