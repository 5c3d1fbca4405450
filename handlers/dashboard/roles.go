package dashboard

import (
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/views"
)

// Roles shows the matrix of permission by role.
func Roles(v *Visit) error {
	matrix := views.RoleMatrix{Paging: v.paging(), Holders: map[string]int{}}
	matrix.Roles = views.PageOf(&matrix.Paging, only(v.State.Roles, func(role *models.Role) bool {
		shown := v.State.Workspace.ShownRole(role)
		return v.matches(shown.Name, shown.Description, shown.Permissions.String())
	}))
	for _, member := range v.State.Roster {
		for _, role := range member.Roles {
			matrix.Holders[role.ID]++
		}
	}
	return v.render(views.Roles(v.shell(), matrix))
}

func roleForm(role *models.Role) views.Form {
	form := formOf("name", role.Name, "description", role.Description)
	for _, permission := range role.Permissions {
		form.Add("permissions", string(permission))
	}
	return form
}

func (v *Visit) typedRole(id string) *models.Role {
	return &models.Role{ID: id, Name: strings.TrimSpace(v.FormValue("name")), Description: v.FormValue("description"), Permissions: typed[models.Permission](v.values()["permissions"])}
}

// NewRole shows the form for a role, empty or filled from the one to copy.
func NewRole(v *Visit) error {
	form := formOf()
	if original := models.RoleNamed(v.State.Roles, v.QueryParam("copy")); original != nil {
		form = roleForm(v.State.Workspace.ShownRole(original))
		form.Set("name", original.Name+"-copy")
	}
	return v.showNewRole(form)
}

func (v *Visit) showNewRole(form views.Form) error {
	return v.render(views.RoleEditor(v.shell(), nil, form, nil))
}

// CreateRole adds a role. Nobody holds it yet, so there is no impact to review.
func CreateRole(v *Visit) error {
	role := v.typedRole("")
	if err := v.change(func(c *models.Change) error { return c.SaveRole(v.ctx, role) }); err != nil {
		return v.retry(err, v.showNewRole)
	}
	if warning := role.Warning(); warning != "" {
		return v.warn("/roles", "The role is created. "+warning)
	}
	return v.done("/roles", "The role "+role.Name+" is created. Give it to members under Members.")
}

func (v *Visit) role() (*models.Role, error) {
	for _, role := range v.State.Roles {
		if role.ID == v.Param("id") && !role.BuiltIn {
			return role, nil
		}
	}
	return nil, models.NotFound("there is no such custom role in this workspace")
}

// EditRole shows the form for a custom role.
func EditRole(v *Visit) error { return v.showRole(views.Form{}) }

func (v *Visit) showRole(form views.Form) error {
	role, err := v.role()
	if err != nil {
		return err
	}
	if !form.Has("name") {
		form.Values = roleForm(role).Values
	}
	rules, err := models.ListRules(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	connections := make([]*models.Connection, len(v.State.Connections))
	for i, connection := range v.State.Connections {
		connections[i] = connection.Connection
	}
	return v.render(views.RoleEditor(v.shell(), role, form, role.RequireUnused(v.State.Holders(role.ID), rules, connections)))
}

func (v *Visit) proposeForRole(title, done string, fn func(*models.Change, *models.Role) error) error {
	return v.propose(proposal{title, "/roles", done, func(c *models.Change, _ *policy.State) error {
		role, err := v.role()
		if err != nil {
			return err
		}
		if err := v.unchanged("this role", role.Fields()); err != nil {
			return err
		}
		return fn(c, role)
	}, v.showRole})
}

// UpdateRole saves a custom role.
func UpdateRole(v *Visit) error {
	return v.proposeForRole("Change a role", "The role is saved.", func(c *models.Change, stored *models.Role) error {
		role := v.typedRole(stored.ID)
		role.Permissions = append(role.Permissions, c.Workspace.Unoffered(stored.Permissions)...) // the form has no such box
		return c.SaveRole(v.ctx, role)
	})
}

// DeleteRole deletes a custom role.
func DeleteRole(v *Visit) error {
	return v.proposeForRole("Delete a role", "The role is deleted.", func(c *models.Change, stored *models.Role) error {
		return c.DeleteRole(v.ctx, stored.ID)
	})
}
