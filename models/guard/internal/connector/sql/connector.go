package sql

import (
	"context"
	"os"
	"regexp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dsn"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Connector reaches databases.
type Connector struct {
	Options Options
	// OwnDatabase is the gateway's SQLite file, if it has one.
	OwnDatabase string
}

// List returns the tools, and says which account is in use.
func (c Connector) List(ctx context.Context, target connector.Target) (connector.Offer, error) {
	offer := connector.Offer{Tools: Tools(target.ReadOnly)}
	if target.Owner == connector.Nobody {
		return offer, nil
	}
	database, err := c.database(target, "behalf test")
	if err != nil {
		return offer, err
	}
	offer.Account, err = Account(ctx, c.Options, database)
	return offer, err
}

// Foresee returns the tools, which depend only on whether the connection writes.
func (Connector) Foresee(_ context.Context, _ models.Querier, connection *models.Connection) (connector.Offer, bool) {
	return connector.Offer{Tools: Tools(connection.ReadOnly)}, true
}

var sqlState = regexp.MustCompile(`SQLSTATE [0-9A-Z]{5}\b`)

// Call runs one of them.
func (c Connector) Call(ctx context.Context, target connector.Target, request connector.Request) (connector.Result, error) {
	database, err := c.database(target, application(request.Origin))
	if err != nil {
		return connector.Result{}, err
	}
	options := c.Options
	options.Memory = request.Memory
	result, err := Call(ctx, options, database, request.Tool.UpstreamName, request.Arguments)
	return connector.Result{JSON: result, Status: sqlState.FindString(connector.ErrorText(result))}, err
}

// Accuracy is Estimated for a write to PostgreSQL, which has a planner to ask.
func (Connector) Accuracy(tool *policy.Tool) connector.Accuracy {
	if tool.Effect == models.EffectRead || tool.Connection.IsSQLite() {
		return connector.NoPreview
	}
	return connector.Estimated
}

// Preview asks the planner how many rows a write would change.
func (c Connector) Preview(ctx context.Context, target connector.Target, request connector.Request) (connector.Result, error) {
	database, err := c.database(target, application(request.Origin))
	if err != nil {
		return connector.Result{}, err
	}
	arguments, _ := rawjson.ParseObject(request.Arguments) // the gates have read them
	rows, known, err := Estimate(ctx, c.Options, database, arguments.Text("sql"))
	var effect connector.Effect
	if known {
		effect.Rows = &rows
	}
	result := rawjson.Object{{Key: "estimatedRows", Value: rawjson.Must(effect.Rows)}}
	return connector.Result{JSON: result.JSON(), Effect: effect}, err
}

// application is how a database's own logs can name the call.
func application(origin connector.Origin) string { return "behalf " + origin.Ref + " " + origin.Email }

func (c Connector) database(t connector.Target, application string) (Target, error) {
	address, err := dsn.Parse(t.DSN, t.ByOperator)
	if err == nil && t.OwnSecret != "" {
		address, err = address.As(t.OwnSecret)
	}
	if err != nil {
		return Target{}, &connector.Error{Message: "the connection's DSN cannot be used", Detail: err.Error()}
	}
	if address.SQLite && isSameFile(address.Path, c.OwnDatabase) {
		const refusal = "the gateway's own database cannot be a connection"
		return Target{}, &connector.Error{Message: refusal, Detail: refusal}
	}
	return Target{
		DSN: address, ReadOnly: t.ReadOnly, AllowSuperuser: t.AllowSuperuser,
		Application: application, Control: t.Dialling(t.ByOperator).Control,
	}, nil
}

func isSameFile(path, other string) bool {
	first, err := os.Stat(path)
	second, otherErr := os.Stat(other)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
