package ratelimit

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Shares lets each key hold at most a fixed amount of something at a time. It counts per process.
type Shares struct {
	each int64

	mu   sync.Mutex
	held map[string]*share
}

type share struct {
	*semaphore.Weighted
	users int // who hold some of it, or wait
}

// NewShares returns shares of this size.
func NewShares(each int64) *Shares { return &Shares{each: each, held: map[string]*share{}} }

// Take waits until the key's share has room for the amount, or ctx ends.
func (s *Shares) Take(ctx context.Context, key string, amount int64) (release func(), err error) {
	own := s.join(key)
	if err := own.Acquire(ctx, amount); err != nil {
		s.leave(key)
		return nil, err
	}
	return s.releaser(key, own, amount), nil
}

// TryTake does not wait. It returns nil if there is no room.
func (s *Shares) TryTake(key string, amount int64) (release func()) {
	own := s.join(key)
	if !own.TryAcquire(amount) {
		s.leave(key)
		return nil
	}
	return s.releaser(key, own, amount)
}

func (s *Shares) releaser(key string, own *share, amount int64) func() {
	return func() {
		own.Release(amount)
		s.leave(key)
	}
}

func (s *Shares) join(key string) *share {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[key] == nil {
		s.held[key] = &share{Weighted: semaphore.NewWeighted(s.each)}
	}
	s.held[key].users++
	return s.held[key]
}

func (s *Shares) leave(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[key].users--
	if s.held[key].users == 0 {
		delete(s.held, key)
	}
}
