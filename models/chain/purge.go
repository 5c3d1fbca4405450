package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
)

// purgeStep bounds the rows of one transaction, which on SQLite holds up every call.
const purgeStep = 250

// PurgeHourly purges on its first call, and then once an hour. Only one goroutine may call it.
func (k *Keeper) PurgeHourly(ctx context.Context) error {
	if time.Now().Before(k.purgeDue) {
		return nil
	}
	k.purgeDue = time.Now().Add(time.Hour)
	err := k.Purge(ctx, models.Now())
	if errors.Is(err, models.ErrLogInUse) {
		k.purgeDue = time.Now().Add(time.Minute)
	}
	return err
}

// Purge erases, in every workspace, what is past its retention at that moment. It also finishes a purge that was cut off.
func (k *Keeper) Purge(ctx context.Context, now time.Time) error {
	k.purging.Lock()
	defer k.purging.Unlock()
	failures := k.Seal(ctx) // only sealed rows are purged
	workspaces, err := models.ListWorkspaces(ctx, k.db)
	var purged []purgedWorkspace
	for _, w := range workspaces {
		done := purgedWorkspace{w, map[*log]extent{}}
		// The log that a purge's own event goes to comes first.
		for _, l := range slices.Backward(logs) {
			p := place{w.ID, l}
			failures = errors.Join(failures, k.announce(ctx, w, p, now))
			reached, err := k.erase(ctx, p)
			failures = errors.Join(failures, err)
			if reached != (extent{}) {
				done.extents[l] = reached
			}
		}
		failures = errors.Join(failures, k.purgeCards(ctx, w, now), k.purgeChats(ctx, done, now))
		if len(done.extents) > 0 {
			purged = append(purged, done)
		}
	}
	return errors.Join(failures, err, k.purgeSnapshots(ctx, purged, now), k.db.Wipe(ctx))
}

// extent is how far the purges of a log have gone.
type extent struct{ blankedID, removedID int64 }

// purgedWorkspace is a workspace with the extent of each log that has ever been purged.
type purgedWorkspace struct {
	*models.Workspace
	extents map[*log]extent
}

func (k *Keeper) purgeChats(ctx context.Context, w purgedWorkspace, now time.Time) error {
	reached, purged := w.extents[actions]
	if !purged {
		return nil
	}
	return k.PurgeChats(ctx, k.db, w.ID, max(reached.blankedID, reached.removedID), w.PayloadCutoff(now))
}

