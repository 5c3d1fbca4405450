package approval

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
)

const (
	// maxName keeps one long name from pushing the rest out of a line.
	maxName = 70
	// maxKinds is how many kinds of call a digest spells out.
	maxKinds = 8
)

// wording writes one message. It uses nothing of a card that an argument, an error or a person's reason went into.
type wording struct {
	notify.Topic
	state *policy.State
	now   time.Time
}

// isOutdated reports whether it would be untrue to tell the reader that the card waits for them.
func (w wording) isOutdated(c *Card) bool {
	switch {
	case w.Event == notify.EventCardEnded:
		return false
	case !c.IsOpenAt(w.now):
		return true
	case w.Event == notify.EventCardUnchecked:
		return !c.Unchecked
	case w.Address != "":
		return !slices.Contains(c.stillAsked(w.state, w.now), w.Address)
	}
	return w.state.IsMet(c.Clearance(), c.UserID, w.now)
}

// message tells of one card or more, which are in the order of their expiry.
func (w wording) message(cards []*Card) notify.Message {
	switch hasEnded := w.Event == notify.EventCardEnded; {
	case hasEnded && len(cards) == 1:
		return w.ended(cards[0])
	case hasEnded:
		return w.endedDigest(cards)
	case w.Event == notify.EventCardUnchecked:
		return w.unchecked(cards)
	case len(cards) == 1:
		return w.waiting(cards[0])
	}
	return w.waitingDigest(cards)
}

func (w wording) waiting(c *Card) notify.Message {
	details := append(c.origin(), w.stillNeeded(c), "Expires in "+w.expiry(c))
	if c.Reopened {
		details = append(details, WhyReopened)
	}
	return notify.Message{Subject: c.waitingSubject(w.Event), Path: c.Path(), Details: details}
}

// clientLine has the bot's mark before the name, where no client can put it.
func (c *Card) clientLine() string {
	if models.IsBotGrant(c.GrantID) {
		return "Bot: " + short(c.Client)
	}
	return "Client: " + short(c.Client)
}

// WhyReopened tells people and agents why a card needs its approvals again.
const WhyReopened = "What it would change is no longer the same, so earlier approvals were dropped"

func (w wording) unchecked(cards []*Card) notify.Message {
	const retried = "The read that shows what is there now has failed. It is being tried again, and the approvals are kept"
	if c := cards[0]; len(cards) == 1 {
		details := []string{retried, c.clientLine(), c.rules(), "Expires in " + w.expiry(c)}
		return notify.Message{Subject: c.uncheckedSubject(), Path: c.Path(), Details: details}
	}
	lines := kinds(cards, func(c *Card) string { return c.call() + ". " + c.rules() })
	return notify.Message{
		Subject: calls(cards) + " are approved, but could not be checked and have not run", Path: "/approvals?show=" + string(Waiting),
		Details: append([]string{retried, "The first expires in " + w.expiry(cards[0])}, lines...),
	}
}

func (c *Card) uncheckedSubject() string {
	return c.endedSubject("is approved, but could not be checked and has not run")
}

func (w wording) waitingDigest(cards []*Card) notify.Message {
	subject := calls(cards) + " need approval"
	if w.Event == notify.EventCardReminder {
		subject = "Reminder: " + calls(cards) + " still need approval"
	}
	lines := kinds(cards, func(c *Card) string {
		line := c.call() + ". " + c.rules() + ". " + w.stillNeeded(c)
		if c.Reopened {
			line += ". " + WhyReopened
		}
		return line
	})
	return notify.Message{
		Subject: subject, Path: "/approvals",
		Details: append([]string{"The first expires in " + w.expiry(cards[0])}, lines...),
	}
}

func (w wording) ended(c *Card) notify.Message {
	details := c.origin()
	if len(c.Votes) > 0 {
		details = append(details, "Approvals: "+models.Clip(models.JoinWords(c.approvedBy()), 4*maxName))
	}
	if cause := c.cause(); cause != "" {
		details = append(details, cause)
	}
	return notify.Message{Subject: c.endedSubject(w.outcome(c)), Details: details, Path: c.Path()}
}

func (w wording) endedDigest(cards []*Card) notify.Message {
	var totals []string
	for _, t := range tally(cards, func(c *Card) string { return c.outcome().kind }) {
		totals = append(totals, fmt.Sprintf("%d %s", t.count, t.text))
	}
	tray := Decided
	if w.Address != "" {
		tray = Mine
	}
	return notify.Message{
		Subject: calls(cards) + " have ended: " + strings.Join(totals, ", "), Path: "/approvals?show=" + string(tray),
		Details: kinds(cards, func(c *Card) string {
			line := c.call() + ": " + strings.TrimPrefix(w.outcome(c), "was ") + ". " + c.rules()
			if cause := c.cause(); cause != "" {
				line += ". " + cause
			}
			return line
		}),
	}
}

// cause is why Behalf cancelled the card, in a gate's words, which quote no argument. A person's reason is never one.
func (c *Card) cause() string {
	if c.State != Cancelled || c.EndedBy != "" {
		return ""
	}
	return models.Clip(c.Reason, 3*maxName)
}

func (w wording) stillNeeded(c *Card) string {
	progress := w.state.Progress(c.Clearance(), c.UserID, w.now)
	line := "Still needed: " + progress.Who() + policy.How(c.Needs)
	if progress.Have > 0 {
		line += " (" + approvals(progress) + " so far)"
	}
	return line
}

// expiry also gives the time, since a message may be read much later.
func (w wording) expiry(c *Card) string {
	return timeLeft(c.ExpiresAt.Sub(w.now)) + ", on " + c.ExpiresAt.UTC().Format("2 Jan at 15:04 UTC")
}

