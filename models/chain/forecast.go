package chain

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

// Forecast counts what a purge would erase.
type Forecast struct {
	Calls, ReaderCalls, AdminEvents, Cards Erased
	// ChatMessages is how many would lose the arguments or results of calls.
	ChatMessages int64
}

// Erased counts the rows that go whole, and those that stay without their payloads.
type Erased struct{ Rows, Payloads int64 }

// Foresee counts what Purge would erase at that moment if the workspace had these settings. It changes nothing.
func (k *Keeper) Foresee(ctx context.Context, w *models.Workspace, now time.Time) (forecast Forecast, err error) {
	var lastCallID int64
	byLog := map[*log]*Erased{actions: &forecast.Calls, readers: &forecast.ReaderCalls, admin: &forecast.AdminEvents}
	for l, erased := range byLog {
		var reached int64
		if *erased, reached, err = k.foreseeLog(ctx, w, place{w.ID, l}, now); err != nil {
			return forecast, err
		}
		if l == actions {
			lastCallID = reached
		}
	}
	if forecast.Cards, err = k.foreseeCards(ctx, w, now); err != nil || lastCallID == 0 {
		return forecast, err
	}
	forecast.ChatMessages, err = k.CountChats(ctx, k.db, w.ID, lastCallID, w.PayloadCutoff(now))
	return forecast, err
}

// foreseeLog also returns the id up to which the log would then be without payloads.
func (k *Keeper) foreseeLog(
	ctx context.Context, w *models.Workspace, p place, now time.Time,
) (erased Erased, reached int64, err error) {
	s, err := k.state(ctx, k.db, p)
	if err != nil {
		return erased, 0, err
	}
	unfinished := bun.SafeQuery(p.running) // a purge first seals every row that has finished
	erased.Rows, reached, err = p.due(ctx, k.db, s.RemovedID, unfinished, w.KeepRows.Cutoff(now))
	if err != nil || p.payloads == "" {
		return erased, reached, err
	}
	erased.Payloads, reached, err = p.due(ctx, k.db, max(s.BlankedID, reached), unfinished, w.KeepPayloads.Cutoff(now))
	return erased, reached, err
}

func (k *Keeper) foreseeCards(ctx context.Context, w *models.Workspace, now time.Time) (erased Erased, err error) {
	const ended = "SELECT COUNT(*) FROM approvals WHERE workspace_id = ?0 AND ended_at < "
	err = k.db.NewRaw("SELECT ("+ended+"?1), ("+ended+"?2 AND ended_at >= ?1"+filledCards+")",
		w.ID, w.KeepRows.Cutoff(now), w.KeepPayloads.Cutoff(now)).Scan(ctx, &erased.Rows, &erased.Payloads)
	return erased, err
}
