package audit

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/uptrace/bun"
	"modernc.org/sqlite"

	"github.com/behalf-gateway/behalf/models"
)

// maxPlaces is in how many places a word may be for them to be worth looking up. A commoner one is soon met.
const maxPlaces = 10_000

// withWords selects the calls whose arguments have all these words, among those that the reader may search.
func (f *finder) withWords(ctx context.Context, sought []glob) (condition, error) {
	if f.words == nil || len(sought) == 0 {
		return condition{fragment: anyOf()}, nil
	}
	found, err := f.placesOf(ctx, sought)
	if err != nil || found.uses == 0 {
		return condition{fragment: anyOf()}, err
	}
	var pieces []fragment
	if !f.reader.Can(models.AuditPayloads) {
		own, err := f.ownCalls(ctx)
		if err != nil || own.uses == 0 {
			return own, err
		}
		pieces = append(pieces, own.fragment)
	}
	for _, word := range sought {
		pieces = append(pieces, bun.SafeQuery(`words LIKE ? ESCAPE '\'`, "% "+word.like()+" %"))
		if maySpanWords(word) {
			pieces = append(pieces, f.hasWholeWord(word))
		}
	}
	found.fragment, found.isPerCall = allOf(pieces...), true
	return found, nil
}

// placesOf finds the rarest of the words in call_words. A word that begins with a star cannot be looked up.
func (f *finder) placesOf(ctx context.Context, sought []glob) (condition, error) {
	rarest := condition{uses: unknownUses}
	for _, word := range sought {
		if word[0] == "" {
			continue
		}
		last := word[0]
		if !word.isExact() {
			last += "\xff" // after every word that begins so
		}
		rows := bun.SafeQuery("call_words WHERE workspace_id = ? AND word BETWEEN ? AND ?", f.workspaceID, []byte(word[0]), []byte(last))
		var places, uses int64
		const count = "SELECT COUNT(*), COALESCE(SUM(uses), 0) FROM (SELECT uses FROM ? LIMIT ?) AS found"
		if err := f.q.NewRaw(count, rows, maxPlaces).Scan(ctx, &places, &uses); err != nil {
			return rarest, err
		}
		if places < maxPlaces && uses < rarest.uses {
			rarest = condition{uses: uses, places: bun.SafeQuery("SELECT quarter, session FROM ?", rows)}
		}
	}
	return rarest, nil
}

// maySpanWords reports whether LIKE could match the glob with the start of one word and the end of another.
func maySpanWords(word glob) bool {
	return len(slices.DeleteFunc(slices.Clone(word), func(part string) bool { return part == "" })) > 1
}

// hasWholeWord is the slower test that tells those apart. A word has only letters and digits, so needs no escape.
func (f *finder) hasWholeWord(word glob) fragment {
	if models.IsPostgres(f.q) {
		return bun.SafeQuery("words ~ ?", " "+strings.Join(word, "[^ ]*")+" ")
	}
	return bun.SafeQuery("has_word(words, ?)", strings.Join(word, "*"))
}

// SQLite has no regular expressions.
func init() {
	sqlite.MustRegisterDeterministicScalarFunction("has_word", 2, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		words, _ := args[0].(string) // anything else has no word
		pattern, _ := args[1].(string)
		return hasWords(strings.Fields(words), []glob{strings.Split(pattern, "*")}), nil
	})
}
