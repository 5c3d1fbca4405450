package mcpserver

import (
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
)

const docsInstructions = "These tools read one site's published pages. Search with a few keywords, read what you find, and cite each page by its url."

// Docs is a site's /mcp: the same protocol and guard, for callers who are readers, or nobody.
// It keeps nothing open and nothing between requests, so strangers have nothing to hold on to.
type Docs struct{ handler *Handler }

// NewDocs returns the endpoint of every site.
func NewDocs(config Config) Docs {
	h := newHandler(config)
	h.sdk = h.sdkHandler(docsInstructions, &mcp.ServerCapabilities{Tools: new(mcp.ToolCapabilities)})
	return Docs{h}
}

// Serve answers a request to the site of this workspace.
func (d Docs) Serve(w http.ResponseWriter, r *http.Request, site *models.Workspace) {
	if !d.handler.allowsOrigin(w, r) {
		return
	}
	caller := guard.Caller{WorkspaceID: site.ID, Surface: models.SurfaceReader, Via: models.DocsMCP}
	// Any other token counts as none, which only a public site admits.
	if session, err := d.handler.Tokens.VerifyFor(site.Name, bearer(r)); err == nil && session.WorkspaceID == site.ID {
		caller.GrantID, caller.TokenExpiresAt = session.GrantID, session.ExpiresAt
	}
	d.handler.serve(w, r, caller)
}

func isReader(caller guard.Caller) bool { return caller.Surface == models.SurfaceReader }
