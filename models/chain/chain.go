// Package chain makes the trail tamper-evident, and purges it without breaking that.
//
// Each workspace has one chain of seals. A seal lists the digests of a batch of one log's rows,
// names the seal before it by hash, and is signed. Rows that still run are listed without
// digests, and again by each later seal until they have finished. Sealing never writes to a log.
//
// A purge first commits a seal that says how far it may go, with its admin event, and then does
// the work in small steps. So only the holder of the key can excuse a missing row or payload.
package chain

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Keeper seals, verifies and purges every workspace's trail.
type Keeper struct {
	// PurgeChats erases the copies that chats hold of a workspace's calls, up to the call with this id. Set it before any purge.
	PurgeChats func(ctx context.Context, db *models.DB, workspaceID string, lastCallID int64, cutoff time.Time) error
	// CountChats counts the messages that PurgeChats would change. Set it before any forecast.
	CountChats func(ctx context.Context, db *models.DB, workspaceID string, lastCallID int64, cutoff time.Time) (int64, error)
	// SentThrough, if set, says up to which id a collector has a log. No later row is removed, though it may be blanked.
	SentThrough func(ctx context.Context, workspaceID string, log audit.Log) (int64, error)

	db      *models.DB
	private ed25519.PrivateKey
	public  ed25519.PublicKey

	sealing sync.Mutex
	// settled is the id up to which a log is known to be sealed whole.
	settled map[place]int64
	purging sync.Mutex
	// isSnapshot says that db is a copy with an earlier schema.
	isSnapshot bool
	// purgeDue belongs to PurgeHourly.
	purgeDue time.Time
}

// place is one workspace's part of one log.
type place struct {
	workspaceID string
	*log
}

// Open reads the signing key, which it makes on first use.
func Open(ctx context.Context, db *models.DB, key *secrets.Key) (*Keeper, error) {
	const where = string(models.SettingChainKey)
	fresh := make([]byte, ed25519.SeedSize)
	rand.Read(fresh)
	sealed, err := models.SettingChainKey.GetOrSet(ctx, db, key.SealText(string(fresh), where))
	if err != nil {
		return nil, err
	}
	seed, err := key.OpenText(sealed, where)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed([]byte(seed))
	return &Keeper{db: db, private: private, public: private.Public().(ed25519.PublicKey), settled: map[place]int64{}}, nil
}

// KeyID names the public key: the first 16 hex digits of its SHA-256.
func (k *Keeper) KeyID() string { return models.Digest(string(k.public))[:16] }

// SealedUntil returns when the workspace's newest seal was made, or zero if it has none.
// That tells when others last called, so it is also zero for a reader who sees only their own calls.
func SealedUntil(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor) (time.Time, error) {
	if !reader.Can(models.AuditRead) && !reader.Can(models.SettingsManage) {
		return time.Time{}, nil
	}
	newest, err := head(ctx, q, workspaceID)
	return newest.CreatedAt, err
}

// Holds reports whether the call is sealed, and its stored row is still what that seal lists. It checks no signature; Verify does.
func Holds(ctx context.Context, q models.Querier, action *models.Action) (bool, error) {
	holder, err := place{action.WorkspaceID, actions}.holder(ctx, q, action.ID)
	return holder != nil, err
}

// holder returns the seal that lists the row as it is stored now, or nil.
func (p place) holder(ctx context.Context, q models.Querier, id int64) (*seal, error) {
	stored, err := p.scan(ctx, q, 1, "id = ?", id)
	if err != nil || len(stored) == 0 || stored[0].running {
		return nil, err
	}
	newest, err := p.sealBefore(ctx, q, nil)
	if err != nil || newest.ThroughID < id {
		return nil, err
	}
	// Seals list a row as running until the one that lists it as finished.
	for s := new(seal); ; {
		err := p.seals(q, s).Where("through_id >= ? AND first_id <= ? AND seq > ?", max(id, s.ThroughID), id, s.Seq).Order("through_id", "seq").Limit(1).Scan(ctx)
		if err != nil {
			return nil, ignoreNoRows(err)
		}
		listed := unpack(s.Entries)
		i := slices.IndexFunc(listed, func(e entry) bool { return e.id == id })
		if i >= 0 && listed[i].running {
			continue
		}
		if i < 0 || !listed[i].matches(stored[0], newest.BlankedID) {
			return nil, nil
		}
		return s, nil
	}
}

func ignoreNoRows(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
