package webtest

import (
	"context"
	"fmt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Connect applies a connection with accepted tools, which editors may edit and viewers view.
// Its address and any other settings are lines of YAML.
func (a *App) Connect(name string, settings ...string) {
	a.T.Helper()
	file := fmt.Sprintf("connections:\n  - name: %s\n    environment: staging\n    accept_tools: true\n    access: {'role:editor': edit, 'role:viewer': view}\n", name)
	for _, setting := range settings {
		file += "    " + setting + "\n"
	}
	a.Apply(file)
}

// ConnectHTTP starts a scripted server and connects it.
func (a *App) ConnectHTTP(name string, options upstreamtest.Options, settings ...string) *upstreamtest.HTTPServer {
	a.T.Helper()
	server := upstreamtest.NewHTTP(a.T, options)
	a.Connect(name, append(settings, "url: "+server.URL)...)
	return server
}

// ConnectStdio connects a scripted process. The package's TestMain must call upstreamtest.RunIfChild.
func (a *App) ConnectStdio(name string, options upstreamtest.Options, settings ...string) *upstreamtest.Stdio {
	a.T.Helper()
	process := upstreamtest.NewStdio(a.T, options)
	a.Connect(name, append(settings, "command: "+string(rawjson.Must(process.Command)))...)
	return process
}

// Ban bans NAME@example.com until further notice.
func (a *App) Ban(name string) {
	a.T.Helper()
	member := a.Member(name)
	a.Change(func(ctx context.Context, c *models.Change) error {
		return c.Ban(ctx, member, models.BanTerms{Reason: "testing"})
	})
}

// Remove takes NAME@example.com out of the workspace.
func (a *App) Remove(name string) {
	a.T.Helper()
	member := a.Member(name)
	a.Change(func(ctx context.Context, c *models.Change) error { return c.RemoveMember(ctx, member) })
}

// Revoke revokes every grant of NAME@example.com.
func (a *App) Revoke(name string) {
	a.T.Helper()
	filter := models.GrantFilter{UserID: a.User(name).ID}
	a.Change(func(ctx context.Context, c *models.Change) error {
		_, err := c.RevokeGrants(ctx, filter)
		return err
	})
}

// Delegate sets the list of NAME@example.com to exactly these tools, or with "*" to everything.
func (a *App) Delegate(name string, tools ...string) {
	a.T.Helper()
	list := &models.Delegation{UserID: a.User(name).ID, Scope: models.Everything()}
	a.Change(func(ctx context.Context, c *models.Change) error {
		state, err := a.Registry.Load(ctx, c, a.WorkspaceID)
		Must(a.T, err)
		if len(tools) != 1 || tools[0] != "*" {
			list.Scope, err = registry.ScopeOfTools(state, tools)
			Must(a.T, err)
		}
		return registry.SetDelegation(ctx, c, state, list)
	})
}
