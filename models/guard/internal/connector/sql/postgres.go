package sql

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// stopGrace is how long a statement has to obey each attempt at stopping it.
const stopGrace = time.Second

// The SELECT takes the transaction's snapshot, after which PostgreSQL refuses to make it read-write.
// The server's own time limit is for when the gateway is gone.
const postgresBegin = `BEGIN %s; SET LOCAL statement_timeout = %d; SET LOCAL DateStyle = ISO;
SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3;
SELECT pg_catalog.pg_backend_pid(), extract(epoch FROM pg_catalog.now())`

// Up to version 15, RESET gets round that refusal, and large objects can be written regardless.
const postgresStayedReadOnly = `SELECT pg_catalog.current_setting('transaction_read_only'), pg_catalog.txid_current_if_assigned()`

const postgresTerminate = `SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
WHERE pid = $1 AND extract(epoch FROM xact_start) = $2`

type postgresSession struct {
	config *pgconn.Config
	conn   *pgconn.PgConn
	// backend is the server's process id and the start of its transaction.
	backend [][]byte
	// pooled is true if the connection leads to a pooler, which makes up the process id that it greets with.
	pooled bool
}

func runPostgres(ctx context.Context, t Target, s statement, out *table) error {
	if err := checkKind(s); err != nil {
		return err
	}
	config, err := postgresConfig(t)
	if err != nil {
		return &failure{summary: "the connection's DSN cannot be used", cause: err}
	}
	config.MaxProtocolMessageBodyLen = max(out.limits.MaxResultBytes, 1<<20)
	p := &postgresSession{config: config}
	if p.conn, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return connectFailure(err)
	}
	defer p.close(context.WithoutCancel(ctx))
	if err := p.vet(ctx, t); err != nil {
		return err
	}

	mode := "READ ONLY"
	if s.write {
		mode = ""
	}
	backstop := min((out.limits.Timeout + stopGrace).Milliseconds(), math.MaxInt32)
	if p.backend, err = p.pair(ctx, fmt.Sprintf(postgresBegin, mode, backstop)); err != nil {
		return err
	}
	p.pooled = string(p.backend[0]) != strconv.FormatUint(uint64(p.conn.PID()), 10)
	if err := p.read(ctx, s, out); err != nil || out.done() {
		return err
	}
	if s.write {
		return p.commit(ctx)
	}
	state, err := p.pair(ctx, postgresStayedReadOnly)
	if err == nil && (string(state[0]) != "on" || len(state[1]) > 0) {
		return rejection("the statement tried to write in a read-only transaction, and was rolled back")
	}
	return err
}

// pair runs the gateway's own SQL, which ends in one row of two values.
func (p *postgresSession) pair(ctx context.Context, sql string) ([][]byte, error) {
	results, err := p.conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	if n := len(results); n > 0 && len(results[n-1].Rows) == 1 && len(results[n-1].Rows[0]) == 2 {
		return results[n-1].Rows[0], nil
	}
	return nil, errNotPostgres
}

// read uses the extended protocol, in which the server itself refuses a second statement.
func (p *postgresSession) read(ctx context.Context, s statement, out *table) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reader := p.conn.ExecParams(ctx, s.sql, s.parameters, nil, nil, nil)
	fields := slices.Clone(reader.FieldDescriptions())
	names, types, known := make([]string, len(fields)), make([]jsontext.Value, len(fields)), pgtype.NewMap()
	for i, field := range fields {
		names[i], types[i] = field.Name, null
		if kind, ok := known.TypeForOID(field.DataTypeOID); ok {
			types[i] = jsonString(kind.Name)
		}
	}
	out.setColumns(names, types)
	for !out.done() && reader.NextRow() {
		if len(reader.Values()) != len(fields) {
			return errors.New("the server sent a row that does not match its columns")
		}
		out.add(func() []jsontext.Value {
			values := make([]jsontext.Value, len(fields))
			for i, text := range reader.Values() {
				values[i] = postgresValue(fields[i].DataTypeOID, text)
			}
			return values
		})
	}
	if out.done() {
		stop() // pgx then sends the server a cancel request
	}
	tag, err := reader.Close()
	out.affected = tag.RowsAffected()
	if _, tooLarge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); tooLarge {
		if out.cutBySize(); s.write {
			return rejection("a returned row is larger than the size limit, so the statement was rolled back")
		}
	}
	if out.done() {
		return nil
	}
	return postgresError(err)
}

func (p *postgresSession) commit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := postgresError(p.conn.Exec(ctx, p.ending().commit).Close())
	if _, refused := errors.AsType[rejection](err); err == nil || refused && ctx.Err() == nil {
		return err
	}
	return uncertainCommit(err)
}

// close rolls back whatever was not committed, and sees to it that the statement has ended.
func (p *postgresSession) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*stopGrace)
	defer cancel()
	if !p.conn.IsClosed() && !p.conn.IsBusy() && p.conn.TxStatus() != 'I' {
		_ = p.conn.Exec(ctx, p.ending().rollback).Close() // closing does it too, but frees the locks later
	}
	// A pooler hangs up at once, whether or not the statement has ended.
	mayStillRun := p.pooled && (p.conn.IsClosed() || p.conn.IsBusy())
	_ = p.conn.Close(ctx)
	select {
	case <-p.conn.CleanupDone():
		if !mayStillRun {
			return
		}
	case <-time.After(stopGrace):
	}
	// A procedure can catch a cancel request, but not the end of its process.
	if other, err := pgconn.ConnectConfig(ctx, p.config); err == nil {
		_, _ = other.ExecParams(ctx, postgresTerminate, p.backend, nil, nil, nil).Close()
		_ = other.Close(ctx)
	}
	select {
	case <-p.conn.CleanupDone():
	case <-ctx.Done():
		_ = p.conn.Conn().Close()
	}
}

// postgresError tells the server's verdict on a statement from the loss of the connection.
func postgresError(err error) error {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case !ok || cmp.Or(answer.SeverityUnlocalized, answer.Severity) != "ERROR":
		return &failure{summary: "the connection to the database was lost", cause: err}
	}
	return rejection(strings.TrimSpace(fmt.Sprintf("%s (SQLSTATE %s)\n%s", answer.Message, answer.Code, strings.TrimSpace(answer.Detail+"\n"+answer.Hint))))
}

// postgresValue starts from the server's own text, so nothing is rounded on the way.
func postgresValue(oid uint32, text []byte) jsontext.Value {
	const maxJSONDepth = 32
	if text == nil {
		return null
	}
	switch oid {
	case pgtype.BoolOID:
		return rawjson.Must(string(text) == "t")
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return jsonInteger(n)
		}
	case pgtype.Float4OID, pgtype.Float8OID:
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			return jsonFloat(f)
		}
	case pgtype.JSONOID, pgtype.JSONBOID:
		if value := jsontext.Value(bytes.Clone(text)); rawjson.CheckSyntax(value, maxJSONDepth) == nil && value.IsValid() && value.Compact() == nil {
			return value
		}
	}
	return jsonString(string(text))
}
