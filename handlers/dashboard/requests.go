package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

const usualRequest = 2 * time.Hour

// NewRequest shows the form that asks for access, filled in from the address.
func NewRequest(v *Visit) error {
	form := formOf()
	for _, field := range []string{"connection", "level", "for", "reason", "call"} {
		form.Set(field, v.QueryParam(field))
	}
	if form.Get("connection") == "" {
		return v.showRequestChoices(form)
	}
	return v.showRequest(form)
}

func (v *Visit) showRequestChoices(form views.Form) error {
	rows, err := v.connectionRows()
	if err != nil {
		return err
	}
	return v.render(views.NewRequest(v.shell(), views.RequestPage{Form: form, Choices: rows}))
}

func (v *Visit) showRequest(form views.Form) error {
	connection, err := guard.Requestable(v.State, v.Actor, v.FormValue("connection"))
	if err != nil {
		return v.retry(err, func(refused views.Form) error {
			refused.Values = formOf("connection", v.FormValue("connection")).Values
			return v.showRequestChoices(refused)
		})
	}
	if !slices.Contains(models.Levels, models.Level(form.Get("level"))) {
		form.Set("level", string(models.LevelView))
	}
	form.Set("for", cmp.Or(form.Get("for"), models.FormatDuration(min(usualRequest, connection.Requests.Longest()))))
	page := views.RequestPage{Form: form, State: v.State, Connection: connection}
	if page.Refused, err = guard.RefusedCall(v.ctx, v.DB, v.Actor.UserID, connection, form.Get("call")); err != nil {
		return err
	}
	recent, err := approval.RecentRequests(v.ctx, v.DB, v.workspaceID(), v.Actor.UserID)
	if err != nil {
		return err
	}
	page.Waiting = approval.WaitingFor(recent, connection.ID, time.Now())
	return v.render(views.NewRequest(v.shell(), page))
}

// RequestAccess opens the card of a request.
func RequestAccess(v *Visit) error {
	card, err := v.Guard.Cards.RequestAccess(v.ctx, v.workspaceID(), v.Actor, guard.Wish{
		Connection: v.FormValue("connection"), Level: models.Level(v.FormValue("level")),
		Length: v.FormValue("for"), Why: v.FormValue("reason"), CallRef: v.FormValue("call"),
	})
	if err != nil {
		return v.retry(err, v.showRequest)
	}
	return v.Redirect(http.StatusSeeOther, card.Path()+"?show="+string(approval.Mine))
}

// EndRequested hands back, or revokes, the access that a request gave.
func EndRequested(v *Visit) error {
	taken, err := v.Guard.Cards.TakeBack(v.ctx, v.workspaceID(), v.Actor, v.Param("ref"))
	if err != nil {
		return err
	}
	what := string(taken.Level) + " on " + taken.Connection
	if taken.IsHandedBack {
		// The page that they were on may have needed it.
		return v.done("/approvals?show="+string(approval.Mine), "You have handed back "+what+".")
	}
	return v.done(v.back("/approvals"), "Revoked the "+what+" that "+taken.Subject+" requested.")
}

// SetRequestTerms changes how access to a connection is requested.
func SetRequestTerms(v *Visit) error {
	p := proposal{title: "Change how access is requested", done: "The terms of requests are saved."}
	return v.proposeForConnection(p, func(c *models.Change, connection *policy.Connection) (err error) {
		if err := v.unchanged("how access is requested", connection.RequestFields(v.State.Roles)); err != nil {
			return err
		}
		terms := models.RequestTerms{
			Off: v.FormValue("requests") == "off", RoleID: v.FormValue("approvers"), Passkey: v.FormValue("passkey") != "",
		}
		terms.Count, _ = strconv.Atoi(v.FormValue("count")) // anything else is refused as too few
		if terms.Max, err = models.ParseDuration(v.FormValue("max")); err != nil && !terms.Off {
			return models.About("max", err)
		}
		return c.SetRequestTerms(v.ctx, connection.Connection, terms)
	})
}
