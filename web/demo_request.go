package web

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
)

// stageRequest has the viewer's agent refused a write in production, and the viewer ask for two hours of it.
func (a *App) stageRequest(ctx context.Context, workspaceID string) error {
	caller, err := a.demoCaller(ctx, workspaceID, "viewer", "Billing agent")
	if err != nil {
		return unlessRefused(err)
	}
	const fix = `{"sql":"UPDATE orders SET status = 'open' WHERE id = 44"}`
	refused := a.Guard.Call(ctx, guard.Request{Caller: caller, Tool: "warehouse_production_execute", Arguments: jsontext.Value(fix)})
	viewer, err := models.LoadActor(ctx, a.DB, workspaceID, caller.UserID, models.SurfaceBrowser)
	if err != nil {
		return unlessRefused(err)
	}
	_, err = a.Guard.Cards.RequestAccess(ctx, workspaceID, viewer, guard.Wish{
		Connection: "warehouse_production", Level: models.LevelEdit, Length: "2h", CallRef: refused.Ref,
		Why: "Order 44 was cancelled by mistake, and must be reopened before today's billing run.",
	})
	return unlessRefused(err)
}

// unlessRefused lets the demo start after someone has changed what a scene relies on.
func unlessRefused(err error) error {
	if _, isRefusal := errors.AsType[*models.Error](err); isRefusal {
		return nil
	}
	return err
}
