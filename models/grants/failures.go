package grants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
)

const failureLifetime = 30 * 24 * time.Hour

// Failure is an attempt to connect a client that was refused. Support looks it up by its ref.
type Failure struct {
	bun.BaseModel `bun:"table:connection_failures"`

	Ref         string `bun:",pk"` // empty if it was not recorded
	WorkspaceID string // empty if none was known yet
	CreatedAt   time.Time
	Client      string
	UserEmail   string
	Code        string // OAuth's
	Problem     string
}

func (f *Failure) Error() string {
	if f.Ref == "" {
		return f.Problem
	}
	return f.Problem + " Ref: " + f.Ref
}

// Fail records a failure and returns it as an error. Those that anyone could cause are recorded only up to a rate.
func (s *Server) Fail(ctx context.Context, f Failure, format string, args ...any) error {
	f.Client, f.Problem, f.CreatedAt = models.Clip(models.Storable(f.Client), 200), models.Storable(models.Sentence(fmt.Sprintf(format, args...))), models.Now()
	if s.failures.Take(f.WorkspaceID, f.CreatedAt) > 0 {
		return &f
	}
	f.Ref = models.NewRef()
	err := s.DB.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		_, err := tx.NewInsert().Model(&f).Exec(ctx)
		return err
	})
	return cmp.Or(err, error(&f))
}

// failOn is Fail for a refusal. Any other error, and nil, stay as they are.
func (s *Server) failOn(ctx context.Context, f Failure, err error) error {
	if refusal, ok := errors.AsType[*models.Error](err); ok {
		return s.Fail(ctx, f, "%s", refusal.Message)
	}
	return err
}

// FindFailure returns a failure of the workspace, or of none, to someone who reads the trail or whose own it was.
func FindFailure(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, ref string) (*Failure, error) {
	f := &Failure{Ref: strings.ToLower(models.Storable(ref))}
	err := q.NewSelect().Model(f).WherePK().Where("workspace_id IN (?, '') AND (? OR user_email = ?)", workspaceID, reader.Can(models.AuditRead), reader.Email).Scan(ctx)
	return f, models.OrNotFound(err, "no call or failed connection that you may see has the ref %q", models.Clip(ref, 40))
}

// LatestFailures returns the last failure of each of a member's clients since a moment, if the reader may see them.
// A client that they have authorized since is left out.
func LatestFailures(ctx context.Context, q models.Querier, workspaceID string, reader models.Actor, email string, since time.Time, limit int64) (failures []*Failure, err error) {
	if !reader.Can(models.AuditRead) && reader.Email != email {
		return nil, nil
	}
	theirs := bun.SafeQuery("workspace_id IN (?, '') AND user_email = ? AND created_at >= ?", workspaceID, email, since)
	err = q.NewSelect().Model(&failures).Where("?", theirs).
		Where("(client, created_at) IN (SELECT client, MAX(created_at) FROM connection_failures WHERE ? GROUP BY client)", theirs).
		Where(`NOT EXISTS (SELECT 1 FROM grants g JOIN users u ON u.id = g.user_id
			WHERE g.workspace_id = ? AND u.email = ? AND g.client = failure.client AND g.created_at > failure.created_at)`, workspaceID, email).
		OrderExpr("created_at DESC").Limit(limit).Scan(ctx)
	return failures, err
}

// RecentFailures returns the workspace's newest failures.
func RecentFailures(ctx context.Context, q models.Querier, workspaceID string, limit int64) (failures []*Failure, err error) {
	err = q.NewSelect().Model(&failures).Where("workspace_id = ?", workspaceID).OrderExpr("created_at DESC").Limit(limit).Scan(ctx)
	return failures, err
}
