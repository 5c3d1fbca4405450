package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// withKeys adds keys, such as "passkey: true", to a rule in flow style.
func withKeys(rule, keys string) string { return strings.Replace(rule, "then:", keys+", then:", 1) }

func storedRule(t *testing.T, app *App, name string) *models.Rule {
	t.Helper()
	rules, err := models.ListRules(t.Context(), app.DB, app.WorkspaceID)
	Must(t, err)
	for _, rule := range rules {
		if rule.Name == name {
			return rule
		}
	}
	t.Fatalf("there is no rule %q", name)
	return nil
}

func TestARulesPasskeyIsAppliedAndExported(t *testing.T) {
	t.Parallel()
	app := New(t)
	before := app.Domain()
	refused := app.TryApply("rules:\n  - name: a\n    when: 'true'\n    then: deny\n    passkey: true", false)
	Contains(t, fmt.Sprint(refused), "line 5: a rule that denies has no card to sign")
	Equal(t, "the data", app.Domain(), before)

	app.Apply("rules: [{name: a, when: 'true', then: approve}]")
	app.Apply("rules: [{name: a, when: 'true', then: approve, passkey: true}]")
	Equal(t, "updates on the record", countEvents(app, "rule.update"), 1)
	exported := app.SignIn("admin").Get("/settings/export").Body
	Equal(t, "rules exported with it", strings.Count(exported, "passkey: true"), 1)
	Must(t, app.TryApply(exported, true))
	Equal(t, "after the export is applied", storedRule(t, app, "a").Passkey, true)
}

func TestTheRuleFormSetsThePasskey(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply("connections: [{name: up, environment: production}]")
	admin := app.SignIn("admin")
	review := admin.Press("/rules/_new?template=a+person+decides", "Review and save")
	Contains(t, review.Words(), "for approval by the requester, with a passkey", "who has none can only reject")
	admin.Save(review)
	Contains(t, admin.Get("/rules").Words(), "by the requester, with a passkey")
	explain := "/explain?user=editor@example.com&tool=up_write"
	Contains(t, admin.Get(explain).Words(), "would wait for approval with a passkey")

	path := "/rules/" + storedRule(t, app, "a person decides").ID
	admin.Save(admin.Press(path, "Review and save", "expires", "2h"))
	Equal(t, "after another edit", storedRule(t, app, "a person decides").Passkey, true)
	admin.Save(admin.Press(path, "Review and save", "then", "deny"))
	Equal(t, "once it denies", storedRule(t, app, "a person decides").Passkey, false)
	admin.Save(admin.Press(path, "Review and save", "then", "approve"))
	Contains(t, admin.Get(explain).Words(), "would wait for approval.")
}

func TestAskingForAPasskeyEndsCardsAndAllowances(t *testing.T) {
	t.Parallel()
	unsigned := withKeys(writesNeedAnApprover, "allow_hour: true")
	signed := withKeys(unsigned, "passkey: true")
	p := park(t, unsigned)
	p.SignIn("approver").Press(p.path(), "Approve", "hour", "yes")
	p.ref = p.parks("up_slow_write", `{}`)
	Contains(t, dryRun(p.App, signed).String(), "then asks for a passkey", "1 open card is cancelled",
		"1 allowance for an hour ends early", "2 calls in the last 7 days would have gone differently")
	p.Apply(signed)
	Eventually(t, "the card is cancelled", func() bool { return p.check().Code() == "cancelled" })
	p.parks("up_write", `{"n":2}`)

	Contains(t, dryRun(p.App, unsigned).String(), "no longer asks for a passkey", "1 open card still needs a passkey")
	p.Apply(unsigned)
	p.parks("up_write", `{"n":3}`) // the allowance does not come back
}

func TestAPasskeyOnARuleThatReadsArgumentsIsReplayed(t *testing.T) {
	t.Parallel()
	const rule = `rules: [{name: a, when: 'has(args.n) && args.n > 1', then: approve}]`
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	app.Apply(rule)
	client := app.Client("editor")
	Equal(t, "a small call", client.Call("up_write", `{"n":1}`).Code(), "ok")
	Equal(t, "a large call", client.Call("up_write", `{"n":2}`).Code(), "awaiting_user_approval")
	Contains(t, dryRun(app, withKeys(rule, "passkey: true")).String(),
		"1 call in the last 7 days would have gone differently", "→ waits for the requester, with a passkey")
}
