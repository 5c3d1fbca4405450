package dashboard

import (
	"cmp"
	"context"
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// Approvals shows the inbox, with its first card open if the visitor has one to decide.
func Approvals(v *Visit) error { return v.showApprovals("", formOf()) }

// Card shows one card beside the inbox.
func Card(v *Visit) error { return v.showCard(formOf()) }

func (v *Visit) showCard(form views.Form) error { return v.showApprovals(v.Param("ref"), form) }

// RevealCard lets the visitor see a card's masked values.
func RevealCard(v *Visit) error {
	card, err := v.Guard.Cards.Reveal(v.ctx, v.workspaceID(), v.Actor, v.Param("ref"))
	if err != nil {
		return err
	}
	v.keepRevealed(revealedCard, card.Ref)
	return v.Redirect(http.StatusSeeOther, card.Path())
}

func (v *Visit) showApprovals(ref string, form views.Form) (err error) {
	page := views.ApprovalsPage{Paging: v.paging(), State: v.State, Form: form, Named: ref != ""}
	page.Path = "/approvals"
	filter := approval.Filter{Tray: approval.Tray(v.QueryParam("show")), Text: v.QueryParam("q"), Offset: page.Offset(), Limit: views.PageSize}
	if page.Total, err = approval.Count(v.ctx, v.DB, v.workspaceID(), v.Actor, filter); err != nil {
		return err
	}
	if page.Cards, err = v.Guard.Cards.Inbox(v.ctx, v.workspaceID(), v.Actor, filter); err != nil {
		return err
	}
	if ref == "" && len(page.Cards) > 0 {
		ref = page.Cards[0].Ref
	}
	if ref != "" {
		if page.Open, err = v.Guard.Cards.View(v.ctx, v.workspaceID(), v.Actor, ref, v.hasRevealed(revealedCard, ref)); err != nil {
			return err
		}
	}
	if v.isCurrent(page.InboxStamp(), page.CardStamp()) {
		return v.NoContent(http.StatusNoContent)
	}
	return v.render(views.Approvals(v.shell(), page))
}

// WaitingCount answers the navigation's script.
func WaitingCount(v *Visit) error { return v.render(views.WaitingCount(v.shell().Waiting)) }

// DecideCard approves, rejects or withdraws a card.
func DecideCard(v *Visit) error {
	decide, known := map[string]func(context.Context, string, models.Actor, guard.Verdict) error{
		"approve": v.Guard.Cards.Approve, "reject": v.Guard.Cards.Reject, "withdraw": v.Guard.Cards.Withdraw,
	}[v.FormValue("decision")]
	if !known {
		return models.Invalid("decision", "the decision must be approve, reject or withdraw")
	}
	verdict := guard.Verdict{Ref: v.Param("ref"), Reason: v.FormValue("reason"), Seen: v.FormValue(views.SeenField), AllowHour: v.FormValue("hour") != ""}
	if err := decide(v.ctx, v.workspaceID(), v.Actor, verdict); err != nil {
		return v.retry(err, v.showCard)
	}
	return v.Redirect(http.StatusSeeOther, localPath(cmp.Or(v.FormValue("next"), v.paging().At("/approvals/"+v.Param("ref")))))
}

// RevokeAllowance ends the hour that a card's approvers allowed.
func RevokeAllowance(v *Visit) error {
	err := v.changeWithState(func(c *models.Change, state *policy.State) error {
		return approval.RevokeAllowance(v.ctx, c, state, v.Param("ref"))
	})
	if err != nil {
		return err
	}
	return v.done(v.back("/approvals"), "The allowance is revoked. The next such call needs a card again.")
}
