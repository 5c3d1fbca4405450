package guard

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// RequestView is what one member is told of a request, besides its card.
type RequestView struct {
	// Has is the level that the requester has now.
	Has models.Level
	// Gains is the tools that an open request would add. A reader who does not know the connection gets a count.
	Gains     []*policy.Tool
	ShowsGain bool
	// Refused is the call that it is about. It has its arguments only for a party.
	Refused *models.Action
	// OwnEnd is when the reader loses what is asked for, if that would cut the request short.
	OwnEnd time.Time
	// InForce is true while it gives access.
	InForce     bool
	MayTakeBack bool
}

func (cs *Cards) addRequest(ctx context.Context, state *policy.State, reader models.Actor, view *CardView) (err error) {
	now, wanted := time.Now(), view.Access.Wanted
	request := &view.Request
	request.MayTakeBack = request.InForce && view.MayTakeBack(state, reader, now)
	connection, member := state.ConnectionByID(wanted.ConnectionID), state.Members[view.UserID]
	if connection == nil {
		return nil
	}
	if request.Refused, err = RefusedCall(ctx, cs.db, view.UserID, connection, view.Access.CallRef); err != nil {
		return err
	}
	if request.Refused != nil && !view.IsParty {
		request.Refused.InputsJSON = ""
	}
	if member == nil || !view.IsOpenAt(now) {
		return nil
	}
	request.Has = connection.Access.LevelOf(member.Actor(models.SurfaceBrowser))
	request.Gains = state.Gains(member, connection, wanted.Level, now)
	request.ShowsGain = reader.SeesAllConnections() || connection.Access.LevelOf(reader) != models.LevelNone
	if !view.MayDecide {
		return nil
	}
	end, _ := state.HeldUntil(state.Members[reader.UserID], wanted)
	if models.Outlasts(now.Add(view.Access.Length), end) {
		request.OwnEnd = end
	}
	return nil
}