// outcome adds to a card's own how far an expired one had come.
func (w wording) outcome(c *Card) string {
	words := c.outcome().words
	if c.State == Expired && c.Unchecked {
		return "was approved, but expired because it could not be checked"
	}
	if c.State == Expired {
		words += " with " + approvals(w.state.Progress(c.Clearance(), c.UserID, c.EndedAt))
	}
	return words
}

// outcome is how a card ended: for a digest's totals, and for a sentence.
type outcome struct{ kind, words string }

func (c *Card) outcome() outcome {
	switch {
	case c.State == Done && c.Access != nil:
		return c.Access.outcome(c.UserEmail)
	case c.State == Done:
		return runOutcome(c.RunStatus)
	case c.State == Expired:
		return outcome{"expired", "expired"}
	case c.State == Cancelled && c.EndedBy == c.UserEmail:
		return outcome{"withdrawn", "was withdrawn"}
	case c.EndedBy != "":
		return outcome{string(c.State), "was " + string(c.State) + " by " + short(c.EndedBy)}
	}
	return outcome{string(c.State), "was " + string(c.State)}
}

func (r *AccessRequest) outcome(requester string) outcome {
	switch {
	case r.MovedTo != "":
		return outcome{"ended early", "was granted, and ended when its connection moved to " + string(r.MovedTo)}
	case r.TakenBy == "":
		return outcome{"granted", "was granted until " + r.Until.UTC().Format("2 Jan at 15:04 UTC")}
	case r.TakenBy == requester:
		return outcome{"handed back", "was granted, and then handed back"}
	}
	return outcome{"revoked", "was granted, and then revoked by " + short(r.TakenBy)}
}

func runOutcome(status models.Status) outcome {
	switch status {
	case models.StatusApproved:
		return outcome{"ran", "was approved and ran"}
	case models.StatusErrored:
		return outcome{"failed", "was approved, but failed"}
	case models.StatusCancelled:
		return outcome{"cancelled", "was approved, but its run was cancelled"}
	default:
		return outcome{"with an unknown outcome", "was approved, but its outcome is unknown"}
	}
}

func (c *Card) waitingSubject(event string) string {
	wish := short(c.UserEmail) + " wants to run " + short(c.ToolName) + c.place()
	if c.Access != nil {
		wish = short(c.UserEmail) + " asks for " + short(c.ToolName) + c.place()
	}
	if event == notify.EventCardReminder {
		return "Reminder: " + wish + ", which still needs approval"
	}
	return wish + ", which needs approval"
}

func (c *Card) endedSubject(outcome string) string {
	if c.Access != nil {
		return "The request of " + short(c.UserEmail) + " for " + short(c.ToolName) + c.place() + " " + outcome
	}
	return "The call of " + c.call() + " " + outcome
}

// origin is the lines that say where a card comes from.
func (c *Card) origin() []string {
	if c.Access != nil {
		return []string{c.rules()}
	}
	return []string{c.clientLine(), c.rules()}
}

func (c *Card) call() string { return short(c.ToolName) + c.place() + " for " + short(c.UserEmail) }

// place is empty for a built-in tool, which has no environment.
func (c *Card) place() string {
	if c.Environment == "" {
		return ""
	}
	return " in " + string(c.Environment)
}

// rules is what parked a call, or how long a request is for.
func (c *Card) rules() string {
	if c.Access != nil {
		return "Requested for " + models.LengthInWords(c.Access.Length)
	}
	const named = 3
	var names []string
	for _, need := range c.Needs {
		if need.Rule != "" {
			names = append(names, short(need.Rule))
		}
	}
	if len(names) == 1 {
		return "Rule: " + names[0]
	}
	if len(names) > named {
		names = append(names[:named], fmt.Sprintf("%d more", len(names)-named))
	}
	return "Rules: " + models.JoinWords(names)
}

// calls counts the cards, and names their environment if they share one.
func calls(cards []*Card) string {
	count := models.Plural(len(cards), nounOf(cards))
	if places := tally(cards, (*Card).place); len(places) == 1 {
		return count + places[0].text
	}
	return count
}

func nounOf(cards []*Card) string {
	if slices.ContainsFunc(cards, func(c *Card) bool { return c.Access != nil }) {
		return "card"
	}
	return "call"
}

// kinds has a line for each set of cards that read alike. Its counts add up to the number of cards.
func kinds(cards []*Card, describe func(*Card) string) (lines []string) {
	left := len(cards)
	for _, t := range tally(cards, describe) {
		if len(lines) == maxKinds {
			return append(lines, "And "+models.Plural(left, "other "+nounOf(cards)))
		}
		lines = append(lines, fmt.Sprintf("%d × %s", t.count, t.text))
		left -= t.count
	}
	return lines
}

type total struct {
	text  string
	count int
}

// tally counts the cards by what describe says of them, in the order of first appearance.
func tally(cards []*Card, describe func(*Card) string) (totals []total) {
	index := map[string]int{}
	for _, card := range cards {
		text := describe(card)
		if _, seen := index[text]; !seen {
			index[text] = len(totals)
			totals = append(totals, total{text: text})
		}
		totals[index[text]].count++
	}
	return totals
}

func approvals(progress policy.Progress) string {
	return fmt.Sprintf("%d of %s", progress.Have, models.Plural(progress.Want(), "approval"))
}

// timeLeft rounds down, so that it never promises more than there is.
func timeLeft(left time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case left >= 3*day:
		return models.Plural(int(left/day), "day")
	case left >= 3*time.Hour:
		return models.Plural(int(left/time.Hour), "hour")
	case left >= 2*time.Minute:
		return models.Plural(int(left/time.Minute), "minute")
	case left >= time.Second:
		return models.Plural(int(left/time.Second), "second")
	}
	return "under a second"
}

func short(name string) string { return models.Clip(name, maxName) }
