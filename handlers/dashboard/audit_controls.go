package dashboard

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/views"
)

// zoneCookie is set by the page's script.
const zoneCookie = "zone"

// zone is the one that the form showed, or else the browser's. It is UTC if neither is known.
func (v *Visit) zone() *time.Location {
	name := v.FormValue(views.ZoneField)
	if cookie, err := v.Cookie(zoneCookie); err == nil {
		name = cmp.Or(name, cookie.Value)
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return time.UTC
	}
	return zone
}

// applyControls turns a form into one query that means the same in every zone, and goes to its address.
func (v *Visit) applyControls() error {
	place := v.auditPlace()
	// A pasted ref wins over whatever filters are set.
	call, other, ref := v.pasted(place.Text)
	switch {
	case call != nil:
		return v.Redirect(http.StatusSeeOther, "/audit/"+call.Ref)
	case other != "":
		return v.Redirect(http.StatusSeeOther, other)
	case ref != "" && !isFilter(place.Text):
		place.Text = ref
	}
	if query, err := v.formQuery(place.Text); err == nil {
		place.Text = query.String()
	} else { // the page says what is wrong with it
		place.Text = strings.TrimSpace(v.QueryParam("with") + " " + place.Text)
	}
	return v.Redirect(http.StatusSeeOther, place.At("/audit"))
}

// spacedTime is a date and a time as people type them, which would be a day and a bare word.
var spacedTime = regexp.MustCompile(`(?i)((?:since|until):\d{4}-\d\d-\d\d) +(\d\d?:\d\d)`)

// formQuery is the page's query, with what was typed into the box or the time fields.
func (v *Visit) formQuery(typed string) (audit.Query, error) {
	query, err := audit.ParseQuery(v.QueryParam("with"))
	if err != nil {
		return nil, err
	}
	added, err := audit.ParseQuery(spacedTime.ReplaceAllString(typed, "${1}T$2"))
	if err != nil {
		return nil, err
	}
	if v.QueryParams().Has("from") {
		query = query.WithoutKey("since", "until")
		added = added.Set("since", v.QueryParam("from")).Set("until", v.QueryParam("to"))
	}
	if added, err = added.InZone(time.Now(), v.zone()); err != nil {
		return nil, err
	}
	// The box does not show the range that is set, so a typed one takes its place.
	if len(added.WithoutKey("since")) < len(added) {
		query = query.WithoutKey("since", "until")
	} else if len(added.WithoutKey("until")) < len(added) {
		query = query.WithoutKey("until")
	}
	for _, term := range added {
		query = query.With(term)
	}
	return query, nil
}

// AuditValues counts the calls by one key, for its picker.
func AuditValues(v *Visit) (err error) {
	choices := views.Choices{AuditPlace: v.auditPlace(), Key: v.QueryParam("key")}
	if choices.Query, err = audit.ParseQuery(choices.Text); err != nil {
		return err
	}
	if choices.Values, err = v.search(choices.Query.Set(choices.Key, "")).Rank(v.ctx, v.DB, choices.Key); err != nil {
		return err
	}
	if v.isPoll() {
		return v.render(views.ChoiceList(choices))
	}
	return v.render(views.ChoicePage(v.shell(), choices))
}

// AuditCompletions answers the search box's script.
func AuditCompletions(v *Visit) error {
	place := v.auditPlace()
	query, _ := audit.ParseQuery(v.QueryParam("with")) // Search says what is wrong with it
	completions, err := v.search(query).Complete(v.ctx, v.DB, place.Log, place.Text, v.zone())
	if err != nil && !models.HasCode(err, models.CodeInvalid) {
		return err
	}
	return v.render(views.Completions(completions))
}
