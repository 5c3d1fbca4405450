// Package personal keeps members' own credentials for connections: a secret that they
// typed, or an OAuth account that they connected, which it refreshes.
package personal

import (
	"context"
	"database/sql"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dsn"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const maxSecret = 16 << 10

// ErrNotConnected says that the member has no account here, or that its provider has ended or rejected it.
var ErrNotConnected = errors.New("the account is not connected")

// Keeper stores and opens personal credentials.
type Keeper struct {
	DB           *models.DB
	Key          *secrets.Key
	BaseURL      string
	AllowPrivate []netip.Prefix
}

// credential is what is sealed.
type credential struct {
	Secret       string    `json:"secret"` // as typed, or the access token
	RefreshToken string    `json:"refreshToken,omitempty"`
	RefreshAt    time.Time `json:"refreshAt,omitzero"`
	Client       *client   `json:"client,omitempty"`
}

func place(row *models.PersonalCredential) string {
	return "personal credential " + row.ConnectionID + " " + row.UserID
}

func masksPlace(row *models.PersonalCredential) string { return "masks of " + place(row) }

func (k *Keeper) seal(row *models.PersonalCredential, c credential) {
	database, _ := dsn.Parse(c.Secret, true) // if it is no DSN, it has no password
	row.Sealed = k.Key.Seal(rawjson.Must(c), place(row))
	row.SealedMasks = k.Key.Seal(rawjson.Must(secrets.NewMasker(c.Secret, c.RefreshToken, database.Password)), masksPlace(row))
}

// Masker recognises a credential without decrypting it.
func (k *Keeper) Masker(row *models.PersonalCredential) (masker secrets.Masker, err error) {
	plain, err := k.Key.Open(row.SealedMasks, masksPlace(row))
	if err == nil {
		err = json.Unmarshal(plain, &masker)
	}
	return masker, err
}

// Connections returns those that call with the actor's own account, or that hold one of theirs.
func Connections(state *policy.State, actor models.Actor) []*policy.Connection {
	return slices.DeleteFunc(slices.Clone(state.Connections), func(c *policy.Connection) bool {
		return !c.Identity.IsPersonal() || c.Access.LevelOf(actor) == models.LevelNone && c.Accounts[actor.UserID] == nil
	})
}

// mayConnect holds that only a person connects, and only to what they have access to.
func mayConnect(actor models.Actor, connection *policy.Connection, mode models.IdentityMode) error {
	if actor.Surface != models.SurfaceBrowser || connection.Identity.Mode != mode || connection.Access.LevelOf(actor) == models.LevelNone {
		return models.Forbidden("you cannot connect an account to %s in this way", connection.Name)
	}
	return nil
}

// SaveSecret stores the actor's own secret, or for a database their DSN.
func (k *Keeper) SaveSecret(ctx context.Context, c *models.Change, connection *policy.Connection, secret string) error {
	if err := mayConnect(c.Actor, connection, models.IdentitySecret); err != nil {
		return err
	}
	if secret = strings.TrimSpace(secret); secret == "" || len(secret) > maxSecret || models.OneLine(secret) != secret {
		return models.Invalid("secret", "the secret must be one line of up to %s, with no invisible characters", models.ByteSize(maxSecret))
	}
	if connection.Kind.Traits().IsDatabase {
		if _, err := k.Database(connection.Connection, secret); err != nil {
			return models.Invalid("secret", "%s", err)
		}
	}
	return k.store(ctx, c, connection.Connection, credential{Secret: secret})
}

// Database is the connection's DSN, with the account of a member's own if one is given.
func (k *Keeper) Database(connection *models.Connection, own string) (dsn.DSN, error) {
	shared, err := registry.OpenCredentials(k.Key, connection)
	if err != nil {
		return dsn.DSN{}, err
	}
	database, err := dsn.Parse(shared.DSN, connection.ByOperator)
	if err != nil || own == "" {
		return database, err
	}
	return database.As(own)
}

func (k *Keeper) store(ctx context.Context, c *models.Change, connection *models.Connection, secret credential) error {
	row := &models.PersonalCredential{ID: models.NewID("p"), WorkspaceID: c.Workspace.ID, ConnectionID: connection.ID, UserID: c.Actor.UserID, CreatedAt: c.Now}
	k.seal(row, secret)
	if secret.Client != nil {
		row.AcceptedAt = c.Now // its provider has just issued it
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM personal_credentials WHERE connection_id = ? AND user_id = ?", row.ConnectionID, row.UserID); err != nil {
		return err
	}
	if _, err := c.NewInsert().Model(row).Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "account.connect", connection.Name, nil, models.Fields{"user": c.Actor.Email})
}

// Disconnect erases a credential. It may be nil.
func Disconnect(ctx context.Context, c *models.Change, connection *models.Connection, row *models.PersonalCredential) error {
	if row == nil {
		return nil
	}
	user, err := models.GetUser(ctx, c, row.UserID)
	if err != nil {
		return err
	}
	if erased, err := models.RowsChanged(c.NewDelete().Model(row).WherePK().Exec(ctx)); err != nil || erased == 0 {
		return err
	}
	return c.Record(ctx, "account.disconnect", connection.Name, models.Fields{"user": user.Email}, nil)
}

// Opened is a credential that is ready to use.
type Opened struct {
	ID, Secret string
	Masker     secrets.Masker

	row *models.PersonalCredential
}

// Open decrypts a credential, refreshing it if it is due. The guard calls it only after a call's intent is on record.
func (k *Keeper) Open(ctx context.Context, connection *models.Connection, id string) (Opened, error) {
	for {
		row, secret := &models.PersonalCredential{ID: id}, credential{}
		if err := k.DB.NewSelect().Model(row).WherePK().Scan(ctx); errors.Is(err, sql.ErrNoRows) {
			return Opened{}, ErrNotConnected
		} else if err != nil {
			return Opened{}, err
		}
		if !row.IsUsable() {
			return Opened{}, ErrNotConnected
		}
		plain, err := k.Key.Open(row.Sealed, place(row))
		if err == nil {
			err = json.Unmarshal(plain, &secret)
		}
		fresh := secret.RefreshAt.IsZero() || time.Now().Before(secret.RefreshAt)
		if err == nil && !fresh {
			fresh, err = k.refresh(ctx, connection, row, &secret)
		}
		if err != nil {
			return Opened{}, err
		} else if fresh {
			masker, err := k.Masker(row)
			return Opened{id, secret.Secret, masker, row}, err
		}
		time.Sleep(refreshPoll) // another call is refreshing it
	}
}

// IDs returns those of every credential on the server, for ending the processes of erased ones.
func (k *Keeper) IDs(ctx context.Context) (ids []string, err error) {
	err = k.DB.NewRaw("SELECT id FROM personal_credentials").Scan(ctx, &ids)
	return ids, err
}
