package dashboard

import (
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/views"
)

// Action opens one call beside a list, or a failed connection. With no list named, it is the client's timeline.
func Action(v *Visit) error {
	action, err := audit.FindAction(v.ctx, v.DB, v.workspaceID(), v.Actor, v.Param("ref"))
	if models.HasCode(err, models.CodeNotFound) {
		return v.showFailure()
	} else if err != nil {
		return err
	}
	if len(v.QueryParams()) == 0 {
		return v.showAudit(views.StoryOf(action), action)
	}
	return v.showAudit(v.auditPlace(), action)
}

func (v *Visit) showFailure() error {
	failure, err := grants.FindFailure(v.ctx, v.DB, v.workspaceID(), v.Actor, v.Param("ref"))
	if keep := v.State.Workspace.KeepRows; models.HasCode(err, models.CodeNotFound) && keep != models.Forever {
		return models.NotFound("%s. This workspace's retention keeps rows for %s, and older ones are purged", err, keep)
	} else if err != nil {
		return err
	}
	return v.render(views.FailedConnection(v.shell(), failure))
}

// RevealAction lets the visitor see another member's call with its payloads.
func RevealAction(v *Visit) error {
	var action *models.Action
	err := v.change(func(c *models.Change) (err error) {
		action, err = audit.RevealAction(v.ctx, c, v.Param("ref"))
		return err
	})
	if err != nil {
		return err
	}
	v.keepRevealed(revealedCall, action.Ref)
	return v.Redirect(http.StatusSeeOther, v.auditPlace().At("/audit/"+action.Ref))
}

func (v *Visit) describeAction(action *models.Action) (_ *views.OpenAction, err error) {
	open := &views.OpenAction{State: v.State}
	// Before Recall, which empties the payloads that the visitor may not see.
	if open.Sealed, err = chain.Holds(v.ctx, v.DB, action); err != nil {
		return nil, err
	}
	if open.Call, err = audit.CallOf(v.ctx, v.DB, action); err != nil {
		return nil, err
	}
	if open.PastCall, err = v.Guard.Recall(v.ctx, v.Actor, action, v.hasRevealed(revealedCall, action.Ref)); err != nil {
		return nil, err
	}
	if open.Grant, err = models.GetGrant(v.ctx, v.DB, v.workspaceID(), action.GrantID); models.HasCode(err, models.CodeNotFound) {
		open.Grant, err = nil, nil
	}
	return open, err
}
