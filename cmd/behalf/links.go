package main

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

// linker makes the address of a page in one workspace.
type linker func(path string) string

func linkTo(app *web.App, workspace string) linker {
	return func(path string) string { return app.BaseURL() + models.PathIn(workspace, path) }
}
