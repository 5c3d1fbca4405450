// Package guard is the one pipeline between agents and tools. call.go has its order.
//
// A call is decided by policy.Decide against a cached snapshot of its workspace.
// Its row is committed only if that snapshot is still current; otherwise it is decided
// again. Only then are credentials decrypted and the tool run, and the outcome is on
// disk before the reply leaves. The connectors are internal to this package, so
// nothing else can reach a tool.
package guard

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/builtin"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/internal/fleet"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/metrics"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/models/telemetry"
)

// Config is what a Guard needs.
type Config struct {
	DB       *models.DB
	Key      *secrets.Key
	Trail    *audit.Writer
	Registry *registry.Registry
	Limits   models.Limits
	Personal *personal.Keeper
	Passkeys *passkey.Site
	// AllowPrivate is the private addresses that a connection may reach although the operator did not set it.
	AllowPrivate []netip.Prefix
	// OwnDatabase is the gateway's SQLite file, if it has one.
	OwnDatabase string
	// ServerHomes is where local servers' own folders may be kept, best first. No such server reaches a PrivatePath.
	ServerHomes, PrivatePaths []string
	// SpoolFolder is where results wait when memory is short. Empty stands for the temporary folder.
	SpoolFolder string
	// BaseURL is where the dashboard is, for the links in refusals.
	BaseURL string
	Log     *slog.Logger
	// Metrics is nil if nobody reads them.
	Metrics *metrics.Metrics
	// Tracer is nil if traces are off.
	Tracer *telemetry.Tracer
}

// Guard lists and runs tools on behalf of callers.
type Guard struct {
	Cards       *Cards
	Connections *Connections
	InFlight    *inflight.Budget

	config  Config
	states  *snapshot.Cache
	decider decider
	fleet   *fleet.Fleet
	builtIn *builtin.Connector

	// running is this replica's calls between intent and outcome, and subscribed those that follow a resource.
	running, subscribed runningCalls
	subscriptionRoom    *ratelimit.Shares
	listeners           listeners
	repeats             sharedRows
	// unwritten is the outcomes that the trail has yet to take.
	unwritten jobs.Group
	life      context.Context
	stop      context.CancelCauseFunc
}

// The types of internal packages that others need to name.
type (
	// Connections discovers connections' tools, and reports on their processes.
	Connections = fleet.Upkeep
	// Process is what this replica knows of a connection's processes or sessions.
	Process = fleet.Process
	// Sandbox is what is in a local server's way.
	Sandbox = mcp.Sandbox
	// Session is whom one API request acts for.
	Session = builtin.Session
	// Origin is the caller in a Session.
	Origin = connector.Origin
	// Progress is a running tool's report.
	Progress = connector.Progress
	// Answer is a caller's JSON-RPC result or error.
	Answer = connector.Answer
)

const (
	// watchInterval is how soon a change, made by any process, reaches running calls, open cards and listeners.
	watchInterval = 200 * time.Millisecond
	drainInterval = 20 * time.Millisecond
)

var errShutdown = errors.New("the gateway is shutting down")

// New returns a guard. A server also calls Schedule; everyone calls Close.
func New(config Config) *Guard {
	g := &Guard{
		config:           config,
		states:           &snapshot.Cache{DB: config.DB, Key: config.Key, Registry: config.Registry},
		decider:          decider{config.DB, ratelimit.New(models.StandardCallsPerMinute, time.Minute), config.Limits.OpenCards},
		subscriptionRoom: ratelimit.NewShares(MaxSubscriptions),
		builtIn:          &builtin.Connector{Registry: config.Registry, MaxResultBytes: config.Limits.ResultBytes},
	}
	g.life, g.stop = context.WithCancelCause(context.Background())
	g.InFlight = inflight.New(config.Limits.InFlightBytes, config.SpoolFolder, config.Log)
	g.fleet = fleet.New(fleet.Config{
		DB: config.DB, Key: config.Key, States: g.states, BuiltIn: g.builtIn, Personal: config.Personal,
		Limits: config.Limits, Log: config.Log, AllowPrivate: config.AllowPrivate, OwnDatabase: config.OwnDatabase,
		ServerHomes: config.ServerHomes, PrivatePaths: config.PrivatePaths, InFlight: g.InFlight,
	})
	g.Cards = &Cards{guard: g, db: config.DB, key: config.Key}
	g.Connections = g.fleet.Upkeep
	return g
}

// Schedule has the runner carry lost access to what is under way, and keep connections up to date.
func (g *Guard) Schedule(runner *jobs.Runner) {
	runner.Every(watchInterval, "recheck running calls", g.recheckRunning)
	runner.Every(watchInterval, "recheck subscriptions", g.recheckSubscribed)
	runner.Every(watchInterval, "end refused listeners", g.endRefusedListeners)
	runner.Every(watchInterval, "tell listeners", g.tellListeners)
	runner.Every(watchInterval, "watch cards", (&cardWatcher{cards: g.Cards}).watch)
	g.Connections.Schedule(runner)
}

// State returns the workspace's present state, as the gates see it. It must not be modified.
func (g *Guard) State(ctx context.Context, workspaceID string) (*policy.State, error) {
	snap, err := g.states.Current(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	return snap.State, nil
}

// UseAPI gives the guard the routes that built-in tools dispatch to. Call it before any call.
func (g *Guard) UseAPI(api http.Handler) { g.builtIn.API = api }

// Redeem returns the session that the guard minted for this request to this route. It works once.
func (g *Guard) Redeem(request *http.Request, route string) (Session, bool) {
	return g.builtIn.Redeem(request, route)
}

// CheckShown refuses a change that differs from the dry run that was confirmed or approved. A route asks inside its
// transaction, so that nothing can come between the check and the commit.
func CheckShown(ctx context.Context, done models.Preview) error { return builtin.CheckShown(ctx, done) }

// Drain lets running calls finish until ctx ends, also those that no request waits for, such as an approved
// card's. It then cancels the rest, and returns once their outcomes are recorded. No call runs after it.
func (g *Guard) Drain(ctx context.Context) {
	for ctx.Err() == nil && g.Running() > 0 {
		time.Sleep(drainInterval)
	}
	g.cancelCalls()
}

func (g *Guard) cancelCalls() {
	g.stop(errShutdown)
	g.running.drain(errShutdown)
}

// Close cancels running calls, records their outcomes and ends every upstream process. Stop the runner first.
func (g *Guard) Close() {
	g.cancelCalls()
	g.unwritten.Wait()
	g.fleet.Close()
}
