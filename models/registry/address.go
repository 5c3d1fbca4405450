package registry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dsn"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// destination is where a connection's secrets go, and as whom. Its addresses must be real.
func destination(c *models.Connection) string {
	identity := c.Identity
	identity.ListAs, identity.Scopes = "", nil
	where := placeOf(c.URL)
	if c.IsLocal() {
		where = programOf(c.Command) // only the operator can change it, so this guards against a slip
	}
	where += "\n" + string(rawjson.Must(identity))
	if !identity.IsShared() && c.FetchesSpec() && c.SharesOrigin(c.Spec) {
		where += "\n" + placeOf(c.Spec) // it is fetched as a member, so choosing it is making a request in their name
	}
	return where
}

// offering is what decides, besides the system itself, which tools a connection offers.
func offering(c *models.Connection) string {
	return fmt.Sprint(c.ReadOnly, c.Spec, c.SpecDigest, c.Operations)
}

// OffersOtherTools reports whether an edit changes which tools a connection offers, whatever its system does.
func OffersOtherTools(old, connection *models.Connection) bool {
	return offering(old) != offering(connection)
}

func (spec ConnectionSpec) setAddress(connection *models.Connection, actor models.Actor) error {
	if connection.Kind.Traits().IsDatabase {
		return spec.setDatabase(connection, actor)
	}
	if spec.URL != "" || len(spec.Command) > 0 {
		connection.URL, connection.Command = strings.TrimSpace(spec.URL), spec.Command
	}
	switch hasCommand := len(connection.Command) > 0; {
	case spec.Credentials.DSN != "":
		return models.Invalid("dsn", "dsn belongs to kind sql")
	case !connection.Kind.Traits().MayBeCommand && (hasCommand || connection.URL == ""):
		return models.Invalid("url", "kind %s needs the url of the API, and takes no command", connection.Kind)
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
	return checkURL("url", connection.URL)
}

func (spec ConnectionSpec) setDatabase(connection *models.Connection, actor models.Actor) error {
	switch given := spec.Credentials.DSN; {
	case spec.URL != "" || len(spec.Command)+len(spec.Credentials.Headers) > 0:
		return models.Invalid("url", "kind %s takes a dsn, and no url, command or headers", connection.Kind)
	case given == "" || given == KeepSecret:
		return nil
	}
	database, err := dsn.Parse(spec.Credentials.DSN, actor.Operator)
	connection.URL = database.Address()
	return err
}

func checkURL(field, text string) error {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" || models.Storable(text) != text {
		return models.Invalid(field, "the %s must be of the form https://host/path", field)
	}
	if address.User != nil {
		return models.Invalid(field, "the %s must not hold a user or password: put them in an Authorization header, which is encrypted", field)
	}
	return nil
}

func (spec ConnectionSpec) setDocument(connection *models.Connection) error {
	connection.Operations = *cmp.Or(spec.Operations, &connection.Operations)
	picks := strings.Join(slices.Concat(connection.Operations.Tags, connection.Operations.Block), "") + connection.Operations.Search
	switch {
	case !connection.Kind.Traits().HasDocument && spec.Spec+picks != "":
		return models.Invalid("spec", "spec and operations belong to kind openapi")
	case models.Storable(picks) != picks:
		return models.Invalid("operations", "operations holds a NUL or bytes that are not UTF-8")
	case spec.Document != nil:
		connection.Spec, connection.SpecDigest = models.Clip(models.OneLine(cmp.Or(spec.Spec, "document")), 200), models.Digest(string(spec.Document))
	case spec.Spec != "":
		connection.Spec, connection.SpecDigest = strings.TrimSpace(spec.Spec), ""
		return checkURL("spec", connection.Spec)
	case connection.Kind.Traits().HasDocument && connection.Spec == "":
		return models.Invalid("spec", "kind %s needs a spec: its document, as a file or a URL", connection.Kind)
	}
	return nil
}

func storeDocument(ctx context.Context, c *models.Change, connection *models.Connection, document []byte) error {
	_, err := c.ExecContext(ctx, "DELETE FROM connection_documents WHERE connection_id = ?", connection.ID)
	if err == nil && document != nil {
		// Bound, since bun would write megabytes into the statement.
		_, err = c.Tx.Tx.ExecContext(ctx, "INSERT INTO connection_documents (connection_id, body) VALUES ($1, $2)", connection.ID, document)
	}
	return err
}

// vouch keeps to the operator what reaches into the server or speaks for others, and notes who chose each address.
// Changing one address neither blesses another that an admin chose, nor bars one that the operator chose.
func vouch(actor models.Actor, old, connection *models.Connection, replaced []string) error {
	moved := destination(connection) != destination(old)
	switch {
	case actor.Operator:
	case connection.IsLocal() && (moved || len(replaced) > 0 || !slices.Equal(connection.Command, old.Command)):
		return models.Forbidden("only the operator may set a connection's command or environment variables")
	case moved && (connection.Identity.Mode == models.IdentityHeader || old.Identity.Mode == models.IdentityHeader):
		return models.Forbidden("only the operator may set an identity header, or change where it goes")
	}
	newDSN := connection.Kind.Traits().IsDatabase && len(replaced) > 0
	if newDSN || place(connection) != place(old) {
		connection.ByOperator = actor.Operator
	}
	if placeOf(connection.Spec) != placeOf(old.Spec) || connection.FetchesSpec() != old.FetchesSpec() {
		connection.SpecByOperator = actor.Operator
	}
	if connection.Identity.Issuer != old.Identity.Issuer {
		connection.IssuerByOperator = actor.Operator
	}
	if connection.Identity.TokenURL != old.Identity.TokenURL {
		connection.TokenURLByOperator = actor.Operator
	}
	if !actor.Operator && (moved || newDSN) {
		connection.AllowSuperuser = false // it was allowed for the operator's database
	}
	return nil
}
