package grants

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
)

// revokeFor ends a grant whose credentials someone else may hold, tells its user, and returns the client's refusal.
func (s *Server) revokeFor(ctx context.Context, grant *models.Grant, misuse models.Misuse) error {
	err := s.DB.Change(ctx, grant.WorkspaceID, models.Operator(models.SurfaceServer), func(c *models.Change) error {
		revoked, err := c.RevokeMisused(ctx, grant, misuse)
		if err != nil || !revoked {
			return err
		}
		return notify.GrantRevoked(ctx, c, grant, misuse)
	})
	if err != nil {
		return err
	}
	return s.failMisused(ctx, grant, misuse)
}

func (s *Server) failMisused(ctx context.Context, grant *models.Grant, misuse models.Misuse) error {
	return s.Fail(ctx, failureOf(grant), "the grant was revoked because %s. Connect the client again", misuse.Reason())
}
