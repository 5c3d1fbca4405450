package content

import (
	"context"
	"html"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/markdown"
)

// Doc is a page as readers get it. It is read from the live revision's columns and no others.
type Doc struct {
	PageID      string    `bun:"id" json:"pageId"`
	Title       string    `bun:"live_title" json:"title"`
	PublishedAt time.Time `bun:"live_at" json:"publishedAt"`
	Body        string    `bun:"reader_body" json:"body,omitempty"` // without what its rendering hides
	Source      string    `bun:"live_body" json:"-"`                // only to be rendered, as it was for its reviewer
	Snippet     string    `bun:"-" json:"snippet,omitempty"`
	URL         string    `bun:"-" json:"url"`
}

// Path is where the page is on the site of the workspace with this name.
func (d *Doc) Path(workspace string) string { return models.SitePath(workspace) + PagePath(d.PageID) }

func liveDocs(q models.Querier, workspaceID string) *bun.SelectQuery {
	return q.NewSelect().Table("pages").Column("id", "live_title", "live_at").Where("workspace_id = ? AND live_at IS NOT NULL", workspaceID)
}

// UpgradePages is the part of a migration that works out the readers' text, and its index, of live pages that have none.
func UpgradePages(ctx context.Context, tx bun.Tx) error {
	var pages []*Page
	err := tx.NewSelect().Model(&pages).Column("workspace_id", "id", "live_title", "live_body").
		Where("live_at IS NOT NULL AND reader_body IS NULL").Scan(ctx)
	if err != nil {
		return err
	}
	for _, page := range pages {
		page.ReaderBody = markdown.Visible(page.LiveBody)
		if _, err := tx.NewUpdate().Model(page).Column("reader_body").WherePK().Exec(ctx); err != nil {
			return err
		}
		if err := indexLive(ctx, tx, page); err != nil {
			return err
		}
	}
	return nil
}

const snippetLength = 200

var leadingHeadings = regexp.MustCompile(`^(\s*#.*)+`)

// ListDocs returns published pages by title, each with its opening, and how many there are in all.
func ListDocs(ctx context.Context, q models.Querier, workspaceID string, offset, limit int) (docs []*Doc, total int, err error) {
	count, err := liveDocs(q, workspaceID).Count(ctx)
	if err != nil {
		return nil, 0, err
	}
	err = liveDocs(q, workspaceID).ColumnExpr("SUBSTR(reader_body, 1, ?) AS reader_body", 3*snippetLength).
		OrderExpr("LOWER(live_title), id").Offset(int64(offset)).Limit(int64(limit)).Scan(ctx, &docs)
	for _, doc := range docs {
		doc.Title = markdown.WithoutInvisible(doc.Title)
		opening, _, _ := strings.Cut(leadingHeadings.ReplaceAllString(doc.Body, ""), "\n#")
		doc.Snippet, doc.Body = snippet(opening, 0), ""
	}
	return docs, int(count), err
}

// GetDoc returns a published page. A draft's id gets the same answer as one that no page has.
func GetDoc(ctx context.Context, q models.Querier, workspaceID, id string) (*Doc, error) {
	doc := new(Doc)
	err := liveDocs(q, workspaceID).Column("live_body", "reader_body").Where("id = ?", models.Storable(id)).Scan(ctx, doc)
	doc.Title = markdown.WithoutInvisible(doc.Title)
	return doc, models.OrNotFound(err, "there is no published page with this id")
}

// markup is the Markdown that would clutter a snippet.
var markup = regexp.MustCompile("(?m)\\]\\([^)\n]*\\)|^[ \t]*(?:[#>]+|[-*+]|[-|: ]{3,}$)|!?\\[|[*`|]|~~")

var escapedMark = regexp.MustCompile(`\\([[:punct:]])`)

// snippet is the plain text around a byte of the body.
func snippet(body string, at int) string {
	start := 0
	if at = min(at, len(body)); at > snippetLength/3 {
		start = at - snippetLength/3
		start += strings.IndexAny(body[start:at], " \n") + 1
	}
	end := min(len(body), start+3*snippetLength)
	text := escapedMark.ReplaceAllString(strings.ToValidUTF8(body[start:end], ""), "$1")
	text = strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(text, ""))), " ")
	if short := models.Clip(text, snippetLength); short != text || end < len(body) {
		if space := strings.LastIndexByte(short, ' '); space > snippetLength/2 {
			short = short[:space]
		}
		text = strings.TrimSuffix(short, "…") + "…"
	}
	if start > 0 {
		return "…" + text
	}
	return text
}

// DocsIn reads a reader tool's result: one page, or a list of them. Anything else holds neither.
func DocsIn(result jsontext.Value) (one *Doc, list []*Doc) {
	var both struct {
		Doc
		Docs []*Doc `json:"docs"`
	}
	if json.Unmarshal(result, &both) == nil && both.PageID != "" {
		return &both.Doc, nil
	}
	return nil, both.Docs
}
