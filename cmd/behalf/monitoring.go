package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/behalf-gateway/behalf/web"
)

type monitoringFlags struct {
	MetricsListen string     `placeholder:"HOST:PORT" help:"Serve /metrics and /healthz there, to anyone who can reach it. Default: nowhere."`
	LogFormat     string     `default:"text" enum:"text,json" help:"text or json."`
	LogLevel      slog.Level `default:"info" help:"debug, info, warn or error. At debug, every call is logged."`
}

func (f monitoringFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// serveMetrics serves the app's monitor, if it has one, until stop is called.
func (f monitoringFlags) serveMetrics(ctx context.Context, app *web.App, log *slog.Logger) (stop func(), err error) {
	if f.MetricsListen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.MetricsListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --metrics-listen", err)
	}
	server := newServer(app.Monitor, log)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("metrics are no longer served", "error", err)
		}
	}()
	log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return func() { _ = server.Close() }, nil // nothing is lost with a scrape
}

func newServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}
