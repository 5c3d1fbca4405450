package dashboard

import (
	"errors"
	"net/http"
	"time"

	"github.com/behalf-gateway/behalf/handlers/once"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/history"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// AccessReport shows who can reach which connection today, or who could during a period.
func AccessReport(v *Visit) error {
	if !v.QueryParams().Has("from") && !v.QueryParams().Has("to") {
		return v.showAccessReport(views.Form{})
	}
	// The form's times are in the reader's zone. An address means the same in every zone.
	span, err := history.ParseSpan(v.QueryParam("from"), v.QueryParam("to"), time.Now(), v.zone())
	if err != nil {
		return v.retry(err, v.showAccessReport)
	}
	return v.Redirect(http.StatusSeeOther, views.AccessDuring(v.QueryParams(), span))
}

func (v *Visit) accessFilter() (filter history.Filter, err error) {
	since, until := v.QueryParam("since"), v.QueryParam("until")
	filter = history.Filter{
		Today:      since == "" && until == "" && v.QueryParam("view") != views.AccessHistory,
		Connection: v.QueryParam("connection"), Environment: models.Environment(v.QueryParam("env")),
		Member: v.QueryParam("q"), OnlyUnused: v.QueryParam("unused") != "",
	}
	filter.Span, err = history.ParseSpan(since, until, time.Now(), time.UTC)
	return filter, err
}

func (v *Visit) showAccessReport(form views.Form) (err error) {
	page := views.AccessPage{Paging: v.paging(), Form: form, Now: time.Now().In(v.zone()), State: v.State}
	page.Path = views.AccessPath
	if page.Filter, err = v.accessFilter(); err == nil {
		page.Report, err = history.Build(v.ctx, v.DB, v.workspaceID(), v.Actor, page.Filter)
	}
	refusal, isRefusal := errors.AsType[*models.Error](err)
	switch {
	case err == nil:
		page.Rows = views.PageOf(&page.Paging, page.Report.Rows)
	case isRefusal && refusal.Code == models.CodeInvalid:
		v.Response().Status, page.Form.Problem = refusal.Code.Status(), refusal.Message
	default:
		return err
	}
	return v.render(views.Access(v.shell(), page))
}

// ExportAccessReport downloads every row that the filters match.
func ExportAccessReport(v *Visit) error {
	filter, err := v.accessFilter()
	if err != nil {
		return err
	}
	format := v.FormValue("format")
	if err := models.OneOf("format", format, "jsonl", "csv"); err != nil {
		return err
	}
	report, err := history.Build(v.ctx, v.DB, v.workspaceID(), v.Actor, filter)
	if err != nil {
		return err
	}
	if err := v.change(func(c *models.Change) error { return filter.Record(v.ctx, c) }); err != nil {
		return err
	}
	once.DidNothing(v) // a file is not kept, so a repeat is another export, and recorded as one
	write, kind := report.WriteJSONL, "application/jsonl"
	if format == "csv" {
		write, kind = report.WriteCSV, "text/csv; charset=utf-8"
	}
	v.download(v.State.Workspace.Name + "-access." + format)
	v.Response().Header().Set("Content-Type", kind)
	return write(v.Response())
}

// RemoveStandingAccess takes a member's or a role's standing entry off a list, and returns to the report.
func RemoveStandingAccess(v *Visit) error {
	name, subject := v.Request().PostFormValue("name"), v.Request().PostFormValue("subject")
	return v.propose(proposal{
		title: "Remove unused access", done: "The access is removed.",
		next: v.paging().At(views.AccessPath), form: v.showAccessReport,
		change: func(c *models.Change, state *policy.State) error {
			connection := state.Connection(name)
			if connection == nil {
				return models.NotFound("there is no connection named %q", models.Clip(name, 60))
			}
			if v.FormValue(views.SeenField) != connection.Access.Fields().Stamp() {
				return models.Conflict("the access list of %s has changed, so nothing was removed: check it again", name)
			}
			return c.RemoveStandingAccess(v.ctx, connection.Connection, subject)
		},
	})
}
