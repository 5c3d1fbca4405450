package approval

import (
	"context"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
)

// tellOpened tells those who can decide a new card.
func (c *Card) tellOpened(ctx context.Context, tx models.Querier, state *policy.State) error {
	channels := []string{}
	for _, need := range c.Needs {
		if need.Channels != nil {
			channels = append(channels, *need.Channels...)
		} else if need.Rule != "" || c.Access != nil {
			channels = nil
			break
		}
	}
	return c.tellWaiting(ctx, tx, state, notify.EventCardOpened, channels)
}

// tellWaiting tells those who can still help. A digest may take a third of the time that they have.
func (c *Card) tellWaiting(
	ctx context.Context, tx models.Querier, state *policy.State, event string, channels []string,
) error {
	now := models.Now()
	return notify.Enqueue(ctx, tx, notify.Notice{
		WorkspaceID: c.WorkspaceID, Event: event, Subject: c.waitingSubject(event), Path: c.Path(),
		To: c.stillAsked(state, now), Channels: channels,
		CardRef: c.Ref, SendBy: now.Add(c.ExpiresAt.Sub(now) / 3),
	})
}

// tellReopened asks again for the approvals that the card has just lost.
func (c *Card) tellReopened(ctx context.Context, tx models.Querier, state *policy.State) error {
	channels, err := c.channels(ctx, tx)
	if err != nil || c.isAskedInChat() {
		return err
	}
	unapproved := *c
	unapproved.Votes = nil
	return unapproved.tellWaiting(ctx, tx, state, notify.EventCardOpened, channels)
}

// tellUnchecked tells the requester, and those who approved, that the call has not run all the same.
func (c *Card) tellUnchecked(ctx context.Context, tx models.Querier) error {
	channels, err := c.channels(ctx, tx)
	if err != nil || c.isAskedInChat() {
		return err
	}
	now := models.Now()
	return notify.Enqueue(ctx, tx, notify.Notice{
		WorkspaceID: c.WorkspaceID, Event: notify.EventCardUnchecked, Subject: c.uncheckedSubject(), Path: c.Path(),
		To: append(c.approvedBy(), c.UserEmail), Channels: channels,
		CardRef: c.Ref, SendBy: now.Add(c.ExpiresAt.Sub(now) / 3),
	})
}

func (c *Card) approvedBy() (addresses []string) {
	for _, vote := range c.Votes {
		addresses = append(addresses, vote.Email)
	}
	return addresses
}

// stillAsked returns the addresses of the members whose approval would bring the card further.
func (c *Card) stillAsked(state *policy.State, now time.Time) (addresses []string) {
	clearance := c.Clearance()
	for _, need := range state.Progress(clearance, c.UserID, now).Missing {
		for _, member := range state.StillToApprove(need, clearance, c.UserID, now) {
			addresses = append(addresses, member.User.Email)
		}
	}
	return addresses
}

// isAskedInChat reports whether no rule made the card. The assistant then asks its requester, who needs no notice.
func (c *Card) isAskedInChat() bool { return c.Needs[0].Rule == "" && c.Access == nil }

// tellEnded tells the requester how a card ended.
func (c *Card) tellEnded(ctx context.Context, tx models.Querier, ending Ending) error {
	if c.isAskedInChat() {
		return nil
	}
	channels, err := c.channels(ctx, tx)
	if err != nil {
		return err
	}
	ended := *c
	ended.State, ended.EndedBy, ended.RunStatus = ending.State, ending.By, ending.RunStatus
	return notify.Enqueue(ctx, tx, notify.Notice{
		WorkspaceID: c.WorkspaceID, Event: notify.EventCardEnded, Path: c.Path(), CardRef: c.Ref,
		Subject: c.endedSubject(ended.outcome().words), To: []string{c.UserEmail}, Channels: channels,
	})
}

// channels is where the card's rules notify now.
func (c *Card) channels(ctx context.Context, q models.Querier) ([]string, error) {
	rules, err := models.ListRules(ctx, q, c.WorkspaceID)
	channels := []string{}
	for _, need := range c.Needs {
		i := slices.IndexFunc(rules, func(rule *models.Rule) bool { return rule.Name == need.Rule })
		if i < 0 || rules[i].Channels == nil {
			return nil, err
		}
		channels = append(channels, *rules[i].Channels...)
	}
	return channels, err
}
