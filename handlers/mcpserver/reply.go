package mcpserver

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// codeNoSuchResource is what legacy clients know; the modern revision has only invalid params.
	codeNoSuchResource = -32002
	// codeRefused is the gateway's own, from outside the range that JSON-RPC reserves.
	codeRefused = -31000
)

// writeReply answers a tool's failure with a result, but for the few that the protocol wants as a status or as an error.
// Any other kind of request has no result that can say so.
func (h *Handler) writeReply(e *exchange, reply guard.Reply) {
	failure := reply.Failure
	statusSent := e.endEvents()
	if failure != nil && failure.RetryAfter > 0 && !statusSent {
		e.response.Header().Set("Retry-After", strconv.Itoa(failure.RetryAfter))
	}
	switch {
	case failure == nil:
		h.writeCallResult(e, reply)
	case failure.HeaderMismatch && !statusSent:
		fault := badRequest(mcp.CodeHeaderMismatch, failure.Message)
		fault.data = rawjson.Must(failure)
		e.fail(fault)
	case refusesRequest(failure) && !statusSent:
		h.writeFailure(e.response, e.request, failure)
	case reply.Lacking != nil:
		data := dataOf(failure).With("requiredCapabilities", reply.Lacking).JSON()
		e.fail(&rpcError{errorStatus(e.modern), mcp.CodeMissingRequiredClientCapabilities, failure.Message, data})
	case failure.Elicitations != nil && !e.modern:
		e.fail(&rpcError{http.StatusOK, guard.CodeURLRequired, failure.Message, rawjson.Must(failure)})
	case e.message.method != methodCall:
		e.fail(e.errorFor(failure))
	case failure.Code == policy.CodeUnknownTool && !reply.Wrapped || failure.Code == policy.CodeInvalidRequest:
		e.fail(&rpcError{errorStatus(e.modern), jsonrpc.CodeInvalidParams, failure.Message, rawjson.Must(failure)})
	default:
		h.writeCallResult(e, reply)
	}
}

func dataOf(failure *guard.Failure) rawjson.Object {
	members, _ := rawjson.ParseObject(rawjson.Must(failure)) // it was just written
	return members
}

// errorFor is the failure of a request for a resource, a prompt or a completion.
func (e *exchange) errorFor(failure *guard.Failure) *rpcError {
	isForURI := models.Method(e.message.method).NamesURI()
	fault := &rpcError{status: http.StatusOK, code: errorCode(failure, isForURI), message: failure.Message}
	if fault.code == codeNoSuchResource && e.modern {
		fault.code = jsonrpc.CodeInvalidParams
	}
	if fault.code == jsonrpc.CodeInvalidParams {
		fault.status = errorStatus(e.modern)
	}
	if failure.Code == policy.CodeAwaiting || failure.Code == policy.CodeNotConnected {
		fault.message += " The url is " + failure.URL // clients show no error's data
	}
	data := dataOf(failure)
	if isForURI {
		data = data.With("uri", rawjson.String(e.message.name))
	}
	fault.data = data.JSON()
	return fault
}

func errorCode(failure *guard.Failure, isForURI bool) int64 {
	switch failure.Code {
	case policy.CodeUnknownTool:
		if isForURI {
			return codeNoSuchResource
		}
		return jsonrpc.CodeInvalidParams
	case policy.CodeInvalidRequest, policy.CodeInvalidArguments:
		if isForURI {
			return codeRefused // clients take invalid params for a missing resource, and drop the message
		}
		return jsonrpc.CodeInvalidParams
	case policy.CodeUpstreamError, policy.CodeAuditUnavailable:
		// The other codes of an upstream's would speak of the gateway's own protocol.
		switch failure.RPCCode {
		case codeNoSuchResource, jsonrpc.CodeInvalidParams, jsonrpc.CodeMethodNotFound:
			return int64(failure.RPCCode)
		}
		return jsonrpc.CodeInternalError
	default:
		return codeRefused
	}
}

func (h *Handler) writeCallResult(e *exchange, reply guard.Reply) {
	result := reply.Result
	if !e.modern {
		result = guard.WithObjectContent(result) // a legacy client refuses any other
	}
	switch method := e.message.method; {
	case reply.AsksForInput():
		h.writeResult(e, resultInputRequired, result)
	case method == methodCall && result.Get("content").Kind() != '[':
		h.writeResult(e, resultComplete, result.With("content", jsontext.Value("[]")))
	case method == methodCall:
		h.writeResult(e, resultComplete, result)
	case result.IsTrue("isError"): // an approved card's run has failed
		e.fail(&rpcError{http.StatusOK, jsonrpc.CodeInternalError, reply.Text(), nil})
	case method == methodRead && e.modern:
		h.writeResult(e, resultComplete, uncached(result.Without("content")))
	default:
		// The mark of a card's outcome is also in _meta.
		h.writeResult(e, resultComplete, result.Without("content", "ttlMs", "cacheScope"))
	}
}
