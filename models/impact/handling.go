package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
)

// This file compares how calls are treated, whoever makes them. It takes in what nobody may call as well:
// the refusal that they get can differ too.

func (c *comparison) handling(shifts []*Shift) []Fact {
	return slices.Concat(c.planFacts(), c.connectionFacts(), c.toolFacts(shifts), c.ruleFacts(shifts), c.delegationFacts())
}

func (c *comparison) planFacts() []Fact {
	switch plan := c.after.Workspace.Plan; plan {
	case c.before.Workspace.Plan:
		return nil
	case models.PlanStandard:
		return []Fact{{Text: fmt.Sprintf("Each member's agents may make %d calls a minute.", models.StandardCallsPerMinute)}}
	case models.PlanUnlimited:
		return []Fact{{Text: "Agents may call at any rate."}}
	}
	return []Fact{{Text: "Every call is refused."}}
}

// settingWords name the fields of a connection in a sentence. Any other is called "its" and its name.
var settingWords = map[string]string{
	"accept_tools": "how its tools are accepted", "allow_superuser": "the accounts that it may use",
	"disabled": "whether it is enabled", "max_calls": "how many calls run at once", "may read": "the paths that it reads",
	"may write": "the paths that it writes", "plain": "what is masked", "secret": "what is masked", "masked": "what is masked",
	"read_only": "whether it may write", "record": "what is recorded", "redact": "what is hidden from agents",
	"spec": "its document", "untrusted": "whether its results are trusted", "identity": "whom its system sees",
	"operations": "which operations it offers", "secrets": "its secrets", "ca": "the certificates that it trusts",
}

func (c *comparison) connectionFacts() (facts []Fact) {
	for _, connection := range c.after.Connections {
		if old := c.before.Connection(connection.Name); old != nil {
			if settings := changedSettings(old, connection); settings != nil {
				facts = append(facts, Fact{Text: "For " + connection.Name + ", this changes " + models.JoinWords(settings) + "."})
			}
			if added := connection.CountTools(models.ToolNew) - old.CountTools(models.ToolNew); added > 0 {
				text := counted(added, "new tool", "is", "are") + " withheld until accepted on the page of " + connection.Name + "."
				facts = append(facts, Fact{Text: text})
			}
		}
	}
	return append(facts, c.unlistedFacts()...)
}

// changedSettings takes any field of a connection for one that calls depend on, so that a new one cannot be missed.
func changedSettings(old, connection *policy.Connection) (settings []string) {
	event := models.AdminEvent{
		Before: registry.ConnectionFields(old.Connection), After: registry.ConnectionFields(connection.Connection),
	}
	for _, change := range event.Changes() {
		if words := cmp.Or(settingWords[change.Field], "its "+change.Field); !slices.Contains(settings, words) {
			settings = append(settings, words)
		}
	}
	if settings == nil && old.Revision != connection.Revision {
		return []string{"its address or secrets"}
	}
	return settings
}

// traits is what a tool's settings make of its calls.
func traits(tool *policy.Tool) models.Fields {
	fields := tool.Settings.Fields()
	// What is stored under these may only repeat a default, and an exemption's wording changes no call.
	for _, name := range []string{"surfaces", "confirm", "exempt"} {
		delete(fields, name)
	}
	fields["effect"], fields["risk"], fields["confirmation"] = string(tool.Effect), string(tool.Risk), "none"
	if tool.Confirm != policy.ConfirmNone {
		fields["confirmation"] = "a preview"
	}
	return fields
}

// offeredOn names the surfaces on which a tool is offered to those who have access. The tool may be nil.
func offeredOn(tool *policy.Tool) string {
	if tool == nil || tool.State != models.ToolAccepted || tool.Connection != nil && tool.Connection.Disabled {
		return models.SurfaceNames(nil)
	}
	return models.SurfaceNames(tool.Surfaces)
}

