package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/uptrace/bun"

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
	return k.Purge(ctx, models.Now())
}

// Purge erases, in every workspace, what is past its retention at that moment. It also finishes a purge that was cut off.
func (k *Keeper) Purge(ctx context.Context, now time.Time) error {
	failures := k.Seal(ctx) // only sealed rows are purged
	workspaces, err := models.ListWorkspaces(ctx, k.db)
	for _, w := range workspaces {
		// The log that a purge's own event goes to comes first.
		for _, l := range slices.Backward(logs) {
			p := place{w.ID, l}
			failures = errors.Join(failures, k.announce(ctx, w, p, now), k.erase(ctx, p))
		}
		failures = errors.Join(failures, k.purgeCards(ctx, w, now))
	}
	return errors.Join(failures, err)
}

// announce commits a seal that says how far the log may now be purged, with the admin event that says so.
func (k *Keeper) announce(ctx context.Context, w *models.Workspace, p place, now time.Time) error {
	for {
		s, running, err := k.draft(ctx, p)
		if err != nil {
			return err
		}
		fields := models.Fields{}
		if s.RemovedID, err = k.extend(ctx, p, s, running, s.RemovedID, w.KeepRows.Cutoff(now), "rows", fields); err != nil {
			return err
		}
		if p.payloads != "" {
			if s.BlankedID, err = k.extend(ctx, p, s, running, max(s.BlankedID, s.RemovedID), w.KeepPayloads.Cutoff(now), "payloads", fields); err != nil {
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

// extend moves a mark over the sealed rows after it, up to the first that is not older than the cutoff, and notes what it passed.
func (k *Keeper) extend(ctx context.Context, p place, s *seal, running []entry, mark int64, cutoff time.Time, what string, fields models.Fields) (int64, error) {
	if cutoff.IsZero() {
		return mark, nil
	}
	rows := "FROM " + p.table + " WHERE workspace_id = ?0 AND id > ?1"
	var count, last int64
	err := k.db.NewRaw("SELECT COUNT(*), COALESCE(MAX(id), 0) "+rows+" AND id < COALESCE((SELECT id "+rows+" AND (id > ?2 OR created_at >= ?3 OR id IN (?4)) ORDER BY id LIMIT 1), ?2 + 1)",
		p.workspaceID, mark, s.ThroughID, cutoff, idsOf(append([]entry{{}}, running...))).Scan(ctx, &count, &last)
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

func describePurge(count int64, cutoff time.Time) string {
	return fmt.Sprintf("%d from before %s", count, cutoff.Format(time.RFC3339))
}

// erase does, in small transactions, what the log's newest seal has announced.
func (k *Keeper) erase(ctx context.Context, p place) error {
	s, err := k.state(ctx, k.db, p)
	if err != nil {
		return err
	}
	if err := k.inSteps(ctx, p, 0, s.RemovedID, p.removeRows); err != nil || p.payloads == "" {
		return err
	}
	var blanked int64
	err = k.db.NewRaw("SELECT blanked_id FROM purge_progress WHERE workspace_id = ? AND log = ?", p.workspaceID, p.name).Scan(ctx, &blanked)
	if ignoreNoRows(err) != nil {
		return err
	}
	return k.inSteps(ctx, p, blanked, s.BlankedID, p.blankPayloads)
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
	if p.log == actions {
		if err := audit.ForgetWords(ctx, tx, p.workspaceID, after, through); err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, "UPDATE "+p.table+" SET "+p.blank+" WHERE workspace_id = ? AND id > ? AND id <= ?", p.workspaceID, after, through); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO purge_progress (workspace_id, log, blanked_id) VALUES (?, ?, ?)
		ON CONFLICT (workspace_id, log) DO UPDATE SET blanked_id = excluded.blanked_id`, p.workspaceID, p.name, through)
	return err
}

// removeRows is one step of the purge of rows: those with ids in (after, through].
func (p place) removeRows(ctx context.Context, tx bun.Tx, after, through int64) error {
	if p.log == actions {
		// A chat is marked by its row of an untrusted read. Without the row it would go on unmarked, with that content still in it.
		_, err := tx.ExecContext(ctx, `DELETE FROM chats WHERE workspace_id = ?0 AND id IN (SELECT SUBSTR(session_id, 6) FROM ai_actions
			WHERE workspace_id = ?0 AND id > ?1 AND id <= ?2 AND untrusted AND grant_id = '')`, p.workspaceID, after, through)
		if err == nil {
			err = audit.ForgetCalls(ctx, tx, p.workspaceID, after, through)
		}
		if err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM "+p.table+" WHERE workspace_id = ? AND id > ? AND id <= ?", p.workspaceID, after, through); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "UPDATE seals SET entries = NULL WHERE workspace_id = ? AND log = ? AND through_id <= ? AND entries IS NOT NULL", p.workspaceID, p.name, through)
	return err
}

// purgeCards removes ended cards past the limit for rows, and blanks those past the limit for payloads. Each step is an event.
func (k *Keeper) purgeCards(ctx context.Context, w *models.Workspace, now time.Time) error {
	for _, kind := range []struct {
		what              string
		cutoff            time.Time
		statement, filter string
	}{
		{"rows", w.KeepRows.Cutoff(now), "DELETE FROM approvals", ""},
		{"payloads", w.KeepPayloads.Cutoff(now), "UPDATE approvals SET sealed_preview = NULL, sealed_reply = NULL, collected = TRUE", " AND (sealed_preview IS NOT NULL OR sealed_reply IS NOT NULL)"},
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
