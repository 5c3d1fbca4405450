package guard

import (
	"cmp"
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Caller is who is asking, as proven by a token or a browser session.
type Caller struct {
	WorkspaceID    string
	UserID         string
	Surface        models.Surface
	GrantID        string
	SessionID      string
	TokenExpiresAt time.Time

	// A caller on reader is no user. They come through a part of the site, and may have a cookie or a grant.
	Via    models.ReaderSource
	Reader models.Reader

	// anyClient stands for the user rather than one of their clients. Only a question has such a caller.
	anyClient bool
}

// as is the same user, through this grant or in this session.
func (c Caller) as(grantID, sessionID string) Caller {
	c.GrantID, c.SessionID, c.anyClient = grantID, sessionID, false
	return c
}

// holder is what previews, cards and allowances belong to: the grant, or on assistant the chat.
func (c Caller) holder() string { return cmp.Or(c.GrantID, c.SessionID) }

// userKey names the user, or on reader the site, among all workspaces'.
func (c Caller) userKey() string { return c.WorkspaceID + c.UserID }

func (g *Guard) currentFacts(ctx context.Context, caller Caller) (policy.Facts, error) {
	snap, err := g.states.Current(ctx, caller.WorkspaceID)
	if err != nil {
		return policy.Facts{}, err
	}
	return g.decider.facts(ctx, snap, caller)
}
