package content

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

var samplePages = []struct {
	title, body string
	state       State
}{
	{"Welcome", "This page is **live**. Edit it, and readers keep this revision until someone publishes the next.\n\n## What an agent can do here\n\n- Read pages and write drafts\n- Suggest changes, for a person to accept\n- Schedule what a person has approved\n", Published},
	{"Release notes", "## Next release\n\n- Search is faster.\n- Exports keep their filters.\n", Scheduled},
	{"Launch post", "Our spring release is here.\n\nIt brings shared workspaces and a faster search.\n", Approved},
	{"Draft post", "Notes towards a post on pricing.\n\nNobody has reviewed this yet.\n", Draft},
}

var sampleItems = []Item{
	{Kind: KindCampaign, ID: 42, Name: "Spring launch"},
	{Kind: KindPersona, ID: 7, Name: "Platform engineers"},
	{Kind: KindPersona, ID: 9, Name: "Security leads"},
	{Kind: KindPersona, ID: 11, Name: "Support managers"},
	{Kind: KindAccount, ID: 101, Name: "Example Bank"},
	{Kind: KindAccount, ID: 104, Name: "Example Health"},
	{Kind: KindAccount, ID: 118, Name: "Example Retail"},
}

// AddSamples fills a demo workspace with a page in every state and a campaign, as the change's actor.
func AddSamples(ctx context.Context, c *models.Change) error {
	for _, sample := range samplePages {
		page, err := CreateDraft(ctx, c, sample.title, sample.body)
		if err == nil && sample.state != Draft {
			_, err = Approve(ctx, c, Verdict{PageID: page.ID})
		}
		if err == nil && sample.state == Scheduled {
			_, err = Schedule(ctx, c, []string{page.ID}, c.Now.AddDate(0, 0, 14).Truncate(time.Hour))
		}
		if err == nil && sample.state == Published {
			_, err = Publish(ctx, c, Verdict{PageID: page.ID})
		}
		if err != nil {
			return err
		}
	}
	for _, item := range sampleItems {
		if err := AddItem(ctx, c, item); err != nil {
			return err
		}
	}
	_, _, err := SetAudience(ctx, c, Audience{CampaignID: 42, PersonaIDs: []int64{7}, AccountIDs: []int64{101}})
	return err
}
