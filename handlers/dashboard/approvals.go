package dashboard

import (
	"net/http"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// Approvals shows the inbox, with its first row open.
func Approvals(v *Visit) error {
	page, err := v.inbox(formOf())
	if err != nil {
		return err
	}
	switch {
	case len(page.Rows) == 0:
	case len(page.Rows[0]) == 1:
		err = v.openCard(&page, page.Rows[0][0].Ref)
	default:
		err = v.openGroup(&page, page.Rows[0][0].Ref)
	}
	if err != nil {
		return err
	}
	return v.showApprovals(page)
}

// Card shows one card beside the inbox.
func Card(v *Visit) error { return v.showCard(formOf()) }

// CardGroup shows, beside the inbox, the cards like this one that wait for the visitor.
func CardGroup(v *Visit) error { return v.showGroup(formOf()) }

func (v *Visit) showCard(form views.Form) error { return v.showNamed(form, v.openCard) }

func (v *Visit) showGroup(form views.Form) error { return v.showNamed(form, v.openGroup) }

func (v *Visit) showNamed(form views.Form, open func(*views.ApprovalsPage, string) error) error {
	page, err := v.inbox(form)
	if err != nil {
		return err
	}
	page.Named = true
	if err := open(&page, v.Param("ref")); err != nil {
		return err
	}
	return v.showApprovals(page)
}

func (v *Visit) inbox(form views.Form) (page views.ApprovalsPage, err error) {
	page = views.ApprovalsPage{Paging: v.paging(), State: v.State, Form: form}
	page.Path = "/approvals"
	page.Query = views.WithoutTicks(page.Query)
	filter := approval.Filter{Tray: approval.Tray(v.QueryParam("show")), Text: v.QueryParam("q"), Offset: page.Offset(), Limit: views.PageSize}
	if page.Total, err = approval.CountRows(v.ctx, v.DB, v.State, v.Actor, filter); err != nil {
		return page, err
	}
	page.Rows, err = v.Guard.Cards.Inbox(v.ctx, v.workspaceID(), v.Actor, filter)
	return page, err
}

func (v *Visit) openCard(page *views.ApprovalsPage, ref string) (err error) {
	page.Open, err = v.Guard.Cards.View(v.ctx, v.workspaceID(), v.Actor, ref, v.hasRevealed(revealedCard, ref))
	return err
}

func (v *Visit) openGroup(page *views.ApprovalsPage, ref string) (err error) {
	page.Group = &views.GroupPane{Ref: ref, Ticks: views.Ticks(v.QueryParam(views.TicksParam)), IsOutdated: v.isPoll()}
	if page.Group.Cards, err = v.Guard.Cards.Group(v.ctx, v.workspaceID(), v.Actor, ref); err != nil {
		return err
	}
	page.Group.Signing, err = v.Guard.Cards.Signing(v.ctx, v.User.ID)
	return err
}

// showApprovals opens the listed cards' payloads only once it is clear that the page is wanted.
func (v *Visit) showApprovals(page views.ApprovalsPage) (err error) {
	if v.isCurrent(page.InboxStamp(), page.CardStamp(), page.GroupStamp()) {
		return v.NoContent(http.StatusNoContent)
	}
	compare := func(groups ...guard.CardGroup) error {
		return v.Guard.Cards.Compare(v.ctx, v.workspaceID(), v.Actor, groups...)
	}
	if err := compare(page.Rows...); err != nil {
		return err
	}
	if page.Group != nil {
		if err := compare(page.Group.Cards); err != nil {
			return err
		}
	}
	if page.Paused, err = models.PausedGrants(v.ctx, v.DB, v.workspaceID(), v.Actor); err != nil {
		return err
	}
	return v.render(views.Approvals(v.shell(), page))
}

// RevealCard lets the visitor see a card's masked values.
func RevealCard(v *Visit) error {
	card, err := v.Guard.Cards.Reveal(v.ctx, v.workspaceID(), v.Actor, v.Param("ref"))
	if err != nil {
		return err
	}
	v.keepRevealed(revealedCard, card.Ref)
	return v.Redirect(http.StatusSeeOther, card.Path())
}

// WaitingCount answers the navigation's script.
func WaitingCount(v *Visit) error { return v.render(views.WaitingCount(v.shell().Waiting)) }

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

// ResumeClient ends the pause that came with a rejection.
func ResumeClient(v *Visit) error {
	var grant *models.Grant
	err := v.change(func(c *models.Change) (err error) {
		grant, err = c.ResumeGrant(v.ctx, v.Param("id"))
		return err
	})
	if err != nil {
		return err
	}
	return v.done(v.back("/approvals"), "Resumed "+models.OneLine(grant.Client)+" of "+grant.Email+".")
}
