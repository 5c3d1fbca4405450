package jobs

import "golang.org/x/sync/singleflight"

// Flights runs one piece of work for all who ask for it meanwhile. Left to singleflight, its panic would end the process.
type Flights struct {
	group singleflight.Group
}

// Join starts the work, unless that of this key is running, and yields its error.
func (f *Flights) Join(key string, work func() error) <-chan singleflight.Result {
	return f.group.DoChan(key, func() (any, error) { return nil, Try(work) })
}
