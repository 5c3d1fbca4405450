package dashboard

import (
	"net/url"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// Members lists the members.
func Members(v *Visit) error {
	list, role := views.MemberList{Paging: v.paging(), State: v.State}, v.QueryParam("role")
	list.Members = views.PageOf(&list.Paging, only(v.State.Roster, func(m *policy.Member) bool {
		return v.matches(m.User.Email) && (role == "" || models.RoleNamed(m.Roles, role) != nil)
	}))
	return v.render(views.Members(v.shell(), list))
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
		form.Values = url.Values{"roles": models.NamesOf(member.Roles)}
	}
	access, err := registry.AccessOf(v.ctx, v.DB, v.State, v.Actor, member)
	if err != nil {
		return err
	}
	page := views.MemberPage{Member: member, State: v.State, Form: form, Paging: v.paging(), Grants: access.Grants}
	matching := only(access.Reach, func(tool policy.Reachable) bool { return v.matches(tool.Name) })
	page.Reach = views.PageOf(&page.Paging, matching)
	if page.Calls, err = v.search(audit.Query{audit.Exactly("user", member.User.Email)}).Newest(v.ctx, v.DB, recentCalls); err != nil {
		return err
	}
	if page.Refusals, err = v.Guard.LatestRefusals(v.ctx, v.workspaceID(), v.Actor, member.User); err != nil {
		return err
	}
	return v.render(views.Member(v.shell(), page))
}

func (v *Visit) proposeForMember(p proposal, fn func(*models.Change, *models.Member) error) error {
	p.form, p.change = v.showMember, func(c *models.Change, _ *policy.State) error {
		member, err := v.member()
		if err != nil {
			return err
		}
		if err := v.unchanged("this member's roles (now "+models.RoleNames(member.Roles)+")", member.Fields()); err != nil {
			return err
		}
		return fn(c, member.Member)
	}
	return v.propose(p)
}

// SetRoles gives a member the ticked roles.
func SetRoles(v *Visit) error {
	next := "/members/" + v.Param("id")
	if v.Param("id") == v.Actor.UserID {
		next = "/account" // their new roles may not open their own page
	}
	return v.proposeForMember(proposal{title: "Change roles", next: next, done: "The roles are saved."}, func(c *models.Change, member *models.Member) error {
		return c.SetMember(v.ctx, member.User, v.values()["roles"])
	})
}

// RemoveMember takes a member out of the workspace.
func RemoveMember(v *Visit) error {
	return v.proposeForMember(proposal{title: "Remove a member", next: "/members", done: "The member is removed."}, func(c *models.Change, member *models.Member) error {
		return c.RemoveMember(v.ctx, member)
	})
}
