package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/rawjson"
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
	// CA replaces the certificates that are trusted besides the system's, as PEM. Empty removes them.
	CA *string
	// Spec is an OpenAPI document's URL or, with Document, its file's name.
	Spec       string
	Document   []byte
	Operations *models.Operations
	Identity   *models.Identity
	Isolation  Isolation
	// Credentials replace the stored variables, or headers, if that map is not nil, and the DSN if it is not empty.
	// The value KeepSecret keeps what is stored under that name.
	Credentials Credentials
	// Plain and Secret replace the names whose values are never, and always, masked, unless they are nil.
	Plain, Secret []string
	AcceptTools   *bool
	Disabled      *bool
	Untrusted     *bool
	ReadOnly      *bool
	MaxCalls      *int
	Record        models.Recording
	// Redact replaces what is hidden from agents, unless it is nil.
	Redact models.Redaction

	// keptIn names the addresses in which KeepSecret has been replaced by the stored credential.
	keptIn []string
}

// KeepSecret stands for a stored value in files and forms, which never show the real one.
const KeepSecret = "(unchanged)"

var prefixPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{0,40}$`)

const usualMaxCalls = 64

// DefaultMaxCalls is how many calls a connection takes at once.
func DefaultMaxCalls(kind models.Kind) int { return cmp.Or(kind.Traits().MaxCalls, usualMaxCalls) }

// SaveConnection creates or updates a connection. A new address or identity erases its
// secrets and unaccepts its tools, so that nobody can steer them to another server.
func SaveConnection(ctx context.Context, c *models.Change, key *secrets.Key, spec ConnectionSpec) (*models.Connection, error) {
	if err := cmp.Or(c.Actor.Require(models.ConnectionsManage), models.CheckName("connection", spec.Name)); err != nil {
		return nil, err
	}
	old, err := models.FindConnection(ctx, c, c.Workspace.ID, spec.Name)
	isNew := models.HasCode(err, models.CodeNotFound)
	if isNew {
		if err := checkNameIsFree(ctx, c, spec.Name); err != nil {
			return nil, err
		}
		// An unmarked connection is treated as the one with most at stake.
		old = &models.Connection{
			ID: models.NewID("c"), WorkspaceID: c.Workspace.ID, Name: spec.Name, Prefix: spec.Name,
			Kind: cmp.Or(spec.Kind, models.DefaultKind), Environment: models.Production,
			Identity: models.Identity{Mode: models.IdentityShared}, MaxCalls: DefaultMaxCalls(spec.Kind), Record: models.RecordEverything, CreatedAt: c.Now,
			Sharing: models.SharingMember,
		}
	} else if err != nil {
		return nil, err
	}
	edited, err := spec.edit(ctx, c, key, old)
	if err != nil {
		return nil, err
	}
	connection := edited.connection
	if !isNew {
		err = updateConnection(ctx, c, old, connection, edited.moved, edited.replaced)
	} else if _, err = c.NewInsert().Model(connection).Exec(ctx); err == nil {
		err = c.Record(ctx, "connection.create", connection.Name, nil, ConnectionFields(connection))
	}
	if err != nil || connection.SpecDigest == old.SpecDigest {
		return connection, err
	}
	return connection, storeDocument(ctx, c, connection, spec.Document)
}

// checkNameIsFree refuses a name that differs from another connection's only in case. People could not tell them apart.
func checkNameIsFree(ctx context.Context, c *models.Change, name string) error {
	connections, err := models.ListConnections(ctx, c, c.Workspace.ID)
	for _, other := range connections {
		if strings.EqualFold(other.Name, name) {
			return models.Invalid("name", "a connection named %s already exists", other.Name)
		}
	}
	return err
}

// edited is a connection as a spec leaves it, ready to be stored.
type edited struct {
	connection *models.Connection
	moved      bool
	replaced   []string // the names of the secrets that changed
}

// edit works on real addresses, and takes their credentials out last.
func (spec ConnectionSpec) edit(ctx context.Context, c *models.Change, key *secrets.Key, row *models.Connection) (edited, error) {
	err := cmp.Or(checkSearchable(c.Actor, "url", spec.URL), checkSearchable(c.Actor, "spec", spec.Spec), checkSearchable(c.Actor, "command", spec.Command...))
	if err != nil {
		return edited{}, err
	}
	stored, unreadable := OpenCredentials(key, row)
	old := WithRealAddresses(row, stored)
	connection := new(*old)
	if err := spec.keepInAddresses(row, old); err != nil {
		return edited{}, err
	}
	if err := cmp.Or(spec.setGeneral(connection), spec.setAddress(connection, c.Actor), spec.setDocument(connection), spec.setIdentity(ctx, c, connection)); err != nil {
		return edited{}, err
	}
	if err := cmp.Or(spec.Isolation.set(connection, c.Actor), spec.setCA(connection, c.Actor)); err != nil {
		return edited{}, err
	}
	moved := destination(connection) != destination(old)
	if !moved && unreadable != nil {
		return edited{}, unreadable
	}
	if moved && !c.Actor.Operator && stored.Real.URL != "" && !spec.entered("url") && !connection.IsLocal() {
		// An OAuth provider is told the URL.
		return edited{}, models.Invalid("url", "a new identity cannot keep the credential in the url: enter its value again")
	}
	if moved {
		stored = Credentials{}
		connection.AcceptTools = connection.AcceptTools && spec.AcceptTools != nil // it was given for the old address
	}
	credentials, replaced, err := spec.mergeSecrets(connection, stored)
	if err == nil && len(replaced) > 0 {
		err = checkSearchable(c.Actor, "headers", slices.Collect(maps.Values(credentials.Headers))...)
	}
	if err != nil {
		return edited{}, err
	}
	replaced = append(replaced, replacedInAddresses(old, connection)...)
	if err := vouch(c.Actor, old, connection, replaced); err != nil {
		return edited{}, err
	}
	if err := spec.setMasking(c.Actor, connection, credentials, replaced, moved); err != nil {
		return edited{}, err
	}
	restarts := moved || len(replaced) > 0 || needsRestart(old, connection) // while both have their real addresses
	// A running process masks its output by the masks that it started with.
	if newMasks := sealCredentials(key, connection, credentials); newMasks || restarts {
		connection.Revision++
	}
	return edited{connection, moved, replaced}, nil
}

// needsRestart reports whether a process, session or token of the old connection does not fit the new one.
func needsRestart(old, connection *models.Connection) bool {
	hasOtherScopes := !slices.Equal(old.Identity.Scopes, connection.Identity.Scopes)
	return OffersOtherTools(old, connection) || isolation(connection) != isolation(old) || connection.CA != old.CA ||
		!slices.Equal(connection.Command, old.Command) || connection.Identity.Mode == models.IdentityClient && hasOtherScopes
}

func (spec ConnectionSpec) setGeneral(connection *models.Connection) error {
	connection.Environment = cmp.Or(spec.Environment, connection.Environment)
	connection.Prefix = *cmp.Or(spec.Prefix, &connection.Prefix)
	connection.AcceptTools = *cmp.Or(spec.AcceptTools, &connection.AcceptTools)
	connection.Disabled = *cmp.Or(spec.Disabled, &connection.Disabled)
	connection.Untrusted = *cmp.Or(spec.Untrusted, &connection.Untrusted)
	connection.ReadOnly = *cmp.Or(spec.ReadOnly, &connection.ReadOnly)
	connection.MaxCalls = *cmp.Or(spec.MaxCalls, &connection.MaxCalls)
	connection.Record = cmp.Or(spec.Record, connection.Record)
	if spec.Redact != nil {
		connection.Redact = spec.Redact
	}
	switch {
	case cmp.Or(spec.Kind, connection.Kind) != connection.Kind:
		return models.Invalid("kind", "%s is of kind %s, which cannot change: delete it, or use another name", connection.Name, connection.Kind)
	case !prefixPattern.MatchString(connection.Prefix):
		return models.Invalid("prefix", "the prefix may hold up to 40 letters, digits, - or _")
	case connection.MaxCalls < 1 || connection.MaxCalls > 10_000:
		return models.Invalid("max_calls", "a connection can take from 1 to 10,000 calls at once")
	case connection.ReadOnly && !connection.Kind.Traits().IsDatabase:
		return models.Invalid("read_only", "read_only belongs to kind sql: give view access, or hide the tools that write")
	}
	return cmp.Or(
		models.OneOf("kind", connection.Kind, models.Kinds()...),
		models.OneOf("environment", connection.Environment, models.Environments...),
		models.OneOf("record", connection.Record, models.RecordEverything, models.RecordArguments, models.RecordMetadata),
		checkRedaction(spec.Redact),
	)
}

func updateConnection(ctx context.Context, c *models.Change, old, connection *models.Connection, moved bool, replaced []string) error {
	before, after := ConnectionFields(old), ConnectionFields(connection)
	if len(replaced) > 0 {
		after["secrets changed"] = strings.Join(replaced, ", ")
	}
	if maps.Equal(before, after) && connection.Revision == old.Revision {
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
	if connection.Environment != old.Environment {
		// Allowances, and what requests gave, were approved on cards that showed the old environment.
		_, err := c.ExecContext(ctx, `DELETE FROM allowances WHERE ref IN
			(SELECT ref FROM approvals WHERE workspace_id = ? AND connection = ?)`, c.Workspace.ID, connection.Name)
		if err != nil {
			return err
		}
		if err := approval.TakeAllBack(ctx, c, connection); err != nil {
			return err
		}
	}
	if connection.Prefix != old.Prefix {
		if err := renameTools(ctx, c, connection); err != nil {
			return err
		}
	}
	return c.Record(ctx, "connection.update", connection.Name, before, after)
}

// forgetUpstream drops what was learnt, accepted and entrusted at the connection's old address.
func forgetUpstream(ctx context.Context, c *models.Change, connection *models.Connection) error {
	connection.DiscoveredAt = time.Time{}
	for _, table := range []string{"connection_health", "personal_credentials"} {
		if _, err := c.ExecContext(ctx, "DELETE FROM "+table+" WHERE connection_id = ?", connection.ID); err != nil {
			return err
		}
	}
	_, err := c.ExecContext(ctx, "UPDATE tools SET state = ?, accepted = '' WHERE connection_id = ?", models.ToolGone, connection.ID)
	return err
}

// ConnectionFields describes a connection for the trail: the names of its secrets, never their values.
func ConnectionFields(connection *models.Connection) models.Fields {
	fields := models.Fields{
		"kind": string(connection.Kind), "environment": string(connection.Environment), "prefix": connection.Prefix, "record": string(connection.Record),
		"address": withoutQuery(connection.Address()), "secrets": strings.Join(slices.Concat(connection.EnvNames, connection.HeaderNames), ", "),
		"accept_tools": strconv.FormatBool(connection.AcceptTools), "disabled": strconv.FormatBool(connection.Disabled), "untrusted": strconv.FormatBool(connection.Untrusted),
		"max_calls": strconv.Itoa(connection.MaxCalls), "identity": string(models.IdentityShared),
	}
	if !connection.Identity.IsDefault() {
		fields["identity"] = string(rawjson.Must(connection.Identity))
	}
	if connection.CA != "" {
		fields["ca"] = DescribeCA(connection.CA)
	}
	if len(connection.Redact) > 0 {
		fields["redact"] = connection.Redact.String()
	}
	addIsolationFields(fields, connection)
	addMaskingFields(fields, connection.Masking)
	if connection.Kind.Traits().IsDatabase {
		fields["read_only"] = strconv.FormatBool(connection.ReadOnly)
	}
	if connection.Kind.Traits().HasDocument {
		fields["spec"], fields["operations"] = strings.TrimSpace(fmt.Sprintf("%s %.12s", withoutQuery(connection.Spec), connection.SpecDigest)), string(rawjson.Must(connection.Operations))
	}
	return fields
}

// DeleteConnection removes a connection with its secrets, tools and access list. Its calls stay in the trail.
func DeleteConnection(ctx context.Context, c *models.Change, connection *models.Connection) error {
	if err := c.Actor.Require(models.ConnectionsManage); err != nil {
		return err
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM tool_settings WHERE workspace_id = ? AND source_id = ?", c.Workspace.ID, connection.ID); err != nil {
		return err
	}
	if err := c.ForgetTest(ctx, connection.ID); err != nil {
		return err
	}
	if _, err := c.NewDelete().Model(connection).WherePK().Exec(ctx); err != nil {
		return err
	}
	return c.Record(ctx, "connection.delete", connection.Name, ConnectionFields(connection), nil)
}
