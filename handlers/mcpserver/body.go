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
)

const (
	// smallBody is the size up to which a request never waits.
	smallBody = 64 << 10
	// largestAtOnce is how many requests of the largest size one user may have in memory. Of smaller ones, more fit.
	largestAtOnce = 4
)

var errNoRoom = errors.New("your user has too many large requests running: send this one again when they have ended")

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
		patience, cancel := context.WithTimeout(r.Context(), h.Limits.BodyTimeout)
		defer cancel()
		taken, waitErr := h.room.Take(patience, caller.UserID, size)
		if waitErr != nil {
			return unreadable(body, http.StatusTooManyRequests, jsonrpc.CodeInvalidRequest, errNoRoom), release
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
