// Package inflight bounds the memory that large requests and results take at once, in one process.
//
// A result arrives in a Spool, which never waits: when memory is short, it goes on in a file. So no upstream is held
// up, and one that is slow holds up nobody. Once it is whole and its size is known, its call waits for Room, holding
// none. It keeps that until its reply has been written.
package inflight

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/behalf-gateway/behalf/models/ratelimit"
)

const (
	// Small is the size up to which nothing is counted, and nothing waits.
	Small = 64 << 10
	// modest is the size up to which a result does not queue behind larger ones.
	modest = 1 << 20
)

// Budget is the bytes that may be in flight. It is divided, so that no part waits for another.
type Budget struct {
	arriving                *semaphore.Weighted
	requests, modest, large *lane
	// recording is held by the one result that is beyond the budget.
	recording sync.Mutex

	folder string
	log    *slog.Logger

	inMemory, onDisk, waiting atomic.Int64
}

// New returns a budget whose spools make their files in a folder, or in the system's temporary one if that is "".
func New(bytes int, folder string, log *slog.Logger) *Budget {
	eighth := max(int64(bytes)/8, 2)
	return &Budget{
		arriving: semaphore.NewWeighted(2 * eighth),
		requests: newLane(2 * eighth), modest: newLane(eighth), large: newLane(3 * eighth),
		folder: folder, log: log,
	}
}

// lane serves in the order of arrival. One user gets at most half of it, whatever their client does.
type lane struct {
	all    *semaphore.Weighted
	shares *ratelimit.Shares
	half   int64
}

func newLane(bytes int64) *lane {
	return &lane{all: semaphore.NewWeighted(bytes), shares: ratelimit.NewShares(bytes / 2), half: bytes / 2}
}

func (b *Budget) take(ctx context.Context, l *lane, userID string, size int64) (release func(), err error) {
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	counted := min(size, l.half) // or it would never have its turn
	releaseShare, err := l.shares.Take(ctx, userID, counted)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	if l.all.Acquire(ctx, counted) != nil {
		releaseShare()
		return nil, context.Cause(ctx)
	}
	b.inMemory.Add(size)
	return func() {
		b.inMemory.Add(-size)
		l.all.Release(counted)
		releaseShare()
	}, nil
}

// TakeForRequest waits until a user's request of this size may be read, or ctx ends.
func (b *Budget) TakeForRequest(ctx context.Context, userID string, size int64) (release func(), err error) {
	return b.take(ctx, b.requests, userID, size)
}

// Usage is what is in flight at one moment.
type Usage struct {
	InMemory, OnDisk int64 // bytes
	Waiting          int64 // requests and results
}

// Usage leaves out what is small.
func (b *Budget) Usage() Usage {
	return Usage{InMemory: b.inMemory.Load(), OnDisk: b.onDisk.Load(), Waiting: b.waiting.Load()}
}

// Room is the memory of one call's result. It serves one goroutine at a time.
type Room struct {
	budget         *Budget
	userID         string
	size           int
	isOnlyToRecord bool
	release        func() // nil while it holds nothing
}

// RoomFor returns a room that holds nothing yet. Release it once the reply has been written.
func (b *Budget) RoomFor(userID string) *Room { return &Room{budget: b, userID: userID} }

// Take gives up what the room held, and waits until it can hold this many bytes. Its error is the cause of ctx's end.
func (r *Room) Take(ctx context.Context, size int) (err error) {
	r.Release()
	if size <= Small {
		return nil
	}
	lane := r.budget.large
	if size <= modest {
		lane = r.budget.modest
	}
	if r.release, err = r.budget.take(ctx, lane, r.userID, int64(size)); err != nil {
		return err
	}
	r.size = size
	return nil
}

// TakeToRecord is Take for a result that can wait no longer, and must be read. Such results go beyond the budget one at
// a time, so release the room before waiting for any client.
func (r *Room) TakeToRecord(size int) {
	r.Release()
	r.budget.recording.Lock()
	r.size, r.isOnlyToRecord, r.release = size, true, r.budget.recording.Unlock
}

// IsOnlyToRecord reports whether it is held by TakeToRecord.
func (r *Room) IsOnlyToRecord() bool { return r.isOnlyToRecord }

// Size is what it holds, which is 0 for a small result.
func (r *Room) Size() int { return r.size }

// Release may be called more than once, and on nil.
func (r *Room) Release() {
	if r != nil && r.release != nil {
		r.release()
		r.size, r.isOnlyToRecord, r.release = 0, false, nil
	}
}
