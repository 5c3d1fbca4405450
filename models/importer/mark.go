package importer

import (
	"context"
	"strconv"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
)

// markOf is the setting that holds a connection's stamp, as an import left it. It goes by the name, so that a deleted
// connection's is used again.
func markOf(connection *models.Connection) models.Setting {
	return models.Setting("connection_import:" + connection.WorkspaceID + ":" + connection.Name)
}

// stampOf changes with anything that an admin can set on a connection.
func stampOf(ctx context.Context, c *models.Change, connection *models.Connection) (string, error) {
	lists, err := models.ListAccess(ctx, c, c.Workspace.ID)
	if err != nil {
		return "", err
	}
	settings, err := models.ListToolSettings(ctx, c, c.Workspace.ID)
	fields := registry.ConnectionFields(connection)
	fields["id"] = connection.ID
	fields["revision"] = strconv.FormatInt(connection.Revision, 10)
	fields["access"] = lists[connection.ID].Fields().JSON()
	for name, tool := range settings[connection.ID] {
		fields["tool "+name] = tool.Fields().JSON()
	}
	return fields.Stamp(), err
}

func markAsImported(ctx context.Context, c *models.Change, connection *models.Connection) error {
	stamp, err := stampOf(ctx, c, connection)
	if err != nil {
		return err
	}
	return markOf(connection).SetIn(ctx, c, stamp)
}

func isAsImported(ctx context.Context, c *models.Change, connection *models.Connection) (bool, error) {
	marked, err := markOf(connection).Get(ctx, c)
	if err != nil {
		return false, err
	}
	stamp, err := stampOf(ctx, c, connection)
	return stamp == marked, err
}
