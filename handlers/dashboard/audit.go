package dashboard

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/views"
)

// Audit explores the calls, the readers' calls or the admin events that the visitor may see.
func Audit(v *Visit) error {
	if v.QueryParams().Has("with") {
		return v.applyControls()
	}
	place := v.auditPlace()
	if query, _ := audit.ParseQuery(place.Text); len(query) == 1 && place.Log == audit.LogActions { // a broken query is shown below
		ref := refIn(place.Text)
		if call := v.callWith(ref); call != nil {
			return v.showAudit(sessionOf(call), call, false)
		} else if other := v.elsewhere(ref); other != "" {
			return v.Redirect(http.StatusSeeOther, other)
		}
	}
	return v.showAudit(place, nil, false)
}

func (v *Visit) auditPlace() views.AuditPlace {
	place := views.AuditPlace{Log: audit.LogActions, Text: v.FormValue("q"), Flat: v.FormValue("view") == "flat", Live: v.FormValue("live") != ""}
	place.Before, _ = strconv.ParseInt(v.FormValue("before"), 10, 64) // anything else starts at the newest
	if log := audit.Log(v.FormValue("log")); log == audit.LogAdmin || log == audit.LogReaders {
		place.Log = log
	}
	return place
}

// applyControls turns the search form into one query, and goes to its address.
func (v *Visit) applyControls() error {
	place := v.auditPlace()
	// A pasted ref wins over whatever filters are set.
	ref := refIn(place.Text)
	if call := v.callWith(ref); call != nil {
		return v.Redirect(http.StatusSeeOther, sessionOf(call).At("/audit/"+call.Ref))
	} else if other := v.elsewhere(ref); other != "" {
		return v.Redirect(http.StatusSeeOther, other)
	}
	place.Text = strings.TrimSpace(v.QueryParam("with") + " " + place.Text)
	if query, err := audit.ParseQuery(place.Text); err == nil {
		for _, key := range []string{"since", "outcome"} {
			if chosen := v.QueryParam(key); v.QueryParams().Has(key) && chosen != v.QueryParam("was-"+key) {
				query = query.Set(key, chosen)
			}
		}
		place.Text = query.String()
	}
	return v.Redirect(http.StatusSeeOther, place.At("/audit"))
}

// Action opens one call beside the list, or a failed connection.
func Action(v *Visit) error {
	action, err := audit.FindAction(v.ctx, v.DB, v.workspaceID(), v.Actor, v.Param("ref"))
	if models.HasCode(err, models.CodeNotFound) {
		failure, err := grants.FindFailure(v.ctx, v.DB, v.workspaceID(), v.Actor, v.Param("ref"))
		if err != nil {
			return err
		}
		return v.render(views.FailedConnection(v.shell(), failure))
	} else if err != nil {
		return err
	}
	return v.showAudit(v.auditPlace(), action, false)
}

// RevealAction opens another member's call with its payloads.
func RevealAction(v *Visit) error {
	var action *models.Action
	err := v.change(func(c *models.Change) (err error) {
		action, err = audit.RevealAction(v.ctx, c, v.Param("ref"))
		return err
	})
	if err != nil {
		return err
	}
	return v.showAudit(v.auditPlace(), action, true)
}

func (v *Visit) showAudit(place views.AuditPlace, open *models.Action, revealed bool) (err error) {
	page := views.AuditPage{AuditPlace: place, Found: new(audit.Exploration)}
	if err = v.explore(&page); models.HasCode(err, models.CodeInvalid) {
		v.Response().Status, page.Problem = models.CodeInvalid.Status(), err.Error()
	} else if err != nil {
		return err
	}
	if v.isCurrent(page.Stamp()) {
		return v.NoContent(http.StatusNoContent)
	}
	if page.SealedUntil, err = chain.SealedUntil(v.ctx, v.DB, v.workspaceID(), v.Actor); err != nil {
		return err
	}
	if open != nil {
		if page.Open, err = v.describeAction(open, revealed); err != nil {
			return err
		}
	}
	return v.render(views.Audit(v.shell(), page))
}

func (v *Visit) explore(page *views.AuditPage) (err error) {
	if page.Query, err = audit.ParseQuery(page.Text); err != nil {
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
	if page.Found, err = audit.Explore(v.ctx, v.DB, v.workspaceID(), v.Actor, page.Query, page.Before, !page.Flat); err != nil || !page.IsTimeline() {
		return err
	}
	var cards []string
	for _, call := range page.Found.Calls {
		cards = append(cards, call.ApprovalRef)
	}
	page.Votes, err = approval.VotesOn(v.ctx, v.DB, slices.Compact(cards))
	return err
}

func (v *Visit) describeAction(action *models.Action, revealed bool) (_ *views.OpenAction, err error) {
	open := &views.OpenAction{State: v.State}
	// Before Recall, which empties the payloads that the visitor may not see.
	if open.Sealed, err = chain.Holds(v.ctx, v.DB, action); err != nil {
		return nil, err
	}
	if open.PastCall, err = v.Guard.Recall(v.ctx, v.Actor, action, revealed); err != nil {
		return nil, err
	}
	if open.Grant, err = models.GetGrant(v.ctx, v.DB, v.workspaceID(), action.GrantID); models.HasCode(err, models.CodeNotFound) {
		open.Grant, err = nil, nil
	}
	return open, err
}

// ExportAudit downloads the rows that the query matches, as far as the visitor may see them.
func ExportAudit(v *Visit) error {
	place := v.auditPlace()
	query, err := audit.ParseQuery(place.Text)
	if err != nil {
		return err
	}
	export := audit.Export{Log: place.Log, Query: query, CSV: v.FormValue("format") == "csv"}
	if err := v.change(func(c *models.Change) error { return export.Record(v.ctx, c) }); err != nil {
		return err
	}
	extension, kind := ".jsonl", "application/jsonl"
	if export.CSV {
		extension, kind = ".csv", "text/csv; charset=utf-8"
	}
	v.download(v.State.Workspace.Name + "-" + string(place.Log) + extension)
	v.Response().Header().Set("Content-Type", kind)
	if err = export.Stream(v.ctx, v.DB, v.Response()); err != nil && v.Response().Committed {
		v.Log.Error("an export was cut off", "error", err)
		panic(http.ErrAbortHandler) // a cut file must not look whole
	}
	return err
}
