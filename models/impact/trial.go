package impact

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Trial is a change that was made only to see what it does.
type Trial struct {
	// Events are its admin events, without what its actor may not see.
	Events []*models.AdminEvent
	After  *policy.State

	before                      *policy.State
	invitesBefore, invitesAfter []*accounts.Invite
	actor                       models.Actor
	// unlisted are the connections whose tools are not known until the change is saved.
	unlisted []*models.Connection
	// basis changes with all that an admin can do to alter the impact.
	basis string
}

// ErrOvertaken says that the workspace has changed since a trial, which must be made and measured again.
var ErrOvertaken = errors.New("the workspace has changed since the trial")

// Try makes the change in c, whose state so far is before. The caller must then roll c back.
func (r Reviewer) Try(ctx context.Context, c *models.Change, before *policy.State, change func() error) (*Trial, error) {
	trial, err := begin(ctx, c, change)
	if err != nil {
		return nil, err
	}
	trial.before, trial.After = before, before
	if len(c.Events) == 0 {
		return trial, nil
	}
	ownEvents := c.Events
	if trial.unlisted, err = r.listTools(ctx, c, before); err != nil {
		return nil, err
	}
	c.Events = ownEvents
	if trial.After, err = r.Registry.Load(ctx, c, c.Workspace.ID); err != nil {
		return nil, err
	}
	if trial.invitesAfter, err = accounts.CheckedInvites(ctx, c, c.Workspace.ID); err != nil {
		return nil, err
	}
	return trial, c.KeepsAdmin(ctx)
}

// Repeat makes the change in c for good, unless it is no longer the one that was tried.
// Measuring is slow, so it happens between the two, outside the workspace's lock.
func (t *Trial) Repeat(ctx context.Context, c *models.Change, change func() error) error {
	again, err := begin(ctx, c, change)
	if err == nil && again.basis != t.basis {
		return ErrOvertaken
	}
	return err
}

func begin(ctx context.Context, c *models.Change, change func() error) (*Trial, error) {
	invites, err := accounts.CheckedInvites(ctx, c, c.Workspace.ID)
	if err != nil {
		return nil, err
	}
	if err := change(); err != nil {
		return nil, err
	}
	trial := &Trial{actor: c.Actor, invitesBefore: invites}
	var basis strings.Builder
	fmt.Fprintln(&basis, c.Workspace.Version)
	for _, invite := range invites {
		fmt.Fprintln(&basis, invite.ID) // an invite does not advance the version
	}
	for _, event := range c.Events {
		basis.WriteString(exactly(event))
		trial.Events = append(trial.Events, knownPart(event, c.Actor))
	}
	trial.basis = basis.String()
	return trial, nil
}

func exactly(event *models.AdminEvent) string {
	return fmt.Sprintln(event.Action, event.Target, event.Before.JSON(), event.After.JSON())
}

// knownPart is the event without what the actor may not learn from a review.
func knownPart(event *models.AdminEvent, actor models.Actor) *models.AdminEvent {
	known := *event
	known.Before, known.After = maps.Clone(event.Before), maps.Clone(event.After)
	if (event.Action == "member.remove" || event.Action == "role.delete") && !actor.SeesAllConnections() {
		delete(known.Before, models.LostAccessField)
	}
	if event.Action == "connection.update" && actor.Surface != models.SurfaceCLI {
		delete(known.After, "secrets changed") // a review leaves no trace, so it must not confirm a guess
	}
	return &known
}
