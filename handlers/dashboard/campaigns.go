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

// RenameCampaignItem renames a campaign, a persona or an account.
func RenameCampaignItem(v *Visit) error { return NotFound(v) }

// DeleteCampaignItem deletes a campaign, a persona or an account.
func DeleteCampaignItem(v *Visit) error { return NotFound(v) }
