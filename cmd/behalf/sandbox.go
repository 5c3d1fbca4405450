package main

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

// warnOfSandbox says what will be in the way of a local server that this command has just started.
func warnOfSandbox(app *web.App, connection *models.Connection) {
	for _, warning := range app.Guard.Connections.Process(connection.ID).Warnings() {
		printWarnings([]string{connection.Name + ": " + warning})
	}
}
