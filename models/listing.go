package models

import (
	"cmp"
	"context"
	"strconv"
	"strings"
)

// TokenClient stands, in client listings and on grants, for the tokens that members make in the dashboard.
const TokenClient = "token"

// Listings says which clients a workspace allows (true) and blocks (false), by client id. A block may also be by name, in lower case.
type Listings map[string]bool

// ListListings returns the workspace's.
func ListListings(ctx context.Context, q Querier, workspaceID string) (Listings, error) {
	var rows []struct {
		Client  string
		Allowed bool
	}
	err := q.NewRaw("SELECT client, allowed FROM client_listings WHERE workspace_id = ?", workspaceID).Scan(ctx, &rows)
	listings := Listings{}
	for _, row := range rows {
		listings[row.Client] = row.Allowed
	}
	return listings, err
}

// Bars says why the workspace does not admit a client, or returns "". A name can block but never allow, since anyone can claim one.
// The operator's own tokens have no client id, and need no listing.
func (l Listings) Bars(workspace *Workspace, clientID, name string) string {
	allowed, listed := l[clientID]
	if namedAllowed, named := l[strings.ToLower(name)]; listed && !allowed || !listed && named && !namedAllowed {
		return "An admin has blocked this client."
	}
	if workspace.OnlyListedClients && !allowed && clientID != "" {
		return "This workspace admits only listed clients, and this one is not listed."
	}
	return ""
}

// SetListing allows or blocks a client, or with nil takes it off the list.
func (c *Change) SetListing(ctx context.Context, client string, allowed *bool) error {
	client, err := CleanText("client", client, 500)
	if err := cmp.Or(c.Actor.Require(ClientsManage), err); err != nil {
		return err
	} else if client == "" {
		return Invalid("client", "name a client")
	}
	if !strings.Contains(client, "://") {
		client = strings.ToLower(client)
		if allowed != nil && *allowed && client != TokenClient && !strings.HasPrefix(client, "client_") && !IsBotID(client) {
			return Invalid("client", "any client can take a name, so allow it by its id or the URL of its metadata document")
		}
	}
	name, fields, err := c.describeClient(ctx, client)
	if err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM client_listings WHERE workspace_id = ? AND client = ?", c.Workspace.ID, client); err != nil || allowed == nil {
		return cmp.Or(err, c.Record(ctx, "client.unlist", name, nil, fields))
	}
	if _, err := c.ExecContext(ctx, "INSERT INTO client_listings (workspace_id, client, allowed) VALUES (?, ?, ?)", c.Workspace.ID, client, *allowed); err != nil {
		return err
	}
	return c.Record(ctx, map[bool]string{true: "client.allow", false: "client.block"}[*allowed], name, nil, fields)
}

// describeClient names a registered client for the trail. Its id is kept too, since any client can take a name.
func (c *Change) describeClient(ctx context.Context, client string) (string, Fields, error) {
	var names []string
	const query = `SELECT name FROM oauth_clients WHERE id = ?0 AND workspace_id IN ('', ?1) AND name <> ''
		UNION ALL SELECT name FROM bots WHERE id = ?0 AND workspace_id = ?1`
	if err := c.NewRaw(query, client, c.Workspace.ID).Scan(ctx, &names); err != nil || len(names) == 0 {
		return client, nil, err
	}
	return names[0], Fields{"client id": client}, nil
}

// SetOnlyListedClients says whether clients must be on the list.
func (c *Change) SetOnlyListedClients(ctx context.Context, only bool) error {
	if err := c.Actor.Require(ClientsManage); err != nil || only == c.Workspace.OnlyListedClients {
		return err
	}
	c.Workspace.OnlyListedClients = only
	return c.saveWorkspace(ctx, "workspace.clients", Fields{"only listed": strconv.FormatBool(!only)}, Fields{"only listed": strconv.FormatBool(only)})
}

// RegisteredClients returns the ids of the OAuth clients that the workspace's admins have registered.
func RegisteredClients(ctx context.Context, q Querier, workspaceID string) (ids []string, err error) {
	err = q.NewRaw("SELECT id FROM oauth_clients WHERE workspace_id = ?", workspaceID).Scan(ctx, &ids)
	return ids, err
}
