package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/telemetry"
	"github.com/behalf-gateway/behalf/web"
)

// drainTime is how long running calls get to finish after a signal, before they are cancelled.
const drainTime = 10 * time.Second

// maxHeaderBytes is what a stranger can make the server hold before any handler is asked.
const maxHeaderBytes = 64 << 10

// heapFloor is allocated and never touched, so it takes no memory. With it, a small heap is not collected every few hundred calls.
const heapFloor = 11 << 20

type serveCommand struct {
	Listen            string         `default:"${listen}" placeholder:"HOST:PORT" help:"Where to listen. Default: ${listen}."`
	PublicURL         string         `name:"public-url" placeholder:"URL" help:"The address that people and clients use, if it is not the one above."`
	TrustedProxy      []netip.Prefix `placeholder:"CIDR" help:"Believe X-Forwarded-For from these addresses, such as 127.0.0.1/32."`
	AllowPrivate      []netip.Prefix `placeholder:"CIDR" help:"Let the URLs that admins set reach these private addresses, such as 10.1.0.0/16."`
	SMTPURL           string         `name:"smtp-url" placeholder:"URL" help:"Send mail through smtp://user:password@host:587 (STARTTLS) or smtps://user:password@host:465."`
	SMTPFrom          string         `name:"smtp-from" placeholder:"ADDRESS" help:"The sender of that mail."`
	NoClientDocuments bool           `help:"Do not fetch OAuth clients' metadata documents, for a server without internet access."`
	HideIssuerSupport bool           `help:"Do not advertise the iss parameter, for clients that then fail."`
	DrainDelay        duration       `placeholder:"5s" help:"After a signal, go on serving this long with /healthz failing, for a load balancer to notice."`
	monitoringFlags   `group:"Monitoring"`
	limitFlags        `group:"Limits"`
}

func (c *serveCommand) Run(ctx context.Context, env *environment) error {
	return c.serve(ctx, env, nil, func(app *web.App) error {
		token, err := accounts.OpenSetup(ctx, app.DB)
		if err != nil {
			return err
		}
		fmt.Printf("Behalf is running at %s\n", app.BaseURL())
		if token != "" {
			fmt.Printf("\nCreate the first admin with this link. It works once, for %.0f minutes:\n\n  %s/setup?token=%s\n\n", accounts.SetupLifetime.Minutes(), app.BaseURL(), token)
			env.printFirstSteps()
		}
		return nil
	})
}

// serve runs the server until the context ends. No request is answered before prepare has returned.
// Seed, which may be nil, runs before any background job.
func (c *serveCommand) serve(ctx context.Context, env *environment, seed, prepare func(*web.App) error) error {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	if err := netguard.CheckProxies(); err != nil {
		return err
	}
	mailer, err := notify.NewMailer(c.SMTPURL, c.SMTPFrom)
	if err != nil {
		return err
	}
	collectors, err := telemetry.ReadConfig(os.Getenv, web.Version())
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer func() { _ = listener.Close() }() // the server may have closed it
	address, err := c.address(listener.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	storage, err := env.storage()
	if err != nil {
		return err
	}
	// Claimed before it is opened, so that a second server migrates nothing under the first.
	release, err := storage.Claim()
	if err != nil {
		return err
	}
	defer func() { _ = release() }() // the system releases it at exit anyway
	log := c.logger()
	slog.SetDefault(log) // where a panic is written
	config := web.Config{Address: address, TrustedProxies: c.TrustedProxy, AllowPrivate: c.AllowPrivate, Mailer: mailer, Limits: c.limits(), Log: log, Metrics: c.MetricsListen != ""}
	config.Telemetry = collectors
	config.Listen = listeningOn(c.Listen, listener.Addr().(*net.TCPAddr))
	if config.HideIssuerSupport = c.HideIssuerSupport; !c.NoClientDocuments {
		config.Documents = netguard.Policy{}.Transport()
	}
	return env.withApp(ctx, config, func(app *web.App) error {
		stopMetrics, err := c.serveMetrics(ctx, app, log)
		if err != nil {
			return err
		}
		defer stopMetrics()
		if seed != nil {
			if err := seed(app); err != nil {
				return err
			}
		}
		if err := app.Start(ctx); err != nil {
			return err
		}
		if err := prepare(app); err != nil {
			return err
		}
		server := newServer(app.Handler, log)
		server.MaxHeaderBytes = maxHeaderBytes
		server.RegisterOnShutdown(jobs.Contained(app.Guard.EndListeners))
		failed := make(chan error, 1)
		go func() { failed <- server.Serve(listener) }()
		log.Info("serving", "version", web.Version(), "url", app.BaseURL())
		select {
		case err := <-failed:
			return err
		case err := <-app.Superseded():
			log.Error("stopping", "error", err)
			return errors.Join(err, server.Close())
		case <-ctx.Done():
		}
		app.BeginDrain()
		log.Info("draining", "calls", app.Guard.Running())
		time.Sleep(time.Duration(c.DrainDelay))
		return shutDown(server, app)
	})
}

// shutDown lets running calls finish. Those that have to be cancelled get a moment to tell their callers.
func shutDown(server *http.Server, app *web.App) error {
	drain, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	err := server.Shutdown(drain)
	app.Guard.Drain(drain)
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	farewell, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(farewell) // whoever is still connected is cut off
	return nil
}

func (c *serveCommand) address(listening *net.TCPAddr) (grants.Address, error) {
	if c.PublicURL == "" {
		host, _, _ := net.SplitHostPort(c.Listen) // listening on it succeeded
		if listening.IP.IsUnspecified() {
			host = "127.0.0.1"
		}
		return grants.Address{URL: "http://" + net.JoinHostPort(host, strconv.Itoa(listening.Port))}, nil
	}
	return publicAddress(c.PublicURL)
}

// listeningOn is the address that a listener got. An unspecified one keeps the flag's spelling, and not Go's [::].
func listeningOn(flag string, listening *net.TCPAddr) string {
	host := listening.IP.String()
	if listening.IP.IsUnspecified() {
		host, _, _ = net.SplitHostPort(flag) // listening on it succeeded
	}
	return net.JoinHostPort(host, strconv.Itoa(listening.Port))
}

func publicAddress(publicURL string) (grants.Address, error) {
	origin := strings.ToLower(strings.TrimSuffix(publicURL, "/"))
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Hostname() == "" || origin != "http://"+parsed.Host && origin != "https://"+parsed.Host {
		const form = "--public-url must be of the form https://host or https://host:port, with no path, not %q"
		return grants.Address{}, fmt.Errorf(form, publicURL)
	}
	return grants.Address{URL: origin, Public: true}, nil
}
