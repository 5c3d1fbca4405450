package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// MadeBy has the rules take the call for one of this client's. The gates still judge the facts' own grant.
func (f Facts) MadeBy(clientID string) Facts {
	f.madeBy = clientID
	return f
}

// isClientVerified is false for a client that registered itself, a token and a bot: any member can name those.
func (e *evaluation) isClientVerified() bool {
	id := cmp.Or(e.madeBy, e.grant().ClientID)
	hasDocument := strings.HasPrefix(id, "https://")
	return e.caller.Surface == models.SurfaceAssistant || hasDocument || slices.Contains(e.state.RegisteredClients, id)
}
