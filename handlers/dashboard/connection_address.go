package dashboard

import (
	"cmp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// UpdateAddress saves a connection's address and secrets. It has no review, which would have to carry the secrets back to the browser.
func UpdateAddress(v *Visit) error {
	spec, err := v.connectionSpec(v.Param("name"))
	if err != nil {
		return v.retry(err, v.showConnectionEditor)
	}
	var connection *models.Connection
	err = v.change(func(c *models.Change) error {
		old, err := models.FindConnection(v.ctx, c, c.Workspace.ID, spec.Name)
		if err := cmp.Or(err, v.unchanged(old.Name, views.ConnectionStamp(old))); err != nil {
			return err
		}
		connection, err = registry.SaveConnection(v.ctx, c, v.Key, spec)
		return err
	})
	if err != nil {
		return v.retry(err, v.showConnectionEditor)
	}
	if connection.Disabled {
		return v.done("/connections/"+connection.Name, "Saved.")
	}
	return v.contact(connection, "Saved.")
}
