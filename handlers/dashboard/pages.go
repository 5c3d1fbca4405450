package dashboard

import (
	"cmp"
	"context"
	"strconv"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
	"github.com/behalf-gateway/behalf/views"
)

// Pages lists the pages.
func Pages(v *Visit) (err error) {
	list := views.PageList{Paging: v.paging()}
	filter := content.PageFilter{
		State: content.State(v.QueryParam("status")), Text: v.QueryParam("q"), Offset: list.Offset(), Limit: views.PageSize,
	}
	if list.Pages, list.Total, err = content.ListPages(v.ctx, v.DB, v.workspaceID(), filter); err != nil {
		return err
	}
	return v.render(views.Pages(v.shell(), list))
}

func (v *Visit) pageID() string { return content.IDInPath(v.Param("id")) }

// Page shows one page, its suggestions and what can be done with it.
func Page(v *Visit) error { return v.showPage(formOf()) }

func (v *Visit) showPage(form views.Form) error {
	page, err := content.GetPage(v.ctx, v.DB, v.workspaceID(), v.pageID())
	if err != nil {
		return err
	}
	suggestions, err := content.OpenSuggestions(v.ctx, v.DB, page)
	if err != nil {
		return err
	}
	return v.render(views.Page(v.shell(), page, suggestions, form))
}

// NewPage shows an empty editor.
func NewPage(v *Visit) error { return v.render(views.PageEditor(v.shell(), nil, formOf())) }

// CreatePage adds a draft.
func CreatePage(v *Visit) error {
	var page *content.Page
	err := v.change(func(c *models.Change) (err error) {
		page, err = content.CreateDraft(v.ctx, c, v.FormValue("title"), v.FormValue("body"))
		return err
	})
	if err != nil {
		return v.retry(err, func(form views.Form) error { return v.render(views.PageEditor(v.shell(), nil, form)) })
	}
	return v.done(page.Path(), "The draft is created.")
}

// EditPage shows the editor.
func EditPage(v *Visit) error { return v.showEditor(views.Form{}) }

func (v *Visit) showEditor(form views.Form) error {
	page, err := content.GetPage(v.ctx, v.DB, v.workspaceID(), v.pageID())
	if err != nil {
		return err
	}
	if form.Values == nil {
		form = formOf("title", page.Title, "body", page.Body, "version", strconv.FormatInt(page.Version, 10))
	}
	return v.render(views.PageEditor(v.shell(), page, form))
}

// seenVersion is the version of the page that the form showed. A form without one matches none.
func (v *Visit) seenVersion() int64 {
	if version, err := strconv.ParseInt(v.FormValue("version"), 10, 64); err == nil && version > 0 {
		return version
	}
	return -1
}

// changeAsShown is change for a form that may say how it showed the page to stand, besides its version.
func (v *Visit) changeAsShown(fn func(*models.Change) error) error {
	return v.change(func(c *models.Change) error {
		if v.values().Has(views.SeenField) {
			page, err := content.GetPage(v.ctx, c, c.Workspace.ID, v.pageID())
			if err := cmp.Or(err, page.RequireStanding(v.FormValue(views.SeenField))); err != nil {
				return err
			}
		}
		return fn(c)
	})
}

// UpdatePage saves a person's edit.
func UpdatePage(v *Visit) error {
	edit := content.Edit{Title: new(v.FormValue("title")), Body: new(v.FormValue("body")), Seen: v.seenVersion()}
	err := v.changeAsShown(func(c *models.Change) error {
		_, _, err := content.Update(v.ctx, c, v.pageID(), edit)
		return err
	})
	if err != nil {
		return v.retry(err, v.showEditor)
	}
	return v.done(content.PagePath(v.pageID()), "The page is saved.")
}

// changePage does what a button of the page's screen says, if the page still is as that screen showed it.
func (v *Visit) changePage(next, message string, fn func(*models.Change) error) error {
	if err := v.changeAsShown(fn); err != nil {
		return v.retry(err, v.showPage)
	}
	return v.done(next, message)
}

// DecideSuggestion accepts or rejects an agent's suggestion.
func DecideSuggestion(v *Visit) error {
	accept, message := false, "The suggestion is rejected."
	if v.FormValue("decision") == "accept" {
		accept, message = true, "The suggestion is now the page's text."
	}
	return v.changePage(content.PagePath(v.pageID()), message, func(c *models.Change) error {
		return content.DecideSuggestion(v.ctx, c, v.pageID(), v.Param("suggestion"), accept)
	})
}

func (v *Visit) review(act func(context.Context, *models.Change, content.Verdict) (*content.Page, error), next, message string) error {
	return v.changePage(next, message, func(c *models.Change) error {
		_, err := act(v.ctx, c, content.Verdict{PageID: v.pageID(), Seen: v.seenVersion(), Reason: v.FormValue("reason")})
		return err
	})
}

// ApprovePage approves the text that the visitor saw.
func ApprovePage(v *Visit) error {
	return v.review(content.Approve, content.PagePath(v.pageID()), "The page is approved. It can now be scheduled, also by an agent.")
}

// RejectPage sends the page back to draft.
func RejectPage(v *Visit) error {
	return v.review(content.Reject, content.PagePath(v.pageID()), "The page is a draft again.")
}

// PublishPage publishes the text that the visitor saw.
func PublishPage(v *Visit) error {
	return v.review(content.Publish, content.PagePath(v.pageID()), "The page is live.")
}

// pageAsShown returns the page that a button was pressed on. Nobody is asked about a page that has changed since.
func (v *Visit) pageAsShown() (*content.Page, error) {
	page, err := content.GetPage(v.ctx, v.DB, v.workspaceID(), v.pageID())
	if err != nil {
		return nil, err
	}
	if v.values().Has(views.SeenField) {
		err = page.RequireStanding(v.FormValue(views.SeenField))
	}
	return page, cmp.Or(err, page.RequireVersion(v.seenVersion()))
}

// UnpublishPage withdraws the page. It asks first if readers see a revision that is stored nowhere else.
func UnpublishPage(v *Visit) error {
	page, err := v.pageAsShown()
	if err != nil {
		return v.retry(err, v.showPage)
	}
	unpublish := func() error { return v.review(content.Unpublish, page.Path(), "The page is no longer live.") }
	if !page.IsLive() || page.State == content.Published {
		return unpublish()
	}
	return v.ask(views.UnpublishQuestion(page), unpublish)
}

// DeletePage asks, and then deletes the page.
func DeletePage(v *Visit) error {
	page, err := v.pageAsShown()
	if err != nil {
		return v.retry(err, v.showPage)
	}
	return v.ask(views.DeletePageQuestion(page), func() error {
		return v.review(content.Delete, "/pages", "The page is deleted.")
	})
}

// SchedulePage sets the page to go live at a time.
func SchedulePage(v *Visit) error {
	return v.changePage(content.PagePath(v.pageID()), "The page is scheduled.", func(c *models.Change) error {
		at, err := v.formTime("publishedAt")
		if err != nil {
			return err
		}
		return content.ScheduleSeen(v.ctx, c, content.Verdict{PageID: v.pageID(), Seen: v.seenVersion()}, at)
	})
}
