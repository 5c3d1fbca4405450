package dbtest

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

// Dump returns every row of the database as text, to show that something changed nothing.
func (w *Workspace) Dump() string {
	w.T.Helper()
	return Dump(w.T, w.DB)
}

// Dump returns every row of every table but the excepted ones, as text.
func Dump(t testing.TB, db *models.DB, except ...string) string {
	t.Helper()
	listTables := "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
	if models.IsPostgres(db) {
		listTables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
	}
	var tables, lines []string
	Must(t, db.NewRaw(listTables).Scan(t.Context(), &tables))
	for _, table := range tables {
		if !slices.Contains(except, table) {
			lines = append(lines, dumpTable(t, db, table)...)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// dumpTable does not scan into bun's maps, which panic on SQLite when a column is NULL in the first row only.
func dumpTable(t testing.TB, db *models.DB, table string) (lines []string) {
	rows, err := db.QueryContext(t.Context(), "SELECT * FROM "+table)
	Must(t, err)
	defer func() { _ = rows.Close() }() // Err reports its failures
	columns, err := rows.Columns()
	Must(t, err)
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		Must(t, rows.Scan(targets...))
		line := table
		for i, column := range columns {
			line += fmt.Sprintf(" %s=%s", column, values[i].String)
		}
		lines = append(lines, line)
	}
	Must(t, rows.Err())
	return lines
}
