// Package fleet stands between the pipeline and the connectors. For a call it takes one of the connection's places,
// opens its credentials and notes its health. Between calls, Upkeep discovers tools and stops what should not run.
package fleet

import (
	"context"
	"log/slog"
	"net/netip"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/builtin"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/openapi"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/sql"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Config is what a Fleet needs. The guard's Config explains the fields.
type Config struct {
	DB       *models.DB
	Key      *secrets.Key
	States   *snapshot.Cache
	BuiltIn  *builtin.Connector
	Personal *personal.Keeper
	Limits   models.Limits
	Log      *slog.Logger
	InFlight *inflight.Budget

	AllowPrivate              []netip.Prefix
	OwnDatabase               string
	ServerHomes, PrivatePaths []string
}

// Fleet reaches every connection of every workspace.
type Fleet struct {
	// Upkeep can run no tool, so it may be handed out.
	Upkeep *Upkeep

	config     Config
	connectors map[models.Kind]connector.Connector
	limiter    callLimiter
	aside      *ratelimit.Shares // calls that wait for memory without a place, by user
	health     *healthLog
}

// New returns a fleet. Nothing starts until it is needed.
func New(config Config) *Fleet {
	limits := config.Limits
	f := &Fleet{config: config, health: &healthLog{db: config.DB, log: config.Log}, aside: ratelimit.NewShares(maxAside)}
	f.Upkeep = &Upkeep{fleet: f, host: sandbox.NewHost(config.ServerHomes, config.PrivatePaths)}
	f.Upkeep.open, f.Upkeep.stopTests = context.WithCancel(context.Background())
	f.Upkeep.pool = mcp.NewPool(mcp.Options{
		IdleTimeout: limits.IdleTimeout, CallTimeout: limits.CallTimeout, MaxResultBytes: limits.ResultBytes,
		MaxTools: limits.ToolsPerConnection, MaxProcesses: limits.PersonalProcesses, Host: f.Upkeep.host,
		OnHealth: f.health.save, OnToolsChanged: f.Upkeep.announced.add, InFlight: config.InFlight,
	})
	f.connectors = map[models.Kind]connector.Connector{
		models.KindMCP:     mcp.Connector{Pool: f.Upkeep.pool},
		models.KindOpenAPI: openapi.NewConnector(config.DB, limits),
		models.KindSQL: sql.Connector{
			Options:     sql.Options{MaxRows: limits.SQLRows, MaxResultBytes: limits.ResultBytes, Timeout: limits.CallTimeout},
			OwnDatabase: config.OwnDatabase,
		},
	}
	return f
}

func (f *Fleet) connectorOf(tool *policy.Tool) connector.Connector {
	if tool.Connection == nil {
		return f.config.BuiltIn
	}
	return f.connectors[tool.Connection.Kind]
}

// Accuracy says how well a call of the tool can be previewed.
func (f *Fleet) Accuracy(tool *policy.Tool) connector.Accuracy {
	if previewer, ok := f.connectorOf(tool).(connector.Previewer); ok {
		return previewer.Accuracy(tool)
	}
	return connector.NoPreview
}

// Close waits for the listings that Upkeep began, and ends every process, session and network connection.
func (f *Fleet) Close() {
	f.Upkeep.stopTests()
	f.Upkeep.tests.Wait()
	f.Upkeep.listings.Wait()
	for _, c := range f.connectors {
		if closer, ok := c.(interface{ Close() }); ok {
			closer.Close()
		}
	}
}
