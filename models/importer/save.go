package importer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
)

// saver is an import within one change.
type saver struct {
	*Import
	c           *models.Change
	connections []*models.Connection
	// access is Access, with each subject spelt as the lists have it.
	access    map[string]models.Level
	listenURL string
}

// save makes the connections. An entry's own fault goes into its report, and any other ends the change.
func (i *Import) save(ctx context.Context, c *models.Change) ([]*Entry, error) {
	if !c.Actor.Operator {
		return nil, models.Forbidden("only the operator may import a config, since it can start programs")
	}
	err := cmp.Or(
		c.Actor.Require(models.ConnectionsManage), c.Actor.Require(models.ToolsManage),
		models.OneOf("environment", i.Environment, models.Environments...),
	)
	if err != nil {
		return nil, err
	}
	s := saver{Import: i, c: c, access: map[string]models.Level{}}
	for _, subject := range slices.Sorted(maps.Keys(i.Access)) {
		resolved, err := c.ResolveAccess(ctx, subject, i.Access[subject])
		if err != nil {
			return nil, err
		}
		if _, isRepeated := s.access[resolved.Subject]; isRepeated {
			return nil, models.Invalid("access", "%s is given access twice", resolved.Subject)
		}
		s.access[resolved.Subject] = resolved.Level
	}
	if s.connections, err = models.ListConnections(ctx, c, c.Workspace.ID); err != nil {
		return nil, err
	}
	if s.listenURL, err = models.SettingListenURL.Get(ctx, c); err != nil {
		return nil, err
	}
	entries := newEntries(i.Servers)
	for _, entry := range entries {
		if err := s.saveEntry(ctx, entry); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (s saver) saveEntry(ctx context.Context, e *Entry) error {
	at := slices.IndexFunc(s.connections, func(c *models.Connection) bool { return strings.EqualFold(c.Name, e.Name) })
	missing := e.server.Missing()
	switch {
	case e.Outcome == Skipped:
		return nil
	case isBehalf(e.server.URL, s.BaseURL, s.listenURL):
		e.Outcome, e.Reason, e.Notes = Skipped, "it is Behalf itself", nil
		return nil
	case e.server.Problem != "":
		e.refuse(e.server.Problem)
		return nil
	case len(missing) > 0:
		var reasons []string
		for _, need := range missing {
			reasons = append(reasons, s.WhyMissing(need.Reference))
		}
		e.refuse(strings.Join(reasons, "; "))
		e.Lacks = true
		if checkSecrets(e.server) == nil {
			e.Address = e.maskedAddress()
		}
		return nil
	case at < 0:
		return s.write(ctx, e, Added)
	}
	return s.meet(ctx, e, s.connections[at])
}

func (e *Entry) refuse(reason string) {
	e.Outcome, e.Reason, e.Notes = Refused, reason, nil
	if e.server.Disabled {
		e.Outcome, e.Reason = Skipped, "it is disabled, and "+reason
	}
}

func (e *Entry) maskedAddress() string {
	words := maskedWords(e.server, secretNames(e.server))
	if len(e.server.Command) == 0 {
		return words[0]
	}
	return models.JoinCommand(words)
}

func (e *Entry) attach(connection *models.Connection) {
	e.connection, e.Name, e.Address = connection, connection.Name, connection.Address()
	e.Disabled, e.SignsIn = connection.Disabled, connection.Identity.Mode == models.IdentityOAuth
}

// meet deals with an entry whose name is a connection's already.
func (s saver) meet(ctx context.Context, e *Entry, connection *models.Connection) error {
	isOurs, err := isAsImported(ctx, s.c, connection)
	if err != nil {
		return err
	}
	differences, err := s.differences(ctx, e, connection)
	if err != nil {
		return err
	}
	signsInNow := e.identity().Mode == models.IdentityOAuth && connection.Identity.IsShared()
	if isOurs && connection.DiscoveredAt.IsZero() && (len(differences) > 0 || signsInNow) {
		e.Name = connection.Name
		return s.write(ctx, e, Replaced)
	}
	e.attach(connection)
	e.Notes = nil
	if len(differences) > 0 {
		e.Outcome = Kept
		e.Reason = "the connection of this name differs from the config in " + strings.Join(differences, ", ") +
			". Edit it, or delete it and import again; to have both, rename the entry"
		return nil
	}
	e.Outcome, e.isOurs = Present, isOurs
	if connection.Environment != s.Environment {
		e.note("Its environment stays %s.", connection.Environment)
	}
	if e.hidesAll, err = e.awaitsPicking(ctx, s.c); err != nil {
		return err
	}
	return s.grantLater(ctx, e)
}

// differences names what the connection has otherwise than the entry.
func (s saver) differences(ctx context.Context, e *Entry, connection *models.Connection) (names []string, err error) {
	stored, err := registry.OpenCredentials(s.Key, connection)
	if err != nil {
		return nil, err
	}
	showsMore, err := showsDeniedTools(ctx, s.c, connection, e.server.Tools)
	whole := registry.WithRealAddresses(connection, stored)
	client := e.identity()
	for _, part := range []struct {
		name    string
		differs bool
	}{
		{"its address", whole.URL != e.server.URL || !slices.Equal(whole.Command, e.server.Command)},
		{"its variables", !maps.Equal(stored.Env, e.server.Env)},
		{"its headers", !maps.Equal(stored.Headers, e.server.Headers)},
		{"its OAuth client", client.ClientID != "" && client.ClientID != connection.Identity.ClientID ||
			client.ClientSecret != "" && client.ClientSecret != stored.ClientSecret},
		{"being disabled", connection.Disabled != e.server.Disabled},
		{"the tools that it shows", showsMore},
	} {
		if part.differs {
			names = append(names, part.name)
		}
	}
	return names, err
}

// identity is OAuth if the config or the server has said so, and the entry brings no account of its own.
func (e *Entry) identity() models.Identity {
	if e.server.OAuth.Mode == models.IdentityOAuth && maySignIn(e.server) {
		return e.server.OAuth
	}
	return models.Identity{Mode: models.IdentityShared}
}

func (s saver) write(ctx context.Context, e *Entry, outcome Outcome) error {
	server := e.server
	// Not nil, which would keep what a replaced connection has.
	credentials := registry.Credentials{Env: map[string]string{}, Headers: map[string]string{}}
	maps.Copy(credentials.Env, server.Env)
	maps.Copy(credentials.Headers, server.Headers)
	var connection *models.Connection
	err := cmp.Or(checkSecrets(server), checkProgram(server), checkFilter(server.Tools))
	if err == nil {
		// It writes nothing unless all is valid.
		connection, err = registry.SaveConnection(ctx, s.c, s.Key, registry.ConnectionSpec{
			Name: e.Name, Kind: models.DefaultKind, Environment: s.Environment, URL: server.URL, Command: server.Command,
			Credentials: credentials, Secret: secretNames(server), Identity: new(e.identity()),
			AcceptTools: new(true), Disabled: &server.Disabled,
		})
	}
	if refusal, isRefusal := errors.AsType[*models.Error](err); isRefusal {
		e.refuse(refusal.Message)
		return nil
	} else if err != nil {
		return err
	}
	e.attach(connection)
	e.Outcome, e.isOurs = outcome, true
	if names := registry.SecretNames(s.Key, connection); len(names) > 0 {
		e.note("Encrypted: %s.", strings.Join(names, ", "))
	}
	settings := settingsOf(server.Tools)
	if len(settings) > 0 {
		e.note("The tools that the config switches off are hidden.")
	}
	if err := registry.SaveSettings(ctx, s.c, connection.ID, connection.Name, settings, true); err != nil {
		return err
	}
	// What was given on a connection that is replaced was meant for its old address.
	e.Granted = len(s.access) > 0
	return s.setAccess(ctx, connection, models.Standing(s.access))
}

// grantLater adds the import's access to a connection that nobody has changed. On another it could undo an admin's
// decision.
func (s saver) grantLater(ctx context.Context, e *Entry) error {
	lists, err := models.ListAccess(ctx, s.c, s.c.Workspace.ID)
	if err != nil {
		return err
	}
	lines, isRaised := lists[e.connection.ID].Lines(), false
	for subject, level := range s.access {
		if !lines[subject].Level.Includes(level) {
			lines[subject], isRaised = models.AccessLine{Level: level}, true
		}
	}
	switch {
	case !isRaised:
		return nil
	case !e.isOurs || !s.GrantsLater:
		e.note("Its access list stays as it is: change that on its page.")
		return nil
	}
	e.Granted = true
	return s.setAccess(ctx, e.connection, lines)
}

func (s saver) setAccess(ctx context.Context, connection *models.Connection, lines map[string]models.AccessLine) error {
	if err := s.c.SetAccess(ctx, connection, lines); err != nil {
		return err
	}
	return markAsImported(ctx, s.c, connection)
}
