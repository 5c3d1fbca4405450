package dashboard

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/views"
)

// formEnd reads a form's "Lasts": a length from now, the time in the named field, or zero for no end.
func (v *Visit) formEnd(field string, now time.Time) (time.Time, error) {
	switch length := v.FormValue("for"); length {
	case "":
		return time.Time{}, nil
	case views.CustomLength:
		return v.formTime(field)
	default:
		parsed, err := models.ParseDuration(length)
		return now.Add(parsed), err
	}
}

// reviewedEnd is formEnd for a change that is reviewed. The review carries the end, so what is saved is what was shown.
func (v *Visit) reviewedEnd() (time.Time, error) {
	form := v.Request().PostForm
	if form.Has(views.EndField) {
		return models.ParseEnd("until", form.Get(views.EndField))
	}
	end, err := v.formEnd("until", models.Now())
	if err == nil && !end.IsZero() {
		form.Set(views.EndField, models.FormatEnd(end))
	}
	return end, err
}
