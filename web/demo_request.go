package web

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
)

// stageRequest has the viewer's agent refused a write in production, and the viewer ask for two hours of it.
func (s *demoStage) stageRequest(ctx context.Context) error {
	caller, err := s.caller(ctx, demoClient{"viewer", "Billing agent"})
	if err != nil {
		return unlessRefused(err)
	}
	const fix = `{"sql":"UPDATE orders SET status = 'open' WHERE id = 44"}`
	refused := s.call(ctx, caller, demoCall{"warehouse_production_execute", fix})
	viewer, err := s.person(ctx, "viewer")
	if err != nil {
		return unlessRefused(err)
	}
	_, err = s.Guard.Cards.RequestAccess(ctx, s.workspaceID, viewer, guard.Wish{
		Connection: "warehouse_production", Level: models.LevelEdit, Length: "2h", CallRef: refused.Ref,
		Why: "Order 44 was cancelled by mistake, and must be reopened before today's billing run.",
	})
	return unlessRefused(err)
}
