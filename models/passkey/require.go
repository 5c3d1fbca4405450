package passkey

import (
	"cmp"
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// Session is how a browser's user got in. With neither field, it was by a password or a link.
type Session struct {
	BySignOn bool
	// KeyID is the key that they have shown, at sign-in or after it. The session ends with that key.
	KeyID string
}

// ErrRequired refuses a session that has yet to show a passkey.
var ErrRequired = models.Forbidden("this workspace requires a passkey, and this browser has not shown one yet")

// Admit refuses a session that is not enough for the workspace.
func (s Session) Admit(workspace *models.Workspace) error {
	if workspace.RequirePasskey && !s.BySignOn && s.KeyID == "" {
		return ErrRequired
	}
	return nil
}

// Holds is false once the session's key has been removed.
func (s Session) Holds(ctx context.Context, q models.Querier, userID string) (bool, error) {
	if s.KeyID == "" {
		return true, nil
	}
	return q.NewSelect().Model((*Key)(nil)).Where("user_id = ? AND id = ?", userID, s.KeyID).Exists(ctx)
}

// Barred returns the names of those of the workspaces that the session may enter only after a passkey.
func (s Session) Barred(workspaces []*models.Workspace) (names []string) {
	for _, workspace := range workspaces {
		if s.Admit(workspace) != nil {
			names = append(names, workspace.Name)
		}
	}
	return names
}

// AfterRemoval is the session in which a key was removed. If that was its own key, the proof takes its place where it
// would have signed them in. Otherwise it ends as the key's other sessions do.
func (s Session) AfterRemoval(proof *Proof) Session {
	if s.KeyID == proof.action.Remove && (proof.Means != BySignOn || s.BySignOn) {
		s.KeyID = proof.KeyID
	}
	return s
}

// Requiring returns the names of those of the workspaces that require a passkey.
func Requiring(workspaces []*models.Workspace) []string { return Session{}.Barred(workspaces) }

// SetRequired sets whether the workspace requires passkeys. It refuses to begin if the server last ran at an address
// where they cannot be used. Before the first start that is not known, and the sign-in then says what to do.
func SetRequired(ctx context.Context, c *models.Change, on bool) error {
	if err := c.Actor.Require(models.SettingsManage); err != nil {
		return err
	}
	obstacle, err := LastObstacle(ctx, c)
	if err != nil {
		return err
	}
	if on && !c.Workspace.RequirePasskey && obstacle != "" {
		return models.Conflict("requiring a passkey would lock out everyone who has a password, because %s", obstacle)
	}
	return c.SetRequirePasskey(ctx, on)
}

// LastObstacle says why passkeys do not work at the address where the server last ran.
// It is empty if they do, and before the first start.
func LastObstacle(ctx context.Context, q models.Querier) (string, error) {
	public, publicErr := models.SettingPublicURL.Get(ctx, q)
	listening, err := models.SettingListenURL.Get(ctx, q)
	address := cmp.Or(public, listening)
	if err := cmp.Or(publicErr, err); err != nil || address == "" {
		return "", err
	}
	return NewSite(address).Obstacle(), nil
}
