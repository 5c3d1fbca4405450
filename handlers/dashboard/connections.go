package dashboard

import (
	"maps"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/views"
)

// connectionRows lists the connections that the visitor may know of: those they can use, or with the permission all.
func (v *Visit) connectionRows() ([]views.ConnectionRow, error) {
	health, err := models.ListHealth(v.ctx, v.DB, v.workspaceID())
	var rows []views.ConnectionRow
	for _, connection := range v.State.ConnectionsKnownTo(v.Actor) {
		level := connection.Access.LevelOf(v.Actor)
		opens := v.Actor.SeesAllConnections() || level == models.LevelOwn
		rows = append(rows, views.ConnectionRow{Connection: connection, Health: health[connection.ID], Level: level, Opens: opens})
	}
	return rows, err
}

// connection is the one that the path names.
func (v *Visit) connection() (views.ConnectionRow, error) {
	rows, err := v.connectionRows()
	for _, row := range rows {
		if row.Name == v.Param("name") && row.Opens {
			return row, err
		}
	}
	return views.ConnectionRow{}, models.NotFound("there is no connection of that name that you may open")
}

// Connections lists the connections.
func Connections(v *Visit) error {
	rows, err := v.connectionRows()
	if err != nil {
		return err
	}
	return v.render(views.Connections(v.shell(), rows))
}

// Connection shows one connection.
func Connection(v *Visit) error { return v.showConnection(formOf()) }

func (v *Visit) showConnection(form views.Form) error {
	row, err := v.connection()
	if err != nil {
		return err
	}
	page := views.ConnectionPage{
		ConnectionRow: row, Form: form, Process: v.Guard.Process(row.ID),
		Manages: row.Level == models.LevelOwn || v.Actor.Can(models.ConnectionsManage),
	}
	roles, err := models.ListRoles(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	for _, role := range roles {
		page.Subjects = append(page.Subjects, models.RolePrefix+role.Name)
	}
	stored, err := models.ListTools(v.ctx, v.DB, v.workspaceID())
	if err != nil {
		return err
	}
	for _, tool := range stored {
		served := v.State.ToolsByName[tool.Name]
		if tool.ConnectionID != row.ID || served == nil {
			continue
		}
		review := views.ToolReview{Tool: served, Problem: tool.Problem, Before: tool.Accepted, After: tool.Offered}
		if registry.AwaitsReview(tool) {
			review.Stamp = registry.ReviewStamp(tool)
		}
		if review.Stamp != "" || review.Problem != "" {
			page.Review = append(page.Review, review)
		}
	}
	return v.render(views.Connection(v.shell(), page))
}

// TestConnection contacts the connection and lists its tools again.
func TestConnection(v *Visit) error {
	row, err := v.connection()
	if err != nil {
		return err
	}
	return v.contact(row.Connection.Connection, "")
}

// contact discovers the connection's tools, and goes to its page, which shows how that went.
func (v *Visit) contact(connection *models.Connection, saved string) error {
	path := "/connections/" + connection.Name
	switch err := v.Guard.Discover(v.ctx, connection, v.Actor); {
	case err == nil:
		return v.done(path, strings.TrimSpace(saved+" The server answered, and its tools are listed below."))
	case models.HasCode(err, models.CodeConflict):
		return v.warn(path, strings.TrimSpace(saved+" The test failed: "+err.Error()))
	default:
		return err
	}
}

// AcceptTools accepts the tools that were ticked.
func AcceptTools(v *Visit) error {
	row, err := v.connection()
	if err != nil {
		return err
	}
	stamps := v.values()["tool"]
	if err := v.change(func(c *models.Change) error { return registry.Accept(v.ctx, c, row.Connection.Connection, stamps) }); err != nil {
		return v.retry(err, v.showConnection)
	}
	return v.done("/connections/"+row.Name, "Accepted "+models.Plural(len(stamps), "tool")+".")
}

// SetAccess gives one member or role a level on the connection. No level takes them off the list.
func SetAccess(v *Visit) error {
	row, err := v.connection()
	if err != nil {
		return err
	}
	subject, level := strings.TrimSpace(v.FormValue("subject")), models.Level(v.FormValue("level"))
	err = v.change(func(c *models.Change) error {
		lists, err := models.ListAccess(v.ctx, c, c.Workspace.ID)
		if err != nil {
			return err
		}
		levels := lists[row.ID].Levels()
		maps.DeleteFunc(levels, func(listed string, _ models.Level) bool { return strings.EqualFold(listed, subject) })
		if level != models.LevelNone {
			levels[subject] = level
		}
		return c.SetAccess(v.ctx, row.Connection.Connection, levels)
	})
	if err != nil {
		return v.retry(err, v.showConnection)
	}
	return v.done("/connections/"+row.Name, "The access list is saved.")
}
