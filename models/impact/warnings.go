package impact

import (
	"fmt"
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

func (c *comparison) warnings() []string {
	ofRules := RuleWarnings(c.trial.before, c.trial.After)
	if !c.reader.seesRules() && ofRules != nil {
		ofRules = []string{"A rule may no longer work as meant. Ask someone who manages the rules to look at them."}
	}
	return slices.Concat(c.operatorWarnings(), c.roleWarnings(), ofRules)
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

func (c *comparison) roleWarnings() (warnings []string) {
	for _, role := range c.after.Roles {
		old := roleWithID(c.before, role.ID)
		warning := c.after.Workspace.ShownRole(role).Warning()
		if warning != "" && (old == nil || !slices.Equal(old.Permissions, role.Permissions)) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// operatorTasks is what only an operator can do in the dashboard, with the permission that it also takes.
var operatorTasks = []struct {
	needs models.Permission
	tasks []string
}{
	{models.SettingsManage, []string{"set the plan", "configure sign-on", "create a workspace"}},
	{models.ConnectionsManage, []string{"set a connection's command"}},
	{models.BansManage, []string{"ban from the whole server"}},
}

func (c *comparison) operatorWarnings() []string {
	var lost, operators []string
	for _, row := range operatorTasks {
		could := operatorsWith(c.before, row.needs)
		if could != nil && operatorsWith(c.after, row.needs) == nil {
			lost = append(lost, row.tasks...)
			operators = append(operators, models.Without(could, operators)...)
		}
	}
	if lost == nil {
		return nil
	}
	who := "No operator keeps their rights here."
	if named := c.reader.members(operators); len(named) == 1 {
		who = named[0] + " is the only operator with these rights here."
	}
	return []string{who + " Afterwards it takes the command line to " + models.JoinWords(lost) + "."}
}

func operatorsWith(state *policy.State, permission models.Permission) (emails []string) {
	for _, member := range state.Roster {
		if member.User.Operator && member.Permissions.Has(permission) {
			emails = append(emails, member.User.Email)
		}
	}
	return emails
}
