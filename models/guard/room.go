package guard

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/fleet"
	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/policy"
)

// RoomFor returns the room for a Request of this caller.
func (g *Guard) RoomFor(caller Caller) *inflight.Room { return g.InFlight.RoomFor(caller.userKey()) }

// ownRoom gives a room to a call whose caller brought none. It then lasts only until the reply is handed over.
func (c *call) ownRoom() (release func()) {
	if c.request.Room != nil {
		return func() {}
	}
	c.request.Room = c.guard.RoomFor(c.request.Caller)
	return func() {
		c.request.Room.Release()
		c.request.Room = nil
	}
}

// memory waits under the call's own context, so that no time limit of a connector's ends the wait.
// A write that is cancelled meanwhile has run all the same, so its result is still read, for the trail.
func (c *call) memory(ctx context.Context, lease *fleet.Lease) connector.Memory {
	wait := func(size int) error {
		err := c.request.Room.Take(ctx, size)
		if err == nil || c.ruling.Tool.Effect == models.EffectRead {
			return err
		}
		c.request.Room.TakeToRecord(size)
		return nil
	}
	return connector.Memory{Budget: c.guard.InFlight, Wait: lease.AsideWhile(c.request.Caller.userKey(), wait)}
}

// makeRoom waits for a result that is in memory already, before it is copied and sent.
func (c *call) makeRoom(ctx context.Context, size int) {
	if c.request.Room.Size() == 0 {
		_ = c.request.Room.Take(ctx, size) // a cancelled call still has its outcome recorded
	}
}

// awaitRoomForKept waits, once, before a large reply of an earlier run is opened. The gates must still hold after that.
func (c *call) awaitRoomForKept(ctx context.Context, sealed []byte) error {
	if len(sealed) <= inflight.Small || c.waitedForRoom {
		return nil
	}
	c.waitedForRoom = true
	c.makeRoom(ctx, len(sealed))
	return errWaited
}

// ifRoomToSend holds back a result that had room only to be recorded.
func (c *call) ifRoomToSend(reply Reply) Reply {
	if !c.request.Room.IsOnlyToRecord() {
		return reply
	}
	c.request.Room.Release()
	const withheld = "The tool has answered, and its outcome is recorded. " +
		"The call was cancelled while its result waited for memory. Check the effect before calling it again."
	return c.failure(policy.CodeCancelled, withheld).reply()
}
