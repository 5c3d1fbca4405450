package content

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/markdown"
)

// Verdict names the page that a person acts on, and the version that they saw.
type Verdict struct {
	PageID string `json:"pageId"`
	Seen   int64  `json:"version"`
	Reason string `json:"reason"` // of a rejection
}

// load refuses MCP callers outright. These tools are absent from that surface; this is the second lock.
func (v Verdict) load(ctx context.Context, c *models.Change, permission models.Permission) (*Page, error) {
	if c.Actor.Surface == models.SurfaceMCP {
		return nil, models.Forbidden("this cannot be done over MCP")
	}
	return loadFor(ctx, c, permission, v.PageID, v.Seen)
}

func (v Verdict) apply(ctx context.Context, c *models.Change, permission models.Permission, action string, change func(*Page) error) (*Page, error) {
	page, err := v.load(ctx, c, permission)
	if err != nil {
		return nil, err
	}
	before := *page
	if err := change(page); err != nil {
		return nil, err
	}
	return page, save(ctx, c, action, before, page)
}

// Approve marks the draft's present text as fit to go live.
func Approve(ctx context.Context, c *models.Change, v Verdict) (*Page, error) {
	return v.apply(ctx, c, models.PagesApprove, "page.approve", func(page *Page) error {
		if page.State != Draft {
			return models.Conflict("this page is already %s", page.State)
		}
		page.State, page.ApprovedBy, page.ReviewNote = Approved, c.Actor.Email, ""
		return nil
	})
}

// Reject sends a page back to draft, off the schedule, with a note for its author.
func Reject(ctx context.Context, c *models.Change, v Verdict) (*Page, error) {
	return v.apply(ctx, c, models.PagesApprove, "page.reject", func(page *Page) (err error) {
		if page.State == Published {
			return models.Conflict("this page is published: unpublish it instead")
		}
		page.backToDraft()
		page.ReviewNote, err = models.CleanText("reason", v.Reason, 500)
		return err
	})
}

// Publish makes the working copy live now. Publishing a draft approves it, so it needs that permission too.
func Publish(ctx context.Context, c *models.Change, v Verdict) (*Page, error) {
	return v.apply(ctx, c, models.PagesPublish, "page.publish", func(page *Page) error {
		switch page.State {
		case Published:
			return models.Conflict("this page is already published")
		case Draft:
			if err := c.Actor.Require(models.PagesApprove); err != nil {
				return err
			}
			page.ApprovedBy, page.ReviewNote = c.Actor.Email, ""
		}
		page.goLive(c.Now)
		return nil
	})
}

func (p *Page) goLive(now time.Time) {
	p.State, p.ScheduledAt = Published, time.Time{}
	p.LiveTitle, p.LiveBody, p.LiveAt = p.Title, p.Body, now
	p.ReaderBody = markdown.Visible(p.Body)
}

// Unpublish withdraws the live revision. The page becomes a draft, so that no agent can schedule it back.
func Unpublish(ctx context.Context, c *models.Change, v Verdict) (*Page, error) {
	return v.apply(ctx, c, models.PagesPublish, "page.unpublish", func(page *Page) error {
		if !page.IsLive() {
			return models.Conflict("this page is not live")
		}
		page.LiveTitle, page.LiveBody, page.LiveAt = "", "", time.Time{}
		page.ReaderBody = ""
		page.backToDraft()
		return nil
	})
}

// Delete removes a page with its live revision and suggestions.
func Delete(ctx context.Context, c *models.Change, v Verdict) (*Page, error) {
	page, err := v.load(ctx, c, models.PagesDelete)
	if err != nil {
		return nil, err
	}
	if _, err := c.NewDelete().Model(page).WherePK().Exec(ctx); err != nil {
		return nil, err
	}
	if _, err := c.ExecContext(ctx, "INSERT INTO deleted_pages (workspace_id, id, version) VALUES (?, ?, ?)", page.WorkspaceID, page.ID, page.Version); err != nil {
		return nil, err
	}
	return page, c.Note(ctx, "page.delete", page.ID, page.fields(), nil)
}
