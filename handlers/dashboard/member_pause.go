package dashboard

import (
	"fmt"

	"github.com/behalf-gateway/behalf/models"
)

// PauseMember holds or resumes all of one member's agents.
func PauseMember(v *Visit) error {
	member, err := v.member()
	if err != nil {
		return err
	}
	pause := models.Pause(v.FormValue("pause"))
	err = v.change(func(c *models.Change) error {
		pauses, err := models.ListMemberPauses(v.ctx, c, c.Workspace.ID)
		if err != nil {
			return err
		}
		if err := v.mayLoosen(pauses[member.User.ID].Pause, pause); err != nil {
			return err
		}
		return c.PauseMember(v.ctx, member.Member, pause)
	})
	if err != nil {
		return err
	}
	done := map[models.Pause]string{
		models.PauseNone:   "Resumed the agents of %s.",
		models.PauseWrites: "Paused writes by the agents of %s. Running writes and their cards are cancelled.",
		models.PauseAll:    "Paused the agents of %s. Running calls and open cards are cancelled.",
	}
	return v.done(v.back("/members/"+member.User.ID), fmt.Sprintf(done[pause], member.User.Email))
}

// mayLoosen never refuses stopping everything. It refuses loosening a pause that the visitor has not seen.
func (v *Visit) mayLoosen(present, wanted models.Pause) error {
	if wanted == models.PauseAll || present == models.PauseNone || v.unchanged("", present.Fields()) == nil {
		return nil
	}
	return models.Conflict("someone else changed this pause after you opened the page, so nothing was changed: look again")
}
