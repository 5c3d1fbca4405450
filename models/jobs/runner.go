package jobs

import (
	"context"
	"time"
)

// Runner runs rounds of background work until it is stopped.
type Runner struct {
	ctx     context.Context
	stop    context.CancelFunc
	running Group
	failed  func(job string, err error)
}

// NewRunner returns a runner that tells failed of each round that fails or panics.
func NewRunner(failed func(job string, err error)) *Runner {
	ctx, stop := context.WithCancel(context.Background())
	return &Runner{ctx: ctx, stop: stop, failed: failed}
}

// Every runs a round after each interval. One that fails does not keep the next from running.
func (r *Runner) Every(interval time.Duration, job string, round func(context.Context) error) {
	r.running.Go(func() {
		for Sleep(r.ctx, interval) {
			err := Try(func() error { return round(r.ctx) })
			if err != nil && r.ctx.Err() == nil {
				r.failed(job, err)
			}
		}
	})
}

// Stop cancels the rounds that are running, and waits for them.
func (r *Runner) Stop() {
	r.stop()
	r.running.Wait()
}

// Sleep waits, and reports whether ctx has lasted.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
