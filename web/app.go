// Package web wires Behalf together: its storage, the guard, the one route table and the background jobs.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/behalf-gateway/behalf/handlers/api"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/assistant"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/doctor"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/metrics"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/readers"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/models/sso"
	"github.com/behalf-gateway/behalf/models/telemetry"
)

// Config is how one process runs the app.
type Config struct {
	Storage Storage
	// Address is where this server is reached. A command leaves it empty, and gets the server's last one.
	Address grants.Address
	// Listen is the HOST:PORT that a server listens on.
	Listen string
	// TrustedProxies may say, in X-Forwarded-For, whose request they pass on.
	TrustedProxies []netip.Prefix
	// AllowPrivate is the private addresses that a URL may reach although the operator did not set it.
	AllowPrivate []netip.Prefix
	// Documents fetches clients' metadata documents. With none, clients register themselves instead.
	Documents         http.RoundTripper
	HideIssuerSupport bool
	// Mailer is nil if mail is not set up.
	Mailer *notify.Mailer
	Limits models.Limits
	Log    *slog.Logger
	// Metrics turns counting on, and gives the app a Monitor.
	Metrics bool
	// Telemetry says where traces and the trail's rows go, if anywhere.
	Telemetry telemetry.Config
}

// App is Behalf, ready to serve or to be used by a command.
type App struct {
	DB        *models.DB
	Key       *secrets.Key
	Registry  *registry.Registry
	Guard     *guard.Guard
	Chain     *chain.Keeper
	Tokens    *grants.Tokens
	OAuth     *grants.Server
	Personal  *personal.Keeper
	Notifier  *notify.Sender
	Announcer approval.Announcer
	Assistant *assistant.Assistant
	SSO       *sso.Service
	Links     *readers.Links
	Invites   *accounts.InviteSender
	Resets    *accounts.Resets
	Passkeys  *passkey.Site
	Jobs      *jobs.Runner
	// Handler serves every route. Call Start first.
	Handler http.Handler
	// InProcessAPI is the same /api routes for the guard's one-request sessions. It is never served.
	InProcessAPI http.Handler
	// Monitor serves /metrics and /healthz, for a listener of their own. It is nil without Config.Metrics.
	Monitor http.Handler

	config      Config
	trail       *audit.Writer
	tracer      *telemetry.Tracer    // nil if traces are off
	logSender   *telemetry.LogSender // nil if logs are off
	started     bool
	unwritable  atomic.Bool // the last heartbeat was not stored
	draining    atomic.Bool
	superseded  chan error
	crossOrigin *http.CrossOriginProtection
	witness     *doctor.Witness
	examination singleflight.Group
}

// Open opens the storage, creating and migrating it if need be, and builds the app on it.
func Open(ctx context.Context, config Config) (*App, error) {
	db, key, err := config.Storage.open(ctx, config.Log)
	if err != nil {
		return nil, err
	}
	app := &App{DB: db, Key: key, config: config, superseded: make(chan error, 1)}
	if err := app.build(ctx); err != nil {
		return nil, errors.Join(err, app.Close())
	}
	return app, nil
}

