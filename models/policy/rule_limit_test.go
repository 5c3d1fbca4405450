package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// limit adds a rule on writes, whose CountID is id.
func (s *scene) limit(id string, verdict models.Verdict) {
	s.addRule(&models.Rule{
		Expression: `tool.effect != "read"`, Verdict: verdict, RoleID: "r-approver", Approvals: 1,
		Over: models.Over{Calls: 3, Per: time.Minute}, CountID: id,
	})
}

func TestALimitMatchesOnlyWhenItIsFull(t *testing.T) {
	const deny, approve, denied = models.VerdictDeny, models.VerdictApprove, "9 denied_by_rule"
	full := FullLimits{"a": noon.Add(20 * time.Second), "b": noon.Add(40 * time.Second), "past": noon}
	for name, c := range map[string]struct {
		change            func(*scene)
		want              string
		counts            int
		until, retryAfter time.Duration
	}{
		"with room":      {func(s *scene) { s.limit("roomy", deny) }, "allow", 1, 24 * time.Hour, 0},
		"another call":   {func(s *scene) { s.limit("a", deny); s.name = "files_read" }, "allow", 0, 24 * time.Hour, 0},
		"full":           {func(s *scene) { s.limit("a", deny) }, denied, 1, 20 * time.Second, 20 * time.Second},
		"the longest":    {func(s *scene) { s.limit("a", deny); s.limit("b", deny) }, denied, 2, 20 * time.Second, 40 * time.Second},
		"freed just now": {func(s *scene) { s.limit("past", deny) }, denied, 1, 24 * time.Hour, time.Second},
		"no wait helps":  {func(s *scene) { s.limit("a", deny); s.deny("true") }, denied, 1, 20 * time.Second, 0},
		"to a person":    {func(s *scene) { s.limit("a", approve) }, "approve", 1, 20 * time.Second, 0},
		"no new card":    {func(s *scene) { s.limit("a", deny); s.approve("true", 1) }, denied, 1, 20 * time.Second, 20 * time.Second},
		"a card waits":   {func(s *scene) { s.limit("a", deny); s.clearedBy("bo", "cy") }, "approve", 1, 20 * time.Second, 0},
		"a card needs no more": {
			func(s *scene) { s.limit("a", approve); s.clearedBy("bo", "cy") }, "allow", 1, 24 * time.Hour, 0,
		},
	} {
		s := newScene()
		c.change(s)
		facts := s.facts()
		facts.History.Full = full
		d := Decide(facts)
		isTimely := d.Until.Sub(noon) == c.until && d.RetryAfter == c.retryAfter
		if verdictOf(d) != c.want || len(d.Limits) != c.counts || !isTimely {
			t.Errorf("%s: %s, %d limits, until %s, retry after %s", name, verdictOf(d), len(d.Limits), d.Until, d.RetryAfter)
		}
		if strings.Contains(d.Message, "Try again in") != (c.retryAfter > 0) {
			t.Errorf("%s: the agent is told %q", name, d.Message)
		}
	}
}

func TestADecisionByTheClockSaysUntilWhenItHolds(t *testing.T) {
	const denied = "9 denied_by_rule"
	for _, c := range []struct {
		when, want string
		until      time.Duration
	}{
		{`now.getHours("Europe/Berlin") == 13`, denied, time.Minute},
		{`now.getHours() == 13`, "allow", time.Minute},
		{`now.getDayOfWeek() == 2 && now.getMinutes("+05:30") == 30`, denied, time.Minute},
		{`now > timestamp("2030-01-15T12:00:30Z")`, "allow", 11 * time.Second},
		{`now.getHours() == 12 && now.getSeconds() == 10`, denied, 11 * time.Second},
		{`(now + duration("30s")).getMinutes() == 1`, "allow", 11 * time.Second},
		{`tool.effect == "read" && now.getHours() == 12`, "allow", 24 * time.Hour},
		{`tool.effect == "read"`, "allow", 24 * time.Hour},
	} {
		s := newScene()
		s.now = noon.Add(10500 * time.Millisecond)
		s.deny(c.when)
		if d := Decide(s.facts()); verdictOf(d) != c.want || d.Until.Sub(noon) != c.until {
			t.Errorf("%s: %s until %s", c.when, verdictOf(d), d.Until)
		}
	}
}

func TestAZoneIsCheckedWhenTheRuleIsCompiled(t *testing.T) {
	for zone, exists := range map[string]bool{
		"Europe/Berlin": true, "UTC": true, "-03:30": true,
		"Europe/Berln": false, "Local": false, "": false, "+25:00": false, "../etc": false,
	} {
		_, _, err := compileCondition(`now.getHours("` + zone + `") > 8`)
		if (err == nil) != exists || !exists && !strings.Contains(err.Error(), "no such time zone") {
			t.Errorf("%q: %v", zone, err)
		}
	}
}
