package audit

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// maxSelected is from how many values a clause is taken to match so much that the index is no help.
	maxSelected = 500
	// A call's row is written after it began, so ids are only roughly in the order of time. These allow for that.
	idSlack   = 1000
	timeSlack = 3 * time.Minute
)

// finder walks the calls that match a query and that a reader may see.
type finder struct {
	*filter[*models.Action]
	q           models.Querier
	workspaceID string
	onlyUserID  string // set for a reader who sees only their own
}

func newFinder(q models.Querier, workspaceID string, reader models.Actor, query Query) (*finder, error) {
	compiled, err := actionSchema.compile(query)
	if err != nil {
		return nil, err
	}
	f := &finder{filter: compiled, q: q, workspaceID: workspaceID}
	if !reader.Can(models.AuditRead) {
		f.onlyUserID = reader.UserID
	}
	// No tool reads a payload, not even by guessing at it.
	if !reader.IsAgent() {
		f.words = func(a *models.Action) []string {
			if !MaySeePayloads(reader, a) {
				return nil
			}
			return summaryOf(a)
		}
	}
	return f, nil
}

// MaySeePayloads reports whether the reader may see a call's arguments and result.
func MaySeePayloads(reader models.Actor, a *models.Action) bool {
	return a.UserID == reader.UserID || reader.Can(models.AuditPayloads)
}

func (f *finder) admits(a *models.Action) bool {
	return a.WorkspaceID == f.workspaceID && (f.onlyUserID == "" || a.UserID == f.onlyUserID) && f.matches(a)
}

// idRange bounds the ids of the calls within the filter's times.
func (f *finder) idRange(ctx context.Context) (from, to int64, err error) {
	to = math.MaxInt64
	if !f.since.IsZero() {
		err = f.q.QueryRowContext(ctx, "SELECT COALESCE(MIN(id), ?) FROM (SELECT id FROM ai_actions WHERE workspace_id = ? AND created_at >= ? ORDER BY created_at LIMIT ?) AS earliest",
			to, f.workspaceID, f.since, idSlack).Scan(&from)
	}
	if err == nil && !f.until.IsZero() {
		err = f.q.QueryRowContext(ctx, "SELECT COALESCE(MAX(id) + 1, 0) FROM (SELECT id FROM ai_actions WHERE workspace_id = ? AND created_at < ? ORDER BY created_at DESC LIMIT ?) AS latest",
			f.workspaceID, f.until.Add(timeSlack), idSlack).Scan(&to)
	}
	return from, to, err
}

// find returns the newest matches below an id, or with 0 of all.
func (f *finder) find(ctx context.Context, before int64, limit int) ([]*models.Action, error) {
	from, to, err := f.idRange(ctx)
	if before > 0 {
		to = min(to, before)
	}
	walk := &walk{finder: f, limit: limit}
	for _, c := range f.clauses {
		if err == nil && !isIndexed(c.key) && !c.negated && !strings.ContainsAny(strings.Join(c.values, ""), "*") && !slices.Contains(c.values, "") {
			column := map[string]string{"ref": "ref", "card": "approval_ref <> '' AND approval_ref"}[c.key]
			_, err := walk.read(ctx, column+" IN (?) AND id + 0 < ? ORDER BY id + 0 DESC", bun.List(c.values), to)
			return walk.found, err
		}
	}
	indexed, indexErr := indexedUpTo(ctx, f.q)
	selections, selectErr := f.selections(ctx)
	if err := cmp.Or(err, indexErr, selectErr); err != nil {
		return nil, err
	}
	if len(selections) == 0 {
		indexed = 0
	}
	if err = walk.scan(ctx, max(from, indexed), to); err == nil {
		err = walk.lookUp(ctx, selections, from, min(to, indexed))
	}
	return walk.found, err
}

// selection is where in the index one clause's matches are: under any of these values of these fields, or at one id.
type selection struct {
	values map[string][]string
	id     int64
}

func (f *finder) selections(ctx context.Context) (selections []selection, err error) {
	if f.onlyUserID != "" {
		selections = append(selections, selection{values: map[string][]string{userIDField: {f.onlyUserID}}})
	}
	for _, c := range f.clauses {
		s, helps := selection{values: map[string][]string{}}, false
		if c.key == "" && !c.negated {
			helps, err = f.selectBare(ctx, c.values[0], &s)
		} else if c.key != "" && isIndexed(c.key) {
			s.values[c.key], helps, err = f.valuesLike(ctx, c.key, c.values, c.negated)
		}
		if err != nil {
			return nil, err
		} else if helps {
			selections = append(selections, s)
		}
	}
	return selections, nil
}

