package impact

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Report is the impact of a change.
type Report struct {
	Events []*models.AdminEvent
	// Warnings are what is likely to be a mistake.
	Warnings []string
	Shifts   []*Shift
	// Erased is what cannot be brought back, Handling how calls are treated, and Touched whatever else differs.
	Erased, Handling, Touched []Fact
	// Readers says how the site's audience, or its tools, would change. It is "" if they would not.
	Readers string
	Replay

	tallies     []string // of the shifts, for the headline
	unlisted    int      // connections whose tools are not counted
	erasesLater bool
	at          time.Time
}

// Fact is one thing that a change does.
type Fact struct {
	Text string
	// Names are those of the things that it counts which the reader may know.
	Names []string
	// kind is set if calls or the clock alter the text. A digest covers the kind in its place.
	kind string
}

// Section is facts under their heading.
type Section struct {
	Title string
	Facts []Fact
}

// Consequences returns the facts besides the erasures, leaving out an empty section.
func (r *Report) Consequences() []Section {
	sections := []Section{{"How calls change", r.Handling}, {"What else is touched", r.Touched}}
	return slices.DeleteFunc(sections, func(section Section) bool { return len(section.Facts) == 0 })
}

// measured are the events of which every effect on members shows in a report. Any other is never called harmless.
var measured = []string{
	"role.create", "role.update", "role.delete", "member.add", "member.roles", "member.remove", "delegation.set",
	"connection.create", "connection.update", "connection.delete", "connection.access", "tool.accept", "tool.settings",
	"rule.create", "rule.update", "rule.delete", "workspace.plan", "workspace.settings", "workspace.retention",
}

// AffectsNobody reports whether every member is left with the same pages, tool lists and calls.
func (r *Report) AffectsNobody() bool {
	found := len(r.Shifts) + len(r.Erased) + len(r.Handling) + len(r.Touched) + r.Different() + r.Unknown
	isUnmeasured := func(event *models.AdminEvent) bool { return !slices.Contains(measured, event.Action) }
	return found == 0 && r.Readers == "" && !slices.ContainsFunc(r.Events, isUnmeasured)
}

// Headline is the report in a sentence or two.
func (r *Report) Headline() string {
	if r.AffectsNobody() {
		return "Nobody is affected."
	}
	var clauses []string
	if len(r.Erased) > 0 {
		clauses = append(clauses, "data is erased for good")
	} else if r.erasesLater {
		clauses = append(clauses, "nothing is old enough to be erased yet, but it will be")
	}
	clauses = append(clauses, r.tallies...)
	if len(r.Shifts) == 0 && len(r.Handling) > 0 {
		clauses = append(clauses, "calls are handled differently")
	}
	if len(clauses) == 0 {
		clauses = []string{"no member gains or loses access now"}
	}
	if r.Different()+r.Unknown > 0 || r.unlisted == 0 && len(r.Shifts)+len(r.Handling) > 0 {
		clauses = append(clauses, r.summary())
	}
	if r.unlisted > 0 {
		clauses = append(clauses, "the tools of "+models.Plural(r.unlisted, "connection")+" are known only once it is saved")
	}
	return strings.TrimSpace(models.Sentence(strings.Join(clauses, "; ")) + " " + r.Readers)
}

// countLifetime is how long the count of what a purge takes stands. A purge may come that much later in any case.
const countLifetime = time.Hour

// Digest stands for what the report says. New calls and the clock alter counts, but the digest only by a new kind of fact.
func (r *Report) Digest() string { return r.fingerprint() + "." + strconv.FormatInt(r.at.Unix(), 10) }

func (r *Report) matches(digest string) bool {
	fingerprint, at, _ := strings.Cut(digest, ".")
	seconds, _ := strconv.ParseInt(at, 10, 64) // anything else is long ago
	growsByTheClock := slices.ContainsFunc(r.Erased, func(fact Fact) bool { return fact.kind != "" })
	if growsByTheClock && r.at.Sub(time.Unix(seconds, 0)) > countLifetime {
		return false
	}
	return fingerprint == r.fingerprint()
}

func (r *Report) fingerprint() string {
	var lines []string
	for _, event := range r.Events {
		lines = append(lines, exactly(event))
	}
	for _, fact := range slices.Concat(r.Erased, r.Handling, r.Touched) {
		lines = append(lines, cmp.Or(fact.kind, fact.String()))
	}
	lines = slices.Concat(slices.Compact(lines), r.Warnings, r.shiftLines(), []string{r.Readers})
	return models.Digest(strings.Join(lines, "\n"))
}

// String is the fact on one line.
func (f Fact) String() string {
	if len(f.Names) == 0 {
		return f.Text
	}
	return f.Text + " (" + strings.Join(f.Names, ", ") + ")"
}

// String is the report as the command line prints it, without the events.
func (r *Report) String() string {
	lines := append([]string{"Impact: " + r.Headline()}, r.shiftLines()...)
	for _, section := range append([]Section{{"What is erased", r.Erased}}, r.Consequences()...) {
		for i, fact := range section.Facts {
			if i == 0 {
				lines = append(lines, section.Title+":")
			}
			lines = append(lines, "  "+fact.String())
		}
	}
	return strings.Join(append(lines, r.callLines()...), "\n")
}

func (r *Report) shiftLines() (lines []string) {
	for _, shift := range r.Shifts {
		who := cmp.Or(strings.Join(shift.Members, ", "), models.Plural(shift.Size, "member"))
		lines = append(lines, strings.TrimRight("  "+who+" "+shift.When, " "))
		for _, line := range shift.Losses.lines() {
			lines = append(lines, "    loses "+line)
		}
		for _, line := range shift.Gains.lines() {
			lines = append(lines, "    gains "+line)
		}
	}
	return lines
}

func (r *Report) callLines() (lines []string) {
	for _, call := range r.Calls {
		at := call.At.UTC().Format(time.RFC3339)
		line := fmt.Sprintf("  %s %s %s %s: %s → %s", call.Ref, at, call.User, call.Tool, call.Before, call.After)
		lines = append(lines, line)
	}
	if unlisted := r.Different() + r.Unknown - len(r.Calls); unlisted > 0 {
		lines = append(lines, "  and "+models.Plural(unlisted, "earlier call"))
	}
	if lines == nil {
		return nil
	}
	return append([]string{"The last 7 days:"}, lines...)
}
