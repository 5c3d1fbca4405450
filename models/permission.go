package models

import (
	"fmt"
	"slices"
	"strings"
)

// Permission is one thing that a role allows. Routes declare the one they need.
type Permission string

// AnyMember is what a route declares when every member may use it.
const AnyMember Permission = "member"

// The permissions that a role can hold.
const (
	PagesRead         Permission = "pages.read"
	PagesWrite        Permission = "pages.write"
	PagesApprove      Permission = "pages.approve"
	PagesPublish      Permission = "pages.publish"
	PagesDelete       Permission = "pages.delete"
	CampaignsWrite    Permission = "campaigns.write"
	MembersRead       Permission = "members.read"
	MembersManage     Permission = "members.manage"
	RolesManage       Permission = "roles.manage"
	BansManage        Permission = "bans.manage"
	AccessRead        Permission = "access.read"
	DelegationManage  Permission = "delegation.manage"
	RulesManage       Permission = "rules.manage"
	ToolsManage       Permission = "tools.manage"
	ConnectionsManage Permission = "connections.manage"
	ClientsManage     Permission = "clients.manage"
	SettingsManage    Permission = "settings.manage"
	AuditRead         Permission = "audit.read"
	AuditPayloads     Permission = "audit.payloads"
)

// PermissionInfo describes a permission in plain words.
type PermissionInfo struct {
	Permission  Permission
	Group       string
	Description string
}

// Permissions lists every permission, in the order that pages show them.
var Permissions = []PermissionInfo{
	{PagesRead, pagesGroup, "Read pages, drafts and campaigns"},
	{PagesWrite, pagesGroup, "Create and edit drafts"},
	{PagesApprove, pagesGroup, "Approve or reject pages and suggestions"},
	{PagesPublish, pagesGroup, "Schedule, publish and unpublish pages"},
	{PagesDelete, pagesGroup, "Delete pages"},
	{CampaignsWrite, pagesGroup, "Create campaigns and set their audience"},
	{MembersRead, "Access", "See members and their roles"},
	{MembersManage, "Access", "Invite and remove members, and change their roles"},
	{RolesManage, "Access", "Create, edit and delete roles"},
	{BansManage, "Access", "Ban members and lift bans"},
	{AccessRead, "Access", "See roles, bans, rules, tools, connections, and everyone's delegation and clients"},
	{DelegationManage, "Access", "Narrow and lock other members' delegation"},
	{RulesManage, "Access", "Create, edit and delete rules"},
	{ToolsManage, "Gateway", "Accept tools and set where they are visible"},
	{ConnectionsManage, "Gateway", "Add, edit and delete connections and their access lists"},
	{ClientsManage, "Gateway", "Revoke anyone's clients, adopt stopped bots and pause agents"},
	{SettingsManage, "Gateway", "Change the workspace's settings"},
	{AuditRead, "Audit", "See everyone's calls and admin events, without payloads"},
	{AuditPayloads, "Audit", "Reveal the arguments and results of other members' calls"},
}

// PermissionSet is the permissions that a role or a member holds.
type PermissionSet []Permission

// AllPermissions returns every permission.
func AllPermissions() PermissionSet {
	all := make(PermissionSet, len(Permissions))
	for i, info := range Permissions {
		all[i] = info.Permission
	}
	return all
}

// Has reports whether a member with this set may use what needs the permission.
func (s PermissionSet) Has(permission Permission) bool {
	return permission == AnyMember || slices.Contains(s, permission)
}

// String lists the permissions, separated by commas.
func (s PermissionSet) String() string {
	names := make([]string, len(s))
	for i, permission := range s {
		names[i] = string(permission)
	}
	return strings.Join(names, ", ")
}

// Lacks returns those of the permissions that the actor does not hold.
// Nobody grants such a permission, takes it away, or bans a member who has it.
func (a Actor) Lacks(permissions PermissionSet) (missing PermissionSet) {
	for _, permission := range permissions {
		if !slices.Contains(a.Permissions, permission) {
			missing = append(missing, permission)
		}
	}
	return missing
}

// Prerequisite says what a permission cannot do without others.
type Prerequisite struct {
	Of    Permission
	Needs PermissionSet
	To    string // what it takes them to do
}

// exportNeeds opens all that a workspace's export holds.
var exportNeeds = PermissionSet{AccessRead, MembersRead, ConnectionsManage}

// Prerequisites lists every permission that is of no use, or of less, by itself.
var Prerequisites = []Prerequisite{
	{PagesWrite, PermissionSet{PagesRead}, "open a page"},
	{PagesApprove, PermissionSet{PagesRead}, "open a page"},
	{PagesPublish, PermissionSet{PagesRead}, "open a page"},
	{PagesDelete, PermissionSet{PagesRead}, "open a page"},
	{CampaignsWrite, PermissionSet{PagesRead}, "open the campaigns"},
	{ConnectionsManage, PermissionSet{ToolsManage}, "accept a connection's tools"},
	{SettingsManage, exportNeeds, "export the workspace"},
	{AuditPayloads, PermissionSet{AuditRead}, "open another member's call"},
}

// peerLimits are the permissions that reach only as far as their holder's others.
var peerLimits = map[Permission]string{
	MembersManage: "Reaches only members and roles whose permissions its holder has too.",
	RolesManage:   "Reaches only roles whose permissions its holder has too.",
	BansManage:    "Bans only members whose permissions its holder has too.",
}

// Caveat says what the permission depends on, or returns "".
func (p Permission) Caveat() string {
	for _, prerequisite := range Prerequisites {
		if prerequisite.Of == p {
			return "Needs " + prerequisite.Needs.String() + " to " + prerequisite.To + "."
		}
	}
	return peerLimits[p]
}

// Gaps says what a member with only this set cannot do for the lack of a prerequisite.
func (s PermissionSet) Gaps() (gaps []string) {
	for _, prerequisite := range Prerequisites {
		if missing := Without(prerequisite.Needs, s); s.Has(prerequisite.Of) && len(missing) > 0 {
			gaps = append(gaps, fmt.Sprintf("%s needs %s to %s", prerequisite.Of, missing, prerequisite.To))
		}
	}
	return gaps
}
