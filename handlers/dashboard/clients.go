package dashboard

import (
	"fmt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/views"
)

// Clients lists everyone's live grants, and what is paused.
func Clients(v *Visit) (err error) {
	list := views.ClientList{Paging: v.paging(), State: v.State}
	list.Grants, list.Total, err = models.PageOfGrants(v.ctx, v.DB, v.workspaceID(), models.GrantFilter{Text: v.QueryParam("q")}, list.Offset(), views.PageSize)
	if err != nil {
		return err
	}
	return v.render(views.Clients(v.shell(), list))
}

// RevokeAll ends every grant of one user, who need no longer be a member.
func RevokeAll(v *Visit) error {
	theirs := models.GrantFilter{UserID: v.Param("id")}
	live, err := models.LiveGrants(v.ctx, v.DB, v.workspaceID(), theirs)
	if err != nil {
		return err
	} else if len(live) == 0 {
		return models.NotFound("that user has no live grant in this workspace")
	}
	var revoked int
	revoke := func(c *models.Change) (err error) {
		revoked, err = c.RevokeGrants(v.ctx, theirs)
		return err
	}
	// It names no count, so that a client that keeps connecting cannot keep the question from being answered.
	return v.askToChange(views.Question{
		Title: "Revoke every client of " + live[0].Email + "?", Yes: "Revoke all", Cancel: v.back("/clients"),
		Consequence: "Their running calls and open cards are cancelled. To work again, each client must be connected anew, " +
			"and each bot needs a new secret.",
	}, revoke, func() error {
		return v.done(v.back("/clients"), "Revoked "+models.Plural(revoked, "grant")+". Running calls are cancelled.")
	})
}

// Pause holds or resumes agents, in the workspace or on one connection.
func Pause(v *Visit) error {
	pause, where := models.Pause(v.FormValue("pause")), "in this workspace"
	err := v.change(func(c *models.Change) (err error) {
		var connection *models.Connection
		present := c.Workspace.Pause
		if name := v.FormValue("connection"); name != "" {
			if connection, err = models.FindConnection(v.ctx, c, c.Workspace.ID, name); err != nil {
				return err
			}
			present, where = connection.Pause, "on "+connection.Name
		}
		if err := v.mayLoosen(present, pause); err != nil {
			return err
		}
		return c.SetPause(v.ctx, connection, pause)
	})
	if err != nil {
		return err
	}
	done := map[models.Pause]string{models.PauseNone: "Resumed agents %s.", models.PauseWrites: "Paused writes %s. Running writes are cancelled.", models.PauseAll: "Paused agents %s. Running calls are cancelled."}
	return v.done(v.back("/clients"), fmt.Sprintf(done[pause], where))
}
