package api

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
)

// ListCampaigns lists the campaigns and what they could target.
func ListCampaigns(r *Request, _ struct{}) (*content.Catalogue, error) {
	return content.LoadCatalogue(r.ctx, r.DB, r.Session.WorkspaceID)
}

// GetCampaign returns one campaign with its audience.
func GetCampaign(r *Request, in content.Audience) (*content.Campaign, error) {
	catalogue, err := content.LoadCatalogue(r.ctx, r.DB, r.Session.WorkspaceID)
	if err != nil {
		return nil, err
	}
	return catalogue.Campaign(in.CampaignID)
}

// AudienceChanged is a campaign with its new audience.
type AudienceChanged struct {
	content.Campaign
	previewed `json:"-"`
}

// SetAudience replaces a campaign's audience.
func SetAudience(r *Request, in content.Audience) (AudienceChanged, error) {
	return change(r, func(c *models.Change) (AudienceChanged, error) {
		before, after, err := content.SetAudience(r.ctx, c, in)
		if err != nil {
			return AudienceChanged{}, err
		}
		return AudienceChanged{*after, audiencePreview(before, after)}, nil
	})
}