// announce commits a seal that says how far the log may now be purged, with the admin event that says so.
func (k *Keeper) announce(ctx context.Context, w *models.Workspace, p place, now time.Time) error {
	for {
		s, running, err := k.draft(ctx, p)
		if err != nil {
			return err
		}
		fields := models.Fields{}
		removable, err := k.removableThrough(ctx, p, s)
		if err != nil {
			return err
		}
		s.RemovedID, err = k.extend(ctx, p, removable, running, s.RemovedID, w.KeepRows.Cutoff(now), "rows", fields)
		if err != nil {
			return err
		}
		if p.payloads != "" {
			blanked, cutoff := max(s.BlankedID, s.RemovedID), w.KeepPayloads.Cutoff(now)
			s.BlankedID, err = k.extend(ctx, p, s.ThroughID, running, blanked, cutoff, "payloads", fields)
			if err != nil {
				return err
			}
		}
		if len(fields) == 0 {
			return nil
		}
		k.sign(s, running)
		err = k.record(ctx, w, p.name, func(c *models.Change) (models.Fields, error) { return fields, s.store(ctx, c.Tx) })
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// removableThrough is the id up to which rows are sealed, and wait for no collector.
func (k *Keeper) removableThrough(ctx context.Context, p place, s *seal) (int64, error) {
	if k.SentThrough == nil {
		return s.ThroughID, nil
	}
	sent, err := k.SentThrough(ctx, p.workspaceID, audit.Log(p.name))
	return min(sent, s.ThroughID), err
}

// record runs the start of a purge and writes its event, unless it returns no fields or the retention has changed.
func (k *Keeper) record(ctx context.Context, w *models.Workspace, target string, begin func(*models.Change) (models.Fields, error)) error {
	return k.db.Change(ctx, w.ID, models.Operator(models.SurfaceServer), func(c *models.Change) error {
		if !maps.Equal(c.Workspace.Retention(), w.Retention()) {
			return nil
		}
		fields, err := begin(c)
		if err != nil || len(fields) == 0 {
			return err
		}
		return c.Note(ctx, "audit.purge", target, nil, fields)
	})
}

// extend moves a mark over the finished rows after it, no further than through or the first that is not older than
// the cutoff, and notes what it passed.
func (k *Keeper) extend(
	ctx context.Context, p place, through int64, running []entry,
	mark int64, cutoff time.Time, what string, fields models.Fields,
) (int64, error) {
	held := bun.SafeQuery("id > ? OR id IN (?)", through, idsOf(append([]entry{{}}, running...)))
	count, last, err := p.due(ctx, k.db, mark, held, cutoff)
	if err != nil || count == 0 {
		return mark, err
	}
	// Otherwise backdating rows would be a way to have them erased with a signature.
	holder, err := p.holder(ctx, k.db, last)
	if err != nil || holder == nil || !k.isAuthentic(holder, 0) {
		return mark, cmp.Or(err, fmt.Errorf("the %s log of workspace %s is not purged, because a row is not as it was sealed: run `behalf audit verify`", p.name, p.workspaceID))
	}
	fields[what] = describePurge(count, cutoff)
	return last, nil
}

// due counts the rows after a mark, up to the first that is held or not older than the cutoff.
// It also returns the id of the last, or the mark if there is none.
func (p place) due(
	ctx context.Context, q models.Querier, mark int64, held schema.QueryWithArgs, cutoff time.Time,
) (count, last int64, err error) {
	if cutoff.IsZero() {
		return 0, mark, nil
	}
	rows := "FROM " + p.table + " WHERE workspace_id = ?0 AND id > ?1"
	firstKept := "SELECT id " + rows + " AND (created_at >= ?2 OR ?3) ORDER BY id LIMIT 1"
	err = q.NewRaw("SELECT COUNT(*), COALESCE(MAX(id), ?1) "+rows+" AND id < COALESCE(("+firstKept+"), ?4)",
		p.workspaceID, mark, cutoff, held, int64(math.MaxInt64)).Scan(ctx, &count, &last)
	return count, last, err
}

func describePurge(count int64, cutoff time.Time) string {
	return fmt.Sprintf("%d from before %s", count, cutoff.Format(time.RFC3339))
}

// erase does, in small transactions, what the log's newest seal has announced.
func (k *Keeper) erase(ctx context.Context, p place) (extent, error) {
	s, err := k.state(ctx, k.db, p)
	if err != nil {
		return extent{}, err
	}
	announced := extent{s.BlankedID, s.RemovedID}
	return announced, k.eraseTo(ctx, p, announced)
}

func (k *Keeper) eraseTo(ctx context.Context, p place, to extent) error {
	remove := func(ctx context.Context, tx bun.Tx, after, through int64) error {
		if err := k.markChats(ctx, tx, p, after, through); err != nil {
			return err
		}
		if err := k.unindex(ctx, tx, p, audit.ForgetCalls, after, through); err != nil {
			return err
		}
		return p.removeRows(ctx, tx, after, through)
	}
	blank := func(ctx context.Context, tx bun.Tx, after, through int64) error {
		if err := k.unindex(ctx, tx, p, audit.ForgetWords, after, through); err != nil {
			return err
		}
		return p.blankPayloads(ctx, tx, after, through)
	}
	if err := k.inSteps(ctx, p, 0, to.removedID, remove); err != nil || p.payloads == "" {
		return err
	}
	var blanked int64
	err := k.db.NewRaw("SELECT blanked_id FROM purge_progress WHERE workspace_id = ? AND log = ?", p.workspaceID, p.name).Scan(ctx, &blanked)
	if ignoreNoRows(err) != nil {
		return err
	}
	return k.inSteps(ctx, p, blanked, to.blankedID, blank)
}

type forgetter func(ctx context.Context, tx bun.Tx, workspaceID string, after, through int64) error

// unindex takes what a step is about to erase out of the index of calls. A snapshot may have an older kind of index.
func (k *Keeper) unindex(ctx context.Context, tx bun.Tx, p place, forget forgetter, after, through int64) error {
	switch {
	case p.log != actions:
		return nil
	case k.isSnapshot:
		return audit.ForgetAll(ctx, tx)
	}
	return forget(ctx, tx, p.workspaceID, after, through)
}

func (k *Keeper) inSteps(ctx context.Context, p place, after, last int64, step func(ctx context.Context, tx bun.Tx, after, through int64) error) error {
	for after < last {
		var through int64
		err := k.db.NewRaw("SELECT COALESCE(MAX(id), 0) FROM (SELECT id FROM "+p.table+" WHERE workspace_id = ? AND id > ? AND id <= ? ORDER BY id LIMIT ?) step",
			p.workspaceID, after, last, purgeStep).Scan(ctx, &through)
		if err != nil || through == 0 {
			return err
		}
		err = k.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
			if err := models.LockPurge.Acquire(ctx, tx); err != nil {
				return err
			}
			return step(ctx, tx, after, through)
		})
		if after = through; err != nil {
			return err
		}
	}
	return nil
}