// toolFacts groups the tools by how they change. It leaves to the shifts where their tools are offered.
func (c *comparison) toolFacts(shifts []*Shift) (facts []Fact) {
	shifted := map[string]bool{}
	for _, shift := range shifts {
		for _, access := range slices.Concat(shift.Gains.Tools, shift.Losses.Tools) {
			shifted[access.Tool] = true
		}
	}
	every, _ := c.toolNames()
	byChange := map[string][]*policy.Tool{}
	for _, name := range every {
		old, tool := c.before.ToolsByName[name], c.after.ToolsByName[name]
		event := models.AdminEvent{Before: models.Fields{}, After: models.Fields{}}
		if old != nil && tool != nil {
			event.Before, event.After = traits(old), traits(tool)
		}
		if !shifted[name] {
			event.Before["surfaces"], event.After["surfaces"] = offeredOn(old), offeredOn(tool)
		}
		var parts []string
		for _, change := range event.Changes() {
			parts = append(parts, change.String())
		}
		if parts != nil {
			change := strings.Join(parts, "; ")
			byChange[change] = append(byChange[change], cmp.Or(tool, old))
		}
	}
	for _, change := range slices.Sorted(maps.Keys(byChange)) {
		tools := byChange[change]
		text := "For " + policy.Summary(tools) + ", this changes " + change + "."
		facts = append(facts, Fact{Text: text, Names: c.reader.toolNames(tools)})
	}
	return facts
}

func (c *comparison) ruleFacts(shifts []*Shift) (facts []Fact) {
	changed := c.toolsChangedForRules()
	shiftsRoles := slices.ContainsFunc(shifts, func(s *Shift) bool { return len(s.Gains.Roles)+len(s.Losses.Roles) > 0 })
	for _, rule := range c.after.Rules {
		old := ruleWithID(c.before, rule.ID)
		if old == nil || !maps.Equal(old.Fields(), rule.Fields()) {
			facts = append(facts, c.editedRuleFacts(old, rule)...)
			continue
		}
		facts = append(facts, c.matchFacts(old, rule, changed)...)
		if rule.AsksAboutRoles() && (shiftsRoles || len(c.renamedRoles()) > 0) {
			text := c.reader.rule(rule) + " asks for the caller's roles, so it may match other calls."
			facts = append(facts, Fact{Text: text})
		}
	}
	for _, old := range c.before.Rules {
		if ruleWithID(c.after, old.ID) == nil {
			facts = append(facts, c.editedRuleFacts(old, nil)...)
		}
	}
	return facts
}

func ruleWithID(state *policy.State, id string) *policy.Rule {
	if i := slices.IndexFunc(state.Rules, func(rule *policy.Rule) bool { return rule.ID == id }); i >= 0 {
		return state.Rules[i]
	}
	return nil
}

// toolsChangedForRules returns the tools that stay, and of which a rule sees something else.
func (c *comparison) toolsChangedForRules() (changed []*policy.Tool) {
	seen := func(tool *policy.Tool) string {
		if tool.Connection == nil {
			return fmt.Sprintln(tool.Name, tool.Effect, tool.Risk)
		}
		return fmt.Sprintln(tool.Name, tool.Effect, tool.Risk, tool.Connection.Environment)
	}
	before := toolsByID(c.before)
	for _, tool := range c.after.Tools {
		if old := before[tool.ID]; old != nil && seen(old) != seen(tool) {
			changed = append(changed, tool)
		}
	}
	return changed
}

func toolsByID(state *policy.State) map[string]*policy.Tool {
	byID := make(map[string]*policy.Tool, len(state.Tools))
	for _, tool := range state.Tools {
		byID[tool.ID] = tool
	}
	return byID
}

// editedRuleFacts says all that a rule then matches. One of the two is nil if it is added or deleted.
func (c *comparison) editedRuleFacts(old, rule *policy.Rule) []Fact {
	facts := c.matchFacts(old, rule, c.after.Tools)
	if facts == nil {
		facts = []Fact{{Text: c.reader.rule(cmp.Or(rule, old)) + " matches none of today's tools."}}
	}
	return append(facts, c.passkeyFacts(old, rule)...)
}

