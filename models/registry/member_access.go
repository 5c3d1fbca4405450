package registry

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// MemberAccess is the tools that a member's agents are shown, and the clients that the member has connected.
type MemberAccess struct {
	Reach  []policy.Reachable
	Grants []*models.Grant
}

// AccessOf returns a member's access. It is empty for a reader who may not see everyone's.
func AccessOf(
	ctx context.Context, q models.Querier, state *policy.State, reader models.Actor, member *policy.Member,
) (MemberAccess, error) {
	if !reader.Can(models.AccessRead) {
		return MemberAccess{}, nil
	}
	grants, err := models.LiveGrants(ctx, q, state.Workspace.ID, models.GrantFilter{UserID: member.User.ID})
	if err != nil {
		return MemberAccess{}, err
	}
	return MemberAccess{Reach: policy.ReachOf(state, member.User.ID, time.Now()), Grants: grants}, nil
}
