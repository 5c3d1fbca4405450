package chain

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

type digest = [sha256.Size]byte

// entry is what a seal says about one row.
type entry struct {
	id           int64
	ref          string
	running      bool // it had not finished, so its digests do not count
	row, payload digest
}

// matches reports whether a stored row is the listed one. Up to blankedID, its payloads may be blank.
func (e entry) matches(stored entry, blankedID int64) bool {
	return e.ref == stored.ref && (e.running || e.row == stored.row && (e.payload == stored.payload || e.id <= blankedID && stored.payload == blankPayload))
}

func pack(entries []entry) (packed []byte) {
	for _, e := range entries {
		packed = binary.AppendUvarint(packed, uint64(e.id))
		packed = append(binary.AppendUvarint(packed, uint64(len(e.ref))), e.ref...)
		if e.running {
			packed = append(packed, 0)
		} else {
			packed = append(append(append(packed, 1), e.row[:]...), e.payload[:]...)
		}
	}
	return packed
}

// unpack stops at damage, which the seal's digest of its entries shows.
func unpack(packed []byte) (entries []entry) {
	for rest := bytes.NewBuffer(packed); rest.Len() > 0; {
		id, idErr := binary.ReadUvarint(rest)
		length, lengthErr := binary.ReadUvarint(rest)
		if idErr != nil || lengthErr != nil || length >= uint64(rest.Len()) {
			break
		}
		e := entry{id: int64(id), ref: string(rest.Next(int(length)))}
		if e.running = rest.Next(1)[0] == 0; !e.running {
			copy(e.row[:], rest.Next(sha256.Size))
			copy(e.payload[:], rest.Next(sha256.Size))
		}
		entries = append(entries, e)
	}
	return entries
}

// seal is one link of a workspace's chain.
type seal struct {
	bun.BaseModel `bun:"table:seals"`

	WorkspaceID string `bun:",pk"`
	Seq         int64  `bun:",pk"` // from 1
	Log         string
	CreatedAt   time.Time
	FirstID     int64 // of the first finished row that it lists
	// ThroughID is where it ends. It lists every row since the log's previous seal, and those that were running then.
	ThroughID int64
	// BlankedID and RemovedID are how far purges may have blanked the log's payloads, and removed its rows.
	BlankedID, RemovedID int64
	Previous             []byte
	EntriesDigest        []byte
	Signature            []byte
	Entries              []byte // dropped once all its rows are removed
}

// hash is what is signed, and what the next seal names. It is nil for the empty seal that stands before the first.
func (s *seal) hash() []byte {
	if s.Seq == 0 {
		return nil
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "behalf seal 1 %q %d %q %d %d %d %d %d %x %x",
		s.WorkspaceID, s.Seq, s.Log, s.CreatedAt.UnixMicro(), s.FirstID, s.ThroughID, s.BlankedID, s.RemovedID, s.Previous, s.EntriesDigest))
	return sum[:]
}

func (s *seal) hasItsEntries() bool {
	sum := sha256.Sum256(s.Entries)
	return bytes.Equal(sum[:], s.EntriesDigest)
}

// running returns the rows that a later seal has yet to list as finished.
func (s *seal) running() []entry {
	return slices.DeleteFunc(unpack(s.Entries), func(e entry) bool { return !e.running || e.id <= s.RemovedID })
}

// isAuthentic reports whether the key's holder made the seal as it is. Up to removedID, its entries may be gone.
func (k *Keeper) isAuthentic(s *seal, removedID int64) bool {
	return (s.hasItsEntries() || s.Entries == nil && s.ThroughID <= removedID) && ed25519.Verify(k.public, s.hash(), s.Signature)
}

// head returns the chain's newest seal without its entries, or an empty one.
func head(ctx context.Context, q models.Querier, workspaceID string) (*seal, error) {
	s := new(seal)
	err := q.NewSelect().Model(s).ExcludeColumn("entries").Where("workspace_id = ?", workspaceID).OrderExpr("seq DESC").Limit(1).Scan(ctx)
	return s, ignoreNoRows(err)
}

func (p place) seals(q models.Querier, into *seal) *bun.SelectQuery {
	return q.NewSelect().Model(into).Where("workspace_id = ? AND log = ?", p.workspaceID, p.name)
}

// sealBefore returns the log's seal before this one, or with nil its newest. It is empty if there is none.
func (p place) sealBefore(ctx context.Context, q models.Querier, later *seal) (*seal, error) {
	s := new(seal)
	query := p.seals(q, s).OrderExpr("through_id DESC, seq DESC").Limit(1)
	if later != nil {
		query.Where("(through_id, seq) < (?, ?)", later.ThroughID, later.Seq)
	}
	return s, ignoreNoRows(query.Scan(ctx))
}

// state returns the log's newest authentic seal. A forged one is passed over, so that what it claims is never signed.
func (k *Keeper) state(ctx context.Context, q models.Querier, p place) (s *seal, err error) {
	for {
		if s, err = p.sealBefore(ctx, q, s); err != nil || s.Seq == 0 || k.isAuthentic(s, s.RemovedID) {
			return s, err
		}
	}
}

func idsOf(entries []entry) bun.ListValues {
	ids := make([]int64, len(entries))
	for i, e := range entries {
		ids[i] = e.id
	}
	return bun.List(ids)
}
