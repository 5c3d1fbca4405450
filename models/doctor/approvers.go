package doctor

import (
	"fmt"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// supply is who could meet a need, whoever asks.
type supply struct {
	able, withoutPasskey int
}

// supplyOf leaves out of a card's approvers those who could not give their approval now.
func supplyOf(state *policy.State, need models.Need, now time.Time) (s supply) {
	for _, member := range state.Approvers(need, "", now) {
		if need.Passkey && state.Signers.LacksKey(member.User.ID) {
			s.withoutPasskey++
		} else {
			s.able++
		}
	}
	return s
}

// shortage words what a need has, and how to get the number that is wanted.
func (s supply) shortage(need models.Need, wanted int) (has, fix string) {
	has = fmt.Sprintf("needs %s, and %d could approve", policy.WhoAndHow(need), s.able)
	more := models.Plural(wanted-s.able, "more member")
	switch {
	case s.able+s.withoutPasskey >= wanted:
		return has, "Have " + more + " who may approve add a passkey under Your account."
	case need.RoleID == "":
		return has, "Give " + more + " own on the connection."
	case need.Holds.Level != models.LevelNone:
		return has, fmt.Sprintf("Give %s the %s role and %s on the connection.", more, need.Role, need.Holds.Level)
	}
	return has, fmt.Sprintf("Give the %s role to %s.", need.Role, more)
}

func approverFindings(state *policy.State, now time.Time) (findings []Finding) {
	for _, rule := range state.Rules {
		if rule.Verdict == models.VerdictApprove {
			findings = append(findings, ruleFinding(state, rule, now))
		}
	}
	findings = append(findings, requestFindings(state, now)...)
	if findings == nil {
		return []Finding{found(OK, "No rule and no connection asks for approvers.")}
	}
	return findings
}

func ruleFinding(state *policy.State, rule *policy.Rule, now time.Time) Finding {
	need, name := rule.Need(), "The rule “"+rule.Name+"”"
	if need.IsOfRequester() {
		return requesterFinding(state, need, name, now)
	}
	s := supplyOf(state, need, now)
	has, fix := s.shortage(need, need.Count+1)
	switch {
	case s.able < need.Count:
		_, fix = s.shortage(need, need.Count)
		return found(Fault, "%s %s. Its cards can only expire.", name, has).fix("%s", fix).page("/members")
	case s.able == need.Count:
		return found(Warning, "%s %s. A requester never counts, so an approver's own call could not be approved.", name,
			has).
			fix("%s", fix).page("/members")
	}
	return found(OK, "%s %s.", name, has)
}

func requesterFinding(state *policy.State, need models.Need, name string, now time.Time) Finding {
	var lacking int
	for _, member := range state.Roster {
		id := member.User.ID
		isActive := state.Qualifies(id, need, id, now) && !member.HasLapsed()
		if isActive && need.Passkey && state.Signers.LacksKey(id) {
			lacking++
		}
	}
	if lacking > 0 {
		const text = "%s is approved by the requester with a passkey, which %s cannot do yet."
		return found(Warning, text, name, models.Plural(lacking, "member")).
			fix("Have them add a passkey under Your account.")
	}
	return found(OK, "%s is approved by the requester.", name)
}

// requestFindings is lenient with the default terms, which nobody chose.
func requestFindings(state *policy.State, now time.Time) (findings []Finding) {
	var unowned, decidable []string
	for _, c := range state.Connections {
		if c.Requests.Off || c.Disabled {
			continue
		}
		level, need := shortLevel(state, c, now)
		if level == models.LevelNone {
			decidable = append(decidable, c.Name)
			continue
		}
		if need.RoleID == "" && !need.Passkey {
			unowned = append(unowned, c.Name)
			continue
		}
		has, fix := supplyOf(state, need, now).shortage(need, need.Count)
		finding := found(Fault, "A request for %s on %s %s. It can only expire.", level, c.Name, has)
		if level != models.LevelView {
			finding.Level = Warning
		}
		findings = append(findings, finding.fix("%s", fix).page("/connections/"+c.Name))
	}
	// Someone who works alone has nobody to ask.
	if unowned != nil && len(state.Roster) > 1 {
		const text = "Requests for access to %s can only expire, since no owner could decide them."
		findings = append(findings, found(Warning, text, models.JoinWords(unowned)).
			fix("On its page, make a member its owner: set their access to own. Or turn requests off, in the apply file with:").
			line("requests: off").page("/connections"))
	}
	if decidable != nil {
		findings = append(findings,
			found(OK, "Requests for access to %s have enough approvers.", models.JoinWords(decidable)))
	}
	return findings
}

// shortLevel is the lower of view and edit for which too few could approve a request, or none.
func shortLevel(state *policy.State, c *policy.Connection, now time.Time) (models.Level, models.Need) {
	for _, level := range []models.Level{models.LevelView, models.LevelEdit} {
		if need := c.RequestNeed(level, state.Roles); supplyOf(state, need, now).able < need.Count {
			return level, need
		}
	}
	return models.LevelNone, models.Need{}
}
