package fleet

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/notify"
)

// saveTimeout bounds a write that must not depend on a caller who may have left.
const saveTimeout = 10 * time.Second

// healthLog stores what is seen of connections.
type healthLog struct {
	db      *models.DB
	log     *slog.Logger
	working sync.Map // connection id → whether it worked when its health was last saved
}

// observe saves a change of health. What goes wrong with one request, or with one member's account, is none.
func (h *healthLog) observe(target connector.Target, failure *connector.Error) {
	if failure != nil && (failure.MayHaveRun || failure.Detail == "" || target.Identity.IsPersonal()) {
		return
	}
	if worked, known := h.working.Load(target.ID); !known || worked != (failure == nil) {
		h.saveDetail(target.ID, detailOf(target, failure))
	}
}

// detailOf is a failure as the connection's managers may read it, or "" for none.
func detailOf(target connector.Target, failure *connector.Error) string {
	if failure == nil {
		return ""
	}
	return target.Masker.Text(cmp.Or(failure.Detail, failure.Message))
}

// save takes an error that is masked already, or nil.
func (h *healthLog) save(connectionID string, err error) {
	h.saveDetail(connectionID, detailOf(connector.Target{}, connector.AsError(err)))
}

func (h *healthLog) saveDetail(connectionID, detail string) {
	h.working.Store(connectionID, detail == "")
	if detail != "" {
		h.log.Warn("a connection failed", "connection", connectionID, "error", detail)
	}
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	if err := h.db.SaveHealth(ctx, connectionID, detail, notify.ConnectionFailed); err != nil {
		h.log.Error("a connection's health could not be saved", "connection", connectionID, "error", err)
	}
}
