package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/inflight"
)

const (
	// smallBody is the size up to which a request never waits.
	smallBody = inflight.Small
	// largestAtOnce is how many requests of the largest size one user may have in memory. Of smaller ones, more fit.
	largestAtOnce = 4
)

var (
	errNoRoom = errors.New("your user has too many large requests running: send this one again when they have ended")
	errFull   = errors.New("the gateway has too many large requests running: send this one again shortly")
)

// waitForRoom takes a large request's part of its user's share, and of the process's memory.
func (h *Handler) waitForRoom(ctx context.Context, userID string, size int64) (release func(), err error) {
	patience, cancel := context.WithTimeout(ctx, h.Limits.BodyTimeout)
	defer cancel()
	releaseShare, err := h.room.Take(patience, userID, size)
	if err != nil {
		return nil, errNoRoom
	}
	releaseMemory, err := h.Guard.InFlight.TakeForRequest(patience, userID, size)
	if err != nil {
		releaseShare()
		return nil, errFull
	}
	return func() {
		releaseMemory()
		releaseShare()
	}, nil
}

// read reads the request's message. Call release once it is answered.
func (h *Handler) read(w http.ResponseWriter, r *http.Request, caller guard.Caller) (m message, release func()) {
	limit := int64(h.Limits.RequestBytes)
	source := http.MaxBytesReader(w, r.Body, limit)
	release = func() {}
	body, err := io.ReadAll(io.LimitReader(source, smallBody+1))
	if err == nil && len(body) > smallBody {
		size := limit
		if r.ContentLength > 0 {
			size = min(r.ContentLength, limit)
		}
		taken, waitErr := h.waitForRoom(r.Context(), caller.UserID, size)
		if waitErr != nil {
			return unreadable(body, http.StatusTooManyRequests, jsonrpc.CodeInvalidRequest, waitErr), release
		}
		release = taken
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), source))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		fault := fmt.Errorf("the request is larger than the limit of %s", models.ByteSize(limit))
		return unreadable(body, http.StatusRequestEntityTooLarge, jsonrpc.CodeInvalidRequest, fault), release
	} else if err != nil {
		fault := errors.New("the request body was cut off, or came too slowly")
		return unreadable(body, http.StatusBadRequest, jsonrpc.CodeParseError, fault), release
	}
	return parseMessage(body, h.Limits.JSONDepth), release
}
