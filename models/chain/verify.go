package chain

import (
	"bytes"
	"context"
	"encoding/hex"
	"math"
	"sort"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const sealsPerPage = 64

// Report is what a chain that verifies holds.
type Report struct {
	Seals    int64
	Rows     int64 // that are as they were sealed
	Blanked  int64 // of those, the ones whose payloads were purged
	Unsealed int64 // rows that are running, or newer than the chain
	SealedAt time.Time
}

// verification is one walk along a chain.
type verification struct {
	*Keeper
	Report
	tx          bun.Tx
	workspaceID string
	logs        map[string]*logWalk
}

type logWalk struct {
	place
	newest  *seal // which says how far purges went
	through int64
}

// Verify checks the workspace's trail against its chain, and the chain against the checkpoint unless that is nil.
// The first thing that is wrong is a Conflict. It reads one consistent view, a page of seals at a time.
func (k *Keeper) Verify(ctx context.Context, workspaceID string, checkpoint *Checkpoint) (Report, error) {
	if checkpoint == nil {
		checkpoint = new(Checkpoint)
	} else if err := k.vet(checkpoint, workspaceID); err != nil {
		return Report{}, err
	}
	v := &verification{Keeper: k, workspaceID: workspaceID, logs: map[string]*logWalk{}}
	err := k.db.Read(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		v.tx = tx
		for _, l := range logs {
			walk := &logWalk{place: place{workspaceID, l}, through: math.MinInt64}
			if walk.newest, err = k.state(ctx, tx, walk.place); err != nil {
				return err
			}
			v.logs[l.name] = walk
		}
		if err := v.walk(ctx, checkpoint); err != nil {
			return err
		}
		return v.countUnsealed(ctx)
	})
	return v.Report, err
}

func (v *verification) walk(ctx context.Context, checkpoint *Checkpoint) error {
	var previous []byte
	for more := true; more; {
		var page []*seal
		if err := v.tx.NewSelect().Model(&page).Where("workspace_id = ? AND seq > ?", v.workspaceID, v.Seals).Order("seq").Limit(sealsPerPage).Scan(ctx); err != nil {
			return err
		}
		for _, s := range page {
			walk := v.logs[s.Log]
			switch {
			case s.Seq != v.Seals+1:
				return models.Conflict("seal %d was removed from the chain", v.Seals+1)
			case walk == nil || !v.isAuthentic(s, walk.newest.RemovedID):
				return models.Conflict("seal %d was altered, or not signed with this database's key", s.Seq)
			case !bytes.Equal(s.Previous, previous):
				return models.Conflict("seal %d does not follow the one before it: the chain was rewritten", s.Seq)
			}
			if err := v.checkRows(ctx, walk, s); err != nil {
				return err
			}
			previous, v.Seals, v.SealedAt = s.hash(), s.Seq, s.CreatedAt
			if s.Seq == checkpoint.Seal && hex.EncodeToString(previous) != checkpoint.Hash {
				return models.Conflict("the chain was cut off and written again: seal %d is not the one in the checkpoint of %s", s.Seq, checkpoint.SealedAt)
			}
		}
		more = len(page) == sealsPerPage
	}
	if v.Seals < checkpoint.Seal {
		return models.Conflict("the chain was cut off: it ends at seal %d, and had reached seal %d at the checkpoint of %s", v.Seals, checkpoint.Seal, checkpoint.SealedAt)
	}
	return nil
}

// checkRows compares a seal's entries with the rows that are stored where it says they are.
func (v *verification) checkRows(ctx context.Context, walk *logWalk, s *seal) error {
	listed := unpack(s.Entries)
	// One more than are listed is enough to show one that is not.
	stored, err := walk.scan(ctx, v.tx, len(listed)+1, "id > ? AND id <= ?", walk.through, s.ThroughID)
	if err != nil {
		return err
	}
	if late := sort.Search(len(listed), func(i int) bool { return listed[i].id > walk.through }); late > 0 {
		earlier, err := walk.scan(ctx, v.tx, late, "id IN (?)", idsOf(listed[:late]))
		if stored = append(earlier, stored...); err != nil {
			return err
		}
	}
	walk.through = s.ThroughID
	for _, e := range listed {
		if len(stored) > 0 && stored[0].id < e.id {
			break
		}
		present := len(stored) > 0 && stored[0].id == e.id
		if !present && e.id <= walk.newest.RemovedID {
			continue
		}
		if !present || !e.matches(stored[0], walk.newest.BlankedID) {
			return v.explain(ctx, walk, e, present)
		}
		if !e.running {
			if v.Rows++; e.payload != stored[0].payload {
				v.Blanked++
			}
		}
		stored = stored[1:]
	}
	if len(stored) > 0 {
		return walk.fault(stored[0].ref, "inserted among sealed rows, or moved there")
	}
	return nil
}

// explain says what became of a listed row that is not in its place as it was. Present is whether any row is.
func (v *verification) explain(ctx context.Context, walk *logWalk, e entry, present bool) error {
	var ids []int64
	switch err := v.tx.NewRaw("SELECT id FROM "+walk.table+" WHERE ref = ?", e.ref).Scan(ctx, &ids); {
	case err != nil:
		return err
	case len(ids) == 0 && !present:
		return walk.fault(e.ref, "removed")
	case len(ids) > 0 && ids[0] != e.id:
		return walk.fault(e.ref, "reordered")
	}
	return walk.fault(e.ref, "edited")
}

func (w *logWalk) fault(ref, what string) error {
	return models.Conflict("row %s of the %s log was %s", models.OneLine(models.Clip(ref, 40)), w.name, what)
}

func (v *verification) countUnsealed(ctx context.Context) error {
	for _, walk := range v.logs {
		newer, err := walk.countAfter(ctx, v.tx, walk.through)
		if err != nil {
			return err
		}
		v.Unsealed += newer + int64(len(walk.newest.running()))
	}
	return nil
}
