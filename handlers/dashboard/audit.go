package dashboard

import (
	"net/http"
	"strconv"
	"time"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/views"
)

// Audit explores the calls, the readers' calls or the admin events that the visitor may see.
func Audit(v *Visit) error {
	if v.QueryParams().Has("with") {
		return v.applyControls()
	}
	place := v.auditPlace()
	if place.Log != audit.LogActions || isFilter(place.Text) {
		return v.showAudit(place, nil)
	}
	call, other, ref := v.pasted(place.Text)
	switch {
	case call != nil:
		return v.showAudit(views.StoryOf(call), call)
	case other != "":
		return v.Redirect(http.StatusSeeOther, other)
	case ref != "":
		place.Text = ref
	}
	return v.showAudit(place, nil)
}

func (v *Visit) auditPlace() views.AuditPlace {
	id := func(name string) int64 {
		id, _ := strconv.ParseUint(v.FormValue(name), 10, 48) // anything else starts at the newest
		return int64(id)
	}
	place := views.AuditPlace{Log: audit.LogActions, Text: v.FormValue("q"), Live: v.FormValue("live") != ""}
	place.Before, place.After, place.Around, place.GroupPage = id("before"), id("after"), id("around"), id("groups")
	if log := audit.Log(v.FormValue("log")); log == audit.LogAdmin || log == audit.LogReaders {
		place.Log = log
	}
	if view := views.AuditView(v.FormValue("view")); view == views.Flat || view == views.Timeline || view == views.Grouped {
		place.View = view
	}
	return place
}

func (v *Visit) search(query audit.Query) audit.Search {
	return audit.Search{WorkspaceID: v.workspaceID(), Reader: v.Actor, Query: query}
}

// showAudit renders a place, with a row open beside it unless that is nil.
func (v *Visit) showAudit(place views.AuditPlace, open *models.Action) (err error) {
	if place.Log == audit.LogReaders && !v.State.Workspace.OffersSurface(models.SurfaceReader) {
		// Without a site, the log is there only for the calls that were made while there was one.
		past, err := audit.SearchReaders(v.ctx, v.DB, v.workspaceID(), v.Actor, nil, audit.Page{Size: 1})
		if err != nil {
			return err
		} else if len(past) == 0 {
			return errNoPage
		}
	}
	page := views.AuditPage{AuditPlace: place, Now: time.Now().In(v.zone()), Found: new(audit.Exploration)}
	if err = v.explore(&page, open); models.HasCode(err, models.CodeInvalid) {
		v.Response().Status, page.Problem = models.CodeInvalid.Status(), err.Error()
	} else if err != nil {
		return err
	}
	if v.isCurrent(page.Stamp()) {
		return v.NoContent(http.StatusNoContent)
	}
	if page.Problem == "" && page.IsEmpty() && len(page.Query) > 0 {
		if page.Advice, err = v.search(page.Query).Advise(v.ctx, v.DB, page.Log); err != nil {
			return err
		}
	}
	if page.SealedUntil, err = chain.SealedUntil(v.ctx, v.DB, v.workspaceID(), v.Actor); err != nil {
		return err
	}
	if open != nil {
		if page.Open, err = v.describeAction(open); err != nil {
			return err
		}
	}
	return v.render(views.Audit(v.shell(), page))
}

func (v *Visit) explore(page *views.AuditPage, open *models.Action) (err error) {
	if page.Query, err = audit.ParseQuery(page.Text); err != nil {
		return err
	}
	// An address means the same in every zone. The forms write the reader's into it.
	if page.Span, err = page.Query.Span(page.Now, time.UTC); err != nil {
		return err
	}
	switch rows := (audit.Page{Before: page.Before, Size: views.PageSize + 1}); page.Log {
	case audit.LogAdmin:
		page.Events, err = audit.SearchEvents(v.ctx, v.DB, v.workspaceID(), v.Actor, page.Query, rows)
		return err
	case audit.LogReaders:
		if page.Readers, err = audit.SearchReaders(v.ctx, v.DB, v.workspaceID(), v.Actor, page.Query, rows); err == nil && page.ShowsDemand() {
			page.Demand, err = audit.DemandOf(v.ctx, v.DB, v.workspaceID(), v.Actor)
		}
		return err
	}
	return v.exploreCalls(page, open)
}

func (v *Visit) exploreCalls(page *views.AuditPage, open *models.Action) (err error) {
	isTimeline := page.Shown() == views.Timeline
	if isTimeline && open != nil && !page.Live && page.AuditPosition == (views.AuditPosition{}) {
		page.Around = open.ID
	}
	view := audit.View{
		Page: audit.Page{Before: page.Before, Size: views.PageSize}, After: page.After, Around: page.Around,
		WithSteps: isTimeline, Counting: audit.CountIfQuick, Zone: page.Now.Location(), GroupPage: int(page.GroupPage),
	}
	if page.Shown() == views.Grouped {
		view.Page, view.After, view.Around = audit.Page{Size: views.GroupedCalls}, 0, 0
	}
	if v.QueryParams().Has(views.CountField) {
		view.Counting = audit.CountAlways
	}
	if page.Found, err = v.search(page.Query).Explore(v.ctx, v.DB, view); err != nil || !isTimeline {
		return err
	}
	var cards []string
	for _, call := range page.Found.Calls {
		if call.ApprovalRef == call.Ref {
			cards = append(cards, call.Ref)
		}
	}
	page.Votes, err = approval.VotesOn(v.ctx, v.DB, cards)
	return err
}

// ExportAudit downloads every row of the calls that the query matches, as far as the visitor may see them.
func ExportAudit(v *Visit) error {
	place := v.auditPlace()
	query, err := audit.ParseQuery(place.Text)
	if err != nil {
		return err
	}
	export := audit.Export{Log: place.Log, Query: query, CSV: v.FormValue("format") == "csv", WholeCalls: true}
	if err := v.change(func(c *models.Change) error { return export.Record(v.ctx, c) }); err != nil {
		return err
	}
	once.DidNothing(v) // a file is not kept, so a repeat is another export, and recorded as one
	extension, kind := ".jsonl", "application/jsonl"
	if export.CSV {
		extension, kind = ".csv", "text/csv; charset=utf-8"
	}
	v.download(v.State.Workspace.Name + "-" + string(place.Log) + extension)
	v.Response().Header().Set("Content-Type", kind)
	if _, err = export.Stream(v.ctx, v.DB, v.Response()); err != nil && v.Response().Committed {
		v.Log.Error("an export was cut off", "error", err)
		panic(http.ErrAbortHandler) // a cut file must not look whole
	}
	return err
}
