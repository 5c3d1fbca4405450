package guard

import (
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/policy"
)

var noon = time.Date(2030, 1, 15, 12, 0, 0, 0, time.UTC)

// A detail of a situation. Each case starts from an allowed write that an agent sent at noon.
type detail func(*situation)

func decided(outcome policy.Outcome) detail {
	return func(s *situation) { s.decision.Outcome = outcome }
}

func because(why purpose) detail { return func(s *situation) { s.purpose = why } }

func usedBy(ref string) detail { return func(s *situation) { s.permit.RunRef = ref } }

func reads(s *situation)      { s.decision.Tool.Effect = models.EffectRead }
func dryRuns(s *situation)    { s.decision.Tool.Confirm = policy.ConfirmRoute }
func hasCard(s *situation)    { s.card = new(approval.Card) }
func changed(s *situation)    { s.stamp = "another" }
func voided(s *situation)     { s.permit.Stamp = "" }
func issuedLate(s *situation) { s.permit.ExpiresAt = s.permit.ExpiresAt.Add(1) }

func previewed(s *situation) {
	s.permit = &approval.Permit{ID: 7, Stamp: "shown", ExpiresAt: noon.Add(approval.PreviewLifetime)}
	s.stamp = "shown"
}

func retries(s *situation) {
	s.isRetry, s.round = true, &round{Ref: "first", ExpiresAt: noon, PermitID: idOf(s.permit)}
}

func completes(s *situation) { s.method = models.MethodComplete }

func forged(s *situation)  { s.round = nil }
func tooLate(s *situation) { s.started = noon.Add(1) }

var planCases = map[step]map[string][]detail{
	stepRefuse: {
		"a refusal":                  {decided(policy.Refuse)},
		"a refusal with a card":      {decided(policy.Refuse), hasCard},
		"a refusal of what has run":  {decided(policy.Refuse), previewed, usedBy("first")},
		"a refusal of a retry":       {decided(policy.Refuse), retries},
		"a refusal of a dry run":     {decided(policy.Refuse), because(forCardDryRun)},
		"a card without its votes":   {decided(policy.Approve), because(forCard)},
		"a card's read that writes":  {because(forCardRead)},
		"a card's read that is held": {decided(policy.Approve), because(forCardRead), reads},
		"a completion that is held":  {decided(policy.Approve), completes},
		"a completion like a card":   {hasCard, completes},
		"a forged retry":             {retries, forged},
		"a late retry":               {retries, tooLate},
		"a retry under a new rule":   {decided(policy.Approve), retries},
		"a retry beside a card":      {retries, hasCard},
		"a retry of another preview": {retries, previewed},
	},
	stepPreview: {
		"a first call":          {decided(policy.Confirm)},
		"a preview has changed": {previewed, changed},
		"a void permit":         {previewed, dryRuns, voided},
		"a twin's permit":       {previewed, issuedLate},
		"a card's dry run":      {decided(policy.Approve), because(forCardDryRun)},
	},
	stepPark: {"a rule": {decided(policy.Approve)}},
	stepJoin: {
		"a repeat":           {decided(policy.Approve), hasCard},
		"its rule has gone":  {hasCard},
		"before any preview": {decided(policy.Confirm), hasCard},
	},
	stepReplay: {
		"confirmed twice":        {previewed, usedBy("first")},
		"marked since it ran":    {decided(policy.Approve), previewed, usedBy("first")},
		"a round answered twice": {previewed, usedBy("second"), retries},
	},
	stepContinue: {
		"a retry":           {retries},
		"a confirmed retry": {previewed, usedBy("first"), retries},
	},
	stepRun: {
		"a completion":                 {completes},
		"a plain call":                 {},
		"a confirmed call":             {previewed},
		"a route checks its own stamp": {previewed, dryRuns, changed},
		"an approved card":             {because(forCard)},
		"a card's read":                {because(forCardRead), reads},
	},
}

func TestPlanNamesTheStep(t *testing.T) {
	for want, cases := range planCases {
		for name, details := range cases {
			tool := &policy.Tool{Effect: models.EffectWrite}
			s := situation{decision: policy.Decision{Outcome: policy.Allow, Tool: tool}, started: noon}
			for _, add := range details {
				add(&s)
			}
			got := plan(s)
			mustSayWhy := want == stepRefuse && s.decision.Outcome != policy.Refuse
			if got.step != want || (got.objection != "") != mustSayWhy {
				t.Errorf("%s: got %+v, want %s", name, got, want)
			}
		}
	}
}
