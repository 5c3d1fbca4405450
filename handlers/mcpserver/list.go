package mcpserver

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// serveList answers tools/list for a caller whom gates 1 to 4 have admitted.
func (h *Handler) serveList(e *exchange) {
	if fault := checkProtocol(e.request.Header, e.message); fault != nil {
		e.fail(fault)
		return
	}
	if e.message.params.Text("cursor") != "" {
		e.fail(&rpcError{errorStatus(e.modern), jsonrpc.CodeInvalidParams, "invalid cursor: the list has one page", nil})
		return
	}
	tools, err := h.Guard.List(e.context(), e.caller)
	if err != nil {
		h.Log.Error("tools could not be listed", "error", err)
		e.fail(&rpcError{http.StatusOK, jsonrpc.CodeInternalError, noDatabase, nil})
		return
	}
	if !e.modern {
		tools = registry.LegacyList(tools)
	}
	h.writeResult(e, resultComplete, rawjson.Object{
		{Key: "tools", Value: tools},
		{Key: "ttlMs", Value: jsontext.Value("0")},
		{Key: "cacheScope", Value: jsontext.Value(`"private"`)},
	})
}
