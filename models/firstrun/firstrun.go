// Package firstrun works out how far a new workspace has come, from what is really there.
package firstrun

import (
	"context"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Progress is where a workspace stands on each step.
type Progress struct {
	// Server is the connection that is furthest along.
	Server Server
	// HasAccess reports that some member's agents can use a connection's tool.
	HasAccess bool
	// IsListed reports that some member is on an access list, which is not always enough.
	IsListed bool
	// HasClient reports that a member has a live grant. It is not looked up once a client has called.
	HasClient, HasCalled bool
	// HasTeam reports that two members are active. HasInactive reports that some member is not.
	HasTeam, HasInactive bool
	// Invited counts the invites that can be accepted. It is not looked up once there is a team.
	Invited   int
	Approvers Approvers
}

// IsDone reports whether every step is.
func (p Progress) IsDone() bool {
	return p.Server.State == ServerReady && p.HasAccess && p.HasCalled && p.HasTeam && p.Approvers.AreEnough
}

// Stage is the one that this progress has reached.
func (p Progress) Stage() models.FirstRun {
	switch {
	case p.IsDone():
		return models.FirstRunOver
	case p.HasCalled:
		return models.FirstRunCalled
	}
	return models.FirstRunBegun
}

// MayLead reports whether the actor can do the steps.
func MayLead(actor models.Actor) bool {
	return actor.Can(models.ConnectionsManage) && actor.Can(models.MembersManage) && actor.Can(models.RulesManage)
}

// Measure reads the progress of a workspace whose first run is at this stage.
func Measure(ctx context.Context, q models.Querier, state *policy.State, stage models.FirstRun) (Progress, error) {
	now, workspaceID := time.Now(), state.Workspace.ID
	health, err := models.ListHealth(ctx, q, workspaceID)
	if err != nil {
		return Progress{}, err
	}
	active := countActive(state, now)
	p := Progress{
		Server: furthestServer(state.Connections, health), Approvers: approversOf(state, now),
		HasTeam: active > 1, HasInactive: active < len(state.Roster), HasCalled: stage == models.FirstRunCalled,
	}
	p.HasAccess = slices.ContainsFunc(state.Roster, func(m *policy.Member) bool { return CanUseConnection(state, m, now) })
	p.IsListed = slices.ContainsFunc(state.Roster, func(m *policy.Member) bool { return IsListed(state, m) })
	if !p.HasCalled {
		if p.HasClient, p.HasCalled, err = clientsOf(ctx, q, workspaceID); err != nil {
			return p, err
		}
	}
	if !p.HasTeam {
		p.Invited, err = countInvited(ctx, q, workspaceID)
	}
	return p, err
}

func countActive(state *policy.State, now time.Time) (active int) {
	for _, member := range state.Roster {
		if state.IsActive(member, now) {
			active++
		}
	}
	return active
}

// clientsOf counts only a call of a tool, with a token that was accepted. A refused connection names no tool,
// and the names of resources and prompts have a colon.
func clientsOf(ctx context.Context, q models.Querier, workspaceID string) (hasClient, hasCalled bool, err error) {
	hasCalled, err = q.NewSelect().Model((*models.Action)(nil)).
		Where("workspace_id = ? AND source = ?", workspaceID, models.SurfaceMCP).
		Where("tool_name <> '' AND tool_name NOT LIKE '%:%' AND gate <> ?", int(policy.GateToken)).Exists(ctx)
	if err != nil || hasCalled {
		return false, hasCalled, err
	}
	live, err := models.LiveGrants(ctx, q, workspaceID, models.GrantFilter{})
	return len(live) > 0, false, err
}

func countInvited(ctx context.Context, q models.Querier, workspaceID string) (count int, err error) {
	invites, err := accounts.CheckedInvites(ctx, q, workspaceID)
	for _, invite := range invites {
		if !invite.ForMember && (invite.IsOut() || invite.LetsNewcomerIn()) {
			count++
		}
	}
	return count, err
}

// IsListed reports whether the member is on some connection's access list.
func IsListed(state *policy.State, member *policy.Member) bool {
	return len(listing(state, member)) > 0
}

// listing returns the connections that have the member on their access list.
func listing(state *policy.State, member *policy.Member) []*policy.Connection {
	actor := member.Actor(models.SurfaceMCP)
	return slices.DeleteFunc(slices.Clone(state.Connections), func(c *policy.Connection) bool {
		return c.Access.LevelOf(actor) == models.LevelNone
	})
}

// CanUseConnection reports whether the gates would let a client of the member call some connection's tool,
// maybe after a preview or a card. A pause is set aside.
func CanUseConnection(state *policy.State, member *policy.Member, now time.Time) bool {
	facts := policy.NewFacts(state, state.AnyClient(member.User.ID, models.SurfaceMCP, now), now)
	facts.Unpaused, facts.Untraced = true, true
	passes := func(tool *policy.Tool) bool {
		return tool.Kind == models.OfferTool && policy.Decide(facts.AboutTool(tool.Name)).Outcome != policy.Refuse
	}
	return slices.ContainsFunc(listing(state, member), func(c *policy.Connection) bool {
		return slices.ContainsFunc(c.Tools, passes)
	})
}
