package models

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
)

// ConnectionTest is a test that a person began. It is stored so that every replica can show it.
type ConnectionTest struct {
	Revision int64     `json:"revision"` // of the connection
	BeganAt  time.Time `json:"beganAt"`
	// HeldUntil is moved on by the replica that runs the test. It passes if that replica dies.
	HeldUntil time.Time `json:"heldUntil"`
	Ended     bool      `json:"ended"`
	Problem   string    `json:"problem"` // masked; for those who manage the connection
}

// testShownFor is how long the result of a test stays on its connection's page.
const testShownFor = 10 * time.Minute

// TestInterrupted is the problem of a test whose replica stopped.
const TestInterrupted = "Behalf was stopped before the connection answered: test it again"

// ErrStillTesting means that a test's result will come through RecentTest.
var ErrStillTesting = errors.New("the connection is still being tested")

func testSetting(connectionID string) Setting { return Setting("connection_test:" + connectionID) }

// IsRunning reports whether there is a test, and it has no result yet.
func (t *ConnectionTest) IsRunning() bool { return t != nil && !t.Ended }

func (t ConnectionTest) stored() string {
	text, _ := json.Marshal(t) // its only text is made storable, so this cannot fail
	return string(text)
}

// RecentTest returns the running or lately ended test of the connection as it now is, or nil.
func RecentTest(ctx context.Context, q Querier, connection *Connection) (*ConnectionTest, error) {
	text, err := testSetting(connection.ID).Get(ctx, q)
	if err != nil || text == "" {
		return nil, err
	}
	test := new(ConnectionTest)
	if err := json.Unmarshal([]byte(text), test); err != nil {
		return nil, err
	}
	if test.Revision != connection.Revision || time.Since(test.HeldUntil) > testShownFor {
		return nil, nil
	}
	if !test.Ended && time.Now().After(test.HeldUntil) {
		test.Ended, test.Problem = true, TestInterrupted
	}
	return test, nil
}

// BeginTest stores a test in place of any earlier one.
func (db *DB) BeginTest(ctx context.Context, connectionID string, test ConnectionTest) error {
	return testSetting(connectionID).Set(ctx, db, test.stored())
}

// UpdateTest stores how a test stands, unless another has taken its place.
func (db *DB) UpdateTest(ctx context.Context, connectionID string, old, next ConnectionTest) error {
	next.Problem = Clip(Storable(next.Problem), 2000)
	_, err := db.WriteOne(ctx, "UPDATE settings SET value = ? WHERE name = ? AND value = ?",
		next.stored(), testSetting(connectionID), old.stored())
	return err
}

// DropTest removes a test, unless another has taken its place.
func (db *DB) DropTest(ctx context.Context, connectionID string, test ConnectionTest) error {
	_, err := db.WriteOne(ctx, "DELETE FROM settings WHERE name = ? AND value = ?",
		testSetting(connectionID), test.stored())
	return err
}

// ForgetTest removes whatever test the connection has.
func (c *Change) ForgetTest(ctx context.Context, connectionID string) error {
	_, err := c.ExecContext(ctx, "DELETE FROM settings WHERE name = ?", testSetting(connectionID))
	return err
}
