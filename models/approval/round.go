package approval

import (
	"context"

	"github.com/behalf-gateway/behalf/models"
)

// Pass hands a used permit from one round of its run to the next, and reports whether the first still held it.
// So each round of a confirmed call can be continued once.
func (p *Permit) Pass(ctx context.Context, tx models.Querier, from, to string) (bool, error) {
	passed, err := models.RowsChanged(tx.ExecContext(ctx, "UPDATE previews SET run_ref = ?, sealed_reply = NULL, expires_at = ? WHERE id = ? AND run_ref = ?",
		to, models.Now().Add(PreviewLifetime), p.ID, from))
	return passed == 1, err
}
