package guard

import (
	"context"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
)

// maxRequestsPerDay keeps one member from flooding the approvers.
const maxRequestsPerDay = 30

// Wish is a member's request for access, as they typed it.
type Wish struct {
	Connection string
	Level      models.Level
	Length     string
	Why        string
	CallRef    string // a refused call of theirs, or empty
}

// Requestable returns a connection that takes requests. One that takes none is as absent to those who do not know it.
func Requestable(state *policy.State, actor models.Actor, name string) (*policy.Connection, error) {
	connection := state.Connection(strings.TrimSpace(name))
	if connection != nil && !connection.Requests.Off {
		return connection, nil
	}
	if _, err := state.KnownConnection(actor, name); err == nil {
		return nil, models.Invalid("connection", "%s takes no requests for access: ask an owner of it, or an admin", name)
	}
	return nil, models.Invalid("connection", "no connection named %q takes requests for access", models.Clip(name, 60))
}

// RequestAccess opens a card that asks for access to a connection.
func (cs *Cards) RequestAccess(
	ctx context.Context, workspaceID string, actor models.Actor, wish Wish,
) (card *approval.Card, err error) {
	if actor.Surface != models.SurfaceBrowser {
		return nil, models.Forbidden("only a person can request access")
	}
	err = cs.changeWithState(ctx, workspaceID, actor, func(c *models.Change, state *policy.State) error {
		connection, err := Requestable(state, c.Actor, wish.Connection)
		if err != nil {
			return err
		}
		request, err := wish.check(connection)
		if err != nil {
			return err
		}
		if err := requireGain(state, c, request); err != nil {
			return err
		}
		if err := requireRoomToAsk(ctx, c, connection); err != nil {
			return err
		}
		refused, err := RefusedCall(ctx, c, c.Actor.UserID, connection, wish.CallRef)
		if err != nil {
			return err
		} else if refused != nil {
			request.CallRef = refused.Ref
		}
		card = approval.NewRequest(c, connection.Connection, request, connection.RequestNeed(wish.Level, state.Roles))
		return card.Ask(ctx, c, state)
	})
	return card, err
}

func (w Wish) check(connection *policy.Connection) (request approval.AccessRequest, err error) {
	if err := models.OneOf("level", w.Level, models.Levels...); err != nil {
		return request, err
	}
	request.Wanted = models.Holding{ConnectionID: connection.ID, Connection: connection.Name, Level: w.Level}
	if request.Length, err = parseLength(w.Length); err != nil {
		return request, err
	}
	if longest := connection.Requests.Longest(); request.Length > longest {
		const tooLong = "access to %s can be requested for at most %s"
		return request, models.Invalid("for", tooLong, connection.Name, models.LengthInWords(longest))
	}
	if request.Why, err = models.CleanText("reason", w.Why, 1000); err == nil && request.Why == "" {
		err = models.Invalid("reason", "give a reason, since the approvers decide by it")
	}
	return request, err
}

func parseLength(text string) (time.Duration, error) {
	length, err := models.ParseDuration(strings.ToLower(text))
	if err == nil && length < time.Second {
		err = models.Invalid("for", "the length must be at least a second")
	}
	return length.Truncate(time.Second), models.About("for", err)
}

// requireGain refuses a request for what the member already has for that long.
func requireGain(state *policy.State, c *models.Change, request approval.AccessRequest) error {
	wanted := request.Wanted
	end, held := state.HeldUntil(state.Members[c.Actor.UserID], wanted)
	if !held || models.Outlasts(c.Now.Add(request.Length), end) {
		return nil
	}
	return models.Invalid("level", "you already have %s", models.WithEnd(string(wanted.Level)+" on "+wanted.Connection, end))
}

func requireRoomToAsk(ctx context.Context, c *models.Change, connection *policy.Connection) error {
	recent, err := approval.RecentRequests(ctx, c, c.Workspace.ID, c.Actor.UserID)
	if card := approval.WaitingFor(recent, connection.ID, c.Now); card != nil {
		const waits = "your request %s for %s is still waiting: withdraw it to ask for something else"
		return models.Conflict(waits, card.Ref, card.ToolName)
	}
	if len(recent) >= maxRequestsPerDay {
		const tooMany = "you have made %d requests within a day, which is the limit: ask an owner to put you on the list"
		return models.Conflict(tooMany, maxRequestsPerDay)
	}
	return err
}

// RefusedCall returns the user's own call with this ref, if it lacked access to the connection, or else nil.
func RefusedCall(
	ctx context.Context, q models.Querier, userID string, connection *policy.Connection, ref string,
) (*models.Action, error) {
	if ref == "" {
		return nil, nil
	}
	row, err := audit.ActionByRef(ctx, q, models.Storable(ref))
	if err != nil {
		return nil, unlessNotFound(err)
	}
	isTheirs := row.WorkspaceID == connection.WorkspaceID && row.UserID == userID
	if !isTheirs || row.Connection != connection.Name || row.Error != string(policy.CodeNoConnectionAccess) {
		return nil, nil
	}
	return row, nil
}

// changeWithState gives a change the state as it is under the workspace's lock.
func (cs *Cards) changeWithState(
	ctx context.Context, workspaceID string, actor models.Actor, fn func(*models.Change, *policy.State) error,
) error {
	state, err := cs.guard.State(ctx, workspaceID)
	if err != nil {
		return err
	}
	return cs.db.Change(ctx, workspaceID, actor, func(c *models.Change) error {
		state, err := cs.guard.config.Registry.Within(ctx, c, state)
		if err != nil {
			return err
		}
		return fn(c, state)
	})
}
