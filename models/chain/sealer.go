package chain

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// batchSize bounds the new rows of one seal.
const batchSize = 1000

// errOvertaken says that another replica extended the chain first.
var errOvertaken = errors.New("the chain has a newer seal")

// Seal seals every finished row of every workspace. With nothing to do, it costs one query a log.
func (k *Keeper) Seal(ctx context.Context) error {
	k.sealing.Lock()
	defer k.sealing.Unlock()
	var failures error
	for _, l := range logs {
		var ends []struct {
			ID     string
			LastID int64
		}
		err := k.db.NewRaw("SELECT id, COALESCE((SELECT MAX(id) FROM "+l.table+" WHERE workspace_id = w.id), 0) AS last_id FROM workspaces w").Scan(ctx, &ends)
		failures = errors.Join(failures, err)
		for _, end := range ends {
			if p := (place{end.ID, l}); k.settled[p] != end.LastID {
				failures = errors.Join(failures, k.catchUp(ctx, p, end.LastID))
			}
		}
	}
	return failures
}

// catchUp stops at lastID, so that a busy log makes one seal a round and leaves time for the others.
func (k *Keeper) catchUp(ctx context.Context, p place, lastID int64) error {
	for {
		s, err := k.sealBatch(ctx, p)
		switch {
		case errors.Is(err, errOvertaken):
		case err != nil:
			return fmt.Errorf("seal the %s log of workspace %s: %w", p.name, p.workspaceID, err)
		case s.ThroughID >= lastID || s.Signature == nil:
			if len(s.running()) == 0 {
				k.settled[p] = lastID
			}
			return nil
		}
	}
}

// draft starts the log's next seal. It takes no lock: if the chain moves on meanwhile, its place is taken and it cannot be stored.
func (k *Keeper) draft(ctx context.Context, p place) (s *seal, running []entry, err error) {
	newest, err := head(ctx, k.db, p.workspaceID)
	if err != nil {
		return nil, nil, err
	}
	last, err := k.state(ctx, k.db, p)
	return &seal{
		WorkspaceID: p.workspaceID, Seq: newest.Seq + 1, Previous: newest.hash(), Log: p.name,
		ThroughID: last.ThroughID, BlankedID: last.BlankedID, RemovedID: last.RemovedID,
	}, last.running(), err
}

// sealBatch returns the log's next seal, which it signs and stores if there is anything new in it.
func (k *Keeper) sealBatch(ctx context.Context, p place) (*seal, error) {
	s, entries, err := k.draft(ctx, p)
	if err != nil {
		return nil, err
	}
	var finished []entry
	if len(entries) > 0 {
		if finished, err = p.scan(ctx, k.db, len(entries), "id IN (?) AND NOT ("+p.running+")", idsOf(entries)); err != nil {
			return nil, err
		}
	}
	for _, e := range finished {
		// A row that has vanished or changed its ref stays listed as it was, for Verify to name.
		if i, _ := slices.BinarySearchFunc(entries, e.id, byID); entries[i].ref == e.ref {
			entries[i] = e
		}
	}
	fresh, err := p.scan(ctx, k.db, batchSize, "id > ?", s.ThroughID)
	if err != nil {
		return nil, err
	}
	if len(fresh) > 0 {
		s.ThroughID = fresh[len(fresh)-1].id
	} else if !slices.ContainsFunc(entries, isFinished) {
		s.Entries = pack(entries)
		return s, nil
	}
	k.sign(s, append(entries, fresh...))
	return s, k.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return s.store(ctx, tx) })
}

func byID(e entry, id int64) int { return cmp.Compare(e.id, id) }
func isFinished(e entry) bool    { return !e.running }

func (k *Keeper) sign(s *seal, entries []entry) {
	s.CreatedAt, s.Entries, s.FirstID = models.Now(), pack(entries), s.ThroughID+1
	if i := slices.IndexFunc(entries, isFinished); i >= 0 {
		s.FirstID = entries[i].id
	}
	sum := sha256.Sum256(s.Entries)
	s.EntriesDigest = sum[:]
	s.Signature = ed25519.Sign(k.private, s.hash())
}

func (s *seal) store(ctx context.Context, tx bun.Tx) error {
	// Bound, not written into the statement as bun would: the entries are large, and parsing them as hex costs more than making them.
	stored, err := models.RowsChanged(tx.Tx.ExecContext(ctx, `INSERT INTO seals (workspace_id, seq, log, created_at, first_id, through_id, blanked_id, removed_id,
		previous, entries_digest, signature, entries) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT DO NOTHING`,
		s.WorkspaceID, s.Seq, s.Log, s.CreatedAt.Format(time.RFC3339Nano), s.FirstID, s.ThroughID, s.BlankedID, s.RemovedID, s.Previous, s.EntriesDigest, s.Signature, s.Entries))
	if err == nil && stored == 0 {
		return errOvertaken
	}
	return err
}
