package content

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/behalf-gateway/behalf/models"
)

func cleanTitle(title string) (string, error) {
	title, err := models.CleanText("title", strings.Join(strings.Fields(title), " "), MaxTitleLength)
	if err == nil && title == "" {
		return "", models.Invalid("title", "a page needs a title")
	}
	return title, err
}

// cleanBody keeps Markdown's spaces, but not the CRLF that browsers send.
func cleanBody(body string) (string, error) {
	body = strings.ReplaceAll(body, "\r\n", "\n")
	if models.Storable(body) != body || utf8.RuneCountInString(body) > MaxBodyLength {
		return "", models.Invalid("body", "the body must be text of at most %d characters, with no NUL", MaxBodyLength)
	}
	return body, nil
}

// CreateDraft adds a draft. Its id comes from its title.
func CreateDraft(ctx context.Context, c *models.Change, title, body string) (page *Page, err error) {
	if err := allow(c, models.PagesWrite); err != nil {
		return nil, err
	}
	page = &Page{WorkspaceID: c.Workspace.ID}
	if page.Title, err = cleanTitle(title); err != nil {
		return nil, err
	}
	if page.Body, err = cleanBody(body); err != nil {
		return nil, err
	}
	if page.ID, err = freeID(ctx, c, page.Title); err != nil {
		return nil, err
	}
	err = c.NewRaw("SELECT COALESCE(MAX(version), 0) FROM deleted_pages WHERE workspace_id = ? AND id = ?", page.WorkspaceID, page.ID).Scan(ctx, &page.Version)
	if err != nil {
		return nil, err
	}
	page.markEdited(c)
	if _, err := c.NewInsert().Model(page).Exec(ctx); err != nil {
		return nil, err
	}
	return page, c.Note(ctx, "page.create", page.ID, nil, page.fields())
}

func freeID(ctx context.Context, c *models.Change, title string) (string, error) {
	slug := slugOf(title)
	var similar []string
	if err := c.NewSelect().Model((*Page)(nil)).Column("id").Where("workspace_id = ? AND id LIKE ?", c.Workspace.ID, slug+"%").Scan(ctx, &similar); err != nil {
		return "", err
	}
	taken := map[string]bool{}
	for _, id := range similar {
		taken[id] = true
	}
	id := slug
	for n := 2; taken[id]; n++ {
		id = slug + "-" + strconv.Itoa(n)
	}
	return id, nil
}

// markEdited starts a new version, which nobody has approved.
func (p *Page) markEdited(c *models.Change) {
	p.Version++
	p.EditedBy, p.EditedVia, p.EditedAt = c.Actor.Email, c.Actor.Surface, c.Now
	p.backToDraft()
}

func (p *Page) backToDraft() { p.State, p.ApprovedBy, p.ScheduledAt = Draft, "", time.Time{} }

// Edit is a change to a page's text. A nil field stays as it is.
type Edit struct {
	Title, Body *string
	Seen        int64 // the version that was edited, or AnyVersion
}

// Update edits a page. An agent's body never overwrites: it becomes a suggestion, which is returned.
func Update(ctx context.Context, c *models.Change, id string, edit Edit) (*Page, *Suggestion, error) {
	page, err := loadFor(ctx, c, models.PagesWrite, id, edit.Seen)
	if err != nil {
		return nil, nil, err
	}
	before := *page
	title, err := cleanTitle(*cmp.Or(edit.Title, &page.Title))
	if err != nil {
		return nil, nil, err
	}
	body, err := cleanBody(*cmp.Or(edit.Body, &page.Body))
	if err != nil || title == page.Title && body == page.Body {
		return page, nil, err
	}
	var suggestion *Suggestion
	if c.Actor.IsAgent() && body != page.Body {
		if suggestion, err = suggest(ctx, c, page, body); err != nil {
			return nil, nil, err
		}
		body = page.Body
	}
	if title != page.Title || body != page.Body {
		page.Title, page.Body = title, body
		page.markEdited(c)
	} else if page.State != Published {
		page.backToDraft() // whoever approved it has not seen the suggestion
	}
	if page.State == before.State && page.Version == before.Version {
		return page, suggestion, nil
	}
	return page, suggestion, save(ctx, c, "page.edit", before, page)
}
