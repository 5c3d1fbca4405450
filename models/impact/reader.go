package impact

import (
	"slices"
	"strconv"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// reader is whom a report is for. It names only what their own pages would.
type reader struct {
	models.Actor
	connections map[string]bool // those whose access list and tools they may see, by name
}

func readerOf(actor models.Actor, states ...*policy.State) reader {
	r := reader{actor, map[string]bool{}}
	for _, state := range states {
		for _, connection := range state.Connections {
			if connection.OpensTo(actor) {
				r.connections[connection.Name] = true
			}
		}
	}
	return r
}

func (r reader) seesMembers() bool {
	return slices.ContainsFunc(models.PermissionSet{
		models.MembersRead, models.MembersManage, models.AccessRead, models.DelegationManage,
	}, r.Can)
}

func (r reader) seesBans() bool { return r.seesMembers() || r.Can(models.BansManage) }

func (r reader) seesRules() bool { return r.Can(models.AccessRead) || r.Can(models.RulesManage) }

func (r reader) seesTool(tool *policy.Tool) bool {
	return tool.Connection == nil || r.connections[tool.Connection.Name] || r.Can(models.DelegationManage)
}

// members returns the addresses, if the reader may know them.
func (r reader) members(emails []string) []string {
	if r.seesMembers() || slices.Equal(emails, []string{r.Email}) {
		return emails
	}
	return nil
}

// rule names a rule at the start of a sentence.
func (r reader) rule(rule *policy.Rule) string {
	if r.seesRules() {
		return `The rule "` + rule.Name + `"`
	}
	return "A rule"
}

// toolNames returns the names that the reader may know.
func (r reader) toolNames(tools []*policy.Tool) (names []string) {
	for _, tool := range tools {
		if r.seesTool(tool) {
			names = append(names, tool.Name)
		}
	}
	if unnamed := len(tools) - len(names); unnamed > 0 && len(names) > 0 {
		names = append(names, "and "+strconv.Itoa(unnamed)+" that your role does not show")
	}
	return names
}

// narrow takes out of a shift the names that the reader may not know. Its counts stay.
func (r reader) narrow(shift *Shift, before, after *policy.State) {
	if slices.Equal(shift.Members, []string{r.Email}) {
		return
	}
	shift.Members = r.members(shift.Members)
	r.narrowRights(&shift.Losses, before)
	r.narrowRights(&shift.Gains, after)
}

func (r reader) narrowRights(rights *Rights, state *policy.State) {
	levels, tools := len(rights.Levels), len(rights.Tools)
	rights.Levels = slices.DeleteFunc(rights.Levels, func(level Level) bool { return !r.connections[level.Connection] })
	rights.Tools = slices.DeleteFunc(rights.Tools, func(access Access) bool {
		return !r.seesTool(state.ToolsByName[access.Tool])
	})
	rights.unnamedLevels, rights.unnamedTools = levels-len(rights.Levels), tools-len(rights.Tools)
}

// connection names a connection within a sentence.
func (r reader) connection(connection *policy.Connection) string {
	if r.connections[connection.Name] {
		return connection.Name
	}
	return "a connection"
}
