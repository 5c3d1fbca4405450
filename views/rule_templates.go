package views

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

type ruleTemplate struct {
	name, purpose, when string
	denies, passkey     bool
	approvers           int // of the approver role; 0 for the requester
	over                models.Over
	tool                string // the built-in tool that it is about, if any
}

var ruleTemplates = []ruleTemplate{
	{
		name:    "write after untrusted content",
		purpose: "The poisoned ticket: a write that follows a read of what strangers wrote.",
		when:    `grant.read_untrusted && tool.effect != "read"`,
	},
	{
		name:    "a person decides",
		purpose: "The requester signs each call to production with a passkey, so an agent in their browser cannot approve.",
		when:    `connection.environment == "production"`,
		passkey: true,
	},
	{
		name:      "writes in production",
		purpose:   "An approver signs every change to production with a passkey.",
		when:      `connection.environment == "production" && tool.effect != "read"`,
		approvers: 1,
		passkey:   true,
	},
	{
		name:      "two people to destroy",
		purpose:   "Destructive calls in production need two approvers, each with a passkey.",
		when:      `connection.environment == "production" && tool.effect == "destructive"`,
		approvers: 2,
		passkey:   true,
	},
	{
		name:      "bulk scheduling",
		purpose:   "Scheduling more than one page at once needs an approver.",
		when:      `tool.name == "schedule_pages" && size(args.pageIds) > 1`,
		tool:      "schedule_pages",
		approvers: 1,
	},
	{
		name:    "keep out of secrets",
		purpose: "Deny any call whose path names a secrets folder or an .env file.",
		when:    `has(args.path) && string(args.path).matches("(?i)secrets|\\.env")`,
		denies:  true,
	},
	{
		name:    "read-only role",
		purpose: "Deny writes by the agents of one role's members.",
		when:    `"support" in user.roles && tool.effect != "read"`,
		denies:  true,
	},
	{
		name:    "bulk reading",
		purpose: "Deny a member's reads of production past 1,000 an hour.",
		when:    `connection.environment == "production" && tool.effect == "read"`,
		denies:  true,
		over:    models.Over{Calls: 1000, Per: time.Hour},
	},
	{
		name:      "many writes in a day",
		purpose:   "Past 200 writes to production in a day, each needs an approver.",
		when:      `connection.environment == "production" && tool.effect != "read"`,
		approvers: 1,
		over:      models.Over{Calls: 200, Per: 24 * time.Hour},
	},
	{
		name:    "outside office hours",
		purpose: "Writes to production at night or at the weekend need an approver.",
		when: `connection.environment == "production" && tool.effect != "read" &&
(now.getDayOfWeek("UTC") in [0, 6] || now.getHours("UTC") < 8 || now.getHours("UTC") >= 18)`,
		approvers: 1,
	},
}

// templatesFor leaves out those about a tool that the workspace does not offer.
func templatesFor(state *policy.State) []ruleTemplate {
	return slices.DeleteFunc(slices.Clone(ruleTemplates), func(template ruleTemplate) bool {
		return slices.Contains(state.Unoffered, template.tool)
	})
}

// RuleTemplate returns the template with this name, or an empty rule.
func RuleTemplate(name string, state *policy.State) *models.Rule {
	rule := &models.Rule{Verdict: models.VerdictApprove, Approvals: 1, Lifetime: models.CardLifetime}
	for _, template := range templatesFor(state) {
		if template.name != name {
			continue
		}
		rule.Name, rule.Expression, rule.Passkey = name, template.when, template.passkey
		rule.Over = template.over
		if template.denies {
			rule.Verdict = models.VerdictDeny
		}
		if template.approvers > 0 {
			rule.RoleID, rule.Approvals = models.RoleNamed(state.Roles, "approver").ID, template.approvers
		}
	}
	return rule
}
