package mcpserver

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard"
)

// cancellable finds a legacy client's running call when its cancellation arrives as a request of its own.
type cancellable struct {
	calls sync.Map // callKey → *context.CancelCauseFunc
}

func callKey(r *http.Request, caller guard.Caller, id jsontext.Value) string {
	return caller.GrantID + "\n" + r.Header.Get(sessionHeader) + "\n" + string(id)
}

func (c *cancellable) track(ctx context.Context, key string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.calls.Store(key, &cancel)
	return ctx, func() {
		c.calls.CompareAndDelete(key, &cancel)
		cancel(nil)
	}
}

func (c *cancellable) cancel(key string, cause error) {
	if cancel, running := c.calls.Load(key); running {
		(*cancel.(*context.CancelCauseFunc))(cause)
	}
}