func (f *finder) valuesLike(ctx context.Context, field string, patterns []string, negated bool) (values []string, few bool, err error) {
	if !negated && !strings.Contains(strings.Join(patterns, ""), "*") {
		return patterns, true, nil
	}
	query := f.q.NewSelect().Table("action_values").Column("value").Where("workspace_id = ? AND field = ?", f.workspaceID, field).Limit(maxSelected + 1)
	query.WhereGroup(" AND ", func(group *bun.SelectQuery) *bun.SelectQuery {
		for _, pattern := range patterns {
			if like := strings.ReplaceAll(models.EscapeLike(pattern), "*", "%"); negated {
				group.Where(`value NOT LIKE ? ESCAPE '\'`, like)
			} else {
				group.WhereOr(`value LIKE ? ESCAPE '\'`, like)
			}
		}
		return group
	})
	err = query.Scan(ctx, &values)
	return values, len(values) <= maxSelected, err
}

func (f *finder) selectBare(ctx context.Context, text string, s *selection) (helps bool, err error) {
	if words := wordsOf(text, '*'); f.words != nil && len(words) > 0 {
		if words = slices.DeleteFunc(words, func(word string) bool { return strings.Contains(word, "*") }); len(words) == 0 {
			return false, nil
		}
		s.values[wordField] = []string{slices.MaxFunc(words, func(a, b string) int { return len(a) - len(b) })}
	}
	s.values["grant"], s.values["session"] = []string{text}, []string{text}
	for _, field := range f.partial {
		if s.values[field], helps, err = f.valuesLike(ctx, field, []string{"*" + text + "*"}, false); err != nil || !helps {
			return false, err
		}
	}
	return true, f.q.QueryRowContext(ctx, "SELECT COALESCE((SELECT id FROM ai_actions WHERE ref = ?), 0)", text).Scan(&s.id)
}

// walk is one search, newest first, until it has found enough.
type walk struct {
	*finder
	limit int
	found []*models.Action
}

func (w *walk) wants() int { return w.limit - len(w.found) }

// read keeps the matches among some rows, and returns the rows.
func (w *walk) read(ctx context.Context, where string, args ...any) ([]*models.Action, error) {
	calls, err := readCalls(ctx, w.q, w.hasBareWord(), where, args...)
	for _, a := range calls {
		if w.wants() > 0 && w.admits(a) {
			a.InputsJSON, w.found = "", append(w.found, a)
		}
	}
	return calls, err
}

func (w *walk) scan(ctx context.Context, from, to int64) error {
	for size := min(w.wants(), 1000); w.wants() > 0 && from < to; size = min(2*size, 1000) {
		calls, err := w.read(ctx, "workspace_id = ? AND id >= ? AND id < ? ORDER BY id DESC LIMIT ?", w.workspaceID, from, to, size)
		if err != nil || len(calls) < size {
			return err
		}
		to = calls[size-1].ID
	}
	return nil
}

// lookUp reads the rows that every selection has, in ever wider windows of blocks.
func (w *walk) lookUp(ctx context.Context, selections []selection, from, to int64) error {
	for width := int64(4); w.wants() > 0 && from < to; width *= 4 {
		low := max(from, (to/blockSize-width)*blockSize)
		var common map[int64]*bitmap
		for _, s := range selections {
			marked, err := w.marked(ctx, s, low/blockSize, (to-1)/blockSize, common)
			if common = marked; err != nil {
				return err
			}
		}
		for ids := idsOf(common, low, to); len(ids) > 0 && w.wants() > 0; {
			size := min(len(ids), max(w.wants(), 64), 1000)
			if _, err := w.read(ctx, "id IN (?) ORDER BY id DESC", bun.List(ids[:size])); err != nil {
				return err
			}
			ids = ids[size:]
		}
		to = low
	}
	return nil
}

// marked returns the selection's bits by block, less those that within lacks, if it is given.
func (w *walk) marked(ctx context.Context, s selection, first, last int64, within map[int64]*bitmap) (map[int64]*bitmap, error) {
	marked := map[int64]*bitmap{}
	add := func(block int64, bits []byte) {
		if within != nil && within[block] == nil {
			return
		}
		marked[block] = cmp.Or(marked[block], new(bitmap))
		for i, b := range bits {
			if within != nil {
				b &= within[block][i]
			}
			marked[block][i] |= b
		}
	}
	if s.id > 0 {
		add(s.id/blockSize, append(make([]byte, s.id%blockSize/8), 1<<(s.id%8)))
	}
	for field, values := range s.values {
		var rows []struct {
			Block int64
			Bits  []byte
		}
		if len(values) == 0 {
			continue
		}
		err := w.q.NewRaw("SELECT block, bits FROM action_index WHERE workspace_id = ? AND field = ? AND value IN (?) AND block BETWEEN ? AND ?", w.workspaceID, field, bun.List(values), first, last).Scan(ctx, &rows)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			add(row.Block, row.Bits)
		}
	}
	return marked, nil
}

func idsOf(marked map[int64]*bitmap, from, to int64) (ids []int64) {
	for _, block := range slices.Backward(slices.Sorted(maps.Keys(marked))) {
		bits := marked[block]
		for id := min(to, (block+1)*blockSize) - 1; id >= max(from, block*blockSize); id-- {
			if bits[id%blockSize/8]&(1<<(id%8)) != 0 {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
