package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/behalf-gateway/behalf/models"
)

// The account's own search path could put other functions and operators before the catalog's.
const postgresCatalogOnly = `SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true)`

// postgresStanding looks at every role that a statement could SET ROLE to. $1 is the DSN's user, whom
// session_user need not name. Before version 16, CREATEROLE can grant itself the roles that reach files.
//
// Behalf's database is known by its tables, since a pooler, a replica or another host name disguises its address.
const postgresStanding = `WITH reachable AS (
	SELECT r.* FROM pg_roles r WHERE EXISTS (
		SELECT FROM pg_roles me WHERE me.rolname IN (session_user, $1) AND pg_has_role(me.oid, r.oid, 'MEMBER'))
), powers (rank, power) AS (
	SELECT 1, 'is a superuser' FROM reachable WHERE rolsuper AND rolname IN (session_user, $1)
	UNION ALL SELECT 2, 'can become the superuser ' || rolname FROM reachable WHERE rolsuper
	UNION ALL SELECT 3, 'is a member of ' || rolname FROM reachable
		WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
	UNION ALL SELECT 4, 'can use CREATEROLE to give itself more rights' FROM reachable
		WHERE rolcreaterole AND current_setting('server_version_num')::int < 160000
	UNION ALL SELECT 5, 'may run ' || proname FROM pg_proc p, reachable r
		WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_file_write', 'lo_import', 'lo_export')
		AND pronamespace = 'pg_catalog'::regnamespace AND proacl IS NOT NULL
		AND has_function_privilege(r.oid, p.oid, 'EXECUTE')
)
SELECT json_build_object(
	'Power', (SELECT power FROM powers ORDER BY rank, power LIMIT 1),
	'IsGateway', EXISTS (
		SELECT FROM pg_class WHERE relkind = 'r' AND relpersistence = 'p'
		AND relname IN ('schema_versions', 'ai_actions', 'admin_events', 'signing_keys')
		GROUP BY relnamespace HAVING count(*) = 4))`

const postgresLayout = `SELECT json_build_object(
	'Database', quote_ident(current_database()),
	'OpenToAll', has_database_privilege('public', current_database(), 'CONNECT'),
	'Schemas', ARRAY(
		SELECT quote_ident(nspname) FROM pg_namespace n
		WHERE nspname !~ '^pg_|^information_schema$|[[:cntrl:]]'
		AND EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'f'))
		ORDER BY nspname <> 'public', nspname LIMIT 100))`

// standing is what decides whether agents may use an account on a database.
type standing struct {
	// Power says how the account reaches beyond the database's grants, if it does.
	Power     string
	IsGateway bool
}

// layout is what a new role must be granted. Its names are quoted for SQL.
type layout struct {
	Database  string
	OpenToAll bool
	Schemas   []string
}

// vet refuses an account that grants do not bound, and Behalf's own database.
// It runs for each call, since a role can be promoted at any time.
func (p *postgresSession) vet(ctx context.Context, t Target) error {
	var found standing
	if err := p.askCatalog(ctx, &found, postgresStanding, []byte(t.DSN.User)); err != nil {
		return err
	}
	switch {
	case found.IsGateway:
		return &failure{
			summary: "the gateway's own database cannot be a connection",
			advice:  "This database holds Behalf's tables. Keep the data that agents use in another.",
		}
	case found.Power == "" || t.AllowSuperuser:
		return nil
	}
	var database layout
	if err := p.askCatalog(ctx, &database, postgresLayout); err != nil {
		return err
	}
	return &failure{
		summary: "the database account has a superuser's powers, so nothing ran: it must be replaced by one with fewer rights",
		advice: fmt.Sprintf("The account %s, so any statement could reach the database server's files.\n%s\n\n"+
			"Or the operator accepts the risk with allow_superuser: true.", found.Power, database.roleAdvice(t.ReadOnly)),
	}
}

// askCatalog runs a query that returns one JSON value, in a transaction of its own.
func (p *postgresSession) askCatalog(ctx context.Context, answer any, sql string, parameters ...[]byte) error {
	batch := new(pgconn.Batch)
	batch.ExecParams(postgresCatalogOnly, nil, nil, nil, nil)
	batch.ExecParams(sql, parameters, nil, nil, nil)
	results, err := p.conn.ExecBatch(ctx, batch).ReadAll()
	switch {
	case err != nil:
	case len(results) != 2 || len(results[1].Rows) != 1 || len(results[1].Rows[0]) != 1:
		err = errNotPostgres
	default:
		err = json.Unmarshal(results[1].Rows[0][0], answer)
	}
	if err != nil {
		return &failure{summary: "the database account's rights could not be checked, so nothing ran", cause: err}
	}
	return nil
}

var errNotPostgres = errors.New("the server's answer is not PostgreSQL's")

// roleAdvice is the SQL that makes a role for the connection. It sets no password, since a printed one is no secret.
func (l layout) roleAdvice(readOnly bool) string {
	kind, rights := "writer", "SELECT, INSERT, UPDATE, DELETE"
	if readOnly {
		kind, rights = "reader", "SELECT"
	}
	// Roles belong to the whole server, so each database needs a name of its own. The database's
	// name itself is often the password too, and would be masked.
	role := "behalf_" + kind + "_" + models.Digest(l.Database)[:6]
	schemas, complete := l.schemaList()

	lines := []string{"Run this in the database, leaving out what agents should not reach:", "", "CREATE ROLE " + role + " LOGIN;"}
	grant := func(what string) { lines = append(lines, what+" TO "+role+";") }
	if !l.OpenToAll {
		grant("GRANT CONNECT ON DATABASE " + l.Database)
	}
	grant("GRANT USAGE ON SCHEMA " + schemas)
	grant("GRANT " + rights + " ON ALL TABLES IN SCHEMA " + schemas)
	if !readOnly {
		grant("GRANT USAGE ON ALL SEQUENCES IN SCHEMA " + schemas)
	}
	lines = append(lines, "")
	if !complete {
		lines = append(lines, "The database has more schemas: repeat the grants for those that agents need.")
	}
	return strings.Join(append(lines, `Give the role a password (in psql: \password `+role+"), and put both in the DSN."), "\n")
}

// schemaList names as many schemas as leave the advice short enough to be stored whole.
func (l layout) schemaList() (list string, complete bool) {
	const maxBytes = 200
	for i, schema := range l.Schemas {
		if i > 0 && len(list)+len(schema) > maxBytes {
			return list, false
		}
		list = strings.Join(l.Schemas[:i+1], ", ")
	}
	return cmp.Or(list, "public"), true
}