// blankPayloads is one step of the purge of payloads: the rows with ids in (after, through].
func (p place) blankPayloads(ctx context.Context, tx bun.Tx, after, through int64) error {
	if _, err := tx.ExecContext(ctx, "UPDATE "+p.table+" SET "+p.blank+" WHERE workspace_id = ? AND id > ? AND id <= ?", p.workspaceID, after, through); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO purge_progress (workspace_id, log, blanked_id) VALUES (?, ?, ?)
		ON CONFLICT (workspace_id, log) DO UPDATE SET blanked_id = excluded.blanked_id`, p.workspaceID, p.name, through)
	return err
}

// markChats moves the mark of an untrusted read from a row that is about to go onto its chat, which that read may have steered.
func (k *Keeper) markChats(ctx context.Context, tx bun.Tx, p place, after, through int64) error {
	if p.log != actions {
		return nil
	}
	const reads = " FROM ai_actions WHERE workspace_id = ?0 AND id > ?1 AND id <= ?2 AND untrusted AND grant_id = ''"
	statement := "UPDATE chats SET untrusted_ref = (SELECT ref" + reads +
		" AND session_id = 'chat:' || chats.id ORDER BY id DESC LIMIT 1)"
	if k.isSnapshot {
		statement = "DELETE FROM chats" // its schema may have no place for the mark
	}
	statement += " WHERE workspace_id = ?0 AND id IN (SELECT SUBSTR(session_id, 6)" + reads + ")"
	_, err := tx.ExecContext(ctx, statement, p.workspaceID, after, through)
	return err
}

// removeRows is one step of the purge of rows: those with ids in (after, through].
func (p place) removeRows(ctx context.Context, tx bun.Tx, after, through int64) error {
	if _, err := tx.ExecContext(ctx, "DELETE FROM "+p.table+" WHERE workspace_id = ? AND id > ? AND id <= ?", p.workspaceID, after, through); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "UPDATE seals SET entries = NULL WHERE workspace_id = ? AND log = ? AND through_id <= ? AND entries IS NOT NULL", p.workspaceID, p.name, through)
	return err
}

const (
	blankCards  = "UPDATE approvals SET sealed_preview = NULL, sealed_reply = NULL, collected = TRUE"
	filledCards = " AND (sealed_preview IS NOT NULL OR sealed_reply IS NOT NULL)"
)

// purgeCards removes ended cards past the limit for rows, and blanks those past the limit for payloads. Each step is an event.
func (k *Keeper) purgeCards(ctx context.Context, w *models.Workspace, now time.Time) error {
	for _, kind := range []struct {
		what              string
		cutoff            time.Time
		statement, filter string
	}{
		{"rows", w.KeepRows.Cutoff(now), "DELETE FROM approvals", ""},
		{"payloads", w.KeepPayloads.Cutoff(now), blankCards, filledCards},
	} {
		for more := !kind.cutoff.IsZero(); more; {
			var refs []string
			err := k.db.NewRaw("SELECT ref FROM approvals WHERE workspace_id = ? AND ended_at < ?"+kind.filter+" LIMIT ?", w.ID, kind.cutoff, purgeStep).Scan(ctx, &refs)
			if more = false; err == nil && len(refs) > 0 {
				err = k.record(ctx, w, "cards", func(c *models.Change) (models.Fields, error) {
					count, err := models.RowsChanged(c.ExecContext(ctx, kind.statement+" WHERE ref IN (?)"+kind.filter, bun.List(refs)))
					if more = count > 0; !more {
						return nil, err // another replica came first
					}
					return models.Fields{kind.what: describePurge(count, kind.cutoff)}, err
				})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
