package approval

import (
	"context"
	"fmt"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
)

// tellOpened tells those who can decide a new card.
func (c *Card) tellOpened(ctx context.Context, tx models.Querier, state *policy.State) error {
	subject := fmt.Sprintf("%s wants to run %s, which needs approval", c.UserEmail, c.ToolName)
	notice := notify.Notice{WorkspaceID: c.WorkspaceID, Event: notify.EventCardOpened, Subject: subject, Path: c.Path(), Channels: []string{}}
	everywhere := false
	for _, need := range c.Needs {
		for _, approver := range state.Approvers(need, c.UserID, c.CreatedAt) {
			notice.To = append(notice.To, approver.User.Email)
		}
		if need.Channels != nil {
			notice.Channels = append(notice.Channels, *need.Channels...)
		}
		everywhere = everywhere || need.Rule != "" && need.Channels == nil
	}
	if everywhere {
		notice.Channels = nil
	}
	return notify.Enqueue(ctx, tx, notice)
}

// tellEnded tells the requester how a card ended.
func (c *Card) tellEnded(ctx context.Context, tx models.Querier, ending Ending) error {
	if c.Needs[0].Rule == "" {
		return nil // the requester is in the chat
	}
	outcome := "was " + string(ending.State)
	switch ending.State {
	case Done:
		outcome = "was approved"
	case Expired:
		outcome = "has expired"
	}
	channels, err := c.channels(ctx, tx)
	if err != nil {
		return err
	}
	return notify.Enqueue(ctx, tx, notify.Notice{
		WorkspaceID: c.WorkspaceID, Event: notify.EventCardEnded, Path: c.Path(), Channels: channels, To: []string{c.UserEmail},
		Subject: fmt.Sprintf("The call of %s for %s %s", c.ToolName, c.UserEmail, outcome),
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
