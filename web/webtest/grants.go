package webtest

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/config"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// NamedClient is Client under a name of the test's choice. It also returns the new grant's id.
func (a *App) NamedClient(name, client string) (_ *Client, grantID string) {
	a.T.Helper()
	user := a.User(name)
	earlier := a.grantIDs(user)
	named := a.clientWith(a.tokenFor(name, client))
	for id := range a.grantIDs(user) {
		if !earlier[id] {
			grantID = id
		}
	}
	return named, grantID
}

// Searcher is Client under a grant whose listing is search.
func (a *App) Searcher(name string) *Client {
	a.T.Helper()
	user, terms := a.User(name), grants.Terms{Lifetime: time.Hour, Listing: models.ListSearch}
	var token string
	a.Change(func(ctx context.Context, c *models.Change) (err error) {
		token, err = a.Tokens.Issue(ctx, c, user, "searching-client", terms)
		return err
	})
	return a.clientWith(token)
}

func (a *App) grantIDs(user *models.User) map[string]bool {
	grants, err := models.GrantsOf(a.T.Context(), a.DB, a.WorkspaceID, user.ID)
	Must(a.T, err)
	ids := map[string]bool{}
	for _, grant := range grants {
		ids[grant.ID] = true
	}
	return ids
}

// NarrowGrant leaves a grant as if its user had consented to this scope.
func (a *App) NarrowGrant(id string, scope models.Scope) {
	a.T.Helper()
	_, err := a.DB.WriteOne(a.T.Context(), "UPDATE grants SET scope = ? WHERE id = ?", string(rawjson.Must(scope)), id)
	Must(a.T, err)
	a.Exec("UPDATE workspaces SET version = version + 1")
}

// ExpireIn moves the end of all that NAME@example.com has in a table, such as grants or delegations.
func (a *App) ExpireIn(wait time.Duration, table, name string) {
	a.T.Helper()
	statement := "UPDATE " + table + " SET expires_at = ? WHERE workspace_id = ? AND user_id = ?"
	_, err := a.DB.WriteOne(a.T.Context(), statement, models.Now().Add(wait), a.WorkspaceID, a.User(name).ID)
	Must(a.T, err)
	a.Exec("UPDATE workspaces SET version = version + 1")
}

// EndIn moves the end of every role and access-list entry that has one.
func (a *App) EndIn(wait time.Duration) {
	a.T.Helper()
	a.Change(func(ctx context.Context, c *models.Change) error {
		for _, table := range []string{"connection_access", "member_roles"} {
			const move = " SET ends_at = ? WHERE workspace_id = ? AND ends_at > ?"
			if _, err := c.ExecContext(ctx, "UPDATE "+table+move, c.Now.Add(wait), c.Workspace.ID, c.Now); err != nil {
				return err
			}
		}
		const follow = "UPDATE access_history SET ends_at = ? WHERE workspace_id = ? AND ends_at > ? AND closed_at = 0"
		_, err := c.ExecContext(ctx, follow, c.Now.Add(wait).UnixMicro(), c.Workspace.ID, c.Now.UnixMicro())
		if err != nil {
			return err
		}
		return c.Record(ctx, "test.time", "", nil, nil)
	})
}

// Export is the workspace as a file.
func (a *App) Export() string {
	a.T.Helper()
	file, err := config.Export(a.T.Context(), a.DB, a.Registry, a.WorkspaceID, Operator)
	Must(a.T, err)
	return string(file)
}
