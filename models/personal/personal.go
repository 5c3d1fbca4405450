// Package personal keeps members' own credentials for connections: a secret that they
// typed, or an OAuth account that they connected, which it refreshes. It also gets the
// OAuth tokens that a connection's members share.
package personal

import (
	"context"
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

	clientTokens clientTokens
	liveTokens   liveTokens
}

// credential is what is sealed.
type credential struct {
	Secret       string    `json:"secret"` // as typed, or the access token
	RefreshToken string    `json:"refreshToken,omitempty"`
	RefreshAt    time.Time `json:"refreshAt,omitzero"`
	Client       *client   `json:"client,omitempty"`
	// Serial grows with each renewal. Earlier is the token before the last one, which may still work.
	Serial  int64  `json:"serial,omitempty"`
	Earlier string `json:"earlier,omitempty"`
}

func (c credential) isDue() bool { return !c.RefreshAt.IsZero() && !time.Now().Before(c.RefreshAt) }

func (c credential) masker() secrets.Masker {
	database, _ := dsn.Parse(c.Secret, true) // if it is no DSN, it has no password
	return secrets.NewMasker(c.Secret, c.RefreshToken, c.Earlier, database.Password)
}

func place(row *models.PersonalCredential) string {
	return "personal credential " + row.ConnectionID + " " + row.UserID
}

func masksPlace(row *models.PersonalCredential) string { return "masks of " + place(row) }

func (k *Keeper) seal(row *models.PersonalCredential, c credential) {
	row.Sealed = k.Key.Seal(rawjson.Must(c), place(row))
	row.SealedMasks = k.Key.Seal(rawjson.Must(c.masker()), masksPlace(row))
}

// Masker recognises a credential without decrypting it.
func (k *Keeper) Masker(row *models.PersonalCredential) (masker secrets.Masker, err error) {
	plain, err := k.Key.Open(row.SealedMasks, masksPlace(row))
	if err == nil {
		err = json.Unmarshal(plain, &masker)
	}
	return masker, err
}

// Connections returns those to which the actor may connect an account, or that hold one of theirs.
func Connections(state *policy.State, actor models.Actor) []*policy.Connection {
	return slices.DeleteFunc(slices.Clone(state.Connections), func(c *policy.Connection) bool {
		return !MayConnect(actor, c) && c.Accounts[actor.UserID] == nil
	})
}

// MayConnect holds that members connect to what they have access to, and that a shared account is for managers.
func MayConnect(actor models.Actor, connection *policy.Connection) bool {
	if connection.Identity.Mode == models.IdentitySharedOAuth {
		return actor.Can(models.ConnectionsManage)
	}
	return connection.Identity.IsPersonal() && connection.Access.LevelOf(actor) != models.LevelNone
}

// MaySee adds the members whose agents use a shared account, since their refusal links to its page.
func MaySee(actor models.Actor, connection *policy.Connection) bool {
	usesShared := connection.Identity.Mode == models.IdentitySharedOAuth && connection.Access.LevelOf(actor) != models.LevelNone
	return usesShared || MayConnect(actor, connection) || connection.Accounts[actor.UserID] != nil
}

// CheckDisconnects holds that an account is for managers to erase, and for whoever signed in. It may be nil.
func CheckDisconnects(actor models.Actor, row *models.PersonalCredential) error {
	if row == nil || row.UserID == actor.UserID {
		return nil
	}
	return actor.Require(models.ConnectionsManage)
}

// checkConnects adds that only a person connects, and in the way that the connection takes.
func checkConnects(actor models.Actor, connection *policy.Connection, isItsWay bool) error {
	if actor.Surface != models.SurfaceBrowser || !isItsWay || !MayConnect(actor, connection) {
		return models.Forbidden("you cannot connect an account to %s in this way", connection.Name)
	}
	return nil
}

// SaveSecret stores the actor's own secret, or for a database their DSN.
func (k *Keeper) SaveSecret(ctx context.Context, c *models.Change, connection *policy.Connection, secret string) error {
	if err := checkConnects(c.Actor, connection, connection.Identity.Mode == models.IdentitySecret); err != nil {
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
	replaced := c.NewDelete().Model((*models.PersonalCredential)(nil)).Where("connection_id = ?", row.ConnectionID)
	if connection.Identity.IsPersonal() {
		replaced.Where("user_id = ?", row.UserID)
	}
	if _, err := replaced.Exec(ctx); err != nil {
		return err
	}
	if _, err := c.NewInsert().Model(row).Exec(ctx); err != nil {
		return err
	}
	if !connection.Identity.IsPersonal() {
		return c.Record(ctx, "account.share", connection.Name, nil, nil)
	}
	return c.Record(ctx, "account.connect", connection.Name, nil, models.Fields{"user": c.Actor.Email})
}

// Disconnect erases a credential. It may be nil.
func Disconnect(ctx context.Context, c *models.Change, connection *models.Connection, row *models.PersonalCredential) error {
	if err := CheckDisconnects(c.Actor, row); err != nil || row == nil {
		return err
	}
	user, err := models.GetUser(ctx, c, row.UserID)
	if err != nil {
		return err
	}
	if erased, err := models.RowsChanged(c.NewDelete().Model(row).WherePK().Exec(ctx)); err != nil || erased == 0 {
		return err
	}
	if !connection.Identity.IsPersonal() {
		return c.Record(ctx, "account.unshare", connection.Name, models.Fields{"user": user.Email}, nil)
	}
	return c.Record(ctx, "account.disconnect", connection.Name, models.Fields{"user": user.Email}, nil)
}

// IDs returns those of every credential on the server, for ending the processes of erased ones.
func (k *Keeper) IDs(ctx context.Context) (ids []string, err error) {
	err = k.DB.NewRaw("SELECT id FROM personal_credentials").Scan(ctx, &ids)
	return ids, err
}
