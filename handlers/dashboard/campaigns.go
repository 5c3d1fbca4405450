package dashboard

import (
	"strconv"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/views"
)

// Campaigns shows the campaigns with their audiences.
func Campaigns(v *Visit) error { return v.showCampaigns(formOf()) }

func (v *Visit) showCampaigns(form views.Form) error {
	catalogue, err := content.LoadCatalogue(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	return v.render(views.Campaigns(v.shell(), catalogue, form))
}

// AddCampaignItem adds a campaign, a persona or an account.
func AddCampaignItem(v *Visit) error {
	item := content.Item{Kind: content.Kind(v.FormValue("kind")), Name: v.FormValue("name")}
	if err := v.change(func(c *models.Change) error { return content.AddItem(v.ctx, c, item) }); err != nil {
		return v.retry(err, v.showCampaigns)
	}
	return v.done("/campaigns", "The "+string(item.Kind)+" is added.")
}

// SetAudience replaces a campaign's audience by the ticked personas and accounts.
func SetAudience(v *Visit) error {
	ids := func(texts ...string) []int64 {
		numbers := make([]int64, len(texts))
		for i, text := range texts {
			numbers[i], _ = strconv.ParseInt(text, 10, 64) // what is no number names nothing, and is refused as such
		}
		return numbers
	}
	audience := content.Audience{CampaignID: ids(v.Param("id"))[0], PersonaIDs: ids(v.values()["persona"]...), AccountIDs: ids(v.values()["account"]...)}
	err := v.change(func(c *models.Change) error {
		before, _, err := content.SetAudience(v.ctx, c, audience)
		if err != nil {
			return err
		}
		return v.unchanged("the audience of "+before.Name, before.Fields())
	})
	if err != nil {
		return v.retry(err, v.showCampaigns)
	}
	return v.done("/campaigns", "The audience is saved.")
}

// campaignItem is the kind and id that the path names.
func (v *Visit) campaignItem() content.Item {
	id, _ := strconv.ParseInt(v.Param("id"), 10, 64) // what is no number names nothing, and is refused as such
	return content.Item{Kind: content.Kind(v.Param("kind")), ID: id}
}

// RenameCampaignItem renames a campaign, a persona or an account.
func RenameCampaignItem(v *Visit) error {
	item := v.campaignItem()
	item.Name = v.FormValue("name")
	err := v.change(func(c *models.Change) error {
		old, err := content.RenameItem(v.ctx, c, item)
		if err != nil {
			return err
		}
		return v.unchanged("the name of "+old.Name, old.Fields())
	})
	if err != nil {
		return v.retry(err, v.showCampaigns)
	}
	return v.done("/campaigns", "The "+string(item.Kind)+" is renamed.")
}

// DeleteCampaignItem asks, and then deletes a campaign, a persona or an account.
func DeleteCampaignItem(v *Visit) error {
	catalogue, err := content.LoadCatalogue(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	named := v.campaignItem()
	item, err := catalogue.Item(named.Kind, named.ID)
	if err != nil {
		return v.retry(err, v.showCampaigns)
	}
	question := views.DeleteItemQuestion(catalogue, item)
	return v.ask(question, func() error {
		err := v.change(func(c *models.Change) error {
			before, err := content.DeleteItem(v.ctx, c, item.Kind, item.ID)
			if err == nil && views.DeleteItemQuestion(before, item) != question {
				return models.Conflict("an audience changed just now, so nothing was deleted: look again")
			}
			return err
		})
		if err != nil {
			return v.retry(err, v.showCampaigns)
		}
		return v.done("/campaigns", "The "+string(item.Kind)+" is deleted.")
	})
}
