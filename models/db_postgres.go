package models

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun/dialect/pgdialect"
)

// OpenPostgres connects to the database at address. It may be behind a pooler that lends a session for one
// transaction, so nothing is ever left in one: no setting, lock or prepared statement.
func OpenPostgres(address string) (*DB, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New("the database URL is not of the form postgres://user:password@host/database")
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	config.RuntimeParams["client_encoding"] = "UTF8"
	pool := pooled(sql.OpenDB(postgresConnector{stdlib.GetConnector(*config)}), maxOpenConnections, pgdialect.New())
	return &DB{DB: pool, writes: pool}, nil
}

const (
	// beginWrite has PostgreSQL end a transaction whose replica has frozen or lost power. Its locks would
	// otherwise stop every other replica until TCP gives up, hours later. So a write must not wait on the network.
	beginWrite = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'"
	// A reader holds up no call, so it may take its time.
	beginRead = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"
)

// postgresConnector makes connections that set a transaction up in the round trip that begins it.
type postgresConnector struct{ driver.Connector }

func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	connection, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return postgresConnection{connection.(*stdlib.Conn)}, nil
}

type postgresConnection struct{ *stdlib.Conn }

func (c postgresConnection) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if !c.IsValid() {
		return nil, driver.ErrBadConn
	}
	begin := beginWrite
	if options.ReadOnly {
		begin = beginRead
	}
	tx, err := c.Conn.Conn().BeginTx(ctx, pgx.TxOptions{BeginQuery: begin})
	if err != nil {
		return nil, err
	}
	return postgresTx{ctx, tx}, nil
}

// IsValid keeps a connection that has broken out of the pool.
func (c postgresConnection) IsValid() bool { return !c.Conn.Conn().IsClosed() }

type postgresTx struct {
	life context.Context
	tx   pgx.Tx
}

func (t postgresTx) Commit() error   { return t.tx.Commit(t.life) }
func (t postgresTx) Rollback() error { return t.tx.Rollback(t.life) }

// ErrUnconfirmed marks a commit that failed or whose answer was lost. What it wrote may be there.
var ErrUnconfirmed = errors.New("the commit was not confirmed")

// WriteAtOnce runs one statement of PostgreSQL as a transaction, in one round trip, and returns its one value. Like
// WriteUnchecked, it may store nothing sealed. After ErrUnconfirmed, the statement may even be still on its way.
func (db *DB) WriteAtOnce(ctx context.Context, statement string, args ...any) (value []byte, err error) {
	connection, err := db.writes.DB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = connection.Close() }() // it only goes back to the pool
	err = connection.QueryRowContext(ctx, statement, args...).Scan(&value)
	// Not even ErrBadConn proves that nothing was sent.
	if err != nil && !IsRefusal(err) {
		return nil, fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	}
	return value, db.noteUnwritable(err)
}

// IsRefusal reports whether PostgreSQL answered a statement with an error, and so has rolled it back.
func IsRefusal(err error) bool {
	failure, answered := errors.AsType[*pgconn.PgError](err)
	return answered && failure.SeverityUnlocalized == "ERROR"
}
