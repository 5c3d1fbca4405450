// Package importer makes connections of the servers in an MCP client's config, for the command and the dashboard.
//
// It only adds. A connection that is there stays as it is, unless an import made it, nobody has changed it since,
// and it has never answered: then a corrected config replaces it.
package importer

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/mcpconfig"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Import is one config on its way into a workspace.
type Import struct {
	Key     *secrets.Key
	BaseURL string
	// Change runs a function in a change to the workspace, as whoever imports.
	Change func(func(*models.Change) error) error
	// Rehearse does the same, and keeps nothing.
	Rehearse func(func(*models.Change) error) error

	Servers     []*mcpconfig.Server
	Environment models.Environment
	// Access is given on each new connection. Without it, nobody gets any.
	Access map[string]models.Level
	// GrantsLater gives it also on those that are as an earlier import left them.
	GrantsLater bool
	// WhyMissing words the lack of a value, for where it was to come from.
	WhyMissing func(mcpconfig.Reference) string
}

// Outcome is what became of an entry.
type Outcome string

// The outcomes.
const (
	Added    Outcome = "added"
	Replaced Outcome = "replaced"      // it had never answered
	Present  Outcome = "already there" // as the config has it
	Kept     Outcome = "kept as it is" // though the config differs
	Skipped  Outcome = "skipped"       // nobody would want it
	Refused  Outcome = "not imported"  // it cannot work
)

// Entry is the report on one of the config's servers. It holds no secret.
type Entry struct {
	// Name is the connection's, and Address its URL or command, masked.
	Name, Address string
	Outcome       Outcome
	// Reason is why it was kept, skipped or refused.
	Reason string
	// Lacks reports that values are all that it was refused for.
	Lacks    bool
	Notes    []string
	Disabled bool
	// SignsIn reports that each member has to connect an OAuth account.
	SignsIn bool

	// Failure is why its tools could not be listed, and IsTesting that they still may be.
	Failure   string
	IsTesting bool
	// Tools are those that are accepted and not hidden, as agents see them.
	Tools []string
	// accepted and withheld name all that it offers, resources and prompts too.
	accepted, withheld []string
	hidden             int
	// Granted reports that this import changed its access list.
	Granted bool

	server     *mcpconfig.Server
	connection *models.Connection
	// isOurs reports that the connection is as an import left it.
	isOurs bool
	// hidesAll reports that its tools have yet to be picked by the config's patterns.
	hidesAll bool
}

// Exists reports whether there is a connection for the entry, or would be.
func (e *Entry) Exists() bool { return e.connection != nil }

// Changes reports whether the import saves the entry, or would.
func (e *Entry) Changes() bool { return e.Outcome == Added || e.Outcome == Replaced }

// HasWork reports whether running the import would do anything about the entry.
func (e *Entry) HasWork() bool { return e.Changes() || e.awaitsContact() && !e.SignsIn || e.hidesAll }

// IsAsImported reports whether its connection is as an import left it, so that another import can give access to it.
func (e *Entry) IsAsImported() bool { return e.isOurs }

// IsListed reports whether its connection has ever answered.
func (e *Entry) IsListed() bool { return e.Exists() && !e.connection.DiscoveredAt.IsZero() }

// awaitsContact reports whether the import is to list its tools. Those that were listed before are the server's to
// keep up to date.
func (e *Entry) awaitsContact() bool { return e.isOurs && !e.IsListed() && !e.Disabled }

// Preview says what Run would do. It changes nothing, and contacts no server.
func (i *Import) Preview(ctx context.Context) (entries []*Entry, err error) {
	err = i.Rehearse(func(c *models.Change) error {
		entries, err = i.save(ctx, c)
		return err
	})
	return entries, err
}

// Contact lists a connection's tools. It is Discover or Test of the guard's connections.
type Contact func(context.Context, *models.Connection) error

// Run saves the connections in one change, and then contacts so many of them at once.
func (i *Import) Run(ctx context.Context, contact Contact, atOnce int) ([]*Entry, error) {
	entries, err := i.Preview(ctx)
	if err != nil {
		return nil, err
	}
	findOAuth(ctx, entries)
	err = i.Change(func(c *models.Change) (err error) {
		entries, err = i.save(ctx, c)
		return err
	})
	if err != nil {
		return nil, err
	}
	var contacts errgroup.Group
	contacts.SetLimit(atOnce)
	for _, entry := range entries {
		if entry.awaitsContact() && !entry.SignsIn {
			contacts.Go(func() error { return entry.contact(ctx, contact) })
		}
	}
	if err := contacts.Wait(); err != nil {
		return nil, err
	}
	err = i.Change(func(c *models.Change) error { return finish(ctx, c, entries) })
	return entries, err
}

func (e *Entry) contact(ctx context.Context, contact Contact) error {
	switch err := contact(ctx, e.connection); {
	case errors.Is(err, models.ErrStillTesting):
		e.IsTesting = true
	case models.HasCode(err, models.CodeConflict):
		e.Failure = err.Error()
	default:
		return err
	}
	return nil
}

// Summary counts the entries by outcome, as in "2 added, 1 not imported".
func Summary(entries []*Entry) string {
	counts := map[Outcome]int{}
	for _, entry := range entries {
		counts[entry.Outcome]++
	}
	var parts []string
	for _, outcome := range []Outcome{Added, Replaced, Present, Kept, Skipped, Refused} {
		if counts[outcome] > 0 {
			parts = append(parts, strconv.Itoa(counts[outcome])+" "+string(outcome))
		}
	}
	return strings.Join(parts, ", ")
}
