package models

import "slices"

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
	{PagesRead, "Pages", "Read pages, drafts and campaigns"},
	{PagesWrite, "Pages", "Create and edit drafts"},
	{PagesApprove, "Pages", "Approve or reject pages and suggestions"},
	{PagesPublish, "Pages", "Schedule, publish and unpublish pages"},
	{PagesDelete, "Pages", "Delete pages"},
	{CampaignsWrite, "Pages", "Create campaigns and set their audience"},
	{MembersRead, "Access", "See members and their roles"},
	{MembersManage, "Access", "Invite and remove members, and change their roles"},
	{RolesManage, "Access", "Create, edit and delete roles"},
	{BansManage, "Access", "Ban members and lift bans"},
	{AccessRead, "Access", "See roles, bans, rules, tools, connections, and everyone's delegation and clients"},
	{DelegationManage, "Access", "Narrow and lock other members' delegation"},
	{RulesManage, "Access", "Create, edit and delete rules"},
	{ToolsManage, "Gateway", "Accept tools and set where they are visible"},
	{ConnectionsManage, "Gateway", "Add, edit and delete connections and their access lists"},
	{ClientsManage, "Gateway", "Revoke anyone's clients and pause agents"},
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
