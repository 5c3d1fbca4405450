// Package content is Pages: a small content app for the built-in tools to act on.
//
// A page has a working copy, which moves draft → approved → scheduled → published,
// and a frozen live revision. Any edit sends the working copy back to draft and leaves
// the live revision alone. Only a person approves, so only text that a person has
// seen can go live, whatever agents call and in whatever order.
package content

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/markdown"
)

// The bounds of a page, in characters.
const (
	MaxTitleLength = 200
	MaxBodyLength  = 200_000
)

// State is how far a page's working copy has come.
type State string

// The states.
const (
	Draft     State = "draft"
	Approved  State = "approved"
	Scheduled State = "scheduled"
	Published State = "published"
)

// States lists them in order.
var States = []State{Draft, Approved, Scheduled, Published}

// Page is a Markdown page.
type Page struct {
	bun.BaseModel `bun:"table:pages,alias:page" json:"-"`

	WorkspaceID string         `bun:",pk" json:"-"`
	ID          string         `bun:",pk" json:"id"`
	Title       string         `json:"title"`
	Body        string         `json:"body,omitempty"`
	Version     int64          `json:"version"` // advances with each change to the title or body
	State       State          `json:"status"`
	EditedBy    string         `json:"editedBy"`
	EditedVia   models.Surface `json:"editedVia"`
	EditedAt    time.Time      `json:"editedAt"`
	ApprovedBy  string         `json:"approvedBy,omitempty"`
	ReviewNote  string         `json:"reviewNote,omitempty"` // why it was last rejected
	ScheduledAt time.Time      `bun:",nullzero" json:"scheduledAt,omitzero"`
	LiveTitle   string         `json:"publishedTitle,omitempty"`
	LiveBody    string         `json:"publishedBody,omitempty"`
	LiveAt      time.Time      `bun:",nullzero" json:"publishedAt,omitzero"`
	// ReaderBody is LiveBody without what its rendering hides.
	ReaderBody string `json:"-"`

	OpenSuggestions int `bun:",scanonly" json:"openSuggestions"`
}

// IsLive reports whether readers see a revision of the page.
func (p *Page) IsLive() bool { return !p.LiveAt.IsZero() }

// LiveText is the title and body that readers see, or "".
func (p *Page) LiveText() string {
	if !p.IsLive() {
		return ""
	}
	return readerText(p.LiveTitle, p.ReaderBody)
}

// NextLiveText is what LiveText would be if the working copy were published.
func (p *Page) NextLiveText() string { return readerText(p.Title, markdown.Visible(p.Body)) }

func readerText(title, body string) string { return markdown.WithoutInvisible(title) + "\n\n" + body }

// Standing is what a page's screen shows of it, besides its suggestions.
func (p *Page) Standing() models.Fields {
	fields := p.fields()
	fields["approved by"] = p.ApprovedBy
	fields["review note"] = p.ReviewNote
	return fields
}

// RequireOn refuses a workspace that has not switched Pages on.
func RequireOn(workspace *models.Workspace) error {
	if !workspace.PagesOn {
		return models.NotFound("this workspace has not switched Pages on")
	}
	return nil
}

// PageFilter narrows a list of pages. Empty fields match all.
type PageFilter struct {
	State         State
	Text          string // part of the title or id
	Offset, Limit int
}

const withSuggestionCount = "(SELECT COUNT(*) FROM suggestions s WHERE s.workspace_id = page.workspace_id AND s.page_id = page.id AND s.state = 'open') AS open_suggestions"

// ListPages returns pages without their bodies, last edited first, and how many match in all.
func ListPages(ctx context.Context, q models.Querier, workspaceID string, filter PageFilter) (pages []*Page, total int, err error) {
	query := q.NewSelect().Model(&pages).ExcludeColumn("body", "live_body", "reader_body").ColumnExpr(withSuggestionCount).Where("workspace_id = ?", workspaceID)
	if filter.State != "" {
		query.Where("state = ?", models.Storable(string(filter.State)))
	}
	if text := strings.TrimSpace(filter.Text); text != "" {
		query.Where(`LOWER(title || ' ' || id) LIKE LOWER(?) ESCAPE '\'`, "%"+models.EscapeLike(text)+"%")
	}
	count, err := query.Count(ctx)
	if err != nil {
		return nil, 0, err
	}
	err = query.OrderExpr("edited_at DESC, id").Offset(int64(filter.Offset)).Limit(int64(filter.Limit)).Scan(ctx)
	return pages, int(count), err
}

// GetPage returns one page, whole.
func GetPage(ctx context.Context, q models.Querier, workspaceID, id string) (*Page, error) {
	page := &Page{WorkspaceID: workspaceID, ID: models.Storable(id)}
	err := q.NewSelect().Model(page).ColumnExpr("page.*").ColumnExpr(withSuggestionCount).WherePK().Scan(ctx)
	return page, models.OrNotFound(err, "there is no page with the id %q", models.Clip(id, 80))
}

// AnyVersion stands where a caller does not say which version of a page they saw.
const AnyVersion = 0

// loadFor returns the page for a change that needs this permission. It refuses
// a page whose text is no longer the version that the caller saw.
func loadFor(ctx context.Context, c *models.Change, permission models.Permission, id string, seen int64) (*Page, error) {
	if err := allow(c, permission); err != nil {
		return nil, err
	}
	page, err := GetPage(ctx, c, c.Workspace.ID, id)
	if err != nil {
		return nil, err
	}
	return page, page.RequireVersion(seen)
}

// RequireVersion refuses a page whose text is no longer the version that the caller saw.
func (p *Page) RequireVersion(seen int64) error {
	if seen != AnyVersion && seen != p.Version {
		return models.Conflict("this page was changed by %s after you opened it, so nothing was done: read it again", p.EditedBy)
	}
	return nil
}

// RequireStanding refuses a page whose Standing no longer has the stamp that the caller saw.
func (p *Page) RequireStanding(stamp string) error {
	if p.Standing().Stamp() != stamp {
		return models.Conflict("this page was changed after you opened it, so nothing was done. Its status is now %s: look again",
			p.State)
	}
	return nil
}

func allow(c *models.Change, permission models.Permission) error {
	if err := RequireOn(c.Workspace); err != nil {
		return err
	}
	return c.Actor.Require(permission)
}

// save stores the page and its event. The event holds no text: support reads events, but not pages.
func save(ctx context.Context, c *models.Change, action string, before Page, page *Page) error {
	if _, err := c.NewUpdate().Model(page).WherePK().Exec(ctx); err != nil {
		return err
	}
	if !page.LiveAt.Equal(before.LiveAt) {
		if err := indexLive(ctx, c, page); err != nil {
			return err
		}
	}
	return c.Note(ctx, action, page.ID, before.fields(), page.fields())
}

func (p *Page) fields() models.Fields {
	fields := models.Fields{"status": string(p.State), "version": strconv.FormatInt(p.Version, 10)}
	for name, moment := range map[string]time.Time{"scheduled for": p.ScheduledAt, "live since": p.LiveAt} {
		if !moment.IsZero() {
			fields[name] = moment.UTC().Format(time.RFC3339)
		}
	}
	return fields
}
