package guard

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

func TestExplainAsksUnderLiveGrantsAndEachClientsLast(t *testing.T) {
	grant := func(id, client string, ends time.Time) *models.Grant {
		return &models.Grant{ID: id, Client: client, ExpiresAt: ends}
	}
	later := noon.Add(1)
	for want, newestFirst := range map[string][]*models.Grant{
		"":    nil,
		"a b": {grant("a", "ide", later), grant("b", "ide", later)},
		"b":   {grant("a", "ide", noon), grant("b", "ide", later)},
		"a":   {grant("a", "ide", noon), grant("b", "ide", noon)},
		"b a": {grant("a", "ide", noon), grant("b", "chat", later)},
	} {
		var ids []string
		for _, present := range presentGrants(newestFirst, noon) {
			ids = append(ids, present.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPastCallIsInDoubtUnlessTheGatesAloneSettleIt(t *testing.T) {
	const certain, whole, partial = "", false, true
	for name, c := range map[string]struct {
		code             policy.Code
		gate             policy.Gate
		withoutArguments bool
		doubt            string
		remedy           policy.RemedyKind
	}{
		"it was banned":         {policy.CodeUserBanned, policy.GateBan, whole, certain, ""},
		"its card was rejected": {policy.CodeRejected, 0, whole, certain, ""},
		"it was not connected":  {policy.CodeNotConnected, policy.GateRun, whole, certain, ""},
		"a header differed":     {policy.CodeInvalidRequest, policy.GateHeaders, whole, "not stored", policy.CorrectCall},
		"its system failed":     {policy.CodeUpstreamError, 0, whole, "only a new call", policy.TestConnection},
		"its tool said no":      {policy.CodeToolError, 0, whole, "only a new call", ""},
		"masked and banned":     {policy.CodeUserBanned, policy.GateBan, partial, "not stored whole", ""},
		"masked and invalid":    {policy.CodeInvalidArguments, policy.GateArguments, partial, "not stored whole", policy.CorrectCall},
	} {
		past := &models.Action{Status: models.StatusErrored, Error: string(c.code), Gate: int(c.gate)}
		now := policy.Answer{Decision: policy.Decision{Tool: &policy.Tool{Connection: new(policy.Connection)}}}
		doubt, remedy := doubtAbout(past, now, c.withoutArguments)
		if !strings.Contains(doubt, c.doubt) || (doubt == "") != (c.doubt == certain) || remedy != c.remedy {
			t.Errorf("%s: got %q, %q", name, doubt, remedy)
		}
	}
}

func TestADecisionEndsWithItsVersionOrItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timed, lasting := validity{3, time.Now().Add(time.Hour)}, validity{version: 3}
		time.Sleep(time.Hour - time.Nanosecond)
		if !timed.holds(3) || timed.holds(4) {
			t.Error("before its time, only the version decides")
		}
		time.Sleep(time.Nanosecond)
		if timed.holds(3) || !lasting.holds(3) {
			t.Error("at its time, only a decision without an end holds")
		}
	})
}
