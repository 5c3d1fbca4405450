package impact

import (
	"maps"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
)

// inviteFacts groups the invites by what becomes of them.
func (c *comparison) inviteFacts() (facts []Fact) {
	after := map[string]*accounts.Invite{}
	for _, invite := range c.trial.invitesAfter {
		after[invite.ID] = invite
	}
	byFate := map[fate][]string{}
	for _, old := range c.trial.invitesBefore {
		if fate := c.fateOf(old, after[old.ID]); fate.one != "" {
			byFate[fate] = append(byFate[fate], old.Email)
		}
	}
	for fate, emails := range byFate {
		fact := Fact{Text: counted(len(emails), "invite", fate.one, fate.many) + fate.rest + "."}
		if c.reader.Can(models.MembersManage) {
			fact.Names = slices.Sorted(slices.Values(emails))
		}
		facts = append(facts, fact)
	}
	slices.SortFunc(facts, func(a, b Fact) int { return strings.Compare(a.Text, b.Text) })
	return facts
}

// fate is the end of a sentence about one thing, and about many.
type fate struct{ one, many, rest string }

// fateOf takes an invite as it is before and after. It is nil after if the change deletes it.
func (c *comparison) fateOf(old, invite *accounts.Invite) fate {
	worked := old.Problem == ""
	gave, gives := old.Roles(c.before.Roles), old.Roles(c.after.Roles)
	switch {
	case invite == nil && worked:
		return fate{"is withdrawn", "are withdrawn", ""}
	case invite == nil || invite.Problem != "" && !worked:
	case invite.Problem != "":
		return fate{"stops working", "stop working", ", because " + c.whyDead(invite)}
	case !worked:
		return fate{"works again", "work again", ""}
	case len(gave) != len(gives):
		return fate{"then gives", "then give", " only " + models.RoleNames(gives)}
	case !slices.Equal(permissionsOf(gave), permissionsOf(gives)):
		return fate{"then gives", "then give", " other permissions"}
	case !maps.Equal(levelsOf(c.before, "", gave), levelsOf(c.after, "", gives)):
		return fate{"then gives", "then give", " other rights on connections"}
	}
	return fate{}
}

func (c *comparison) whyDead(invite *accounts.Invite) string {
	switch {
	case len(invite.Roles(c.after.Roles)) == 0:
		return "the role to give is deleted"
	case c.after.Members[invite.InviterID] == nil:
		return "the inviter is removed"
	}
	return "the inviter may no longer give the roles"
}

func permissionsOf(roles []*models.Role) models.PermissionSet {
	return slices.Sorted(slices.Values((&models.Member{Roles: roles}).Permissions()))
}
