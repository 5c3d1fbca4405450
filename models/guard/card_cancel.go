package guard

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/policy"
)

// cancel ends a card whose call may no longer wait.
func (cs *Cards) cancel(ctx context.Context, c *call, reason string) error {
	card := c.inquiry.card
	cause := causeOf(c)
	who, err := cs.whoCaused(ctx, card, cause)
	switch {
	case err != nil:
		return err
	case who != "" && cause.saysAll:
		reason = who + " " + cause.did
	case who != "":
		reason += " " + who + " " + cause.did
	}
	return ignoreMoved(cs.end(c.snap.State, card, approval.Ending{State: approval.Cancelled, Reason: reason}, c.ruling.Trace))
}

// cause is a kind of admin event that takes a card's access away, and how to say that someone made it.
type cause struct {
	actions []string
	target  string // empty for any
	grantID string // empty for any
	did     string
	// saysAll is true if the gate's own words would add nothing.
	saysAll bool
}

func causeOf(c *call) cause {
	card := c.inquiry.card
	remedy := policy.Remedy{Kind: policy.ChangeRule}
	if len(c.ruling.Remedies) > 0 {
		remedy = c.ruling.Remedies[0]
	} else if unseen := card.Clearance().Unseen(c.ruling.Needs); unseen != nil {
		remedy.Subject = unseen.Rule
	} else {
		return cause{}
	}
	email := card.UserEmail
	ofRequester := func(action, did string, saysAll bool) cause {
		return cause{actions: []string{action}, target: email, did: did, saysAll: saysAll}
	}
	switch remedy.Kind {
	case policy.LiftBan, policy.LiftServerBan:
		if ban := c.snap.ActiveBan(card.UserID, time.Now()); ban != nil {
			return ofRequester("ban.create", "banned "+email+" "+ban.Until()+".", true)
		}
	case policy.Invite:
		return ofRequester("member.remove", "removed "+email+" from the workspace.", true)
	case policy.GiveRole:
		return ofRequester("member.roles", "changed the roles of "+email+".", false)
	case policy.Delegate:
		return ofRequester("delegation.set", "changed the delegation of "+email+".", false)
	case policy.Reconnect:
		if models.IsBotGrant(card.GrantID) {
			return cause{actions: []string{"grant.revoke"}, grantID: card.GrantID, did: "made that change."}
		}
		return cause{actions: []string{"grant.revoke"}, grantID: card.GrantID, did: "revoked the client's grant.", saysAll: true}
	case policy.Resume:
		action := "connection.pause"
		if remedy.Subject == "" {
			action = "workspace.pause"
		}
		return cause{actions: []string{action}, target: remedy.Subject, did: "paused them."}
	case policy.ResumeMember:
		return ofRequester("member.pause", "paused them.", false)
	case policy.ChangeRule:
		return cause{actions: []string{"rule.create", "rule.update"}, target: remedy.Subject, did: "saved that rule."}
	}
	return cause{}
}

// causesSearched bounds the search for a cause. A card is cancelled within a second of it, so it is among the newest events.
const causesSearched = 1000

// whoCaused names whoever has, since the call parked, made the change that cancels its card. It returns "" if nobody did.
func (cs *Cards) whoCaused(ctx context.Context, card *approval.Card, cause cause) (string, error) {
	if cause.actions == nil {
		return "", nil
	}
	var events []*models.AdminEvent
	const newest = "id IN (SELECT id FROM admin_events WHERE workspace_id = ? ORDER BY id DESC LIMIT ?)"
	query := cs.db.NewSelect().Model(&events).Where(newest, card.WorkspaceID, causesSearched).
		Where("created_at >= ?", card.CreatedAt).Where("action IN (?)", bun.List(cause.actions)).Order("id DESC")
	if cause.target != "" {
		query.Where("target = ?", cause.target)
	}
	if err := query.Scan(ctx); err != nil {
		return "", err
	}
	for _, event := range events {
		if cause.grantID != "" && event.Before["grant"] != cause.grantID {
			continue
		}
		who, _ := event.By()
		switch event.Source {
		case models.SurfaceServer:
			who = "Behalf"
		case models.SurfaceCLI:
			who = "The operator"
		}
		return who, nil
	}
	return "", nil
}
