package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
)

// Rule is a condition on calls.
type Rule struct {
	Name      string         `yaml:"name"`
	When      string         `yaml:"when"`
	Over      *Over          `yaml:"over,omitempty,flow"`
	Then      models.Verdict `yaml:"then"`
	Approvers *Approvers     `yaml:"approvers,omitempty,flow"`
	Expires   string         `yaml:"expires,omitempty"`
	Notify    *[]string      `yaml:"notify,omitempty,flow"`
	AllowHour bool           `yaml:"allow_hour,omitempty"`
	Passkey   bool           `yaml:"passkey,omitempty"`
}

// Approvers is members of a role. With no role it is the requester, and is written as that word.
type Approvers struct {
	Role  string `yaml:"role"`
	Count *int   `yaml:"count"`
}

const requester = "requester"

type roleAndCount Approvers

// UnmarshalYAML reads either form.
func (a *Approvers) UnmarshalYAML(node *yaml.Node) error {
	if node.Value == requester {
		return nil
	}
	if err := node.Decode((*roleAndCount)(a)); err != nil || a.Role != "" {
		return err
	}
	return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: approvers needs a role, or write: approvers: requester", node.Line)}}
}

// MarshalYAML writes either form.
func (a Approvers) MarshalYAML() (any, error) {
	if a.Role == "" {
		return requester, nil
	}
	return roleAndCount(a), nil
}

// rules runs after roles are made and before any are pruned, so that a rule and its role can come and go in one file.
func (a application) rules(ctx context.Context) error {
	c := a.change
	stored, err := models.ListRules(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	roles, err := models.ListRoles(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	channels, err := notify.Channels(ctx, c, c.Workspace.ID)
	if err != nil {
		return err
	}
	nameOf := func(r Rule) string { return r.Name }
	err = applyEach(ctx, a.File, "rules", a.Rules, nameOf, func(ctx context.Context, path string, entry Rule) error {
		rule, err := entry.row(roles, channels)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(stored, func(old *models.Rule) bool { return strings.EqualFold(old.Name, rule.Name) }); i >= 0 {
			rule.ID, stored = stored[i].ID, slices.Delete(slices.Clone(stored), i, i+1)
		}
		err = registry.SaveRule(ctx, c, rule)
		if mistake, ok := errors.AsType[*policy.ConditionError](err); ok {
			return a.locateMistake(path, mistake)
		}
		return err
	})
	for i := 0; err == nil && a.prune && i < len(stored); i++ {
		err = registry.DeleteRule(ctx, c, policy.NewRule(stored[i], roles))
	}
	return err
}

func (r Rule) row(roles []*models.Role, channels []string) (rule *models.Rule, err error) {
	rule = &models.Rule{
		Name: strings.Join(strings.Fields(r.Name), " "), Expression: r.When, Verdict: r.Then,
		Channels: r.Notify, AllowHour: r.AllowHour, Passkey: r.Passkey,
	}
	if r.Then == models.VerdictDeny && r.Passkey {
		return nil, models.Invalid("passkey", "a rule that denies has no card to sign, so it takes no passkey")
	}
	if r.Then == models.VerdictDeny && (r.Approvers != nil || r.Expires != "" || r.Notify != nil || r.AllowHour) {
		return nil, models.Invalid("then", "a rule that denies has no card, so it takes no approvers, expires, notify or allow_hour")
	}
	if r.Approvers != nil && r.Approvers.Role != "" {
		role, err := models.FindRole("approvers", roles, r.Approvers.Role)
		if err != nil {
			return nil, err
		}
		rule.RoleID, rule.Approvals = role.ID, *cmp.Or(r.Approvers.Count, new(1))
	}
	for _, channel := range *cmp.Or(r.Notify, new([]string)) {
		if err := models.OneOf("notify", channel, channels...); err != nil {
			return nil, err
		}
	}
	if r.Over != nil {
		if rule.Over, err = models.ParseOver(r.Over.Calls, r.Over.Per); err != nil {
			return nil, models.Invalid("over", "%s", err)
		}
	}
	if r.Expires != "" {
		rule.Lifetime, err = models.ParseDuration(r.Expires)
	}
	return rule, err
}

func describeRule(rule *policy.Rule, channels []string) Rule {
	entry := Rule{Name: rule.Name, When: rule.Expression, Over: describeOver(rule.Over), Then: rule.Verdict}
	entry.AllowHour, entry.Passkey = rule.AllowHour, rule.Passkey
	if rule.Verdict == models.VerdictApprove {
		entry.Approvers, entry.Expires = &Approvers{rule.Need().Role, &rule.Approvals}, models.FormatDuration(rule.Lifetime)
	}
	if rule.Channels != nil {
		entry.Notify = new(slices.DeleteFunc(slices.Clone(*rule.Channels), func(name string) bool { return !slices.Contains(channels, name) }))
	}
	return entry
}
