package mcpserver

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// exchange is one list or call, and its response: one JSON body, unless something has to reach the caller first.
type exchange struct {
	response    http.ResponseWriter
	request     *http.Request
	caller      guard.Caller
	message     message
	modern      bool
	takesEvents bool
	pace        *pace // nil unless the answer is large

	writing     sync.Mutex
	begunAs     format      // empty until the status has been sent
	nextSign    *time.Timer // of life, for proxies
	eventsEnded bool
}

// serveExchange runs serve, and answers its panic with an error that the client can match to its request.
func serveExchange(w http.ResponseWriter, r *http.Request, caller guard.Caller, m message, serve func(*exchange)) {
	e := &exchange{
		response: w, request: r, caller: caller, message: m, modern: isModern(r), takesEvents: acceptsEvents(r),
	}
	defer e.endEvents() // nothing may write once the handler has returned
	if err := jobs.Run(func() { serve(e) }); err != nil {
		e.fail(&rpcError{http.StatusOK, jsonrpc.CodeInternalError, err.Error(), nil})
	}
}

// context ends when a modern client hangs up. To a legacy client, that is no cancellation.
func (e *exchange) context() context.Context {
	if e.modern {
		return e.request.Context()
	}
	return context.WithoutCancel(e.request.Context())
}

func (e *exchange) fail(fault *rpcError) { e.answer(fault.status, fault.responseTo(e.message.id)) }

// resultType tells a modern client whether a result is the last.
type resultType string

const (
	resultComplete      resultType = "complete"
	resultInputRequired resultType = "input_required"
)

// writeResult sends the members as they are, with no typed decoding to round their numbers or drop their fields.
// What an upstream said of its own protocol and identity is replaced by the gateway's.
func (h *Handler) writeResult(e *exchange, kind resultType, members rawjson.Object) {
	result := members.Without("resultType", "_meta")
	meta := members.Object("_meta").Without(mcp.MetaKeyServerInfo)
	if e.modern {
		result = append(result, rawjson.Member{Key: "resultType", Value: rawjson.String(string(kind))})
		meta = append(meta, rawjson.Member{Key: mcp.MetaKeyServerInfo, Value: h.identity})
	}
	if len(meta) > 0 {
		result = append(result, rawjson.Member{Key: "_meta", Value: meta.JSON()})
	}
	start := slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), idOrNull(e.message.id), []byte(`,"result":`))
	e.answer(http.StatusOK, slices.Concat([][]byte{start}, result.Pieces(), [][]byte{[]byte("}")})...)
}
