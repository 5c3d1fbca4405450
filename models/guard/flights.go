package guard

import (
	"golang.org/x/sync/singleflight"

	"github.com/behalf-gateway/behalf/models/jobs"
)

// flights runs one piece of work for all who ask for it meanwhile. Left to singleflight, its panic would end the process.
type flights struct {
	group singleflight.Group
}

// DoChan starts the work, unless that of this key is running, and yields its result.
func (f *flights) DoChan(key string, work func() (any, error)) <-chan singleflight.Result {
	return f.group.DoChan(key, func() (result any, err error) {
		err = jobs.Try(func() (err error) {
			result, err = work()
			return err
		})
		return result, err
	})
}
