package mcpserver

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// list is one of the protocol's lists.
type list struct {
	kind models.OfferKind
	key  string // of the result's member that holds it
}

const methodList = "tools/list"

var lists = map[string]list{
	methodList:                 {models.OfferTool, "tools"},
	"prompts/list":             {models.OfferPrompt, "prompts"},
	"resources/list":           {models.OfferResource, "resources"},
	"resources/templates/list": {models.OfferTemplate, "resourceTemplates"},
}

// isList is true of only tools/list on a site, which has nothing else.
func (m message) isList(caller guard.Caller) bool {
	_, isList := lists[m.method]
	return isList && (m.method == methodList || !isReader(caller))
}

// serveList answers a caller whom gates 1 to 4 have admitted.
func (h *Handler) serveList(e *exchange) {
	if fault := checkProtocol(e.request.Header, e.message); fault != nil {
		e.fail(fault)
		return
	}
	if e.message.params.Text("cursor") != "" {
		e.fail(&rpcError{errorStatus(e.modern), jsonrpc.CodeInvalidParams, "invalid cursor: the list has one page", nil})
		return
	}
	asked := lists[e.message.method]
	listed, err := h.Guard.List(e.context(), e.caller, asked.kind)
	if err != nil {
		h.Log.Error("a list could not be made", "error", err)
		e.fail(&rpcError{http.StatusOK, jsonrpc.CodeInternalError, noDatabase, nil})
		return
	}
	if !e.modern && asked.kind == models.OfferTool {
		listed = registry.LegacyList(listed)
	}
	h.writeResult(e, resultComplete, uncached(rawjson.Object{{Key: asked.key, Value: listed}}))
}

// uncached keeps a result from outliving its caller's access, or reaching another caller.
func uncached(result rawjson.Object) rawjson.Object {
	return result.With("ttlMs", jsontext.Value("0")).With("cacheScope", jsontext.Value(`"private"`))
}
