package content

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Kind tells apart the things of a campaign.
type Kind string

// The kinds.
const (
	KindCampaign Kind = "campaign"
	KindPersona  Kind = "persona"
	KindAccount  Kind = "account"
)

// Item is a campaign, or a persona or account that one can target.
type Item struct {
	bun.BaseModel `bun:"table:campaign_items" json:"-"`

	WorkspaceID string `json:"-"`
	Kind        Kind   `json:"-"`
	ID          int64  `json:"id"`
	Name        string `json:"name"`
}

type target struct {
	bun.BaseModel `bun:"table:campaign_targets"`

	WorkspaceID string
	CampaignID  int64
	Kind        Kind
	ItemID      int64
}

// Campaign is a campaign with its audience.
type Campaign struct {
	ID       int64  `json:"id"`
	Name     string `json:"name"`
	Personas []Item `json:"personas"`
	Accounts []Item `json:"accounts"`
}

// Catalogue is a workspace's campaigns, and all that they could target.
type Catalogue struct {
	Campaigns []*Campaign `json:"campaigns"`
	Personas  []Item      `json:"personas"`
	Accounts  []Item      `json:"accounts"`
}

// LoadCatalogue returns the workspace's campaigns, personas and accounts, by id.
func LoadCatalogue(ctx context.Context, q models.Querier, workspaceID string) (*Catalogue, error) {
	var items []Item
	if err := q.NewSelect().Model(&items).Where("workspace_id = ?", workspaceID).Order("id").Scan(ctx); err != nil {
		return nil, err
	}
	var targets []target
	if err := q.NewSelect().Model(&targets).Where("workspace_id = ?", workspaceID).Scan(ctx); err != nil {
		return nil, err
	}
	targeted := map[target]bool{}
	for _, t := range targets {
		targeted[t] = true
	}
	pick := func(kind Kind, campaignID int64) []Item {
		return slices.DeleteFunc(slices.Clone(items), func(item Item) bool {
			return item.Kind != kind || campaignID != 0 && !targeted[target{WorkspaceID: workspaceID, CampaignID: campaignID, Kind: kind, ItemID: item.ID}]
		})
	}
	catalogue := &Catalogue{Personas: pick(KindPersona, 0), Accounts: pick(KindAccount, 0)}
	for _, item := range pick(KindCampaign, 0) {
		catalogue.Campaigns = append(catalogue.Campaigns, &Campaign{item.ID, item.Name, pick(KindPersona, item.ID), pick(KindAccount, item.ID)})
	}
	return catalogue, nil
}

// Campaign returns the campaign with this id.
func (c *Catalogue) Campaign(id int64) (*Campaign, error) {
	for _, campaign := range c.Campaigns {
		if campaign.ID == id {
			return campaign, nil
		}
	}
	return nil, models.NotFound("there is no campaign %d", id)
}

// Audience is whom a campaign is to target.
type Audience struct {
	CampaignID int64   `json:"campaignId"`
	PersonaIDs []int64 `json:"personaIds"`
	AccountIDs []int64 `json:"accountIds"`
}

// SetAudience replaces the campaign's whole audience, and returns the campaign as it was and as it then is.
func SetAudience(ctx context.Context, c *models.Change, audience Audience) (before, after *Campaign, err error) {
	catalogue, err := catalogueToChange(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	old, err := catalogue.Campaign(audience.CampaignID)
	if err != nil {
		return nil, nil, err
	}
	campaign := &Campaign{ID: old.ID, Name: old.Name}
	if campaign.Personas, err = choose(KindPersona, catalogue.Personas, audience.PersonaIDs); err != nil {
		return nil, nil, err
	}
	if campaign.Accounts, err = choose(KindAccount, catalogue.Accounts, audience.AccountIDs); err != nil {
		return nil, nil, err
	}
	if maps.Equal(old.Fields(), campaign.Fields()) {
		return old, campaign, nil
	}
	if _, err := c.ExecContext(ctx, "DELETE FROM campaign_targets WHERE workspace_id = ? AND campaign_id = ?", c.Workspace.ID, campaign.ID); err != nil {
		return nil, nil, err
	}
	for _, item := range slices.Concat(campaign.Personas, campaign.Accounts) {
		if _, err := c.NewInsert().Model(&target{WorkspaceID: c.Workspace.ID, CampaignID: campaign.ID, Kind: item.Kind, ItemID: item.ID}).Exec(ctx); err != nil {
			return nil, nil, err
		}
	}
	return old, campaign, c.Note(ctx, "campaign.audience", campaign.Name, old.namedFields(), campaign.namedFields())
}

func choose(kind Kind, available []Item, ids []int64) ([]Item, error) {
	for _, id := range ids {
		if !slices.Contains(IDs(available), id) {
			return nil, models.Invalid(string(kind)+"Ids", "there is no %s %d: the %ss are %s", kind, id, kind, JoinIDs(IDs(available)))
		}
	}
	return slices.DeleteFunc(slices.Clone(available), func(item Item) bool { return !slices.Contains(ids, item.ID) }), nil
}

// namedFields describes the campaign's audience for the trail.
func (c *Campaign) namedFields() models.Fields {
	list := func(items []Item) string { return cmp.Or(strings.Join(Names(items), ", "), "none") }
	return models.Fields{"personas": list(c.Personas), "accounts": list(c.Accounts)}
}

// Fields identifies the campaign's audience.
func (c *Campaign) Fields() models.Fields {
	return models.Fields{"personas": JoinIDs(IDs(c.Personas)), "accounts": JoinIDs(IDs(c.Accounts))}
}

// IDs returns the items' ids.
func IDs(items []Item) []int64 {
	ids := make([]int64, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	return ids
}

// JoinIDs lists ids with commas, or says "none".
func JoinIDs(ids []int64) string {
	if len(ids) == 0 {
		return "none"
	}
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = strconv.FormatInt(id, 10)
	}
	return strings.Join(words, ", ")
}
