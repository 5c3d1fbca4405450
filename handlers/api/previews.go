package api

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
)

// previewed is embedded in the output of a route that says, in a dry run, what it would have changed.
type previewed struct{ preview models.Preview }

// Preview returns the dry run's account.
func (p previewed) Preview() models.Preview { return p.preview }

// pagePreview compares a page before and after. Either may be empty.
func pagePreview(verb string, before, after content.Page, suggested string) previewed {
	title := cmp.Or(before.Title, after.Title)
	changes := []models.Transition{
		{Subject: "Status", Before: cmp.Or(before.Status(), "does not exist"), After: cmp.Or(after.Status(), "deleted")},
		{Subject: "Title", Before: before.Title, After: after.Title},
		{Subject: "Text", Before: before.Body, After: after.Body},
		{Subject: "Suggested text", Before: before.Body, After: cmp.Or(suggested, before.Body)},
		{Subject: "What readers see", Before: before.LiveText(), After: after.LiveText()},
		{Subject: "Note to its author", After: strings.TrimPrefix(after.ReviewNote, before.ReviewNote)},
	}
	if after.State == "" {
		// A deletion is not shown line by line. The version tells a card when the text has changed.
		changes = []models.Transition{{Subject: "Status", Before: fmt.Sprintf("%s, version %d", before.Status(), before.Version), After: "deleted for good"}}
		if before.IsLive() {
			changes = append(changes, models.Transition{Subject: "What readers see", Before: before.LiveTitle, After: "nothing"})
		}
	}
	if after.State == content.Approved && before.State != after.State {
		changes = append(changes, models.Transition{Subject: "Text that could then go live", Before: before.LiveText(), After: after.NextLiveText()})
	}
	return previewed{models.NewPreview(fmt.Sprintf("%s “%s”", verb, title), changes...)}
}

func audiencePreview(before, after *content.Campaign) previewed {
	names := func(items []content.Item) string {
		var names []string
		for _, item := range items {
			names = append(names, item.Name)
		}
		return cmp.Or(strings.Join(names, ", "), "none")
	}
	return previewed{models.NewPreview(fmt.Sprintf("Replace the audience of “%s”", before.Name),
		models.Transition{Subject: "Personas", Before: names(before.Personas), After: names(after.Personas)},
		models.Transition{Subject: "Accounts", Before: names(before.Accounts), After: names(after.Accounts)})}
}
