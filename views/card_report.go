package views

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/guard"
)

// Report tells a member, on the page that follows, what came of their verdict.
type Report struct {
	Text string
	// NeedsLook is true if something went otherwise than they meant.
	NeedsLook bool
}

// standing is where a card stands, in a state's words and in a report's.
type standing struct {
	tone, icon, word string
	one, many        string
	needsLook        bool
}

func standingOf(card *guard.CardView) standing {
	isOpen := card.IsOpenAt(time.Now())
	switch {
	case isOpen && card.Progress.Left > 0:
		return standing{"warn", "parked", "Waiting", "waits for others to approve", "wait for others to approve", false}
	case card.IsLimited():
		const room = " for room under a rule's limit"
		return standing{"warn", "clock", "Approved, waiting", "waits" + room, "wait" + room, false}
	case card.Access != nil:
		return standingOfRequest(card)
	case isOpen && card.Unchecked:
		const unchecked = "could not be checked, which is being tried again"
		return standing{"warn", "alert", "Approved, could not check", unchecked, unchecked, true}
	case isOpen:
		return standing{"info", "pending", "Approved, about to run", "waits its turn to run", "wait their turn to run", false}
	case card.State == approval.Running:
		return standing{"info", "pending", "Approved, running", "is running", "are running", false}
	case card.State == approval.Rejected:
		return standing{"bad", "refused", "Rejected", "", "", false}
	case card.State == approval.Cancelled:
		return standing{"", "ban", "Cancelled, nothing ran", "was cancelled, and did not run", "were cancelled, and did not run", true}
	case card.State != approval.Done:
		return standing{"", "clock", "Expired, nothing ran", "expired, and did not run", "expired, and did not run", true}
	}
	switch card.RunStatus {
	case models.StatusApproved:
		return standing{"ok", "passed", "Approved, ran once", "ran", "ran", false}
	case models.StatusUnknown:
		return standing{"warn", "help", "Approved, outcome unknown", "has an unknown outcome", "have an unknown outcome", true}
	case models.StatusCancelled:
		return standing{"warn", "ban", "Approved, then cancelled", "was cancelled as it ran", "were cancelled as they ran", true}
	case models.StatusErrored:
		return standing{"warn", "alert", "Approved, but failed", "failed", "failed", true}
	}
	return standing{"", "passed", "Approved", "has ended", "have ended", false} // its row has been purged
}

// standingOfRequest is for one that waits for nobody.
func standingOfRequest(card *guard.CardView) standing {
	switch {
	case card.IsOpenAt(time.Now()):
		return standing{"info", "pending", "Approved", "is about to be granted", "are about to be granted", true}
	case card.State == approval.Rejected:
		return standing{"bad", "refused", "Rejected", "", "", false}
	case card.State == approval.Cancelled:
		return standing{"", "ban", "Cancelled", "was cancelled, and gave nothing", "were cancelled, and gave nothing", true}
	case card.State != approval.Done:
		return standing{"", "clock", "Expired", "expired, and gave nothing", "expired, and gave nothing", true}
	case card.Request.InForce:
		return standing{"ok", "passed", "Granted", "is granted", "are granted", false}
	case card.Access.MovedTo != "":
		return standing{"", "clock", "Ended early", "ended early", "ended early", true}
	case card.Access.TakenBy == card.UserEmail:
		return standing{"", "clock", "Handed back", "was handed back", "were handed back", true}
	case card.Access.TakenBy != "":
		return standing{"", "ban", "Revoked", "was revoked", "were revoked", true}
	}
	return standing{"", "clock", "Granted, since ended", "was granted, and has ended", "were granted, and have ended", true}
}

// changedStanding is that of a card that has lost the approval just given.
var changedStanding = standing{
	one: "changed, did not run, and needs a new look", many: "changed, did not run, and need a new look", needsLook: true,
}

// ReportOn words a verdict's outcome.
func ReportOn(decided guard.Decided) Report {
	what := "the card " + decided.Cards[0].Ref
	if len(decided.Cards) > 1 {
		what = count(len(decided.Cards), "card")
	}
	nothing := ". Nothing ran."
	if decided.Cards[0].Access != nil {
		nothing = ". Nothing was given."
	}
	var report Report
	switch decided.Ended {
	case approval.Rejected:
		report.Text = "Rejected " + what + nothing
		if slices.ContainsFunc(decided.Cards, func(card *guard.CardView) bool { return card.IsCovered }) {
			report.Text += " The hour that was allowed has ended."
		}
	case approval.Cancelled:
		report.Text = "Withdrew " + what + nothing
	default:
		report.Text = "Approved " + what + ": " + report.outcomes(decided.Cards) + "."
	}
	if decided.Skipped > 0 {
		report.NeedsLook = true
		report.Text += fmt.Sprintf(" %s had ended or changed meanwhile, and got no decision of yours.", count(decided.Skipped, "other"))
	}
	return report
}

// outcomes counts approved cards by where they stand.
func (r *Report) outcomes(cards []*guard.CardView) string {
	var order []standing
	counts := map[standing]int{}
	for _, card := range cards {
		now := standingOf(card)
		switch {
		case card.State == approval.Open && len(card.Votes) == 0:
			now = changedStanding
		case card.State == approval.Rejected:
			now = standing{one: "was rejected by another", many: "were rejected by another", needsLook: true}
		}
		if counts[now] == 0 {
			order = append(order, now)
		}
		counts[now]++
		r.NeedsLook = r.NeedsLook || now.needsLook
	}
	var parts []string
	for _, now := range order {
		switch {
		case len(cards) == 1:
			parts = append(parts, "it "+now.one)
		case counts[now] == 1:
			parts = append(parts, "1 "+now.one)
		default:
			parts = append(parts, number(counts[now])+" "+now.many)
		}
	}
	return strings.Join(parts, "; ")
}

// AddPause says that the card's client is now paused.
func (r *Report) AddPause(card *guard.CardView) {
	r.Text += fmt.Sprintf(" %s of %s is paused.", models.OneLine(card.Client), card.UserEmail)
}

// AddCovered offers the waiting cards that a new allowance covers.
func (r *Report) AddCovered(covered int) {
	const offer = " The hour is allowed. It covers %s that had parked before it, and decides none by itself."
	r.Text += fmt.Sprintf(offer, count(covered, "waiting card"))
}
