package audit

import (
	"context"
	"slices"
	"strings"

	"github.com/uptrace/bun"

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
	}
	found.fragment, found.isPerCall = allOf(pieces...), true
	if slices.ContainsFunc(sought, maySpanWords) {
		return f.withoutStrays(ctx, found, sought)
	}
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
		err := f.q.NewRaw("SELECT COUNT(*), COALESCE(SUM(uses), 0) FROM (SELECT uses FROM ? LIMIT ?) AS found", rows, maxPlaces).Scan(ctx, &places, &uses)
		if err != nil {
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

// withoutStrays leaves out the rows that LIKE matched in that way.
func (f *finder) withoutStrays(ctx context.Context, found condition, sought []glob) (condition, error) {
	var start *condition
	if found.uses != unknownUses {
		start = &found
	}
	source := f.source(&conditions{list: []condition{found}}, f.micros(), start)
	rows, err := f.q.QueryContext(ctx, "SELECT id, words FROM ?", source)
	if err != nil {
		return found, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	strays := []int64{0}
	for rows.Next() {
		var id int64
		var words string
		if err := rows.Scan(&id, &words); err != nil {
			return found, err
		}
		if !hasWords(strings.Fields(words), sought) {
			strays = append(strays, id)
		}
	}
	found.fragment = allOf(found.fragment, bun.SafeQuery("id NOT IN (?)", bun.List(strays)))
	return found, rows.Err()
}
