package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
	"github.com/behalf-gateway/behalf/models/metrics"
)

// writeTrail calls a function that the migrations define.
const writeTrail = "SELECT write_trail($1, $2, $3, $4, $5)"

// postgresCommitter sends a whole batch as one statement. A write with a condition comes in a batch of its own.
type postgresCommitter struct {
	db        *models.DB
	replicaID string
	metrics   *metrics.Metrics
}

func (*postgresCommitter) close() error { return nil }

func (c *postgresCommitter) commit(ctx context.Context, batch []*write) {
	var err error
	if batch[0].condition != nil {
		err = c.commitWithCondition(ctx, batch[0])
	} else {
		err = c.send(ctx, batch, c.db.WriteAtOnce)
	}
	if isLeftOut(err) {
		fail(batch, err)
		return
	}
	c.metrics.Commit(len(batch), err)
	if len(batch) > 1 && isRowsFault(err) {
		c.commit(ctx, batch[:len(batch)/2])
		c.commit(ctx, batch[len(batch)/2:])
	} else if err != nil {
		fail(batch, err)
	}
}

// isRowsFault reports whether nothing was written, for a cause that may lie in one row.
func isRowsFault(err error) bool {
	_, isUnencodable := errors.AsType[*jsontext.SyntacticError](err)
	return isUnencodable || models.IsRefusal(err)
}

// commitWithCondition writes the row last, so that other calls do not wait for the condition's round trips.
func (c *postgresCommitter) commitWithCondition(ctx context.Context, item *write) error {
	applied := false
	err := c.db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := models.LockConditions.Acquire(ctx, tx); err != nil {
			return err
		}
		if err := jobs.Try(func() error { return item.condition(ctx, tx) }); err != nil {
			return err
		}
		err := c.send(ctx, []*write{item}, func(ctx context.Context, statement string, args ...any) (value []byte, err error) {
			err = tx.Tx.QueryRowContext(ctx, statement, args...).Scan(&value)
			return value, err
		})
		err = cmp.Or(err, item.err)
		applied = err == nil
		return err
	})
	if applied && err != nil {
		return fmt.Errorf("%w: %w", models.ErrUnconfirmed, err)
	}
	return err
}

type queryValue func(ctx context.Context, statement string, args ...any) ([]byte, error)

// send runs write_trail, and sets the err of each write that it left out.
func (c *postgresCommitter) send(ctx context.Context, batch []*write, query queryValue) error {
	var rows []rowJSON
	var outcomes []outcomeJSON
	for _, item := range batch {
		if item.finishes {
			outcomes = append(outcomes, newOutcomeJSON(item.action))
		} else {
			rows = append(rows, newRowJSON(item))
		}
	}
	rowsText, rowsErr := json.Marshal(rows)
	outcomesText, err := json.Marshal(outcomes)
	if err := cmp.Or(rowsErr, err); err != nil {
		return err
	}
	// As parameters, the payloads stay out of the statement's text, which PostgreSQL logs if it fails.
	answer, err := query(ctx, writeTrail, pgx.QueryExecModeExec,
		int64(models.LockTrail), c.replicaID, time.Now().UnixMicro(), string(rowsText), string(outcomesText))
	if err != nil {
		return err
	}
	var leftOut map[string]map[string]int64
	if err := json.Unmarshal(answer, &leftOut); err != nil {
		return err
	}
	for _, item := range batch {
		if full, isLeftOut := leftOut[item.action.Ref]; isLeftOut {
			item.err = whyLeftOut(full)
		}
	}
	return nil
}

func whyLeftOut(full map[string]int64) error {
	if full == nil {
		return ErrStale
	}
	until := map[string]time.Time{}
	for counter, roomAt := range full {
		until[counter] = time.UnixMicro(roomAt)
	}
	return &FullError{until}
}
