package registry

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

const week = 7 * 24 * time.Hour

func saveRule(rule *models.Rule) change {
	return func(ctx context.Context, c *models.Change) error { return SaveRule(ctx, c, rule) }
}

func soundRule() *models.Rule {
	return &models.Rule{Name: "ask first", Expression: "true", Verdict: models.VerdictApprove}
}

func TestABadRuleIsRefusedByItsField(t *testing.T) {
	run(t, "fields", func(_ *testing.T, f fixture) {
		approvers := f.Role("approver").ID
		foreign := f.Another("other").Role("approver").ID
		long := `tool.name == "` + strings.Repeat("x", 2000) + `"`
		for name, test := range map[string]struct {
			edit func(*models.Rule)
			want string
		}{
			"no name":             {func(r *models.Rule) { r.Name = " " }, "name"},
			"a name in use":       {func(r *models.Rule) { r.Name = "Destructive  in production" }, "name"},
			"no condition":        {func(r *models.Rule) { r.Expression = " " }, "when"},
			"broken CEL":          {func(r *models.Rule) { r.Expression = "tool.name ==" }, "when"},
			"an unknown variable": {func(r *models.Rule) { r.Expression = `weather == "fine"` }, "when"},
			"not true or false":   {func(r *models.Rule) { r.Expression = "tool.name" }, "when"},
			"a long condition":    {func(r *models.Rule) { r.Expression = long }, "when"},
			"it would allow":      {func(r *models.Rule) { r.Verdict = "allow" }, "then"},
			"a foreign role":      {func(r *models.Rule) { r.RoleID, r.Approvals = foreign, 1 }, "approvers"},
			"no approvers":        {func(r *models.Rule) { r.RoleID = approvers }, "count"},
			"eleven approvers":    {func(r *models.Rule) { r.RoleID, r.Approvals = approvers, 11 }, "count"},
			"under a second":      {func(r *models.Rule) { r.Lifetime = time.Second - 1 }, "expires"},
			"over a week":         {func(r *models.Rule) { r.Lifetime = week + 1 }, "expires"},
		} {
			rule := soundRule()
			test.edit(rule)
			f.refuse(name, operator, saveRule(rule), test.want)
		}
		f.refuse("an editor", f.Actor("editor"), saveRule(soundRule()), "forbidden")
	})
}

func TestARulesLife(t *testing.T) {
	run(t, "created, replaced and deleted", func(t *testing.T, f fixture) {
		stored := func() *models.Rule { return f.state().Rules[0].Rule }
		rule := soundRule()
		rule.Approvals = 3
		f.Change(saveRule(rule))
		equal(t, "the default lifetime", stored().Lifetime, time.Hour)
		equal(t, "approvals by the one requester", stored().Approvals, 1)
		f.Unchanged("the same again", func() { f.Change(saveRule(rule)) })

		rule.RoleID, rule.Approvals, rule.Lifetime, rule.AllowHour = f.Role("approver").ID, 10, week, true
		f.Change(saveRule(rule))
		equal(t, "at its limits", *stored(), *rule)

		rule.Verdict = models.VerdictDeny
		f.Change(saveRule(rule))
		equal(t, "a denial names approvers", stored().RoleID != "" || stored().AllowHour, false)
		equal(t, "updates on the record", len(f.Events("rule.update")), 2)

		compiled := f.state().Rules[0]
		remove := func(ctx context.Context, c *models.Change) error { return DeleteRule(ctx, c, compiled) }
		f.refuse("an editor", f.Actor("editor"), remove, "forbidden")
		f.Change(remove)
		equal(t, "the rule that is left", stored().Name, "destructive in production")
		equal(t, "deletions on the record", len(f.Events("rule.delete")), 1)
	})
}
