package dashboard

import (
	"net/url"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/bots"
	"github.com/behalf-gateway/behalf/models/passkey"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// Members lists the members.
func Members(v *Visit) error { return v.showMembers(formOf()) }

func (v *Visit) showMembers(form views.Form) (err error) {
	list := views.MemberList{Paging: v.paging(), State: v.State, Form: form}
	if list.Entry, err = v.entry(); err != nil {
		return err
	}
	list.Members = views.PageOf(&list.Paging, v.filterMembers(v.State, list.Entry))
	return v.render(views.Members(v.shell(), list))
}

// filterMembers returns the members who match the filters in the address.
func (v *Visit) filterMembers(state *policy.State, entry views.Entry) []*policy.Member {
	role, onlyNewcomers := v.QueryParam("role"), v.QueryParam("status") == views.NewcomerStatus
	return only(state.Roster, func(m *policy.Member) bool {
		hasRole := role == "" || models.RoleNamed(m.Roles, role) != nil
		return v.matches(m.User.Email) && hasRole && (!onlyNewcomers || entry.IsNewcomer(m.User.Email))
	})
}

// EditRoles gives or takes a role for the selected members.
func EditRoles(v *Visit) error {
	entry, err := v.entry()
	if err != nil {
		return err
	}
	picked, err := v.pickedMembers(v.State, entry)
	if err != nil {
		return v.retry(err, v.showMembers)
	}
	return v.propose(proposal{
		title: "Change roles", form: v.showMembers,
		next: v.afterRoles(v.paging().At("/members"), userIDsOf(picked)...), done: "The roles are saved.",
		change: func(c *models.Change, state *policy.State) error {
			picked, err := v.pickedMembers(state, entry)
			if err != nil {
				return err
			}
			members := make([]*models.Member, len(picked))
			for i, member := range picked {
				members[i] = member.Member
			}
			return v.editRoles(c, v.FormValue("roles"), members...)
		},
	})
}

func (v *Visit) editRoles(c *models.Change, role string, members ...*models.Member) error {
	end, err := v.reviewedEnd()
	if err != nil {
		return err
	}
	return c.EditRoles(v.ctx, members, models.RoleEdit(v.FormValue("edit")), models.RoleTerm{Role: role, Until: end})
}

func (v *Visit) pickedMembers(state *policy.State, entry views.Entry) ([]*policy.Member, error) {
	matching, paging := userIDsOf(v.filterMembers(state, entry)), v.paging()
	picked, err := v.selection(views.PageOf(&paging, matching), matching)
	return only(state.Roster, func(m *policy.Member) bool { return picked[m.User.ID] }), err
}

func userIDsOf(members []*policy.Member) []string {
	ids := make([]string, len(members))
	for i, member := range members {
		ids[i] = member.User.ID
	}
	return ids
}

// afterRoles is the page that follows a change to these users' roles. The visitor's new roles may not open next.
func (v *Visit) afterRoles(next string, userIDs ...string) string {
	if slices.Contains(userIDs, v.Actor.UserID) {
		return "/account"
	}
	return next
}

// member is the one that the path names.
func (v *Visit) member() (*policy.Member, error) {
	if member := v.State.Members[v.Param("id")]; member != nil {
		return member, nil
	}
	return nil, models.NotFound("there is no such member in this workspace")
}

// Member shows one member, and as much of their access as the visitor may see.
func Member(v *Visit) error { return v.showMember(views.Form{}) }

func (v *Visit) showMember(form views.Form) error {
	member, err := v.member()
	if err != nil {
		return err
	}
	if !form.Has(views.SeenField) || form.Has("remove") {
		form.Values = url.Values{"roles": member.StandingRoles()}
	} else if form.Has("role") {
		form.Values["roles"] = member.StandingRoles()
		form.Field = strings.Replace(form.Field, "roles", "role", 1) // the fault is in the form of one role
	}
	access, err := registry.AccessOf(v.ctx, v.DB, v.State, v.Actor, member)
	if err != nil {
		return err
	}
	page := views.MemberPage{Member: member, State: v.State, Form: form, Paging: v.paging(), Grants: access.Grants}
	if page.Entry, err = v.entry(); err != nil {
		return err
	}
	if page.Passkeys, err = passkey.Count(v.ctx, v.DB, member.User.ID); err != nil {
		return err
	}
	matching := only(access.Reach, func(tool policy.Reachable) bool { return v.matches(tool.Name) })
	page.Reach = views.PageOf(&page.Paging, matching)
	for _, reachable := range matching {
		page.Matching = append(page.Matching, reachable.Tool)
	}
	if page.Calls, err = v.search(audit.Query{audit.Exactly("user", member.User.Email)}).Newest(v.ctx, v.DB, recentCalls); err != nil {
		return err
	}
	if page.Refusals, err = v.Guard.LatestRefusals(v.ctx, v.workspaceID(), v.Actor, member.User); err != nil {
		return err
	}
	return v.render(views.Member(v.shell(), page))
}

func (v *Visit) forMember(p proposal, fn func(*models.Change, *models.Member) error) proposal {
	p.form, p.change = v.showMember, func(c *models.Change, _ *policy.State) error {
		member, err := v.member()
		if err != nil {
			return err
		}
		if err := v.unchanged("this member's roles (now "+member.Fields()["roles"]+")", member.Fields()); err != nil {
			return err
		}
		return fn(c, member.Member)
	}
	return p
}

func (v *Visit) rolesProposal(fn func(*models.Change, *models.Member) error) proposal {
	next := v.afterRoles("/members/"+v.Param("id"), v.Param("id"))
	return v.forMember(proposal{title: "Change roles", next: next, done: "The roles are saved."}, fn)
}

// SetRoles gives a member the ticked roles for good.
func SetRoles(v *Visit) error {
	return v.propose(v.rolesProposal(func(c *models.Change, member *models.Member) error {
		return c.SetMember(v.ctx, member.User, v.values()["roles"])
	}))
}

// EditTimedRole gives a member a role for a time, or takes it away before its end.
func EditTimedRole(v *Visit) error {
	return v.propose(v.rolesProposal(func(c *models.Change, member *models.Member) error {
		return v.editRoles(c, v.FormValue("role"), member)
	}))
}

// RemoveMember takes a member out of the workspace.
func RemoveMember(v *Visit) error {
	p := proposal{title: "Remove a member", next: "/members", done: "The member is removed."}
	return v.propose(v.forMember(p, func(c *models.Change, member *models.Member) error {
		return bots.RemoveMember(v.ctx, c, member)
	}))
}
