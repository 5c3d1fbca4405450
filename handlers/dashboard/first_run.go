package dashboard

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/firstrun"
	"github.com/behalf-gateway/behalf/views"
)

// firstRunStage reads the row that this request loaded anyway, since the cached state does not follow the stage.
func (v *Visit) firstRunStage() models.FirstRun {
	if i := slices.IndexFunc(v.Workspaces, v.isIn); i >= 0 {
		return v.Workspaces[i].FirstRun
	}
	return models.FirstRunOver
}

// firstRun is what the Overview leads the visitor to. Once the first run is over that is nothing, and costs nothing.
func (v *Visit) firstRun() (guide views.FirstRun, err error) {
	stage := v.firstRunStage()
	if stage == models.FirstRunOver {
		return guide, nil
	}
	progress, err := firstrun.Measure(v.ctx, v.DB, v.State, stage)
	if err != nil {
		return guide, err
	}
	if progress.Stage() != stage {
		v.advanceFirstRun(progress.Stage())
	}
	switch {
	case progress.IsDone():
	case firstrun.MayLead(v.Actor):
		guide.Checklist = &views.Checklist{Progress: progress, DataFolder: v.DB.Folder()}
	default:
		guide.Own, err = v.ownStart()
	}
	return guide, err
}

// advanceFirstRun only logs a failure: the page is true without it, and the next visit tries again.
func (v *Visit) advanceFirstRun(stage models.FirstRun) {
	advance := func(c *models.Change) error { return c.AdvanceFirstRun(v.ctx, stage) }
	if err := v.DB.Change(v.ctx, v.workspaceID(), models.Operator(models.SurfaceServer), advance); err != nil {
		v.Log.Warn("the progress of the first run was not saved", "error", err)
	}
}

// ownStart is nil once one of the visitor's clients has called, or is so old that its calls may have been purged.
func (v *Visit) ownStart() (*views.OwnStart, error) {
	own, err := models.LiveGrants(v.ctx, v.DB, v.workspaceID(), models.GrantFilter{UserID: v.Actor.UserID})
	purgedUntil := v.State.Workspace.KeepRows.Cutoff(time.Now())
	mayHaveCalled := func(g *models.Grant) bool { return !g.LastUsedAt.IsZero() || g.CreatedAt.Before(purgedUntil) }
	if err != nil || slices.ContainsFunc(own, mayHaveCalled) {
		return nil, err
	}
	start := &views.OwnStart{HasClient: len(own) > 0}
	if member := v.State.Members[v.Actor.UserID]; member != nil {
		start.HasAccess = firstrun.CanUseConnection(v.State, member, time.Now())
		start.IsListed = firstrun.IsListed(v.State, member)
	}
	return start, nil
}

// DismissFirstRun puts the checklist away.
func DismissFirstRun(v *Visit) error {
	if err := v.change(func(c *models.Change) error { return c.DismissFirstRun(v.ctx) }); err != nil {
		return err
	}
	return v.done("/", "The checklist is put away.")
}
