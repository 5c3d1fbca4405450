// Package impact says what a change would do before it is saved: who gains and loses
// which tools, and which recent calls would have gone differently. It only asks policy.Decide, twice.
package impact

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Report is the impact of going from one state to another.
type Report struct {
	Shifts []*Shift
	// Warnings are the new ones about rules.
	Warnings []string
	// Readers says how the site's audience, or its tools, would change. It is "" if they would not.
	Readers string
	Replay
}

// Measure compares two states of one workspace. The calls that it lists are those that the reader may see; it counts all.
func Measure(ctx context.Context, q models.Querier, before, after *policy.State, reader models.Actor) (*Report, error) {
	states := &comparison{before: before, after: after, now: time.Now()}
	report := &Report{Warnings: RuleWarnings(before, after), Readers: forReaders(before, after)}
	var group sync.WaitGroup
	var shiftsErr error
	group.Go(func() {
		shiftsErr = jobs.Run(func() { report.Shifts = states.shifts() })
	})
	err := states.replay(ctx, q, reader, &report.Replay)
	group.Wait()
	return report, errors.Join(err, shiftsErr)
}

// RuleWarnings returns the warnings about rules that a change brings, and all those of a rule that it edits.
func RuleWarnings(before, after *policy.State) (warnings []string) {
	now, known := time.Now(), map[string]bool{}
	for _, rule := range before.Rules {
		for _, warning := range before.Warnings(rule, now) {
			known[rule.Fields().Stamp()+warning] = true
		}
	}
	for _, rule := range after.Rules {
		for _, warning := range after.Warnings(rule, now) {
			if !known[rule.Fields().Stamp()+warning] {
				warnings = append(warnings, fmt.Sprintf("The rule %q: %s", rule.Name, warning))
			}
		}
	}
	return warnings
}

func forReaders(before, after *policy.State) string {
	describe := func(state *policy.State) string {
		site, tools := state.Workspace.Site, 0
		for _, tool := range state.Tools {
			if tool.VisibleOn(models.SurfaceReader) {
				tools++
			}
		}
		switch offer := " can then read the published pages, and call " + models.Plural(tools, "reader tool") + "."; {
		case state.Workspace.PagesOn && site.Public:
			return "Anyone who reaches this server" + offer
		case state.Workspace.PagesOn && site.Domains != "":
			return "Addresses at " + strings.ReplaceAll(site.Domains, " ", ", ") + offer
		}
		return "The site is then closed."
	}
	if describe(before) == describe(after) {
		return ""
	}
	return describe(after)
}

type comparison struct {
	before, after *policy.State
	now           time.Time
}

// facts sets pauses aside: a change is judged by what it does once agents are resumed.
func (c *comparison) facts(state *policy.State, caller policy.Caller) policy.Facts {
	facts := policy.NewFacts(state, caller, c.now)
	facts.Untraced, facts.Unpaused = true, true
	return facts
}

// Headline is the report in one sentence.
func (r *Report) Headline() string {
	reach := slices.DeleteFunc([]string{
		r.tally("lose", func(s *Shift) []Access { return s.Losses }),
		r.tally("gain", func(s *Shift) []Access { return s.Gains }),
	}, func(part string) bool { return part == "" })
	if len(reach) == 0 && r.Readers != "" {
		reach = []string{"No member gains or loses a tool"}
	} else if len(reach) == 0 {
		reach = []string{"Nobody gains or loses a tool"}
	}
	return strings.Join(reach, " and ") + "; " + r.summary() + strings.TrimSpace(". "+r.Readers)
}

func (r *Report) tally(verb string, side func(*Shift) []Access) string {
	members, tools := 0, map[string]bool{}
	for _, shift := range r.Shifts {
		for _, access := range side(shift) {
			tools[access.Tool] = true
		}
		if len(side(shift)) > 0 {
			members += len(shift.Members)
		}
	}
	switch members {
	case 0:
		return ""
	case 1:
		verb += "s"
	}
	return models.Plural(members, "member") + " " + verb + " " + models.Plural(len(tools), "tool")
}

// String is the report as the command line prints it.
func (r *Report) String() string {
	lines := []string{"Impact: " + r.Headline()}
	for _, shift := range r.Shifts {
		lines = append(lines, "  "+strings.Join(shift.Members, ", "))
		for _, access := range shift.Losses {
			lines = append(lines, "    loses "+access.String())
		}
		for _, access := range shift.Gains {
			lines = append(lines, "    gains "+access.String())
		}
	}
	for _, call := range r.Calls {
		lines = append(lines, fmt.Sprintf("  %s %s %s %s: %s → %s", call.Ref, call.At.UTC().Format(time.RFC3339), call.User, call.Tool, call.Before, call.After))
	}
	if unlisted := r.Different() + r.Unknown - len(r.Calls); unlisted > 0 {
		lines = append(lines, "  and "+models.Plural(unlisted, "earlier call"))
	}
	return strings.Join(lines, "\n")
}
