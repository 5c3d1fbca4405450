package content

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/uptrace/bun"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/markdown"
)

// The bounds of a search.
const (
	MaxQueryLength = 200
	MaxQueryWords  = 12
)

const (
	maxWordBytes = 64
	// A query's word of minPrefix letters or more also finds the words that begin with it.
	minPrefix = 3
	// A word counts once for each use in the body, up to maxBodyWeight, and for more than all those in the title.
	maxBodyWeight = 10
	titleWeight   = 25
	insertBatch   = 500
)

type pageWord struct {
	bun.BaseModel `bun:"table:page_words"`

	WorkspaceID string
	Word        []byte
	PageID      string
	Weight      int
	FirstAt     int // the byte of the body at which it first stands
}

// wordPattern takes each character of a script that has no spaces as a word.
var wordPattern = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[^\P{L}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}](?:[^\P{L}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{M}\p{N}])*|\p{N}+`)

var accents = regexp.MustCompile(`\p{Mn}`)

// words yields a text's words, without case or accents, each with the byte at which it begins.
func words(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		fold := cases.Fold()
		for _, span := range wordPattern.FindAllStringIndex(text, -1) {
			word := accents.ReplaceAllString(norm.NFKD.String(fold.String(text[span[0]:span[1]])), "")
			if word != "" && !yield(span[0], word[:min(len(word), maxWordBytes)]) {
				return
			}
		}
	}
}

// indexLive replaces the page's words by those of its live revision, if it has one.
func indexLive(ctx context.Context, c models.Querier, page *Page) error {
	found := map[string]*pageWord{}
	entry := func(word string, at int) *pageWord {
		if found[word] == nil {
			found[word] = &pageWord{WorkspaceID: page.WorkspaceID, Word: []byte(word), PageID: page.ID, FirstAt: at}
		}
		return found[word]
	}
	for at, word := range words(page.ReaderBody) {
		row := entry(word, at)
		row.Weight = min(row.Weight+1, maxBodyWeight)
	}
	for _, word := range words(markdown.WithoutInvisible(page.LiveTitle)) {
		entry(word, 0).Weight += titleWeight
	}
	_, err := c.ExecContext(ctx, "DELETE FROM page_words WHERE workspace_id = ? AND page_id = ?", page.WorkspaceID, page.ID)
	for batch := range slices.Chunk(slices.Collect(maps.Values(found)), insertBatch) {
		if err == nil {
			_, err = c.NewInsert().Model(&batch).Exec(ctx)
		}
	}
	return err
}

// SearchDocs returns the best of the published pages that hold every word of the query, and how many there are in all.
func SearchDocs(ctx context.Context, q models.Querier, workspaceID, query string, limit int) (docs []*Doc, total int, err error) {
	var wanted []string
	for _, word := range words(query) {
		if !slices.Contains(wanted, word) {
			wanted = append(wanted, word)
		}
	}
	if len(wanted) > MaxQueryWords {
		return nil, 0, models.Invalid("query", "a search can have at most %d words", MaxQueryWords)
	}
	hits, err := pagesWith(ctx, q, workspaceID, wanted)
	if total, hits = len(hits), hits[:min(len(hits), limit)]; err != nil {
		return nil, 0, err
	}
	for _, hit := range hits {
		doc, err := GetDoc(ctx, q, workspaceID, hit.PageID)
		if models.HasCode(err, models.CodeNotFound) {
			total-- // it was withdrawn this moment
			continue
		} else if err != nil {
			return nil, 0, err
		}
		doc.Snippet, doc.Body = snippet(doc.Body, hit.FirstAt), ""
		docs = append(docs, doc)
	}
	return docs, total, nil
}

// pagesWith ranks the pages that have all the words. A rare word counts for more.
func pagesWith(ctx context.Context, q models.Querier, workspaceID string, wanted []string) ([]pageWord, error) {
	const scale = 1000
	var all map[string]pageWord
	for _, word := range wanted {
		last := []byte(word)
		if utf8.RuneCountInString(word) >= minPrefix {
			last = append(last, 0xff)
		}
		var rows []pageWord
		err := q.NewSelect().Model(&rows).ColumnExpr("page_id, MAX(weight) AS weight, MIN(first_at) AS first_at").
			Where("workspace_id = ? AND word BETWEEN ? AND ?", workspaceID, []byte(word), last).Group("page_id").Scan(ctx)
		if err != nil {
			return nil, err
		}
		kept := map[string]pageWord{}
		for _, row := range rows {
			row.Weight *= 1 + scale/len(rows)
			if earlier, has := all[row.PageID]; has {
				row.Weight, row.FirstAt = row.Weight+earlier.Weight, earlier.FirstAt
			} else if all != nil {
				continue
			}
			kept[row.PageID] = row
		}
		all = kept
	}
	return slices.SortedFunc(maps.Values(all), func(a, b pageWord) int { return cmp.Or(b.Weight-a.Weight, strings.Compare(a.PageID, b.PageID)) }), nil
}
