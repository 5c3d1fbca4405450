package sql

import (
	"fmt"
	"strings"
)

const postgresRelations = `
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND has_schema_privilege(n.oid, 'USAGE')
AND has_column_privilege(c.oid, a.attnum, 'SELECT, INSERT, UPDATE')`

const postgresTables = `SELECT c.oid::regclass::text AS "table",
CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS kind,
string_agg(quote_ident(a.attname) || ' ' || format_type(a.atttypid, a.atttypmod), ', ' ORDER BY a.attnum) AS columns,
obj_description(c.oid, 'pg_class') AS comment` + postgresRelations + `
AND NOT c.relispartition AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
GROUP BY c.oid, c.relkind ORDER BY 1`

const postgresColumns = `SELECT c.oid::regclass::text AS "table", a.attname AS "column",
format_type(a.atttypid, a.atttypmod) AS type, NOT a.attnotnull AS nullable,
(SELECT pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum) AS "default",
(SELECT string_agg(pg_get_constraintdef(k.oid), '; ' ORDER BY k.conname) FROM pg_catalog.pg_constraint k
 WHERE k.conrelid = c.oid AND a.attnum = ANY (k.conkey)) AS constraints,
col_description(c.oid, a.attnum) AS comment` + postgresRelations + `
AND $1::text IN (c.oid::regclass::text, c.relname::text, n.nspname || '.' || c.relname) ORDER BY 1, a.attnum`

// Views are not opened for the list, where one broken view would fail it all.
const sqliteTables = `SELECT name AS "table", type AS kind, sql AS definition FROM sqlite_schema
WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`

const sqliteColumns = `SELECT c.name AS "column", c.type, iif(c."notnull", 0, 1) AS nullable, c.dflt_value AS "default",
c.pk AS primary_key, (SELECT group_concat(k."table" || coalesce('(' || k."to" || ')', ''), '; ')
 FROM pragma_foreign_key_list(%[1]s) k WHERE k."from" = c.name) AS "references"
FROM pragma_table_xinfo(%[1]s) c WHERE c.hidden <> 1 ORDER BY c.cid`

// schemaStatement lists the tables, or the columns of the one named.
func schemaStatement(sqlite bool, name string) statement {
	switch {
	case sqlite && name == "":
		return statement{sql: sqliteTables}
	case sqlite:
		return statement{sql: fmt.Sprintf(sqliteColumns, "'"+strings.ReplaceAll(name, "'", "''")+"'")}
	case name == "":
		return statement{sql: postgresTables}
	}
	return statement{sql: postgresColumns, parameters: [][]byte{[]byte(name)}}
}
