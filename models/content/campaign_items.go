package content

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/behalf-gateway/behalf/models"
)

const maxNameLength = 100

// Items returns all of one kind.
func (c *Catalogue) Items(kind Kind) []Item {
	switch kind {
	case KindPersona:
		return c.Personas
	case KindAccount:
		return c.Accounts
	case KindCampaign:
		items := make([]Item, len(c.Campaigns))
		for i, campaign := range c.Campaigns {
			items[i] = Item{Kind: KindCampaign, ID: campaign.ID, Name: campaign.Name}
		}
		return items
	}
	return nil
}

// Item returns the campaign, persona or account with this id.
func (c *Catalogue) Item(kind Kind, id int64) (Item, error) {
	for _, item := range c.Items(kind) {
		if item.ID == id {
			return item, nil
		}
	}
	return Item{}, models.NotFound("there is no such campaign, persona or account: it may have been deleted")
}

// TiedTo names a campaign's audience, or the campaigns that target a persona or account.
func (c *Catalogue) TiedTo(item Item) (names []string) {
	for _, campaign := range c.Campaigns {
		audience := slices.Concat(campaign.Personas, campaign.Accounts)
		if item.Kind == KindCampaign && item.ID == campaign.ID {
			return Names(audience)
		}
		if slices.ContainsFunc(audience, item.is) {
			names = append(names, campaign.Name)
		}
	}
	return names
}

func (i Item) is(other Item) bool { return i.Kind == other.Kind && i.ID == other.ID }

// Names returns the items' names.
func Names(items []Item) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Name
	}
	return names
}

// freeName cleans the item's name, and refuses one that another of its kind has in any letter case.
func (c *Catalogue) freeName(item Item) (string, error) {
	name, err := models.CleanText("name", strings.Join(strings.Fields(item.Name), " "), maxNameLength)
	if err != nil {
		return "", err
	}
	key := nameKey(name)
	if key == "" {
		return "", models.Invalid("name", "the %s needs a name", item.Kind)
	}
	for _, other := range c.Items(item.Kind) {
		if other.ID != item.ID && nameKey(other.Name) == key {
			return "", models.Invalid("name", "the %s %q already exists", item.Kind, other.Name)
		}
	}
	return name, nil
}

// nameKey is the same for names that read the same.
func nameKey(name string) string {
	return strings.Join(strings.Fields(withoutHidden(norm.NFKC.String(cases.Fold().String(name)))), " ")
}

func catalogueToChange(ctx context.Context, c *models.Change) (*Catalogue, error) {
	if err := allow(c, models.CampaignsWrite); err != nil {
		return nil, err
	}
	return LoadCatalogue(ctx, c, c.Workspace.ID)
}

// AddItem adds a campaign, persona or account. With no id it takes one that none of its kind ever had.
func AddItem(ctx context.Context, c *models.Change, item Item) error {
	catalogue, err := catalogueToChange(ctx, c)
	if err != nil {
		return err
	}
	if err := models.OneOf("kind", item.Kind, KindCampaign, KindPersona, KindAccount); err != nil {
		return err
	}
	if item.Name, err = catalogue.freeName(item); err != nil {
		return err
	}
	item.WorkspaceID = c.Workspace.ID
	if item.ID == 0 {
		const next = "SELECT COALESCE(MAX(id), 0) + 1 FROM campaign_items WHERE workspace_id = ? AND kind IN (?, ?)"
		if err := c.NewRaw(next, item.WorkspaceID, item.Kind, item.Kind.deleted()).Scan(ctx, &item.ID); err != nil {
			return err
		}
	}
	if _, err := c.NewInsert().Model(&item).Exec(ctx); err != nil {
		return err
	}
	return c.Note(ctx, string(item.Kind)+".create", item.Name, nil, nil)
}

// RenameItem gives the campaign, persona or account of this kind and id the item's name. It returns it as it was.
func RenameItem(ctx context.Context, c *models.Change, item Item) (Item, error) {
	catalogue, err := catalogueToChange(ctx, c)
	if err != nil {
		return Item{}, err
	}
	old, err := catalogue.Item(item.Kind, item.ID)
	if err != nil || item.Name == old.Name {
		return old, err
	}
	name, err := catalogue.freeName(item)
	if err != nil || name == old.Name {
		return old, err
	}
	_, err = c.ExecContext(ctx, "UPDATE campaign_items SET name = ? WHERE workspace_id = ? AND kind = ? AND id = ?",
		name, c.Workspace.ID, item.Kind, item.ID)
	if err != nil {
		return old, err
	}
	return old, c.Note(ctx, string(item.Kind)+".rename", old.Name, old.Fields(), Item{Name: name}.Fields())
}

// Fields describes the item for the trail.
func (i Item) Fields() models.Fields { return models.Fields{"name": i.Name} }

// deleted is the kind of a nameless row that keeps an id from being used again. Otherwise an
// open card or form that names a deleted persona would target the next one that is added.
func (k Kind) deleted() Kind { return "deleted " + k }

// DeleteItem deletes a campaign with its audience, or a persona or account from every audience.
// It returns the catalogue as it was.
func DeleteItem(ctx context.Context, c *models.Change, kind Kind, id int64) (*Catalogue, error) {
	catalogue, err := catalogueToChange(ctx, c)
	if err != nil {
		return nil, err
	}
	item, err := catalogue.Item(kind, id)
	if err != nil {
		return nil, err
	}
	targets := c.NewDelete().Model((*target)(nil)).Where("workspace_id = ?", c.Workspace.ID)
	tie := "targeted by"
	if kind == KindCampaign {
		targets, tie = targets.Where("campaign_id = ?", id), "audience"
	} else {
		targets = targets.Where("kind = ? AND item_id = ?", kind, id)
	}
	if _, err := targets.Exec(ctx); err != nil {
		return nil, err
	}
	_, err = c.ExecContext(ctx, "UPDATE campaign_items SET kind = ?, name = '' WHERE workspace_id = ? AND kind = ? AND id = ?",
		kind.deleted(), c.Workspace.ID, kind, id)
	if err != nil {
		return nil, err
	}
	lost := models.Fields{tie: strings.Join(catalogue.TiedTo(item), ", ")}
	return catalogue, c.Note(ctx, string(kind)+".delete", item.Name, lost, nil)
}
