package chain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// purgeSnapshots repeats the purges in the copies that migrations left in the data folder.
// One that is past its time, or cannot be purged, is removed.
func (k *Keeper) purgeSnapshots(ctx context.Context, purged []purgedWorkspace, now time.Time) error {
	snapshots, failures := k.db.Snapshots()
	for _, snapshot := range snapshots {
		if now.Sub(snapshot.TakenAt) > models.SnapshotLifetime || snapshot.Abandoned {
			failures = errors.Join(failures, removeDatabase(snapshot.Path))
			continue
		}
		err := k.purgeSnapshot(ctx, snapshot.Path, purged, now)
		if err != nil && ctx.Err() == nil && !errors.Is(err, models.ErrLogInUse) {
			err = fmt.Errorf("the snapshot %s is removed, because it could not be purged: %w", snapshot.Path, err)
			err = errors.Join(err, removeDatabase(snapshot.Path))
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func removeDatabase(path string) (failures error) {
	for _, suffix := range []string{"-wal", "-shm", "-journal", ""} {
		if err := os.Remove(path + suffix); !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (k *Keeper) purgeSnapshot(ctx context.Context, path string, purged []purgedWorkspace, now time.Time) (err error) {
	if len(purged) == 0 {
		return nil
	}
	db, err := models.OpenSQLite(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	older := &Keeper{PurgeChats: k.PurgeChats, db: db, private: k.private, public: k.public, isSnapshot: true}
	for _, w := range purged {
		for l, reached := range w.extents {
			if err := older.repeat(ctx, place{w.ID, l}, reached); err != nil {
				return err
			}
		}
		if err := errors.Join(older.purgeChats(ctx, w, now), older.purgeCopiedCards(ctx, w.Workspace, now)); err != nil {
			return err
		}
	}
	return db.Wipe(ctx)
}

// repeat purges a snapshot's log as far as the database's, under a seal of its own, so that it still verifies.
func (k *Keeper) repeat(ctx context.Context, p place, reached extent) error {
	s, running, err := k.draft(ctx, p)
	if err != nil {
		return err
	}
	// The ids after its last seal are given out again if the snapshot is restored.
	blanked, removed := min(reached.blankedID, s.ThroughID), min(reached.removedID, s.ThroughID)
	if blanked > s.BlankedID || removed > s.RemovedID {
		s.BlankedID = max(s.BlankedID, blanked)
		s.RemovedID = max(s.RemovedID, removed)
		k.sign(s, running)
		if err := k.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error { return s.store(ctx, tx) }); err != nil {
			return err
		}
	}
	return k.eraseTo(ctx, p, reached)
}

// purgeCopiedCards is purgeCards for a snapshot, in which no open card ever ends and no preview is swept.
func (k *Keeper) purgeCopiedCards(ctx context.Context, w *models.Workspace, now time.Time) error {
	_, err := k.db.WriteOne(ctx, `DELETE FROM approvals WHERE workspace_id = ?0
			AND (ended_at < ?1 OR ended_at IS NULL AND created_at < ?2);
		`+blankCards+` WHERE workspace_id = ?0 AND ended_at < ?2`+filledCards+`;
		DELETE FROM previews WHERE workspace_id = ?0 AND expires_at < ?2`, w.ID, w.KeepRows.Cutoff(now), w.PayloadCutoff(now))
	return err
}
