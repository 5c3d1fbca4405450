package api

import (
	"cmp"
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/content"
)

// PageQuery narrows the list of pages.
type PageQuery struct {
	Window
	Status content.State `json:"status"`
}

// PageList is part of the list of pages.
type PageList struct {
	Pages []*content.Page `json:"pages"`
	Total int             `json:"total"`
}

// ListPages lists pages without their text.
func ListPages(r *Request, in PageQuery) (list PageList, err error) {
	list.Pages, list.Total, err = content.ListPages(r.ctx, r.DB, r.Session.WorkspaceID, content.PageFilter{State: in.Status, Text: in.Query, Offset: in.Offset, Limit: in.size()})
	return list, err
}

// PageInput names a page and what to write in it.
type PageInput struct {
	PageID  string  `json:"pageId"`
	Title   *string `json:"title"`
	Body    *string `json:"body"`
	Version int64   `json:"version"`
}

// PageDetail is a page with its open suggestions.
type PageDetail struct {
	content.Page
	Suggestions []*content.Suggestion `json:"suggestions"`
}

// GetPage returns one page.
func GetPage(r *Request, in PageInput) (PageDetail, error) {
	page, err := content.GetPage(r.ctx, r.DB, r.Session.WorkspaceID, in.PageID)
	if err != nil {
		return PageDetail{}, err
	}
	suggestions, err := content.OpenSuggestions(r.ctx, r.DB, page)
	return PageDetail{*page, suggestions}, err
}

// PageChanged is a page after a change, without its text.
type PageChanged struct {
	content.Page
	SuggestionID string `json:"suggestionId,omitempty"`
	Message      string `json:"message"`
	previewed    `json:"-"`
}

// changePage makes a change to the page with this id, or with none makes a page. The verb heads its dry run.
func changePage(r *Request, id, verb, message string, act func(*models.Change) (*content.Page, *content.Suggestion, error)) (PageChanged, error) {
	return change(r, func(c *models.Change) (result PageChanged, err error) {
		before := new(content.Page)
		if id != "" {
			if before, err = content.GetPage(r.ctx, c, c.Workspace.ID, id); err != nil {
				return result, err
			}
		}
		page, suggestion, err := act(c)
		if err != nil {
			return result, err
		}
		result, after, suggested := PageChanged{Page: *page, Message: message}, *page, ""
		if result.Body, result.LiveBody = "", ""; verb == deleteVerb {
			after = content.Page{}
		}
		if suggestion != nil {
			result.SuggestionID, suggested = suggestion.ID, cmp.Or(suggestion.Body, "\n")
			result.Message = "The new body is a suggestion. The page keeps its text until a person accepts it, and any approval or schedule that it had is void."
		}
		result.previewed = pagePreview(verb, *before, after, suggested)
		return result, nil
	})
}

const deleteVerb = "Delete the page"

// NewPage is a draft's first text.
type NewPage struct {
	Title string `json:"title"`
	Body  string `json:"body"`
}

// CreatePage adds a draft.
func CreatePage(r *Request, in NewPage) (PageChanged, error) {
	return changePage(r, "", "Create the draft", "The draft is created. A person must approve it before it can go live.", func(c *models.Change) (*content.Page, *content.Suggestion, error) {
		page, err := content.CreateDraft(r.ctx, c, in.Title, in.Body)
		return page, nil, err
	})
}

// UpdatePage edits a page. An agent's body becomes a suggestion.
func UpdatePage(r *Request, in PageInput) (PageChanged, error) {
	if in.Title == nil && in.Body == nil {
		return PageChanged{}, models.Invalid("", "give a title, a body or both")
	}
	return changePage(r, in.PageID, "Edit the page", "The page is saved.", func(c *models.Change) (*content.Page, *content.Suggestion, error) {
		return content.Update(r.ctx, c, in.PageID, content.Edit{Title: in.Title, Body: in.Body, Seen: in.Version})
	})
}

func review(r *Request, verdict content.Verdict, act func(context.Context, *models.Change, content.Verdict) (*content.Page, error), verb, message string) (PageChanged, error) {
	return changePage(r, verdict.PageID, verb, message, func(c *models.Change) (*content.Page, *content.Suggestion, error) {
		page, err := act(r.ctx, c, verdict)
		return page, nil, err
	})
}

// ApprovePage approves a draft.
func ApprovePage(r *Request, in content.Verdict) (PageChanged, error) {
	return review(r, in, content.Approve, "Approve the page", "The page is approved.")
}

// RejectPage sends a page back to draft.
func RejectPage(r *Request, in content.Verdict) (PageChanged, error) {
	return review(r, in, content.Reject, "Reject the page", "The page is a draft again.")
}

// PublishPage makes a page live.
func PublishPage(r *Request, in content.Verdict) (PageChanged, error) {
	return review(r, in, content.Publish, "Publish the page", "The page is live.")
}

// UnpublishPage withdraws a page.
func UnpublishPage(r *Request, in content.Verdict) (PageChanged, error) {
	return review(r, in, content.Unpublish, "Unpublish the page", "The page is no longer live.")
}

// DeletePage deletes a page.
func DeletePage(r *Request, in content.Verdict) (PageChanged, error) {
	return review(r, in, content.Delete, deleteVerb, "The page is deleted.")
}

// Schedule says which pages go live when.
type Schedule struct {
	PageIDs     []string  `json:"pageIds"`
	PublishedAt time.Time `json:"publishedAt"`
}

// SchedulePages schedules the approved ones among the pages.
func SchedulePages(r *Request, in Schedule) (*content.Scheduling, error) {
	return change(r, func(c *models.Change) (*content.Scheduling, error) {
		return content.Schedule(r.ctx, c, in.PageIDs, in.PublishedAt)
	})
}
