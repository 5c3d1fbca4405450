package web

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// warehouseSeed makes 40 customers and 600 orders, the same each time.
const warehouseSeed = `
CREATE TABLE IF NOT EXISTS customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, region TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers, status TEXT NOT NULL, total_cents INTEGER NOT NULL, placed_on TEXT NOT NULL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)
INSERT OR IGNORE INTO customers SELECT i, 'Customer ' || i, CASE i % 3 WHEN 0 THEN 'EMEA' WHEN 1 THEN 'Americas' ELSE 'APAC' END FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
INSERT OR IGNORE INTO orders SELECT i, i * 7 % 40 + 1, CASE WHEN i % 11 = 0 THEN 'cancelled' WHEN i % 4 = 0 THEN 'open' ELSE 'shipped' END,
	1500 + i * 3779 % 48000, date('2026-01-01', '+' || (i / 2) || ' days') FROM n;`

const warehouseEntry = `
  - name: warehouse_%[1]s
    kind: sql
    environment: %[1]s
    dsn: %[2]q
    accept_tools: true
    access: {"role:admin": own, "role:editor": edit, "role:viewer": %[3]s}`

// addWarehouses connects two SQLite files: viewers may change staging, and only read production.
func (a *App) addWarehouses(ctx context.Context, workspaceID string) (err error) {
	dir := a.config.Storage.Dir
	if dir == "" {
		dir, err = os.MkdirTemp("", "behalf-demo-")
	} else {
		dir, err = filepath.Abs(dir)
	}
	entries := "connections:"
	for environment, viewers := range map[models.Environment]models.Level{models.Staging: models.LevelEdit, models.Production: models.LevelView} {
		path := filepath.Join(dir, "warehouse-"+string(environment)+".db")
		if err == nil {
			err = seedWarehouse(ctx, path)
		}
		entries += fmt.Sprintf(warehouseEntry, environment, "sqlite:"+strings.ReplaceAll(path, "${", "$${"), viewers)
	}
	if err != nil {
		return fmt.Errorf("make the demo's warehouses: %w", err)
	}
	return a.applyToDemo(ctx, workspaceID, entries)
}

func seedWarehouse(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath())
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, warehouseSeed)
	return errors.Join(err, db.Close())
}
