package impact

import (
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

func TestADigestOutlastsCallsAndTheClockButNoOtherImpact(t *testing.T) {
	noon := time.Date(2030, 1, 15, 12, 0, 0, 0, time.UTC)
	rows := func(text string) []Fact { return []Fact{{Text: text, kind: "rows"}} }
	loses := func(email string) []*Shift {
		return []*Shift{{Size: 1, Members: []string{email}, Losses: Rights{Roles: []string{"editor"}}}}
	}
	for name, c := range map[string]struct {
		shown, now Report
		later      time.Duration
		matches    bool
	}{
		"the same, a day later": {Report{Shifts: loses("ana")}, Report{Shifts: loses("ana")}, 24 * time.Hour, true},
		"another member":        {Report{Shifts: loses("ana")}, Report{Shifts: loses("bo")}, 0, false},
		"new calls":             {Report{}, Report{Replay: Replay{Refused: 3}}, 0, true},
		"a count that grew":     {Report{Erased: rows("3")}, Report{Erased: rows("4")}, time.Minute, true},
		"an old count":          {Report{Erased: rows("3")}, Report{Erased: rows("3")}, 2 * time.Hour, false},
		"a first erasure":       {Report{}, Report{Erased: rows("1")}, 0, false},
		"a new warning":         {Report{}, Report{Warnings: []string{"Mind."}}, 0, false},
		"another name":          {Report{Touched: []Fact{{Names: []string{"a"}}}}, Report{Touched: []Fact{{Names: []string{"b"}}}}, 0, false},
	} {
		c.shown.at, c.now.at = noon, noon.Add(c.later)
		if got := c.now.matches(c.shown.Digest()); got != c.matches {
			t.Errorf("%s: matches is %v", name, got)
		}
	}
}

func TestAnEventThatIsNotMeasuredIsNeverCalledHarmless(t *testing.T) {
	for action, want := range map[string]string{
		"role.delete":        "Nobody is affected.",
		"assistant.settings": "No member gains or loses access now.",
	} {
		report := Report{Events: []*models.AdminEvent{{Action: action}}}
		if got := report.Headline(); got != want {
			t.Errorf("%s: got %q, want %q", action, got, want)
		}
	}
}
