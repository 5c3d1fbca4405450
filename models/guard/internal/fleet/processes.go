package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector/mcp"
	"github.com/behalf-gateway/behalf/models/guard/internal/snapshot"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Process is what this replica knows of a connection's processes or sessions.
type Process struct {
	// Running and PID are of the one that members share.
	Running bool
	PID     int
	// Members counts those that each serve one member.
	Members int
	Stderr  string // the latest one's last lines, secrets masked
	// CanConfine is whether this system can confine a process.
	CanConfine bool
}

// Process reports on the connection's processes. It starts nothing.
func (u *Upkeep) Process(connectionID string) Process {
	state := u.pool.State(connectionID)
	return Process{
		Running: state.Running, PID: state.PID, Members: state.Members, Stderr: u.pool.Stderr(connectionID),
		CanConfine: u.host.Confines,
	}
}

// Sandbox says what is in the way of a local server now. It starts nothing.
func (u *Upkeep) Sandbox(ctx context.Context, connection *models.Connection) (mcp.Sandbox, error) {
	snap, err := u.fleet.config.States.Current(ctx, connection.WorkspaceID)
	if err != nil {
		return mcp.Sandbox{}, err
	}
	return u.sandboxIn(snap, snap.ConnectionByID(connection.ID)), nil
}

func (u *Upkeep) sandboxIn(snap *snapshot.Snapshot, connection *policy.Connection) mcp.Sandbox {
	if connection == nil || len(connection.Command) == 0 {
		return mcp.Sandbox{}
	}
	target, err := u.fleet.targetFor(snap, connection, nil)
	if err != nil {
		return mcp.Sandbox{} // its health says so, and its page must open
	}
	return u.pool.Sandbox(target)
}

// stopUnwanted ends the processes and sessions whose connection has changed, whose member has left or whose credential
// is erased. If that cannot be read, they stay.
func (u *Upkeep) stopUnwanted(ctx context.Context) {
	// All is read on first use, and so after the pool has said what runs.
	credentials := sync.OnceValues(func() ([]string, error) {
		ids, err := u.fleet.config.Personal.IDs(ctx)
		slices.Sort(ids)
		return ids, err
	})
	snapshots := map[string]*snapshot.Snapshot{}
	u.pool.StopUnless(func(target mcp.Target) bool {
		snap, read := snapshots[target.WorkspaceID]
		if !read {
			snap, _ = u.fleet.config.States.Current(ctx, target.WorkspaceID) // other jobs report a database that is down
			snapshots[target.WorkspaceID] = snap
		}
		if snap == nil {
			return true
		}
		connection := snap.ConnectionByID(target.ID)
		if connection == nil || connection.Disabled || connection.Revision != target.Revision || !mayHaveHome(snap, target.Owner) {
			return false
		}
		credential, _, isPersonal := strings.Cut(target.Stamp, " ")
		if !isPersonal {
			return true
		}
		ids, err := credentials()
		_, isKept := slices.BinarySearch(ids, credential)
		return err != nil || isKept
	})
}

// removeHomes removes the folders of deleted connections and of members who have left.
func (u *Upkeep) removeHomes(ctx context.Context) error {
	workspaces, err := models.ListWorkspaces(ctx, u.fleet.config.DB)
	for _, workspace := range workspaces {
		// Read on first use, and so after the folders were listed.
		current := sync.OnceValues(func() (*snapshot.Snapshot, error) { return u.fleet.config.States.Current(ctx, workspace.ID) })
		err = errors.Join(err, u.host.RemoveHomes(workspace.ID, func(connectionID, home string) bool {
			snap, err := current()
			return err != nil || snap.ConnectionByID(connectionID) != nil && mayHaveHome(snap, home)
		}))
	}
	return err
}

// mayHaveHome reports whether a process's owner is a member, or is nobody in particular.
func mayHaveHome(s *snapshot.Snapshot, owner string) bool {
	return s.Members[owner] != nil || slices.Contains([]string{"", connector.Nobody, mcp.SharedHome, mcp.ListingHome}, owner)
}
