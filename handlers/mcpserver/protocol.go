package mcpserver

import (
	"encoding/base64"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const versionHeader = "Mcp-Protocol-Version"

var versions = mcp.SupportedProtocolVersions()

// checkProtocol returns what a list or a call does wrong by the protocol, or nil. Its order, statuses and codes
// are the SDK's, and a test compares the two. No message repeats the request, since it goes on the record.
func checkProtocol(header http.Header, m message) *rpcError {
	version := header.Get(versionHeader)
	metaVersion, readable := m.metaVersion()
	modern, known := version >= modernVersion, slices.Contains(versions, version)
	isNamed := m.takesArguments() || m.method == methodRead
	switch {
	case !isJSON(header.Get("Content-Type")):
		return &rpcError{http.StatusUnsupportedMediaType, jsonrpc.CodeInvalidRequest, wrongContentType, nil}
	case version != "" && !modern && !known:
		return badRequest(jsonrpc.CodeInvalidRequest, unsupportedVersion)
	case len(header["Last-Event-Id"]) > 0:
		return badRequest(jsonrpc.CodeInvalidRequest, "a POST cannot have a Last-Event-ID header")
	case m.id == nil || !decodesAs[jsonrpc.Error](m.envelope.Get("error")):
		return badRequest(jsonrpc.CodeInvalidRequest, "a request needs an id, and has no error")
	case modern && metaVersion == "":
		return badRequest(jsonrpc.CodeInvalidParams, invalidMeta+mcp.MetaKeyProtocolVersion)
	case metaVersion != "" && metaVersion != version || len(header[versionHeader]) > 1:
		return badRequest(mcp.CodeHeaderMismatch, "send one "+versionHeader+" header, with the version in _meta")
	case modern && !slices.Equal(header["Mcp-Method"], []string{m.method}):
		return badRequest(mcp.CodeHeaderMismatch, "send one Mcp-Method header, with the method in the body")
	case modern && isNamed && !namesTool(header["Mcp-Name"], m.name):
		return badRequest(mcp.CodeHeaderMismatch, "send one Mcp-Name header, with the name or the uri in the body")
	case modern && isNamed && !m.hasTypedParams():
		return badRequest(mcp.CodeHeaderMismatch, untypedParams) // the SDK meets these when it looks for the name
	case modern && !known:
		data := rawjson.Must(mcp.UnsupportedProtocolVersionData{Supported: versions, Requested: version})
		return &rpcError{http.StatusBadRequest, mcp.CodeUnsupportedProtocolVersion, unsupportedVersion, data}
	case modern && !isClientInfo(m.meta.Get(mcp.MetaKeyClientInfo)):
		return badRequest(jsonrpc.CodeInvalidParams, invalidMeta+mcp.MetaKeyClientInfo)
	case modern && !isCapabilities(m.meta.Get(mcp.MetaKeyClientCapabilities)):
		return badRequest(jsonrpc.CodeInvalidParams, invalidMeta+mcp.MetaKeyClientCapabilities)
	case !readable || !m.hasTypedParams():
		return &rpcError{errorStatus(modern), jsonrpc.CodeInvalidParams, untypedParams, nil}
	case !m.namesItsSubject():
		return &rpcError{errorStatus(modern), jsonrpc.CodeInvalidParams, "params needs a uri, or for a completion a ref and an argument", nil}
	}
	return nil
}

const (
	wrongContentType = "Content-Type must be 'application/json'"
	invalidMeta      = "missing or invalid _meta field "
	untypedParams    = "params, or its _meta, cursor, requestState or inputResponses, has the wrong type"
)

var unsupportedVersion = "unsupported protocol version: use one of " + strings.Join(versions, ", ")

func isJSON(contentType string) bool {
	if contentType == "application/json" {
		return true
	}
	mediaType, _, err := mime.ParseMediaType(contentType)
	return err == nil && mediaType == "application/json"
}

// namesTool reports whether the headers are one, which holds the tool's name as it is or in Base64.
func namesTool(headers []string, tool string) bool {
	if len(headers) != 1 {
		return false
	}
	encoded, begins := strings.CutPrefix(headers[0], "=?base64?")
	encoded, ends := strings.CutSuffix(encoded, "?=")
	if !begins || !ends {
		return headers[0] == tool
	}
	name, err := base64.StdEncoding.DecodeString(encoded)
	return err == nil && string(name) == tool
}

// metaVersion is the version that _meta states. One number too large for a float makes all of _meta unreadable.
func (m message) metaVersion() (version string, readable bool) {
	meta := m.params.Get("_meta")
	if !isOptional('{', meta) || !rawjson.FitsFloats(meta) {
		return "", false
	}
	return m.meta.Text(mcp.MetaKeyProtocolVersion), true
}

// hasTypedParams leaves out a call's name and arguments, which vet and the gates look at.
func (m message) hasTypedParams() bool {
	if !isOptional('{', m.envelope.Get("params")) {
		return false
	}
	if _, isList := lists[m.method]; isList {
		return isOptional('"', m.params.Get("cursor"))
	}
	return isOptional('"', m.params.Get("requestState")) &&
		decodesAs[mcp.InputResponseMap](m.params.Get("inputResponses"))
}

func isClientInfo(value jsontext.Value) bool {
	return value.Kind() != 'n' && decodesAs[mcp.Implementation](value)
}

func isCapabilities(value jsontext.Value) bool {
	return value.Kind() == '{' && decodesAs[mcp.ClientCapabilities](value)
}

// isOptional reports whether the value is absent, null or of this kind.
func isOptional(kind jsontext.Kind, value jsontext.Value) bool {
	return value == nil || value.Kind() == 'n' || value.Kind() == kind
}

// decodesAs reports whether the value is absent or fits the type.
func decodesAs[T any](value jsontext.Value) bool {
	return value == nil || json.Unmarshal(value, new(T)) == nil
}
