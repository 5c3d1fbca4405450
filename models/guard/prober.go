package guard

import (
	"context"
	"log/slog"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/fleet"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/personal"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Prober asks connections for their lists. It can run no tool and store nothing, and shares no process with a Guard.
type Prober struct {
	states *snapshot.Cache
	fleet  *fleet.Fleet
}

// NewProber takes from the config only what reaching a connection needs. Close it.
func NewProber(config Config) *Prober {
	db := config.DB.ReadOnly()
	log := slog.New(slog.DiscardHandler) // it would only hear of refused writes
	states := &snapshot.Cache{DB: db, Key: config.Key, Registry: config.Registry}
	return &Prober{states: states, fleet: fleet.New(fleet.Config{
		DB: db, Key: config.Key, States: states, Limits: config.Limits, Log: log,
		Personal: &personal.Keeper{DB: db, Key: config.Key, BaseURL: config.BaseURL, AllowPrivate: config.AllowPrivate},
		InFlight: inflight.New(config.Limits.InFlightBytes, "", log),

		AllowPrivate: config.AllowPrivate, OwnDatabase: config.OwnDatabase,
		ServerHomes: config.ServerHomes, PrivatePaths: config.PrivatePaths,
	})}
}

// State returns the workspace's present state, as the gates see it.
func (p *Prober) State(ctx context.Context, workspaceID string) (*policy.State, error) {
	snap, err := p.states.Current(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	return snap.State, nil
}

// Probe contacts a connection of that state.
func (p *Prober) Probe(ctx context.Context, connection *policy.Connection) (models.Probe, error) {
	snap, err := p.states.Current(ctx, connection.WorkspaceID)
	if err != nil {
		return models.Probe{}, err
	}
	return p.fleet.Upkeep.Probe(ctx, snap, connection), nil
}

// Close ends the processes and sessions that it began.
func (p *Prober) Close() { p.fleet.Close() }

// LandlockVersion is that of the kernel's confinement, or zero if local servers cannot be confined here.
func LandlockVersion() int { return sandbox.LandlockVersion() }
