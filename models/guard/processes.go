package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
	"github.com/behalf-gateway/behalf/models/guard/internal/upstream"
	"github.com/behalf-gateway/behalf/models/rawjson"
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
	sandbox.Limits
	// Denial is the last path that the sandbox denied.
	Denial *sandbox.Denial
}

// Process reports on the connection's processes. It starts nothing.
func (g *Guard) Process(connectionID string) Process {
	state := g.pool.State(connectionID)
	return Process{
		Running: state.Running, PID: state.PID, Members: state.Members, Stderr: g.pool.Stderr(connectionID),
		CanConfine: g.host.Confines, Limits: state.Limits, Denial: state.Denial,
	}
}

// resetKey marks the result of the first call that a member's new process or session served.
const resetKey = "behalf/reset"

// withResetNotice tells an agent that it cannot count on what its earlier calls left behind.
func (c *call) withResetNotice(ended outcome, why upstream.Reset) outcome {
	notice := fmt.Sprintf("Behalf: your state on %s was reset before this call, because its process or session is a new one: %s. "+
		"Whatever earlier calls opened, chose or signed in to may be gone.", c.decision.Tool.Connection.Name, why)
	switch {
	case ended.failure != nil:
		ended.failure.Message += " " + notice
	case ended.result != nil:
		ended.result = withMeta(ended.result, resetKey, rawjson.String(notice))
		if !asksForInput(ended.result) {
			ended.result = withText(ended.result, notice)
		}
		if marked := markStructured(ended.result, resetKey); c.fitsListing(marked) {
			ended.result = marked
		}
	}
	return ended
}

// stopUnwanted ends the processes and sessions whose connection has changed, whose member has left or whose credential
// is erased. If that cannot be read, they stay.
func (g *Guard) stopUnwanted(ctx context.Context) {
	// All is read on first use, and so after the pool has said what runs.
	credentials := sync.OnceValues(func() ([]string, error) { return g.config.Personal.IDs(ctx) })
	snapshots := map[string]*snapshot{}
	g.pool.StopUnless(func(target upstream.Target) bool {
		snap, read := snapshots[target.WorkspaceID]
		if !read {
			snap, _ = g.current(ctx, target.WorkspaceID) // other jobs report a database that is down
			snapshots[target.WorkspaceID] = snap
		}
		if snap == nil {
			return true
		}
		connection := snap.connectionByID(target.ID)
		if connection == nil || connection.Disabled || connection.Revision != target.Revision || !snap.mayHaveHome(target.Owner) {
			return false
		}
		credential, _, isPersonal := strings.Cut(target.Stamp, " ")
		if !isPersonal {
			return true
		}
		ids, err := credentials()
		return err != nil || slices.Contains(ids, credential)
	})
}

// removeHomes removes the folders of deleted connections and of members who have left.
func (g *Guard) removeHomes(ctx context.Context) error {
	workspaces, err := models.ListWorkspaces(ctx, g.config.DB)
	for _, workspace := range workspaces {
		// Read on first use, and so after the folders were listed.
		current := sync.OnceValues(func() (*snapshot, error) { return g.current(ctx, workspace.ID) })
		err = errors.Join(err, g.host.RemoveHomes(workspace.ID, func(connectionID, home string) bool {
			snap, err := current()
			return err != nil || snap.connectionByID(connectionID) != nil && snap.mayHaveHome(home)
		}))
	}
	return err
}

func (s *snapshot) connectionByID(id string) *models.Connection {
	for _, connection := range s.Connections {
		if connection.ID == id {
			return connection.Connection
		}
	}
	return nil
}

// mayHaveHome reports whether a process's owner is a member, or is nobody in particular.
func (s *snapshot) mayHaveHome(owner string) bool {
	return s.Members[owner] != nil || slices.Contains([]string{"", unnamed, upstream.SharedHome, upstream.ListingHome}, owner)
}
