package approval

import (
	"context"
	"errors"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// requestLifetime is how long a request waits for its approvers.
const requestLifetime = 24 * time.Hour

// AccessRequest is what a member asks for, and what came of it.
type AccessRequest struct {
	Wanted  models.Holding `json:"wanted"`
	Length  time.Duration  `json:"length"`
	Why     string         `json:"why"`
	CallRef string         `json:"callRef,omitempty"` // the refused call that it is about

	// Until is set once it is granted. TakenBy and TakenAt say who ended it before that.
	Until   time.Time `json:"until,omitzero"`
	TakenBy string    `json:"takenBy,omitempty"`
	TakenAt time.Time `json:"takenAt,omitzero"`
	// MovedTo is set if they did so by moving the connection to this environment.
	MovedTo models.Environment `json:"movedTo,omitempty"`
}

// NewRequest is the card of a member's request. It has a holder of its own, so it is never in a group.
func NewRequest(c *models.Change, connection *models.Connection, request AccessRequest, need models.Need) *Card {
	ref, level := models.NewRef(), string(request.Wanted.Level)
	need.Lifetime = requestLifetime
	return &Card{
		Ref: ref, WorkspaceID: c.Workspace.ID, UserID: c.Actor.UserID, UserEmail: c.Actor.Email, Source: c.Actor.Surface,
		Holder: ref, Digest: ref, Collected: true, CreatedAt: c.Now,
		ToolName:   level + " access to " + connection.Name,
		Title:      "Get " + level + " access for " + models.LengthInWords(request.Length),
		Connection: connection.Name, Environment: connection.Environment,
		Access: &request, Needs: []models.Need{need},
	}
}

// Ask stores a new request, and tells those who can decide it.
func (c *Card) Ask(ctx context.Context, change *models.Change, state *policy.State) error {
	if err := c.Park(ctx, change, state); err != nil {
		return err
	}
	return change.Note(ctx, "access.request", c.Connection, nil, models.Fields{
		"request": c.Ref, "level": string(c.Access.Wanted.Level), "for": models.FormatDuration(c.Access.Length),
		"reason": c.Access.Why,
	})
}

// RecentRequests returns the requests that a member has made within the last day, newest first. All open ones are.
func RecentRequests(ctx context.Context, q models.Querier, workspaceID, userID string) (cards []*Card, err error) {
	err = selectCards(q, &cards).
		Where("workspace_id = ? AND created_at > ?", workspaceID, models.Now().Add(-requestLifetime)).
		Where("user_id = ? AND access_request IS NOT NULL", userID).Order("created_at DESC").Scan(ctx)
	return cards, err
}

// WaitingFor returns the one of a member's requests that is still open for the connection, or nil.
func WaitingFor(requests []*Card, connectionID string, now time.Time) *Card {
	for _, card := range requests {
		if card.IsOpenAt(now) && card.Access.Wanted.ConnectionID == connectionID {
			return card
		}
	}
	return nil
}

// ShortestLength is the least that the request, or any of its approvals so far, is for.
func (c *Card) ShortestLength() time.Duration {
	shortest := c.Access.Length
	for _, vote := range c.Votes {
		shortest = min(shortest, vote.Length)
	}
	return shortest
}

// GrantedUntil is when the access would end if it began now: no later than any approver said, or has it themselves.
// It also returns those approvers. Votes that no longer count have no say.
func (c *Card) GrantedUntil(state *policy.State, now time.Time) (end time.Time, votes []*Vote) {
	end = now.Add(c.Access.Length)
	for _, vote := range c.CountingVotes() {
		if !state.MayDecide(vote.UserID, c.Needs, c.UserID, now) {
			continue
		}
		own, _ := state.HeldUntil(state.Members[vote.UserID], c.Access.Wanted)
		end = models.Earliest(models.Earliest(end, own), now.Add(vote.Length))
		votes = append(votes, vote)
	}
	return end.Truncate(time.Second), votes
}

// Grant ends a request that has its approvals, and gives the access in the same commit.
func (c *Card) Grant(ctx context.Context, change *models.Change, state *policy.State) error {
	end, votes := c.GrantedUntil(state, change.Now)
	c.Access.Until, c.Votes = end, votes
	update := change.NewUpdate().Set("state = ?, ended_at = ?, access_request = ?", Done, change.Now, c.Access)
	if err := c.move(ctx, update.Where("expires_at > ?", change.Now), Open); err != nil {
		return err
	}
	entry := &models.AccessEntry{
		SubjectID: c.UserID, Subject: c.UserEmail, Level: c.Access.Wanted.Level, EndsAt: end, RequestRef: c.Ref,
	}
	connection := state.ConnectionByID(c.Access.Wanted.ConnectionID)
	if err := change.GiveRequested(ctx, connection.Connection, entry, c.approvedBy()); err != nil {
		return err
	}
	return c.tellEnded(ctx, change, Ending{State: Done})
}

// MayTakeBack reports whether the actor may end what the request gave: its requester, its deciders and the list's managers.
func (c *Card) MayTakeBack(state *policy.State, actor models.Actor, now time.Time) bool {
	connection := state.ConnectionByID(c.Access.Wanted.ConnectionID)
	if connection != nil && connection.MayTakeBack(c.UserID, actor) {
		return true
	}
	return state.MayDecide(actor.UserID, c.Needs, c.UserID, now)
}

// NoteTakenBack says on the card who ended its access early, and tells its requester if that was someone else.
func (c *Card) NoteTakenBack(ctx context.Context, change *models.Change) error {
	c.Access.TakenBy, c.Access.TakenAt = change.Actor.Name(), change.Now
	err := c.move(ctx, change.NewUpdate().Set("access_request = ?", c.Access), Done)
	if err != nil || change.Actor.UserID == c.UserID && c.Access.MovedTo == "" {
		return err
	}
	return c.tellEnded(ctx, change, Ending{State: Done})
}

// TakeAllBack ends all that requests gave on a connection that has moved, since their cards showed another environment.
func TakeAllBack(ctx context.Context, change *models.Change, moved *models.Connection) error {
	lists, err := models.ListAccess(ctx, change, change.Workspace.ID)
	if err != nil {
		return err
	}
	for _, entry := range lists[moved.ID].Requested() {
		if err := change.TakeRequested(ctx, moved, entry); err != nil {
			return err
		}
		card, err := Get(ctx, change, change.Workspace.ID, entry.RequestRef)
		if err == nil {
			card.Access.MovedTo = moved.Environment
			err = card.NoteTakenBack(ctx, change)
		}
		if err != nil && !errors.Is(err, ErrNoCard) { // access can outlast the retention of its card
			return err
		}
	}
	return nil
}
