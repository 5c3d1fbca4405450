package dashboard

import (
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

const auditPageSize = 50

// Audit lists the calls, or the admin events, that the visitor may see.
func Audit(v *Visit) error { return v.showAudit(nil, false) }

// Action opens one call beside the list.
func Action(v *Visit) error { return v.openAction(v.Param("ref")) }

func (v *Visit) openAction(ref string) error {
	action, err := audit.GetAction(v.ctx, v.DB, v.workspaceID(), v.Actor, ref)
	if err != nil {
		return err
	}
	return v.showAudit(action, action.UserID == v.Actor.UserID)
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
	return v.showAudit(action, true)
}

func (v *Visit) showAudit(open *models.Action, withPayloads bool) error {
	page := views.AuditPage{Log: audit.LogActions, Search: formOf("q", v.QueryParam("q")), Before: v.QueryParam("before")}
	if v.QueryParam("log") == string(audit.LogAdmin) {
		page.Log = audit.LogAdmin
	}
	err := v.searchTrail(&page)
	if models.HasCode(err, models.CodeInvalid) {
		v.Response().Status, page.Search.Problem = models.CodeInvalid.Status(), err.Error()
	} else if err != nil {
		return err
	}
	if open == nil && len(page.Actions) == 1 && strings.Contains(strings.ToLower(page.Search.Get("q")), page.Actions[0].Ref) {
		return v.openAction(page.Actions[0].Ref) // a pasted ref needs no second click
	}
	if open != nil {
		page.Open = &views.OpenAction{Action: open, WithPayloads: withPayloads}
		if page.Open.Steps, err = policy.ParseTrace(open.Trace); err != nil {
			return err
		}
	}
	return v.render(views.Audit(v.shell(), page))
}

func (v *Visit) searchTrail(page *views.AuditPage) error {
	query, err := audit.ParseQuery(page.Search.Get("q"))
	if err != nil {
		return err
	}
	before, _ := strconv.ParseInt(page.Before, 10, 64) // anything else starts at the newest
	slice := audit.Page{Before: before, Size: auditPageSize + 1}
	if page.Log == audit.LogAdmin {
		if page.Events, err = audit.SearchEvents(v.ctx, v.DB, v.workspaceID(), v.Actor, query, slice); len(page.Events) > auditPageSize {
			page.Events, page.Older = page.Events[:auditPageSize], strconv.FormatInt(page.Events[auditPageSize-1].ID, 10)
		}
		return err
	}
	if page.Actions, err = audit.SearchActions(v.ctx, v.DB, v.workspaceID(), v.Actor, query, slice); len(page.Actions) > auditPageSize {
		page.Actions, page.Older = page.Actions[:auditPageSize], strconv.FormatInt(page.Actions[auditPageSize-1].ID, 10)
	}
	return err
}
