package content

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// ErrNoSite is the same for a workspace with Pages off as for none, so that strangers learn no workspace's name.
var ErrNoSite = models.NotFound("there is no site at this address")

// FindSite returns the workspace whose site has this name.
func FindSite(ctx context.Context, q models.Querier, name string) (*models.Workspace, error) {
	workspace, err := models.FindWorkspace(ctx, q, name)
	if models.HasCode(err, models.CodeNotFound) || err == nil && !workspace.PagesOn {
		return nil, ErrNoSite
	}
	return workspace, err
}
