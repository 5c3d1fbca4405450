// Package guard is the one pipeline between agents and tools.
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
	"sync"
	"sync/atomic"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/guard/internal/dispatch"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/guard/internal/upstream"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/metrics"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/ratelimit"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Config is what a Guard needs.
type Config struct {
	DB       *models.DB
	Key      *secrets.Key
	Registry *registry.Registry
	Limits   models.Limits
	Personal *personal.Keeper
	// AllowPrivate is the private addresses that a connection may reach although the operator did not set it.
	AllowPrivate []netip.Prefix
	// OwnDatabase is the gateway's SQLite file, if it has one.
	OwnDatabase string
	// ServerHomes is where local servers' own folders may be kept, best first. No such server reaches a PrivatePath.
	ServerHomes, PrivatePaths []string
	// BaseURL is where the dashboard is, for the links in refusals.
	BaseURL string
	Log     *slog.Logger
	// Metrics is nil if nobody reads them.
	Metrics *metrics.Metrics
}

// Guard lists and runs tools on behalf of callers.
type Guard struct {
	config     Config
	trail      *audit.Writer
	pool       *upstream.Pool
	host       *sandbox.Host
	transports map[bool]*http.Transport // to APIs, by whether the operator set the address
	turns      turns
	working    sync.Map // connection id → whether it worked when its health was last saved
	dispatcher dispatch.Dispatcher
	snapshots  sync.Map // workspace id → *snapshotSlot
	// listedSince is, by connection id, when the process or session whose tools were last listed began.
	listedSince sync.Map
	contacts    contacts
	serving     atomic.Bool
	unwritable  atomic.Bool
	running     runningCalls
	resuming    flights

	decider   decider
	throttled throttledRows
	listeners listeners
	announced announcements

	// background holds the loops of Start and the outcomes that are still to be written.
	background jobs.Group
	life       context.Context
	stop       context.CancelCauseFunc
}

const drainInterval = 20 * time.Millisecond

var errShutdown = errors.New("the gateway is shutting down")

// New returns a guard. A server also calls Start; everyone calls Close.
func New(ctx context.Context, config Config) (*Guard, error) {
	trail, err := audit.NewWriter(ctx, config.DB, config.Metrics)
	if err != nil {
		return nil, err
	}
	g := &Guard{
		config: config, trail: trail,
		decider: decider{config.DB, ratelimit.New(models.StandardCallsPerMinute, time.Minute), config.Limits.OpenCards},
	}
	g.life, g.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	g.host = sandbox.NewHost(config.ServerHomes, config.PrivatePaths)
	g.pool = upstream.NewPool(upstream.Options{
		IdleTimeout: config.Limits.IdleTimeout, CallTimeout: config.Limits.CallTimeout,
		MaxResultBytes: config.Limits.ResultBytes, MaxTools: config.Limits.ToolsPerConnection, OnHealth: g.saveHealth,
		MaxProcesses: config.Limits.PersonalProcesses, Host: g.host, OnToolsChanged: g.announced.add,
	})
	g.transports = map[bool]*http.Transport{true: g.addressPolicy(true).Transport(), false: g.addressPolicy(false).Transport()}
	return g, nil
}

// Start settles what a crash left running, and begins the guard's upkeep.
func (g *Guard) Start(ctx context.Context) error {
	heart, err := g.trail.Recover(ctx)
	if err != nil {
		return err
	}
	g.serving.Store(true)
	g.Every(watchInterval, "recheck running calls", g.recheckRunning)
	g.Every(watchInterval, "tell listeners", g.tellListeners)
	g.Every(time.Second, "list changed tools", g.listAnnounced)
	g.Every(watchInterval, "watch cards", (&cardWatcher{Guard: g}).watch)
	g.Every(time.Minute, "sweep cards", func(ctx context.Context) error { return approval.SweepCards(ctx, g.config.DB) })
	g.Every(audit.BeatInterval, "heartbeat", func(ctx context.Context) error {
		// It is the one write that an idle server makes, so its outcome says whether the database takes writes.
		err := heart.Beat(ctx)
		g.unwritable.Store(err != nil)
		return err
	})
	g.Every(time.Minute, "sweep previews", func(ctx context.Context) error { return approval.SweepPermits(ctx, g.config.DB) })
	g.Every(time.Second, "tend connections", newTender(g).tend)
	return nil
}

// Every runs a job at an interval until the guard closes. A round that panics has failed, and the next one runs.
func (g *Guard) Every(interval time.Duration, name string, job func(context.Context) error) {
	g.background.Go(func() {
		for g.pause(interval) {
			if err := jobs.Try(func() error { return job(g.life) }); err != nil && g.life.Err() == nil {
				g.config.Log.Error("background job failed", "job", name, "error", err)
				g.config.Metrics.JobFailed(name)
			}
		}
	})
}

// pause waits, and reports whether the guard is still open.
func (g *Guard) pause(length time.Duration) bool {
	select {
	case <-g.life.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// Drain lets running calls finish until ctx ends, also those that no request waits for, such as an approved
// card's. It then cancels the rest, and returns once their outcomes are recorded. No call runs after it.
func (g *Guard) Drain(ctx context.Context) {
	for ctx.Err() == nil && len(g.running.byWorkspace()) > 0 {
		time.Sleep(drainInterval)
	}
	g.cancelCalls()
}

func (g *Guard) cancelCalls() {
	g.stop(errShutdown)
	g.running.drain(errShutdown)
}

// Close cancels running calls, records their outcomes and ends every upstream process.
func (g *Guard) Close() error {
	g.cancelCalls()
	g.background.Wait()
	g.pool.Close()
	for _, transport := range g.transports {
		transport.CloseIdleConnections()
	}
	return g.trail.Close()
}
