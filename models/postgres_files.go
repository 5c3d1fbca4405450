package models

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresFiles returns the files that let a process into the database at address: its socket, passwords and client keys.
func PostgresFiles(address string) []string {
	paths := []string{os.Getenv("PGPASSFILE"), os.Getenv("PGSERVICEFILE"), os.Getenv("PGSSLKEY")}
	if parsed, err := url.Parse(address); err == nil {
		settings := parsed.Query()
		paths = append(paths, settings.Get("passfile"), settings.Get("servicefile"), settings.Get("sslkey"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		paths = append(paths, filepath.Join(home, ".pgpass"), filepath.Join(home, ".pg_service.conf"), filepath.Join(home, ".postgresql"))
	}
	if config, err := pgconn.ParseConfig(address); err == nil {
		if network, socket := pgconn.NetworkAddress(config.Host, config.Port); network == "unix" {
			paths = append(paths, socket)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}
