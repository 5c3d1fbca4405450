package guard

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// snapshot is a workspace's state at one version.
type snapshot struct {
	*policy.State
	maskers map[string]secrets.Masker // by connection id
	// anySecret knows every connection's long secrets, for a call that carries one to the wrong tool.
	anySecret secrets.Masker
	// grants are read on first use. Revoking one advances the version, which retires the snapshot.
	grants sync.Map // grant id → *models.Grant
}

type snapshotSlot struct {
	loading flights
	latest  atomic.Pointer[snapshot]
}

func (g *Guard) slot(workspaceID string) *snapshotSlot {
	slot, known := g.snapshots.Load(workspaceID)
	if !known {
		slot, _ = g.snapshots.LoadOrStore(workspaceID, new(snapshotSlot))
	}
	return slot.(*snapshotSlot)
}

// current returns a snapshot that holds every change committed before now, by any process.
func (g *Guard) current(ctx context.Context, workspaceID string) (*snapshot, error) {
	slot := g.slot(workspaceID)
	before := slot.latest.Load()
	workspace, err := models.GetWorkspace(ctx, g.config.DB, workspaceID)
	if err != nil {
		return nil, err
	}
	// A later version will do, unless it was here already: then the database has gone back, as after a restore.
	serves := func(s *snapshot) bool {
		return s != nil && (s.Workspace.Version == workspace.Version || s != before && s.Workspace.Version > workspace.Version)
	}
	for beganEarlier := true; ; beganEarlier = false {
		if cached := slot.latest.Load(); serves(cached) {
			return cached, nil
		}
		// Join the load that is running, or start one. One that was running may have begun before the change.
		var own *snapshot
		loading := slot.loading.DoChan("", func() (_ any, err error) {
			beganEarlier = false
			if serves(slot.latest.Load()) {
				return nil, nil
			}
			if own, err = g.load(ctx, workspaceID); err == nil {
				slot.latest.Store(own)
			}
			return nil, err
		})
		select {
		case result := <-loading:
			if own != nil {
				return own, nil
			}
			// What failed an earlier load may have been over before this call came.
			if result.Err != nil && !beganEarlier {
				return nil, result.Err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// load serves all who wait, so the leaving of the one who started it does not end it.
func (g *Guard) load(ctx context.Context, workspaceID string) (*snapshot, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	loaded := &snapshot{maskers: map[string]secrets.Masker{}}
	err := g.config.DB.Read(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		// A rotation advances every version, so no call after it gets past here with the old key.
		if err := g.config.DB.HoldKey(ctx, tx); err != nil {
			return err
		}
		loaded.State, err = g.config.Registry.Load(ctx, tx, workspaceID)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, connection := range loaded.Connections {
		if loaded.maskers[connection.ID], err = registry.OpenMasker(g.config.Key, connection.Connection); err != nil {
			return nil, err
		}
		loaded.anySecret = loaded.anySecret.With(loaded.maskers[connection.ID].Unguessable())
	}
	return loaded, nil
}

// State returns the workspace's present state, as the gates see it. It must not be modified.
func (g *Guard) State(ctx context.Context, workspaceID string) (*policy.State, error) {
	snap, err := g.current(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	return snap.State, nil
}

// grant returns the grant with this id, or nil if there is none.
func (s *snapshot) grant(ctx context.Context, q models.Querier, id string) (*models.Grant, error) {
	if grant, known := s.grants.Load(id); known {
		return grant.(*models.Grant), nil
	}
	grant, err := models.GetGrant(ctx, q, s.Workspace.ID, id)
	if models.HasCode(err, models.CodeNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s.grants.Store(id, grant)
	return grant, nil
}
