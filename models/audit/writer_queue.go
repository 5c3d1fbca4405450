package audit

import (
	"sync"
	"sync/atomic"
	"time"
)

// linger is the longest that a commit waits for others to share it.
const linger = 2 * time.Millisecond

// queue gathers writes into batches.
type queue struct {
	size    int
	writes  chan *write
	closing <-chan struct{}

	gathering sync.Mutex   // one batch fills at a time
	released  atomic.Int64 // writers that were answered since the last batch began
}

func (q *queue) submit(item *write) error {
	item.done = make(chan struct{})
	select {
	case q.writes <- item:
		<-item.done
		return item.err
	case <-q.closing:
		return errClosed
	}
}

// serve commits one batch after another, until the queue closes.
func (q *queue) serve(commit func([]*write)) {
	for batch := q.gather(); batch != nil; batch = q.gather() {
		commit(batch)
		q.released.Add(int64(len(batch)))
		for _, item := range batch {
			close(item.done)
		}
	}
}

func (q *queue) gather() []*write {
	q.gathering.Lock()
	defer q.gathering.Unlock()
	batch := q.waiting(nil)
	waited := len(batch)
	if waited == 0 {
		select {
		case first := <-q.writes:
			batch = append(batch, first)
		case <-q.closing:
			return nil
		}
	}
	expected := min(waited+int(q.released.Swap(0)), q.size)
	return q.waiting(q.await(batch, expected))
}

// waiting adds the writes that are there now.
func (q *queue) waiting(batch []*write) []*write {
	for len(batch) < q.size {
		select {
		case next := <-q.writes:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

// await lingers for the writers that the last commit released. They are soon back, with an outcome or
// their next call, and a commit costs more than all the rest of a call. One who is alone never waits.
func (q *queue) await(batch []*write, expected int) []*write {
	if len(batch) >= expected {
		return batch
	}
	for patience := time.After(linger); len(batch) < expected; {
		select {
		case next := <-q.writes:
			batch = append(batch, next)
		case <-patience:
			return batch
		}
	}
	return batch
}
