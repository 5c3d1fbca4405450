package personal

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// Accept notes that the system has taken a credential for the first time.
func (k *Keeper) Accept(ctx context.Context, connection *models.Connection, used Opened) error {
	if used.row == nil || !used.row.AcceptedAt.IsZero() {
		return nil
	}
	return k.mark(ctx, connection, used, "account.accept",
		"UPDATE personal_credentials SET accepted_at = ? WHERE id = ? AND sealed = ? AND accepted_at IS NULL AND rejected_at IS NULL")
}

// Reject notes that the system has turned a credential down. It is not sent again, and its member must reconnect.
func (k *Keeper) Reject(ctx context.Context, connection *models.Connection, used Opened) error {
	if used.row == nil {
		return nil // a client's token is stored nowhere
	}
	event := "account.reject"
	if !connection.Identity.IsPersonal() {
		event = "account.lose"
	}
	return k.mark(ctx, connection, used, event,
		"UPDATE personal_credentials SET rejected_at = ? WHERE id = ? AND sealed = ? AND rejected_at IS NULL")
}

// mark changes nothing if the credential has been replaced or refreshed since it was used.
func (k *Keeper) mark(ctx context.Context, connection *models.Connection, used Opened, event, update string) error {
	return k.DB.Change(ctx, connection.WorkspaceID, models.Operator(models.SurfaceServer), func(c *models.Change) error {
		marked, err := models.RowsChanged(c.ExecContext(ctx, update, c.Now, used.ID, used.row.Sealed))
		if err != nil || marked == 0 {
			return err
		}
		user, err := models.GetUser(ctx, c, used.row.UserID)
		if err != nil {
			return err
		}
		return c.Record(ctx, event, connection.Name, nil, models.Fields{"user": user.Email})
	})
}
