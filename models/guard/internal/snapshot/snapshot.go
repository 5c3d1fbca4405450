// Package snapshot caches each workspace's state, one version at a time.
package snapshot

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/models/toolsearch"
)

// loadTimeout bounds the reading of one state.
const loadTimeout = 10 * time.Second

// Snapshot is a workspace's state at one version. It is shared, and never modified.
type Snapshot struct {
	*policy.State
	Maskers map[string]secrets.Masker // by connection id
	// AnySecret knows every connection's long secrets, for a call that carries one to the wrong tool.
	AnySecret secrets.Masker
	// toolIndex is made by the first search.
	toolIndex func() *toolsearch.Index
	scopes    sync.Map // Searcher → keptScope
	digests   sync.Map // *policy.Tool → Digest
	lists     sync.Map // policy.Standing → *keptLists
	// grants are read on first use. Revoking one advances the version, which retires the snapshot.
	grants sync.Map // grant id → *models.Grant
	// readingGrants keeps the watchers from each reading the same ones after a change.
	readingGrants sync.Mutex
}

// Cache holds the latest snapshot of each workspace.
type Cache struct {
	DB       *models.DB
	Key      *secrets.Key
	Registry *registry.Registry

	slots sync.Map // workspace id → *slot
}

type slot struct {
	loading jobs.Flights
	latest  atomic.Pointer[Snapshot]
}

func (c *Cache) slot(workspaceID string) *slot {
	stored, known := c.slots.Load(workspaceID)
	if !known {
		stored, _ = c.slots.LoadOrStore(workspaceID, new(slot))
	}
	return stored.(*slot)
}

// Latest returns the snapshot that was last loaded, or nil if there is none or something in it has ended.
// It reads nothing, so it may miss a change.
func (c *Cache) Latest(workspaceID string) *Snapshot {
	if s := c.slot(workspaceID).latest.Load(); s != nil && s.HoldsAt(time.Now()) {
		return s
	}
	return nil
}

// Current returns a snapshot that holds every change committed before now, by any process, and nothing that has ended.
func (c *Cache) Current(ctx context.Context, workspaceID string) (*Snapshot, error) {
	slot := c.slot(workspaceID)
	before := slot.latest.Load()
	workspace, err := models.GetWorkspace(ctx, c.DB, workspaceID)
	if err != nil {
		return nil, err
	}
	// A later version will do, unless it was here already: then the database has gone back, as after a restore.
	serves := func(s *Snapshot) bool {
		if s == nil || !s.HoldsAt(time.Now()) {
			return false
		}
		return s.Workspace.Version == workspace.Version || s != before && s.Workspace.Version > workspace.Version
	}
	for beganEarlier := true; ; beganEarlier = false {
		if cached := slot.latest.Load(); serves(cached) {
			return cached, nil
		}
		// Join the load that is running, or start one. One that was running may have begun before the change.
		var own *Snapshot
		loading := slot.loading.Join("", func() (err error) {
			beganEarlier = false
			if serves(slot.latest.Load()) {
				return nil
			}
			if own, err = c.load(ctx, workspaceID); err == nil {
				slot.latest.Store(own)
			}
			return err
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
func (c *Cache) load(ctx context.Context, workspaceID string) (*Snapshot, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	var state *policy.State
	err := c.DB.Read(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		// A rotation advances every version, so no call after it gets past here with the old key.
		if err := c.DB.HoldKey(ctx, tx); err != nil {
			return err
		}
		state, err = c.Registry.Load(ctx, tx, workspaceID)
		return err
	})
	if err != nil {
		return nil, err
	}
	return Of(c.Key, state)
}

// Of makes the snapshot of a state.
func Of(key *secrets.Key, state *policy.State) (_ *Snapshot, err error) {
	s := &Snapshot{State: state, Maskers: map[string]secrets.Masker{}}
	s.toolIndex = sync.OnceValue(func() *toolsearch.Index { return toolsearch.New(state.Tools) })
	for _, connection := range s.Connections {
		if s.Maskers[connection.ID], err = registry.OpenMasker(key, connection.Connection); err != nil {
			return nil, err
		}
		s.AnySecret = s.AnySecret.With(s.Maskers[connection.ID].Unguessable())
	}
	return s, nil
}

// Grant returns the grant with this id, or nil if there is none.
func (s *Snapshot) Grant(ctx context.Context, q models.Querier, id string) (*models.Grant, error) {
	if grant, known := s.grants.Load(id); known {
		return grant.(*models.Grant), nil
	}
	// A review's state is not stored, so a bot's list must come from the state.
	if grant := s.BotGrant(id); grant != nil {
		s.grants.Store(id, grant)
		return grant, nil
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

// ReadGrants reads these grants in one query, so that Grant need not read each.
func (s *Snapshot) ReadGrants(ctx context.Context, q models.Querier, ids []string) error {
	s.readingGrants.Lock()
	defer s.readingGrants.Unlock()
	var unread []string
	for _, id := range ids {
		if _, known := s.grants.Load(id); !known && id != "" && !models.IsBotGrant(id) {
			unread = append(unread, id)
		}
	}
	slices.Sort(unread)
	grants, err := models.GetGrants(ctx, q, s.Workspace.ID, slices.Compact(unread))
	if err != nil {
		return err
	}
	for _, grant := range grants {
		s.grants.Store(grant.ID, grant)
	}
	return nil
}
