package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/jobs"
)

const (
	// testPatience is how long a person is kept waiting for a result, so that the usual test stays one step.
	testPatience = 3 * time.Second
	// A running test is stored as held for testHold, and renewed well before that ends.
	testHold    = 20 * time.Second
	testRenewal = 5 * time.Second
)

// Test is Discover for a person at a page. If the connection is slow to answer, or is being tested
// already, it returns models.ErrStillTesting and the test goes on.
func (u *Upkeep) Test(ctx context.Context, connection *models.Connection, actor models.Actor) error {
	db := u.fleet.config.DB
	earlier, err := models.RecentTest(ctx, db, connection)
	if err := cmp.Or(actor.Require(models.ConnectionsManage), err); err != nil {
		return err
	}
	if earlier.IsRunning() {
		return models.ErrStillTesting
	}
	now := models.Now()
	test := models.ConnectionTest{Revision: connection.Revision, BeganAt: now, HeldUntil: now.Add(testHold)}
	if err := db.BeginTest(ctx, connection.ID, test); err != nil {
		return err
	}
	result := make(chan error, 1)
	jobs.Go(func() { result <- u.discoverUntilClosed(connection, actor) })
	select {
	case err := <-result:
		return cmp.Or(db.DropTest(context.WithoutCancel(ctx), connection.ID, test), err)
	case <-time.After(testPatience):
	case <-ctx.Done():
	}
	u.tests.Go(func() { u.awaitTest(connection, test, result) })
	return models.ErrStillTesting
}

// discoverUntilClosed outlives the request that asked for it.
func (u *Upkeep) discoverUntilClosed(connection *models.Connection, actor models.Actor) error {
	return jobs.Try(func() error { return u.Discover(u.open, connection, actor) })
}

// awaitTest keeps the stored test alive, and then stores its result.
func (u *Upkeep) awaitTest(connection *models.Connection, test models.ConnectionTest, result <-chan error) {
	for !test.Ended {
		next := test
		select {
		case err := <-result:
			next.Ended, next.Problem = true, u.problemOf(connection, err)
		case <-time.After(testRenewal):
		}
		next.HeldUntil = models.Now().Add(testHold)
		ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
		err := u.fleet.config.DB.UpdateTest(ctx, connection.ID, test, next)
		cancel()
		if err != nil {
			u.fleet.config.Log.Error("a connection's test could not be saved", "connection", connection.Name, "error", err)
		}
		if err == nil || next.Ended {
			test = next
		}
	}
}

// problemOf words the result of a test. Only a coded error's text may be shown.
func (u *Upkeep) problemOf(connection *models.Connection, err error) string {
	if err == nil {
		return ""
	}
	if u.open.Err() != nil {
		return models.TestInterrupted
	}
	if refusal, ok := errors.AsType[*models.Error](err); ok {
		return refusal.Message
	}
	ref := models.NewRef()
	u.fleet.config.Log.Error("a connection's test failed", "ref", ref, "connection", connection.Name, "error", err)
	return "Behalf could not finish it. Its log has the cause, under " + ref
}
