package approval

import (
	"context"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// AllowanceLifetime is how long an allowance lasts.
const AllowanceLifetime = time.Hour

// Allow lets the card's holder call its tool for an hour, on the word of those approvers who asked for that.
func (c *Card) Allow(ctx context.Context, change *models.Change, binding string, approvers []string) error {
	allowance := &models.Allowance{
		Ref: c.Ref, WorkspaceID: c.WorkspaceID, Holder: c.Holder, UserID: c.UserID, UserEmail: c.UserEmail, Client: c.Client,
		ToolName: c.ToolName, Binding: binding, Needs: c.Needs, Approvers: approvers, ExpiresAt: change.Now.Add(AllowanceLifetime),
	}
	if _, err := change.NewInsert().Model(allowance).Exec(ctx); err != nil {
		return err
	}
	return change.Record(ctx, "allowance.create", c.UserEmail, nil, allowance.Fields())
}

// MayRevoke reports whether the actor may end an allowance: its user, anyone who could have given it, and those who manage clients.
func MayRevoke(state *policy.State, actor models.Actor, a *models.Allowance) bool {
	return actor.UserID == a.UserID || actor.Can(models.ClientsManage) || state.MayDecide(actor.UserID, a.Needs, a.UserID, time.Now())
}

// RevokeAllowance ends the allowance that was given on a card.
func RevokeAllowance(ctx context.Context, change *models.Change, state *policy.State, ref string) error {
	for _, allowance := range state.Allowances {
		if allowance.Ref == ref && MayRevoke(state, change.Actor, allowance) {
			return endAllowance(ctx, change, allowance)
		}
	}
	return models.NotFound("that allowance has ended, or is not yours to revoke")
}

// EndAllowances ends the allowances of the card's client for its tool. Whoever rejects a card that they cover may.
func (c *Card) EndAllowances(ctx context.Context, change *models.Change) error {
	allowances, err := models.ListAllowances(ctx, change, c.WorkspaceID)
	for _, allowance := range allowances {
		if err == nil && allowance.Holder == c.Holder && allowance.ToolName == c.ToolName {
			err = endAllowance(ctx, change, allowance)
		}
	}
	return err
}

func endAllowance(ctx context.Context, change *models.Change, allowance *models.Allowance) error {
	if _, err := change.NewDelete().Model(allowance).WherePK().Exec(ctx); err != nil {
		return err
	}
	return change.Record(ctx, "allowance.revoke", allowance.UserEmail, allowance.Fields(), nil)
}
