package fleet

import (
	"time"

	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/jobs"
)

const (
	// maxAside bounds one user's results that wait without a place, and so the disk that they take.
	maxAside = 8
	// asideAfter spares the many calls that hardly wait.
	asideAfter = 100 * time.Millisecond
)

// AsideWhile returns a wait for memory during which the call gives up its place. Its system has answered by then, and
// small calls to it must not queue behind large results.
func (l *Lease) AsideWhile(userKey string, wait func(size int) error) func(size int) error {
	return func(size int) error {
		if size <= inflight.Small || l.isAside {
			return wait(size)
		}
		stepped := make(chan struct{})
		timer := time.AfterFunc(asideAfter, jobs.Contained(func() {
			defer close(stepped)
			l.stepAside(userKey)
		}))
		err := wait(size)
		if !timer.Stop() {
			<-stepped
		}
		return err
	}
}

func (l *Lease) stepAside(userKey string) {
	if release := l.fleet.aside.TryTake(userKey, 1); release != nil {
		l.release()
		l.release, l.isAside = release, true
	}
}
