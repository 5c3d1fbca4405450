package registry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

const (
	maxRules     = 200
	maxApprovals = 10
)

// SaveRule creates a rule, or updates the one with the rule's id.
func SaveRule(ctx context.Context, c *models.Change, row *models.Rule) error {
	if err := cmp.Or(c.Actor.Require(models.RulesManage), cleanRule(row)); err != nil {
		return err
	}
	roles, err := models.ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	rule := policy.NewRule(row, roles)
	if rule.Err != nil {
		return rule.Err
	} else if row.RoleID != "" && rule.Role == nil {
		return models.Invalid("approvers", "there is no such role: the roles are %s", models.RoleNames(roles))
	}
	stored, err := models.ListRules(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	var before models.Fields
	var old *policy.Rule
	for _, other := range stored {
		if other.ID == row.ID {
			old = policy.NewRule(other, roles)
			before = old.Fields()
		} else if strings.EqualFold(other.Name, row.Name) {
			return models.Invalid("name", "a rule named %q already exists", other.Name)
		}
	}
	row.WorkspaceID, row.CountID = c.Workspace.ID, countIDFor(row, old)
	action := "rule.update"
	switch {
	case maps.Equal(before, rule.Fields()):
		return nil
	case before != nil:
		_, err = c.NewUpdate().Model(row).WherePK().Exec(ctx)
	case len(stored) >= maxRules:
		return models.Conflict("a workspace can have at most %d rules", maxRules)
	default:
		row.ID, action = models.NewID("l"), "rule.create"
		_, err = c.NewInsert().Model(row).Exec(ctx)
	}
	if err != nil {
		return err
	}
	if old != nil {
		if err := endAllowances(ctx, c, old, rule); err != nil {
			return err
		}
	}
	return c.Record(ctx, action, row.Name, before, rule.Fields())
}

// countIDFor keeps a limit's counts for as long as they are of the same calls in the same window. old may be nil.
func countIDFor(row *models.Rule, old *policy.Rule) string {
	switch {
	case !row.Over.IsSet():
		return ""
	case old != nil && old.Expression == row.Expression && old.Over.Per == row.Over.Per:
		return old.CountID
	}
	return models.NewID("k")
}

func cleanRule(rule *models.Rule) (err error) {
	if rule.Name, err = models.CleanText("name", strings.Join(strings.Fields(rule.Name), " "), 80); err != nil {
		return err
	}
	rule.Expression = cleanCondition(rule.Expression)
	if rule.Verdict == models.VerdictDeny {
		rule.RoleID, rule.Lifetime, rule.Channels = "", 0, nil
		rule.AllowHour, rule.Passkey = false, false
	}
	if rule.Lifetime = cmp.Or(rule.Lifetime, models.CardLifetime); rule.RoleID == "" {
		rule.Approvals = 1
	}
	switch {
	case rule.Name == "":
		return models.Invalid("name", "a rule needs a name")
	case rule.Expression == "":
		return models.Invalid("when", "a rule needs a condition; true matches every call")
	case rule.Approvals < 1 || rule.Approvals > maxApprovals:
		return models.Invalid("count", "the count of approvers must be from 1 to %d", maxApprovals)
	case rule.Lifetime < time.Second || rule.Lifetime > models.MaxCardLifetime:
		return models.Invalid("expires", "a card can last from 1s to %s", models.FormatDuration(models.MaxCardLifetime))
	}
	return models.OneOf("then", rule.Verdict, models.VerdictApprove, models.VerdictDeny)
}

func cleanCondition(typed string) string {
	return models.Storable(strings.TrimSpace(strings.ReplaceAll(typed, "\r\n", "\n")))
}

// MistakeIn returns the place for which SaveRule refuses a condition, or nil if there is no such place.
func MistakeIn(condition string) *policy.Excerpt {
	rule := policy.NewRule(&models.Rule{Expression: cleanCondition(condition)}, nil)
	if mistake, ok := errors.AsType[*policy.ConditionError](rule.Err); ok && mistake.HasPlace() {
		return new(mistake.Excerpt())
	}
	return nil
}

// DeleteRule removes a rule. Its open cards still need what it asked.
func DeleteRule(ctx context.Context, c *models.Change, rule *policy.Rule) error {
	if err := c.Actor.Require(models.RulesManage); err != nil {
		return err
	}
	if _, err := c.NewDelete().Model(rule.Rule).WherePK().Exec(ctx); err != nil {
		return err
	}
	if err := endAllowances(ctx, c, rule, nil); err != nil {
		return err
	}
	return c.Record(ctx, "rule.delete", rule.Name, rule.Fields(), nil)
}

// endAllowances deletes those that were given under the old rule and that the new one, which may be nil, would not honour.
// Left stored, they would count again if the rule were changed back.
func endAllowances(ctx context.Context, c *models.Change, old, rule *policy.Rule) error {
	allowances, err := models.ListAllowances(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	for _, allowance := range allowances {
		if !old.Honours(allowance) || rule != nil && rule.Honours(allowance) {
			continue
		}
		if _, err := c.NewDelete().Model(allowance).WherePK().Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func loadRules(ctx context.Context, q models.Querier, state *policy.State) error {
	rows, err := models.ListRules(ctx, q, state.Workspace.ID)
	if err != nil {
		return err
	}
	for _, row := range rows {
		state.Rules = append(state.Rules, policy.NewRule(row, state.Roles))
	}
	if state.Listings, err = models.ListListings(ctx, q, state.Workspace.ID); err != nil {
		return err
	}
	state.Allowances, err = models.ListAllowances(ctx, q, state.Workspace.ID)
	return err
}
