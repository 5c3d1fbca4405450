package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// readBatch is how many rows are read straight from the trail at a time.
const readBatch = 2000

// finder finds the calls that match a query and that a reader may see. Most are in the index, and the rest are read
// from the trail. To meet each call once, it needs one view of the database throughout.
type finder struct {
	*filter[*Call]
	q           models.Querier
	workspaceID string
	reader      models.Actor
	onlyUserID  string // set for a reader who sees only their own

	labels     *labels
	translated *conditions
}

func newFinder(q models.Querier, workspaceID string, reader models.Actor, query Query) (*finder, error) {
	compiled, err := callSchema.compile(query)
	if err != nil {
		return nil, err
	}
	f := &finder{filter: compiled, q: q, workspaceID: workspaceID, reader: reader, labels: newLabels(q, workspaceID)}
	if !reader.Can(models.AuditRead) {
		f.onlyUserID = reader.UserID
	}
	// No tool reads a payload, not even by guessing at it.
	if !reader.IsAgent() {
		f.words = func(c *Call) []string {
			if !maySeePayloads(reader, c.UserID) {
				return nil
			}
			return c.words
		}
	}
	return f, nil
}

// newCallFinder is newFinder for whole calls, which the ref of any of their rows names.
func newCallFinder(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, query Query) (*finder, error) {
	query = slices.Clone(query)
	for i, term := range query {
		ref := strings.ToLower(term.Value)
		if term.Key != "" && term.Key != "ref" || !models.LooksLikeRef(ref) {
			continue
		}
		named, err := readEntries(ctx, q, false, "ref = ?", ref)
		if err != nil {
			return nil, err
		}
		if len(named) > 0 && named[0].row.WorkspaceID == workspaceID {
			query[i].Value = named[0].call.Ref
		}
	}
	return newFinder(q, workspaceID, reader, query)
}

func maySeePayloads(reader models.Actor, ownerID string) bool {
	return ownerID == reader.UserID || reader.Can(models.AuditPayloads)
}

func (f *finder) admits(c *Call) bool {
	return c.WorkspaceID == f.workspaceID && (f.onlyUserID == "" || c.UserID == f.onlyUserID) && f.matches(c)
}

// unindexed hands over, in batches, the rows of matching calls that the index does not hold.
func (f *finder) unindexed(ctx context.Context, visit func([]entry) error) error {
	reached, err := progressOf(ctx, f.q)
	if err != nil {
		return err
	}
	read := func(where string, args ...any) (next int64, err error) {
		entries, err := readEntries(ctx, f.q, f.hasBareWord(), where, args...)
		if err != nil {
			return 0, err
		}
		if len(entries) == readBatch {
			next = entries[readBatch-1].row.ID + 1
		}
		return next, visit(slices.DeleteFunc(entries, func(e entry) bool { return !f.admits(e.call) }))
	}
	if _, err := read("id IN (SELECT id FROM call_pending)"); err != nil {
		return err
	}
	for next := reached.NextID; ; {
		next, err = read("workspace_id = ? AND id >= ? ORDER BY id LIMIT ?", f.workspaceID, next, readBatch)
		if err != nil || next == 0 {
			return err
		}
	}
}

// position is a call's place in the order of time.
type position struct{ at, id int64 }

func positionOf(c *Call) position { return position{c.CreatedAt.UnixMicro(), c.ID} }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.at, other.at), cmp.Compare(p.id, other.id))
}

// direction is the way that a search goes through time.
type direction int

const (
	toOlder direction = -1
	toNewer direction = 1
)

// latest is after every call.
var latest = position{at: endOfTime}

// find returns the matches that lie beyond a position, nearest first.
func (f *finder) find(ctx context.Context, from position, way direction, limit int) ([]*Call, error) {
	found, err := f.findIndexed(ctx, from, way, limit)
	if err != nil {
		return nil, err
	}
	err = f.unindexed(ctx, func(entries []entry) error {
		for _, e := range entries {
			if e.isCall() && positionOf(e.call).compare(from) == int(way) {
				found = append(found, e.call)
			}
		}
		slices.SortFunc(found, func(a, b *Call) int { return int(way) * positionOf(a).compare(positionOf(b)) })
		found = found[:min(len(found), limit)]
		return nil
	})
	return found, err
}

// maxSorted is how many rows of an index are sorted at once. Of more, those nearest in time are tried first.
const maxSorted = 5000

// growingParts cuts the span, from the end at which a search begins, into parts that each cover four times the last.
func (s microSpan) growingParts(way direction) (parts []microSpan) {
	for length := (6 * time.Hour).Microseconds(); s.from < s.to; length *= 4 {
		part := s
		if way == toOlder {
			part.from = max(s.from, min(s.to, time.Now().UnixMicro())-length)
			s.to = part.from
		} else {
			if s.from < time.Now().UnixMicro() {
				part.to = min(s.to, s.from+length)
			}
			s.from = part.to
		}
		parts = append(parts, part)
	}
	return parts
}

func (f *finder) findIndexed(ctx context.Context, from position, way direction, limit int) ([]*Call, error) {
	cs, err := f.conditions(ctx)
	if err != nil || cs.matchNothing() {
		return nil, err
	}
	span, beyond, order := f.micros(), "(at < ? OR id < ?)", "DESC"
	if way == toOlder {
		span.to = min(span.to, from.at+1)
	} else {
		span.from, beyond, order = max(span.from, from.at), "(at > ? OR id > ?)", "ASC"
	}
	orderBy := "at " + order + ", id " + order
	if cs.narrowest == nil || cs.narrowest.index == "" {
		orderBy = "quarter " + order + ", " + orderBy // the same order, which the primary key then serves
	}
	var ids []int64
	statement := "SELECT id FROM ? AND counted = 1 AND " + beyond + " ORDER BY " + orderBy + " LIMIT ?"
	parts := []microSpan{span}
	if cs.narrowest != nil && cs.narrowest.index != "" && cs.narrowest.uses > maxSorted {
		parts = span.growingParts(way)
	}
	for i := 0; i < len(parts) && len(ids) < limit; i++ {
		var more []int64
		if err := f.q.NewRaw(statement, f.source(cs, parts[i], cs.narrowest), from.at, from.id, limit-len(ids)).Scan(ctx, &more); err != nil {
			return nil, err
		}
		ids = append(ids, more...)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	entries, err := readEntries(ctx, f.q, false, "id IN (?)", bun.List(ids))
	calls := make([]*Call, len(entries))
	for i, e := range entries {
		calls[i] = e.call
	}
	return calls, err
}

// positionAt is the place of the call that a row belongs to. If that has been purged, so has all before it.
func (f *finder) positionAt(ctx context.Context, id int64) (position, error) {
	entries, err := readEntries(ctx, f.q, false, "id = ? AND workspace_id = ?", id, f.workspaceID)
	if err != nil || len(entries) == 0 {
		return position{}, err
	}
	return positionOf(entries[0].call), nil
}
