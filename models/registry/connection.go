package registry

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// ConnectionSpec is what a file or a form says about a connection. What it leaves unset stays as it is.
type ConnectionSpec struct {
	Name        string
	Kind        models.Kind
	Environment models.Environment
	Prefix      *string
	URL         string
	Command     []string
	// Credentials replace the stored variables, or headers, if that map is not nil.
	// The value KeepSecret keeps what is stored under that name.
	Credentials Credentials
	AcceptTools *bool
	Disabled    *bool
	Untrusted   *bool
	Record      models.Recording
}

// KeepSecret stands for a stored value in files and forms, which never show the real one.
const KeepSecret = "(unchanged)"

var prefixPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{0,40}$`)

// SaveConnection creates or updates a connection. A new address erases its
// secrets and unaccepts its tools, so that nobody can steer them to another server.
func SaveConnection(ctx context.Context, c *models.Change, key *secrets.Key, spec ConnectionSpec) (*models.Connection, error) {
	if err := c.Actor.Require(models.ConnectionsManage); err != nil {
		return nil, err
	}
	if err := models.CheckName("connection", spec.Name); err != nil {
		return nil, err
	}
	old, err := models.FindConnection(ctx, c, c.Workspace.ID, spec.Name)
	isNew := models.HasCode(err, models.CodeNotFound)
	if isNew {
		// An unmarked connection is treated as the one with most at stake.
		old = &models.Connection{
			ID: models.NewID("c"), WorkspaceID: c.Workspace.ID, Name: spec.Name, Prefix: spec.Name,
			Kind: models.KindMCP, Environment: models.Production, Record: models.RecordEverything, CreatedAt: c.Now,
		}
	} else if err != nil {
		return nil, err
	}
	connection, err := spec.appliedTo(*old)
	if err != nil {
		return nil, err
	}
	moved := connection.URL != old.URL || !slices.Equal(connection.Command, old.Command)
	if moved && spec.AcceptTools == nil {
		connection.AcceptTools = false // it was given for the old address
	}
	replaced, err := spec.replaceSecrets(key, connection, moved)
	if err != nil {
		return nil, err
	}
	if len(connection.Command) > 0 && (moved || len(replaced) > 0) && !c.Actor.Operator {
		return nil, models.Forbidden("only the operator may set a connection's command or environment variables")
	}
	if moved || len(replaced) > 0 {
		connection.Revision++
	}
	if isNew {
		if _, err := c.NewInsert().Model(connection).Exec(ctx); err != nil {
			return nil, err
		}
		return connection, c.Record(ctx, "connection.create", connection.Name, nil, ConnectionFields(connection))
	}
	return connection, updateConnection(ctx, c, old, connection, moved, replaced)
}

func (spec ConnectionSpec) appliedTo(connection models.Connection) (*models.Connection, error) {
	connection.Kind = cmp.Or(spec.Kind, connection.Kind)
	connection.Environment = cmp.Or(spec.Environment, connection.Environment)
	connection.Prefix = *cmp.Or(spec.Prefix, &connection.Prefix)
	connection.AcceptTools = *cmp.Or(spec.AcceptTools, &connection.AcceptTools)
	connection.Disabled = *cmp.Or(spec.Disabled, &connection.Disabled)
	connection.Untrusted = *cmp.Or(spec.Untrusted, &connection.Untrusted)
	connection.Record = cmp.Or(spec.Record, connection.Record)
	if spec.URL != "" || len(spec.Command) > 0 {
		connection.URL, connection.Command = strings.TrimSpace(spec.URL), spec.Command
	}
	if err := models.OneOf("kind", connection.Kind, models.KindMCP); err != nil {
		return nil, err
	}
	if err := models.OneOf("environment", connection.Environment, models.Environments...); err != nil {
		return nil, err
	}
	if err := models.OneOf("record", connection.Record, models.RecordEverything, models.RecordArguments, models.RecordMetadata); err != nil {
		return nil, err
	}
	if !prefixPattern.MatchString(connection.Prefix) {
		return nil, models.Invalid("prefix", "the prefix may hold up to 40 letters, digits, - or _")
	}
	return &connection, checkAddress(&connection)
}

func checkAddress(connection *models.Connection) error {
	switch hasCommand := len(connection.Command) > 0; {
	case hasCommand && connection.URL != "":
		return models.Invalid("url", "a connection has a url or a command, not both")
	case hasCommand:
		if line := strings.Join(connection.Command, " "); connection.Command[0] == "" || models.Storable(line) != line {
			return models.Invalid("command", "the command must start with a program, and hold no NUL")
		}
		return nil
	case connection.URL == "":
		return models.Invalid("url", "a connection needs a url or a command")
	}
	address, err := url.Parse(connection.URL)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return models.Invalid("url", "the url must be of the form https://host/path")
	}
	if address.User != nil {
		return models.Invalid("url", "the url must not hold a user or password: put them in an Authorization header, which is encrypted")
	}
	return nil
}

// replaceSecrets seals the spec's credentials into the connection, and returns the names whose values changed.
func (spec ConnectionSpec) replaceSecrets(key *secrets.Key, connection *models.Connection, moved bool) ([]string, error) {
	given, err := spec.Credentials.clean()
	if err != nil {
		return nil, err
	}
	if len(given.Env) > 0 && connection.URL != "" {
		return nil, models.Invalid("env", "env belongs to a command: a url takes headers")
	}
	if len(given.Headers) > 0 && connection.URL == "" {
		return nil, models.Invalid("headers", "headers belong to a url: a command takes env")
	}
	var stored Credentials
	if !moved {
		if stored, err = OpenCredentials(key, connection); err != nil {
			return nil, err
		}
	}
	env, changedEnv, err := mergeSecrets("env", stored.Env, given.Env)
	if err != nil {
		return nil, err
	}
	headers, changedHeaders, err := mergeSecrets("headers", stored.Headers, given.Headers)
	if err != nil {
		return nil, err
	}
	changed := slices.Concat(changedEnv, changedHeaders)
	if moved || len(changed) > 0 {
		sealCredentials(key, connection, Credentials{Env: env, Headers: headers})
	}
	return changed, nil
}

func mergeSecrets(field string, stored, given map[string]string) (merged map[string]string, changed []string, err error) {
	if given == nil {
		return stored, nil, nil
	}
	merged = maps.Clone(given)
	for name, value := range given {
		old, had := stored[name]
		switch {
		case value == KeepSecret && !had:
			return nil, nil, models.Invalid(field, "%s needs a value: none is stored for this address", name)
		case value == KeepSecret:
			merged[name] = old
		case !had || old != value:
			changed = append(changed, name)
		}
	}
	for name := range stored {
		if _, kept := given[name]; !kept {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return merged, changed, nil
}

func updateConnection(ctx context.Context, c *models.Change, old, connection *models.Connection, moved bool, replaced []string) error {
	before, after := ConnectionFields(old), ConnectionFields(connection)
	if len(replaced) > 0 {
		after["secrets changed"] = strings.Join(replaced, ", ")
	}
	if maps.Equal(before, after) && !moved {
		return nil
	}
	if moved {
		if err := forgetUpstream(ctx, c, connection); err != nil {
			return err
		}
	}
	if connection.AcceptTools && !old.AcceptTools {
		connection.DiscoveredAt = time.Time{} // the next contact counts as the first
	}
	if _, err := c.NewUpdate().Model(connection).WherePK().Exec(ctx); err != nil {
		return err
	}
	if connection.Prefix != old.Prefix {
		if err := renameTools(ctx, c, connection); err != nil {
			return err
		}
	}
	return c.Record(ctx, "connection.update", connection.Name, before, after)
}

// forgetUpstream drops what was learnt and accepted at the connection's old address.
func forgetUpstream(ctx context.Context, c *models.Change, connection *models.Connection) error {
	connection.DiscoveredAt = time.Time{}
	if _, err := c.ExecContext(ctx, "DELETE FROM connection_health WHERE connection_id = ?", connection.ID); err != nil {
		return err
	}
	_, err := c.ExecContext(ctx, "UPDATE tools SET state = ?, accepted = '' WHERE connection_id = ?", models.ToolGone, connection.ID)
	return err
}

// ConnectionFields describes a connection for the trail: the names of its secrets, never their values.
func ConnectionFields(connection *models.Connection) models.Fields {
	return models.Fields{
		"kind": string(connection.Kind), "environment": string(connection.Environment), "prefix": connection.Prefix, "record": string(connection.Record),
		"address": redactedAddress(connection), "secrets": strings.Join(slices.Concat(connection.EnvNames, connection.HeaderNames), ", "),
		"accept_tools": strconv.FormatBool(connection.AcceptTools), "disabled": strconv.FormatBool(connection.Disabled), "untrusted": strconv.FormatBool(connection.Untrusted),
	}
}

// inURL matches the parts of a URL where people put secrets: the password and the query.
var inURL = regexp.MustCompile(`(://[^/:@\s]*:)[^/@\s]*(@)|(://[^?\s]*\?)\S*`)

// AddressMayHoldSecret reports whether the URL or the command has a password or a query.
func AddressMayHoldSecret(connection *models.Connection) bool {
	return inURL.MatchString(connection.Address())
}

func redactedAddress(connection *models.Connection) string {
	return inURL.ReplaceAllString(connection.Address(), "$1$3"+secrets.Masked+"$2")
}

// DeleteConnection removes a connection with its secrets, tools and access list. Its calls stay in the trail.
func DeleteConnection(ctx context.Context, c *models.Change, connection *models.Connection) error {
	if err := c.Actor.Require(models.ConnectionsManage); err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM tool_settings WHERE workspace_id = ? AND source_id = ?", c.Workspace.ID, connection.ID); err != nil {
		return err
	}
	if _, err := c.NewDelete().Model(connection).WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "connection.delete", connection.Name, ConnectionFields(connection), nil)
}
