package views

import (
	"strings"

	"github.com/behalf-gateway/behalf/models/content"
)

// DeletePageQuestion says what goes with a page.
func DeletePageQuestion(page *content.Page) Question {
	lost := []string{"“" + page.Title + "” and its text are deleted."}
	if page.IsLive() {
		lost = append(lost, "Readers no longer find it on the site.")
	}
	if page.State == content.Scheduled {
		lost = append(lost, "It will not go live as scheduled.")
	}
	if page.OpenSuggestions > 0 {
		lost = append(lost, count(page.OpenSuggestions, "open suggestion")+" will go with it.")
	}
	lost = append(lost, "This cannot be undone.")
	return Question{
		Title: "Delete this page?", Consequence: strings.Join(lost, " "), Yes: "Delete for good", Cancel: page.Path(),
	}
}

// UnpublishQuestion is for a page whose readers see an earlier revision than the working copy.
func UnpublishQuestion(page *content.Page) Question {
	lost := "Readers see an earlier revision of “" + page.Title + "”. It is erased, and only the working copy stays."
	switch page.State {
	case content.Approved:
		lost += " That loses its approval."
	case content.Scheduled:
		lost += " That loses its approval and its schedule."
	}
	return Question{Title: "Unpublish this page?", Consequence: lost, Yes: "Unpublish and erase it", Cancel: page.Path()}
}

// DeleteItemQuestion says what goes with a campaign, a persona or an account.
func DeleteItemQuestion(catalogue *content.Catalogue, item content.Item) Question {
	tied := catalogue.TiedTo(item)
	lost := "“" + item.Name + "” is deleted"
	switch {
	case item.Kind == content.KindCampaign && len(tied) == 0:
		lost += ". It targets nobody."
	case item.Kind == content.KindCampaign:
		lost += ", with its choice of audience: " + strings.Join(tied, ", ") + ". Those personas and accounts stay."
	case len(tied) == 0:
		lost += ". No campaign targets it."
	default:
		lost += ", and leaves the audience of " + count(len(tied), "campaign") + ": " + strings.Join(tied, ", ") + "."
	}
	kind := string(item.Kind)
	return Question{
		Title: "Delete this " + kind + "?", Consequence: lost + " This cannot be undone.",
		Yes: "Delete the " + kind, Cancel: "/campaigns",
	}
}