// passkeyFacts says that a rule starts or stops asking for a passkey. Either rule may be nil.
func (c *comparison) passkeyFacts(old, rule *policy.Rule) []Fact {
	if rule == nil || rule.Verdict == models.VerdictDeny {
		return nil
	}
	switch asked := old != nil && old.Passkey; {
	case rule.Passkey && !asked:
		return []Fact{{Text: c.reader.rule(rule) + " then asks for a passkey: an approver who has none can only reject."}}
	case asked && !rule.Passkey:
		return []Fact{{Text: c.reader.rule(rule) + " no longer asks for a passkey: being signed in is then enough for it."}}
	}
	return nil
}

// matchFacts says what a rule does to these tools, where that may differ from what it did.
func (c *comparison) matchFacts(old, rule *policy.Rule, tools []*policy.Tool) (facts []Fact) {
	if len(tools) == 0 {
		return nil
	}
	isEdited := old == nil || rule == nil || !maps.Equal(old.Fields(), rule.Fields())
	before, byMatch := toolsByID(c.before), map[policy.Match][]*policy.Tool{}
	for _, tool := range tools {
		was, is := policy.MatchesNone, policy.MatchesNone
		if old != nil && before[tool.ID] != nil {
			was = c.before.MatchOf(old, before[tool.ID])
		}
		if rule != nil {
			is = c.after.MatchOf(rule, tool)
		}
		if was != is || isEdited && is != policy.MatchesNone {
			byMatch[is] = append(byMatch[is], tool)
		}
	}
	for _, match := range []policy.Match{policy.MatchesAll, policy.MatchesSome, policy.MatchesNone} {
		if tools := byMatch[match]; tools != nil {
			text := c.reader.rule(cmp.Or(rule, old)) + " " + c.verdictOn(rule, match, policy.Summary(tools))
			if match != policy.MatchesNone {
				text += c.pastLimit(rule)
			}
			facts = append(facts, Fact{Text: text + ".", Names: c.reader.toolNames(tools)})
		}
	}
	return facts
}

func (c *comparison) verdictOn(rule *policy.Rule, match policy.Match, tools string) string {
	calls := "every call of " + tools
	if match == policy.MatchesSome {
		calls = "the calls of " + tools + " that meet its condition"
	}
	switch {
	case match == policy.MatchesNone:
		return "no longer applies to " + tools
	case rule.Verdict == models.VerdictDeny:
		return "denies " + calls
	case c.reader.seesRules():
		return "holds " + calls + " for approval by " + policy.WhoAndHow(rule.Need())
	}
	return "holds " + calls + " for approval"
}

// delegationFacts says what a list does beyond today's tools.
func (c *comparison) delegationFacts() (facts []Fact) {
	for _, member := range c.after.Roster {
		old := c.before.Members[member.User.ID]
		if old == nil || old.Delegation == nil && member.Delegation == nil {
			continue
		}
		was, list, whose := old.List(), member.List(), "The delegation of "+member.User.Email
		switch {
		case was.ExpiresAt.Equal(list.ExpiresAt):
		case list.ExpiresAt.IsZero():
			facts = append(facts, Fact{Text: whose + " no longer ends."})
		default:
			facts = append(facts, Fact{Text: whose + " ends on " + list.ExpiresAt.UTC().Format(time.RFC3339) + "."})
		}
		if fmt.Sprint(was.Scope) != fmt.Sprint(list.Scope) {
			facts = append(facts, Fact{Text: whose + " also decides on tools that they are given later."})
		}
	}
	return facts
}

func forReaders(before, after *policy.State) string {
	describe := func(state *policy.State) string {
		site, tools := state.Workspace.Site, 0
		for _, tool := range state.Tools {
			if tool.VisibleOn(models.SurfaceReader) {
				tools++
			}
		}
		switch offer := " can then read the published pages, and call " + models.Plural(tools, "reader tool") + "."; {
		case state.Workspace.PagesOn && site.Public:
			return "Anyone who reaches this server" + offer
		case state.Workspace.PagesOn && site.Domains != "":
			return "Addresses at " + strings.ReplaceAll(site.Domains, " ", ", ") + offer
		}
		return "The site is then closed."
	}
	if describe(before) == describe(after) {
		return ""
	}
	return describe(after)
}
