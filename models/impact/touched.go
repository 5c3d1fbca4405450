package impact

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/sso"
)

func (c *comparison) touched(ctx context.Context) ([]Fact, error) {
	cards, cardsErr := c.cardFacts(ctx)
	grants, grantsErr := c.grantFacts(ctx)
	signOn, signOnErr := c.signOnFacts(ctx)
	facts := slices.Concat(c.retentionFacts(), cards, c.allowanceFacts(), c.approverFacts(), c.inviteFacts(), grants,
		c.accessListFacts(), c.accessEndFacts(), c.roleEndFacts(), c.requestFacts(), c.renamedRoles(), signOn, c.botFacts())
	return facts, errors.Join(cardsErr, grantsErr, signOnErr)
}

func (c *comparison) retentionFacts() []Fact {
	old, w := c.before.Workspace, c.after.Workspace
	switch {
	case c.shortensRetention():
		return []Fact{{Text: "From then on, each hour's purge erases what has grown older than the new limits."}}
	case !maps.Equal(old.Retention(), w.Retention()):
		return []Fact{{Text: "The trail is kept for longer. What has been erased does not come back."}}
	}
	return nil
}

// grantFacts counts the clients of the members who are removed.
func (c *comparison) grantFacts(ctx context.Context) ([]Fact, error) {
	var removed []string
	for id := range c.before.Members {
		if c.after.Members[id] == nil {
			removed = append(removed, id)
		}
	}
	if removed == nil {
		return nil, nil
	}
	count, err := models.CountLiveGrants(ctx, c.DB, c.before.Workspace.ID, removed)
	if count == 0 {
		return nil, err
	}
	text := counted(count, "client", "stops", "stop") + " working for good: a member who is added again must connect anew."
	return []Fact{{Text: text, kind: "grants"}}, err
}

// approverFacts says who starts and stops deciding cards, for each role that a rule names.
func (c *comparison) approverFacts() (facts []Fact) {
	for _, role := range c.after.Roles {
		var rules []string
		for _, rule := range c.after.Rules {
			if rule.RoleID == role.ID {
				rules = append(rules, `"`+rule.Name+`"`)
			}
		}
		if rules == nil {
			continue
		}
		under := "under " + models.Plural(len(rules), "rule")
		if c.reader.seesRules() {
			under += ": " + models.JoinWords(rules)
		}
		were, are := c.approvers(c.before, role), c.approvers(c.after, role)
		if gone := models.Without(were, are); gone != nil {
			text := fmt.Sprintf("%s can no longer approve as %s, %s. That leaves %d.",
				models.Plural(len(gone), "member"), role.Name, under, len(are))
			facts = append(facts, Fact{Text: text, Names: c.reader.members(gone)})
		}
		if added := models.Without(are, were); added != nil {
			text := fmt.Sprintf("%s can then approve as %s, %s.", models.Plural(len(added), "more member"), role.Name, under)
			facts = append(facts, Fact{Text: text, Names: c.reader.members(added)})
		}
	}
	return facts
}

func (c *comparison) approvers(state *policy.State, role *models.Role) (emails []string) {
	for _, member := range state.Approvers(models.Need{RoleID: role.ID}, "", c.now) {
		emails = append(emails, member.User.Email)
	}
	return emails
}

// accessListFacts names the lines that go with their role or member, and what a connection is left without.
func (c *comparison) accessListFacts() (facts []Fact) {
	for _, old := range c.before.Connections {
		connection := c.after.Connection(old.Name)
		if connection == nil {
			continue
		}
		name := c.reader.connection(old)
		for _, entry := range old.Access {
			if c.after.Members[entry.SubjectID] == nil && roleWithID(c.after, entry.SubjectID) == nil {
				text := fmt.Sprintf("The access list of %s loses %s, at %s.", name, entry.Subject, entry.Level)
				facts = append(facts, Fact{Text: text})
			}
		}
		if hasOwner(c.before, old) && !hasOwner(c.after, connection) {
			facts = append(facts, Fact{Text: "No member is then an owner of " + name + "."})
		} else if hasStandingOwner(c.before, old) && !hasStandingOwner(c.after, connection) {
			facts = append(facts, Fact{Text: "Every owner of " + name + " is then one only for a time."})
		}
		if !connection.Identity.IsShared() && c.before.Lister(old) != nil && c.after.Lister(connection) == nil {
			facts = append(facts, Fact{Text: "No member is left as whom the tools of " + name + " can be listed."})
		}
	}
	return facts
}

func hasOwner(state *policy.State, connection *policy.Connection) bool {
	return slices.ContainsFunc(connection.Access, func(entry *models.AccessEntry) bool {
		if entry.Level != models.LevelOwn {
			return false
		}
		return state.Members[entry.SubjectID] != nil || state.Holders(entry.SubjectID) > 0
	})
}

func roleWithID(state *policy.State, id string) *models.Role {
	if i := slices.IndexFunc(state.Roles, func(role *models.Role) bool { return role.ID == id }); i >= 0 {
		return state.Roles[i]
	}
	return nil
}

// renamedRoles is for those that members hold: rules and agents know a role by its name.
func (c *comparison) renamedRoles() (facts []Fact) {
	for _, role := range c.after.Roles {
		old := roleWithID(c.before, role.ID)
		if old == nil || old.Name == role.Name {
			continue
		}
		if holders := c.after.Holders(role.ID); holders > 0 {
			text := fmt.Sprintf("The role %s of %s is then called %s.", old.Name, models.Plural(holders, "member"), role.Name)
			facts = append(facts, Fact{Text: text})
		}
	}
	return facts
}

// signOnFacts names the roles that sign-on gives, if they are deleted or give other rights.
func (c *comparison) signOnFacts(ctx context.Context) (facts []Fact, err error) {
	admission, err := sso.LoadAdmission(ctx, c.DB, c.before.Workspace.ID)
	if err != nil {
		return nil, err
	}
	for _, role := range c.before.Roles {
		isMapped := slices.ContainsFunc(admission.Mappings, func(m sso.Mapping) bool { return m.RoleID == role.ID })
		was, is := []*models.Role{role}, []*models.Role{roleWithID(c.after, role.ID)}
		switch {
		case !isMapped && admission.DefaultRoleID != role.ID:
		case is[0] == nil:
			facts = append(facts, Fact{Text: "Sign-on no longer gives the role " + role.Name + "."})
		case !slices.Equal(permissionsOf(was), permissionsOf(is)) || !maps.Equal(levelsOf(c.before, "", was), levelsOf(c.after, "", is)):
			facts = append(facts, Fact{Text: "Those to whom sign-on gives the role " + role.Name + " get other rights with it."})
		}
	}
	return facts, nil
}
