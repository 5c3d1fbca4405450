package main

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

// warnOfSandbox says what will be in the way of a local server.
func warnOfSandbox(ctx context.Context, app *web.App, connection *models.Connection) error {
	found, err := app.Guard.Connections.Sandbox(ctx, connection)
	for _, warning := range found.Warnings() {
		printWarnings([]string{connection.Name + ": " + warning})
	}
	return err
}
