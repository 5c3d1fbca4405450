package dashboard

import (
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/views"
)

// selection returns the rows that are ticked. "Select all" stands for all that match the filters, on every page,
// but for those that were then unticked. Shown are the rows of the form's own page.
func (v *Visit) selection(shown, matching []string) (map[string]bool, error) {
	picked, left := views.SetOf(v.values()[views.PickField]), views.SetOf(v.values()[views.LeftOutField])
	if !picked[views.PickAll] {
		return picked, nil
	}
	// Without a script the rows stay empty, and one that is ticked may have been meant as left out.
	isUnclear := func(row string) bool { return !picked[row] && !left[row] }
	if len(picked) > 1 && slices.ContainsFunc(shown, isUnclear) {
		return nil, models.Invalid("", "both “Select all” and some of the rows are ticked: untick one or the other")
	}
	for _, row := range matching {
		picked[row] = !left[row]
	}
	return picked, nil
}
