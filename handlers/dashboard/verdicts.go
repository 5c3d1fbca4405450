package dashboard

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/views"
)

type decider func(context.Context, string, models.Actor, guard.Verdict) (guard.Decided, error)

func (v *Visit) verdictOn(cards ...guard.Shown) guard.Verdict {
	return guard.Verdict{
		Cards: cards, Reason: v.FormValue("reason"), Assertion: v.FormValue(views.PasskeyField),
		AllowHour: v.FormValue("hour") != "", Length: v.FormValue("for"), PauseClient: v.FormValue("pause") != "",
	}
}

func (v *Visit) namedCard() guard.Shown {
	return guard.Shown{Ref: v.Param("ref"), Stamp: v.FormValue(views.SeenField)}
}

func (v *Visit) tickedCards() (ticked []guard.Shown) {
	for _, value := range v.values()[views.CardField] {
		ref, stamp, _ := strings.Cut(value, " ")
		ticked = append(ticked, guard.Shown{Ref: ref, Stamp: stamp})
	}
	return ticked
}

// AskCardSignature gives the page's script what a passkey must sign to approve a card, or a group's ticked cards.
func AskCardSignature(v *Visit) error {
	cards := v.tickedCards()
	if v.values().Has(views.SeenField) {
		cards = []guard.Shown{v.namedCard()}
	}
	return v.answerPasskey(v.Guard.Cards.Challenge(v.ctx, v.workspaceID(), v.Actor, v.verdictOn(cards...)))
}

// DecideCard approves, rejects or withdraws a card.
func DecideCard(v *Visit) error {
	cards := v.Guard.Cards
	deciders := map[string]decider{"approve": cards.Approve, "reject": cards.Reject, "withdraw": cards.Withdraw}
	decide := deciders[v.FormValue("decision")]
	if decide == nil {
		return models.Invalid("decision", "the decision must be approve, reject or withdraw")
	}
	verdict := v.verdictOn(v.namedCard())
	decided, err := decide(v.ctx, v.workspaceID(), v.Actor, verdict)
	if err != nil {
		return v.retry(err, v.showCard)
	}
	if next := v.FormValue("next"); next != "" {
		return v.Redirect(http.StatusSeeOther, localPath(next))
	}
	report, sameCard := views.ReportOn(decided), v.paging().At(decided.Cards[0].Path())
	if report.NeedsLook || v.QueryParam("show") != "" {
		return v.Redirect(http.StatusSeeOther, sameCard)
	}
	next, err := v.nextAfter(decided, verdict, &report)
	if err != nil {
		return err
	}
	if next == "" {
		return v.Redirect(http.StatusSeeOther, sameCard)
	}
	return v.done(next, report.Text)
}

// DecideGroup approves or rejects a group's ticked cards, or rejects all of it.
func DecideGroup(v *Visit) error {
	decide, cards := v.Guard.Cards.Reject, v.tickedCards()
	switch v.FormValue("decision") {
	case "approve":
		decide = v.Guard.Cards.Approve
	case "reject":
	case "reject all":
		group, err := v.Guard.Cards.Group(v.ctx, v.workspaceID(), v.Actor, v.Param("ref"))
		if err != nil {
			return err
		}
		if len(group) == 0 {
			return v.retry(models.Conflict("no card of this group waits for you any more, so nothing was done"), v.showGroup)
		}
		cards = nil
		for _, row := range group {
			cards = append(cards, guard.Shown{Ref: row.Ref})
		}
	default:
		return models.Invalid("decision", "the decision must be approve, reject or reject all")
	}
	verdict := v.verdictOn(cards...)
	decided, err := decide(v.ctx, v.workspaceID(), v.Actor, verdict)
	if err != nil {
		return v.retry(err, v.showGroup)
	}
	report := views.ReportOn(decided)
	next, err := v.nextAfter(decided, verdict, &report)
	if err != nil {
		return err
	}
	if next == "" {
		next = "/approvals"
	}
	if report.NeedsLook {
		return v.warn(next, report.Text)
	}
	return v.done(next, report.Text)
}

// nextAfter is the page of what waits for the visitor next, or "": the rest of the card's group, or else the row after it.
// It adds to the report what that page will not show.
func (v *Visit) nextAfter(decided guard.Decided, verdict guard.Verdict, report *views.Report) (string, error) {
	card := decided.Cards[0]
	isPaused := verdict.PauseClient && decided.Ended == approval.Rejected
	if isPaused {
		report.AddPause(card)
	}
	rows, err := v.Guard.Cards.Inbox(v.ctx, v.workspaceID(), v.Actor, approval.Filter{Limit: views.PageSize})
	// A paused client's other cards are about to be cancelled.
	rows = slices.DeleteFunc(rows, func(row guard.CardGroup) bool { return isPaused && row[0].Holder == card.Holder })
	if err != nil || len(rows) == 0 {
		return "", err
	}
	i := slices.IndexFunc(rows, func(row guard.CardGroup) bool { return row[0].IsLike(card.Card) })
	if i < 0 {
		i = slices.IndexFunc(rows, func(row guard.CardGroup) bool { return row[0].ExpiresAt.After(card.ExpiresAt) })
		return rows[max(i, 0)].Path(), nil
	}
	if covered := len(only(rows[i], func(row *guard.CardRow) bool { return row.IsCovered })); verdict.AllowHour && covered > 0 {
		report.AddCovered(covered)
		return views.TickCovered.At(rows[i][0].GroupPath()), nil
	}
	return rows[i].Path(), nil
}
