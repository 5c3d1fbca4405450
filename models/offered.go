package models

import (
	"cmp"
	"slices"
	"strings"
)

// This file says what a workspace offers. While Pages is off, what belongs to it stays stored and is not shown.
// A state lists the built-in tools that it leaves out for that reason, as Unoffered.

// pagesGroup holds the permissions that do nothing while Pages is off.
const pagesGroup = "Pages"

// Offers reports whether the permission opens anything in the workspace.
func (w *Workspace) Offers(permission Permission) bool {
	return w.PagesOn || !slices.ContainsFunc(Permissions, func(info PermissionInfo) bool {
		return info.Permission == permission && info.Group == pagesGroup
	})
}

// Permissions describes those that the workspace offers.
func (w *Workspace) Permissions() []PermissionInfo {
	isUnoffered := func(info PermissionInfo) bool { return !w.Offers(info.Permission) }
	return slices.DeleteFunc(slices.Clone(Permissions), isUnoffered)
}

// Offered returns those of the permissions that the workspace offers.
func (w *Workspace) Offered(permissions PermissionSet) PermissionSet {
	return slices.DeleteFunc(slices.Clone(permissions), func(p Permission) bool { return !w.Offers(p) })
}

// Unoffered returns the others.
func (w *Workspace) Unoffered(permissions PermissionSet) PermissionSet {
	return slices.DeleteFunc(slices.Clone(permissions), w.Offers)
}

// OffersSurface reports whether calls can come from the surface.
func (w *Workspace) OffersSurface(surface Surface) bool { return w.PagesOn || surface != SurfaceReader }

// ToolSurfaces returns the surfaces on which the workspace offers tools.
func (w *Workspace) ToolSurfaces() []Surface {
	all := []Surface{SurfaceMCP, SurfaceAssistant, SurfaceReader}
	return slices.DeleteFunc(all, func(surface Surface) bool { return !w.OffersSurface(surface) })
}

// rolesWithoutPages describes the built-in roles that hold only permissions of Pages.
var rolesWithoutPages = map[string]string{
	"editor":   "Meant for people who make changes. It does nothing until an access list or a rule names it",
	"viewer":   "Meant for people who only look. It does nothing until an access list or a rule names it",
	"approver": "Meant for people who decide cards, once a rule names it",
}

// ShownRole returns the role as the workspace shows it. It is not for saving, or for deciding who may give it.
func (w *Workspace) ShownRole(role *Role) *Role {
	shown := *role
	shown.Permissions = w.Offered(role.Permissions)
	if role.BuiltIn && !w.PagesOn {
		shown.Description = cmp.Or(rolesWithoutPages[role.Name], role.Description)
	}
	return &shown
}

// NameLacking names permissions that someone lacks. Those that are not offered go by the least built-in role that
// has them all, since holding it is the remedy.
func (w *Workspace) NameLacking(missing PermissionSet) string {
	var names []string
	if offered := w.Offered(missing); len(offered) > 0 {
		names = append(names, offered.String())
	}
	unoffered := w.Unoffered(missing)
	if len(unoffered) == 0 {
		return strings.Join(names, "")
	}
	role := "editor"
	if slices.Equal(unoffered, PermissionSet{PagesRead}) {
		role = "viewer"
	}
	return strings.Join(append(names, "the rights of the "+role+" role"), ", and ")
}
