// Package sql serves a PostgreSQL database or a SQLite file as three tools: schema, query and execute.
//
// Each call opens its own connection and closes it, so no session state passes between users.
package sql

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/dsn"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Options holds the limits of one call. A limit left at zero takes its default.
type Options struct {
	// MaxResultBytes bounds the whole tool result, which holds each row twice.
	MaxRows, MaxResultBytes int
	// Timeout includes connecting.
	Timeout time.Duration
	Memory  connector.Memory
}

// Target says which database to use, and as whom.
type Target struct {
	DSN      dsn.DSN
	ReadOnly bool
	// AllowSuperuser accepts a PostgreSQL account that can reach the server's files.
	AllowSuperuser bool
	// Application becomes PostgreSQL's application_name, cut to its first 63 bytes.
	Application string
	// Control judges each TCP address before it is dialled. It may be nil.
	Control func(network, address string, c syscall.RawConn) error
}

// statement is one piece of SQL. It is committed if write is true, and otherwise runs read-only.
type statement struct {
	sql   string
	write bool
	// parameters are for PostgreSQL only.
	parameters [][]byte
}

// Tools returns the MCP definitions of a connection's tools.
func Tools(readOnly bool) []jsontext.Value {
	const takesSQL = `"inputSchema":{"type":"object","properties":{"sql":{"type":"string","description":"Exactly one SQL statement."}},` +
		`"required":["sql"],"additionalProperties":false}`
	tools := []jsontext.Value{
		jsontext.Value(`{"name":"schema","title":"Read the schema","description":"List the tables and views with their columns, or describe one table's columns and keys.",` +
			`"inputSchema":{"type":"object","properties":{"table":{"type":"string","description":"A table or view. Leave out to list them all."}},` +
			`"additionalProperties":false},"annotations":{"readOnlyHint":true}}`),
		jsontext.Value(`{"name":"query","title":"Run a SQL query","description":"Run one SQL statement in a read-only transaction. Decimals and very large integers come as strings.",` +
			takesSQL + `,"annotations":{"readOnlyHint":true}}`),
	}
	if readOnly {
		return tools
	}
	return append(tools, jsontext.Value(`{"name":"execute","title":"Change data with SQL","description":"Run one SQL statement that changes data or structure, and commit it.",`+
		takesSQL+`,"annotations":{"readOnlyHint":false,"destructiveHint":true}}`))
}

// Call runs a tool and returns its MCP result. An error is a *connector.Error.
func Call(ctx context.Context, o Options, t Target, tool string, arguments jsontext.Value) (jsontext.Value, error) {
	result, err := call(ctx, o, t, tool, arguments)
	if refused, ok := errors.AsType[rejection](err); ok {
		return refused.result(), nil
	}
	if unloaded, ok := errors.AsType[*connector.Error](err); ok {
		return nil, unloaded
	}
	if err != nil {
		return nil, t.present(err)
	}
	return result, nil
}

func call(ctx context.Context, o Options, t Target, tool string, arguments jsontext.Value) (jsontext.Value, error) {
	key := "sql"
	switch {
	case tool == "schema":
		key = "table"
	case tool == "execute" && t.ReadOnly:
		return nil, &failure{summary: "this connection is read-only"}
	case tool != "query" && tool != "execute":
		return nil, &failure{summary: "a SQL connection has no such tool"}
	}
	text, err := argument(arguments, key)
	if err != nil {
		return nil, err
	}
	s := statement{sql: text, write: tool == "execute"}
	if tool == "schema" {
		s = schemaStatement(t.DSN.SQLite, text)
	}
	out, err := run(ctx, o, t, s)
	if err != nil {
		return nil, err
	}
	if tool == "schema" && text != "" && out.count == 0 && out.cut == "" {
		return nil, rejection("there is no such table or view that this account may use")
	}
	return out.result(), nil
}

// argument returns a tool's only argument, or "" if it is absent.
func argument(arguments jsontext.Value, key string) (string, error) {
	if len(arguments) == 0 {
		return "", nil
	}
	members, err := rawjson.ParseObject(arguments)
	if err != nil || len(members) > 1 || len(members) == 1 && members.Get(key).Kind() != '"' {
		return "", rejection("this tool takes one argument, the string " + key)
	}
	// Both databases would take a NUL for the end of the text.
	if strings.ContainsRune(members.Text(key), 0) {
		return "", rejection(key + " must not contain a NUL character")
	}
	return members.Text(key), nil
}

func run(ctx context.Context, o Options, t Target, s statement) (*table, error) {
	o.MaxRows, o.MaxResultBytes = cmp.Or(o.MaxRows, 1000), cmp.Or(o.MaxResultBytes, 4<<20)
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout, timeLimit(o.Timeout))
	defer cancel()
	out := &table{limits: o, write: s.write, spool: o.Memory.Budget.NewSpool()}
	defer out.spool.Close()
	engine := runPostgres
	if t.DSN.SQLite {
		engine = runSQLite
	}
	err := engine(ctx, t, s, out)
	if err != nil && ctx.Err() != nil {
		return out, interrupted(ctx, err)
	} else if err != nil {
		return out, err
	}
	// Only now that the transaction has ended, so that the database does not wait too.
	if out.rows, err = o.Memory.Load(out.spool, out.size); err != nil {
		return out, connector.NotLoaded(err)
	}
	return out, nil
}

// Account connects, and says in words which account is in use.
func Account(ctx context.Context, o Options, t Target) (string, error) {
	s := statement{sql: `SELECT current_user || ' on ' || pg_catalog.current_database() ||
		CASE pg_catalog.current_setting('is_superuser') WHEN 'on' THEN ' (superuser)' ELSE '' END AS account`}
	if t.DSN.SQLite {
		s.sql = "SELECT count(*) FROM sqlite_schema" // fails unless the file is a database
	}
	out, err := run(ctx, Options{Timeout: o.Timeout}, t, s)
	switch {
	case err != nil:
		return "", t.present(err)
	case !t.DSN.SQLite:
		return rawjson.Plain(out.first("account")), nil
	case t.ReadOnly:
		return "the file, read-only", nil
	}
	return "the file, read and write", nil
}
