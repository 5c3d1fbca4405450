package web

import (
	"context"
	"net/http"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

const healthPath = "/healthz"

// BeginDrain makes /healthz fail from now on. Requests are still served.
func (a *App) BeginDrain() { a.draining.Store(true) }

// Superseded yields the reason, once a rotation or a newer release has made the database unusable for this process.
func (a *App) Superseded() <-chan error { return a.superseded }

func (a *App) watchDatabase(ctx context.Context) error {
	err := a.DB.CheckCurrent(ctx)
	if models.IsSuperseded(err) {
		select {
		case a.superseded <- err:
		default: // it has been said
		}
	}
	return err
}

// problem is why this server should get no requests, or "". Anyone may read it, so it holds no cause from the database.
func (a *App) problem(ctx context.Context) string {
	if a.draining.Load() {
		return "the server is shutting down"
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	switch err := a.DB.CheckCurrent(ctx); {
	case models.IsSuperseded(err):
		return "the database has a newer key or schema than this server"
	case err != nil:
		return "the database does not answer"
	case a.DB.DiskIsFull():
		return "the database takes no writes: its disk is full"
	case a.DB.RefusesWrites() || a.unwritable.Load():
		return "the database takes no writes"
	}
	return ""
}

func (a *App) health(w http.ResponseWriter, r *http.Request) {
	if problem := a.problem(r.Context()); problem != "" {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n")) // the client may have left
}