func (a *App) build(ctx context.Context) (err error) {
	if a.config.Address.URL == "" {
		if a.config.Address, err = grants.LastAddress(ctx, a.DB); err != nil {
			return err
		}
	}
	if a.Tokens, err = grants.Open(ctx, a.DB, a.Key, a.config.Address); err != nil {
		return err
	}
	if a.Chain, err = chain.Open(ctx, a.DB, a.Key); err != nil {
		return err
	}
	a.Chain.PurgeChats = assistant.Purger{Key: a.Key}.Purge
	a.Chain.CountChats = assistant.Purger{Key: a.Key}.Count
	if a.Registry, err = registry.New(registry.Tools, api.Declarations(API)); err != nil {
		return err
	}
	var counts *metrics.Metrics
	if a.config.Metrics {
		counts = metrics.New()
		a.Monitor = a.monitor(counts)
	}
	a.Passkeys = passkey.NewSite(a.BaseURL())
	a.Personal = &personal.Keeper{DB: a.DB, Key: a.Key, BaseURL: a.BaseURL(), AllowPrivate: a.config.AllowPrivate}
	if a.trail, err = audit.NewWriter(ctx, a.DB, counts); err != nil {
		return err
	}
	a.buildTelemetry(counts)
	a.Jobs = jobs.NewRunner(func(job string, err error) {
		a.config.Log.Error("background job failed", "job", job, "error", err)
		counts.JobFailed(job)
	})
	a.Guard = guard.New(guard.Config{
		OwnDatabase: filepath.Join(a.config.Storage.Dir, DatabaseFile),
		SpoolFolder: a.config.Storage.spoolFolder(),
		ServerHomes: a.config.Storage.serverHomes(), PrivatePaths: a.config.privatePaths(), Tracer: a.tracer,
		Personal: a.Personal, Passkeys: a.Passkeys, AllowPrivate: a.config.AllowPrivate, Metrics: counts,
		DB: a.DB, Key: a.Key, Trail: a.trail, Registry: a.Registry, Limits: a.config.Limits, BaseURL: a.BaseURL(), Log: a.config.Log,
	})
	a.Assistant = assistant.New(assistant.Config{
		DB: a.DB, Key: a.Key, Guard: a.Guard, Limits: a.config.Limits, AllowPrivate: a.config.AllowPrivate, Log: a.config.Log,
	})
	a.Links = readers.NewLinks(a.DB, a.config.Mailer, a.BaseURL())
	a.SSO = &sso.Service{DB: a.DB, Key: a.Key, BaseURL: a.BaseURL(), Log: a.config.Log}
	mail := accounts.MailConfig{DB: a.DB, Mailer: a.config.Mailer, BaseURL: a.BaseURL(), Log: a.config.Log}
	a.Invites = accounts.NewInviteSender(mail)
	a.Resets = accounts.NewResets(mail, a.SSO.RefuseLeaver)
	a.Announcer = approval.Announcer{DB: a.DB, State: a.Guard.State}
	a.Notifier = notify.NewSender(notify.Config{
		DB: a.DB, Key: a.Key, Mailer: a.config.Mailer, BaseURL: a.BaseURL(), AllowPrivate: a.config.AllowPrivate, Log: a.config.Log,
		Describe: a.Announcer.Describe,
	})
	a.OAuth = grants.NewServer(grants.ServerConfig{
		DB: a.DB, Tokens: a.Tokens, Documents: a.config.Documents, MaxAge: a.config.Limits.GrantAge, StillEmployed: a.SSO.StillEmployed,
		State: a.Guard.State, Log: a.config.Log,
	})
	if err := a.route(); err != nil {
		return err
	}
	a.witness = a.newWitness()
	a.Handler = a.witness.Answer(a.Handler)
	a.Guard.UseAPI(a.InProcessAPI)
	return nil
}

// BaseURL is where the app is reached, without a trailing slash.
func (a *App) BaseURL() string { return a.config.Address.URL }

// Storage is where the app keeps its data.
func (a *App) Storage() Storage { return a.config.Storage }

// Start begins what only a server does: it records its address and flags, and runs the background jobs.
func (a *App) Start(ctx context.Context) error {
	if err := a.config.Address.Remember(ctx, a.DB); err != nil {
		return err
	}
	if err := a.config.serving().Remember(ctx, a.DB, a.Key); err != nil {
		return err
	}
	if err := a.DB.WatchWriteLock(ctx); err != nil {
		return err
	}
	heart, err := a.trail.Recover(ctx)
	if err != nil {
		return err
	}
	a.schedule(heart)
	a.started = true
	return a.startTelemetry(ctx)
}

// Close ends running calls and upstream processes, then closes the database.
func (a *App) Close() error {
	var err error
	if a.Assistant != nil {
		a.Assistant.Close()
	}
	if a.Guard != nil {
		a.Jobs.Stop()
		a.Guard.Close()
		err = a.trail.Close()
		a.closeTelemetry()
	}
	if a.Notifier != nil {
		a.Notifier.Wait()
	}
	if a.started {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if err := a.Chain.Seal(ctx); err != nil {
			a.config.Log.Warn("the last rows are left for the next start to seal", "error", err)
		}
	}
	return errors.Join(err, a.DB.Close())
}

// release is set by .ci/release, through the linker.
var release string

// Version is this build's release, or else the version that Go stamped into it.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
