package doctor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// longEnough is how long a URL may stay silent before that is a fault. A process may be downloading itself.
const longEnough = 10 * time.Second

type connectionFacts struct {
	*policy.Connection
	Probe  models.Probe
	Waited time.Duration
	// Health is the server's last word, or nil.
	Health *models.Health
	// IsFromShell is true if a process was started with another PATH and user than the server's may be.
	IsFromShell     bool
	IsServerRunning bool
	// OfServer is what the running server's own processes have met, also in calls and under its service's restrictions.
	OfServer models.Hindrances
	// Users counts the members who may use it.
	Users int
	Now   time.Time
}

func (f connectionFacts) path() string { return "/connections/" + f.Name }

func (f connectionFacts) findings() []Finding {
	if f.Disabled {
		return []Finding{found(OK, "%s is disabled, and was not contacted.", f.Name)}
	}
	contact := f.contact()
	findings := []Finding{contact}
	if denied := cmp.Or(f.Probe.Denied, f.OfServer.Denied); denied != nil {
		findings = append(findings, f.denial(*denied))
	}
	warnings := slices.Concat(f.Probe.Warnings, models.Without(f.OfServer.Warnings, f.Probe.Warnings))
	for _, warning := range warnings {
		if !strings.Contains(contact.Text, warning) {
			findings = append(findings, found(Warning, "Calls to %s may fail over a path.", f.Name).fix("%s", warning))
		}
	}
	if contact.Level == OK && f.DiscoveredAt.IsZero() {
		findings = append(findings,
			found(Warning, "Behalf has not stored the tools of %s yet, so agents get none.", f.Name).
				fix("Press Test on its page.").page(f.path()))
	}
	if waiting := f.InState(models.ToolNew, models.ToolChanged); len(waiting) > 0 {
		findings = append(findings,
			found(Warning, "%s has %s that agents get only after a review.", f.Name, policy.Summary(waiting)).
				fix("Accept them on its page.").page(f.path()))
	}
	if unusable := f.InState(models.ToolUnusable); len(unusable) > 0 {
		findings = append(findings,
			found(Warning, "%s has %s that cannot be served.", f.Name, policy.Summary(unusable)).
				fix("Its page says what to change in the server.").page(f.path()))
	}
	if f.Users == 0 {
		findings = append(findings, found(Warning, "Nobody has access to %s, not even an admin.", f.Name).
			fix("Give access on its page, or with a line like this in the apply file:").
			line(`access: {"role:editor": edit}`).page(f.path()))
	}
	return findings
}

func (f connectionFacts) contact() Finding {
	const test = "Press Test on its page, which has the server try."
	switch f.Probe.Outcome {
	case models.ProbeAnswered:
		if f.IsFromShell && f.failedForServer() {
			return f.onlyForShell()
		}
		return found(OK, "%s answers, and lists %s.", f.Name, models.Plural(f.Probe.Tools, "tool"))
	case models.ProbeReached:
		return found(OK, "%s can be reached, and its document gives %s. No operation was tried.",
			f.Name, models.Plural(f.Probe.Tools, "tool"))
	case models.ProbeNoAccount:
		return found(CannotTell, "%s takes each member's own account, and there is none yet to try it with.", f.Name).
			fix("Have %s connect theirs.", cmp.Or(f.Identity.ListAs, "a member")).page(f.AccountPath())
	case models.ProbeAccountRefused:
		return found(Warning, "%s refuses the account of the member as whom it is listed: %s", f.Name, f.problem()).
			fix("Have that member connect it again.").page(f.AccountPath())
	case models.ProbeTokenStale:
		return found(CannotTell, "The token for %s needs renewing, which doctor does not do.", f.Name).fix(test).
			page(f.path())
	case models.ProbeUnanswered:
		finding := found(CannotTell, "%s did not answer within %s.", f.Name, models.LengthInWords(f.Waited))
		if f.failedForServer() {
			finding.Text += " " + models.Sentence(f.lastWord())
		}
		if f.failedForServer() || !f.isLocal() && f.Waited >= longEnough {
			finding.Level = Fault
		}
		return finding.fix("Check that it is up. Test on its page waits longer.").page(f.path())
	}
	if f.mayDifferForServer() && f.Health != nil && f.Health.Healthy && !f.serverSeesCause() {
		const text = "%s worked when it was last used, %s, but doctor could not start a copy of its own: %s"
		return found(CannotTell, text, f.Name, ago(f.Health.CheckedAt, f.Now), f.problem()).fix(test).page(f.path())
	}
	return found(Fault, "%s does not work: %s", f.Name, f.problem()).
		fix("Mend that, or correct the connection. Then press Test on its page.").page(f.path())
}

// onlyForShell is a fault only where the server is likely to fail again. Its last word on a URL may just be old.
func (f connectionFacts) onlyForShell() Finding {
	finding := found(Warning, "%s answers this shell, but %s", f.Name, f.lastWord()).page(f.path())
	if !f.isLocal() {
		return finding.fix("Press Test on its page. If that fails, check the server's proxy variables.")
	}
	if f.IsServerRunning {
		finding.Level = Fault
	}
	return finding.fix("Press Test on its page. If that fails, give its command a full path that the server may run.")
}

func (f connectionFacts) isLocal() bool { return len(f.Command) > 0 }

// mayDifferForServer is also true of a shared process, which may be one that can run only once.
func (f connectionFacts) mayDifferForServer() bool {
	return f.isLocal() && f.IsServerRunning && (f.IsFromShell || f.Sharing == models.SharingShared)
}

// serverSeesCause is true if the running server finds the same fault with a path that stopped the doctor's own process.
func (f connectionFacts) serverSeesCause() bool {
	isCause := func(warning string) bool { return strings.Contains(f.Probe.Problem, warning) }
	return slices.ContainsFunc(f.OfServer.Warnings, isCause)
}

func (f connectionFacts) failedForServer() bool { return f.Health != nil && !f.Health.Healthy }

func (f connectionFacts) lastWord() string {
	return "it failed when Behalf last tried, " + ago(f.Health.CheckedAt, f.Now) + ": " + withStop(f.Health.LastError)
}

// problem leaves out the advice on a denied path, which has a finding of its own.
func (f connectionFacts) problem() string {
	problem, _, _ := strings.Cut(f.Probe.Problem, "\nIts sandbox denied ")
	lines := strings.FieldsFunc(problem, func(r rune) bool { return r == '\n' })
	for i, line := range lines {
		lines[i] = withStop(line)
	}
	return strings.Join(lines, " ")
}

func (f connectionFacts) denial(denied models.DeniedPath) Finding {
	finding := found(Warning, "The sandbox of %s denied it %s.", f.Name, denied.Path)
	if denied.Allow == "" {
		return finding.fix(models.NeverAllowed)
	}
	const allow = "If it should have that, give the connection this line in the apply file."
	return finding.fix("%s", strings.TrimSpace(allow+" "+denied.Caution)).line(denied.Allow)
}

func countUsers(state *policy.State, c *policy.Connection, now time.Time) int {
	lacksAccess := func(member *policy.Member) bool {
		_, held := state.HeldUntil(member, models.Holding{ConnectionID: c.ID, Level: models.LevelView})
		return !held || member.Suspended || state.ActiveBan(member.User.ID, now) != nil
	}
	return len(slices.DeleteFunc(slices.Clone(state.Roster), lacksAccess))
}
