package dashboard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// Rules lists the rules, and the templates for new ones.
func Rules(v *Visit) error {
	list := views.RuleList{Paging: v.paging(), State: v.State}
	list.Rules = views.PageOf(&list.Paging, only(v.State.Rules, func(rule *policy.Rule) bool {
		return v.matches(rule.Name, rule.Expression) && v.allows("then", string(rule.Verdict))
	}))
	return v.render(views.Rules(v.shell(), list))
}

// rule is the one that the path names, or nil if it names none.
func (v *Visit) rule() (*policy.Rule, error) {
	for _, rule := range v.State.Rules {
		if rule.ID == v.Param("id") {
			return rule, nil
		}
	}
	if v.Param("id") == "" {
		return nil, nil
	}
	return nil, models.NotFound("there is no such rule in this workspace")
}

// EditRule shows the form for a rule: a stored one, a template or an empty one.
func EditRule(v *Visit) error { return v.showRule(views.Form{}) }

func (v *Visit) showRule(form views.Form) error {
	rule, err := v.rule()
	if err != nil {
		return err
	}
	channels, err := notify.Channels(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	if !form.Has("when") {
		shown := views.RuleTemplate(v.QueryParam("template"), v.State)
		if rule != nil {
			shown = rule.Rule
		}
		form.Values = ruleForm(shown, channels).Values
	}
	page := views.RulePage{Form: form, Rule: rule, Roles: v.State.Roles, Channels: channels}
	if form.Field == "when" {
		page.Mistake = registry.MistakeIn(form.Get("when"))
	}
	return v.render(views.RuleEditor(v.shell(), page))
}

func ruleForm(rule *models.Rule, channels []string) views.Form {
	form := formOf("name", rule.Name, "when", rule.Expression, "then", string(rule.Verdict), "approvers", rule.RoleID,
		"count", strconv.Itoa(rule.Approvals), "expires", models.FormatDuration(rule.Lifetime),
		"hour", strconv.FormatBool(rule.AllowHour), "passkey", strconv.FormatBool(rule.Passkey))
	if rule.Over.IsSet() {
		form.Set("calls", strconv.Itoa(rule.Over.Calls))
		form.Set("per", models.FormatDuration(rule.Over.Per))
	}
	form.Values["notify"] = *cmp.Or(rule.Channels, &channels)
	return form
}

func (v *Visit) typedRule(c *models.Change) (*models.Rule, error) {
	rule := &models.Rule{
		ID: v.Param("id"), Name: v.FormValue("name"), Expression: v.FormValue("when"), Verdict: models.Verdict(v.FormValue("then")),
		RoleID: v.FormValue("approvers"), AllowHour: v.FormValue("hour") == "true",
		Passkey: v.FormValue("passkey") == "true",
	}
	rule.Approvals, _ = strconv.Atoi(strings.TrimSpace(v.FormValue("count"))) // anything else is refused as 0
	var err error
	if rule.Over, err = v.typedOver(); err != nil {
		return nil, err
	}
	if expires := strings.TrimSpace(v.FormValue("expires")); expires != "" && rule.Verdict != models.VerdictDeny {
		if rule.Lifetime, err = models.ParseDuration(expires); err != nil {
			return nil, models.Invalid("expires", "%s", err)
		}
	}
	channels, err := notify.Channels(v.ctx, c, c.Workspace.ID)
	if ticked := only(channels, func(name string) bool { return slices.Contains(v.values()["notify"], name) }); len(ticked) < len(channels) {
		rule.Channels = &ticked
	}
	return rule, err
}

func (v *Visit) typedOver() (models.Over, error) {
	typed, per := strings.TrimSpace(v.FormValue("calls")), strings.TrimSpace(v.FormValue("per"))
	if typed == "" && per == "" {
		return models.Over{}, nil
	}
	calls, _ := strconv.Atoi(typed) // anything else is refused as out of range
	return models.ParseOver(calls, per)
}

func (v *Visit) proposeForRule(title, done string, fn func(*models.Change, *policy.Rule) error) error {
	return v.propose(proposal{title, "/rules", done, func(c *models.Change, _ *policy.State) error {
		old, err := v.rule()
		if err == nil && old != nil {
			err = v.unchanged("this rule", old.Fields())
		}
		if err != nil {
			return err
		}
		return fn(c, old)
	}, v.showRule})
}

// SaveRule creates or updates a rule.
func SaveRule(v *Visit) error {
	return v.proposeForRule("Save a rule", "The rule is saved.", func(c *models.Change, _ *policy.Rule) error {
		rule, err := v.typedRule(c)
		if err != nil {
			return err
		}
		return registry.SaveRule(v.ctx, c, rule)
	})
}

// DeleteRule deletes a rule.
func DeleteRule(v *Visit) error {
	return v.proposeForRule("Delete a rule", "The rule is deleted.", func(c *models.Change, rule *policy.Rule) error { return registry.DeleteRule(v.ctx, c, rule) })
}
