package web

import (
	"os"
	"path/filepath"

	"github.com/behalf-gateway/behalf/models"
)

// serverHomes is where local servers' own folders may be kept, best first.
// They stay out of the data folder if they can, since no purge or backup is meant for what servers write.
func (s Storage) serverHomes() (folders []string) {
	if s.Homes != "" {
		return []string{s.Homes}
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		folders = append(folders, filepath.Join(state, "behalf"))
	} else if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, filepath.Join(home, ".local", "state", "behalf"))
	}
	if s.Dir != "" {
		folders = append(folders, filepath.Join(s.Dir, "servers"))
	}
	return folders
}

// privatePaths is what no local server may read.
func (c Config) privatePaths() []string {
	return append(c.Storage.privatePaths(), c.Telemetry.PrivateFiles()...)
}

// privatePaths is what leads to the gateway's key, database or environment. The two files may be links to elsewhere.
func (s Storage) privatePaths() []string {
	paths, _ := filepath.Glob("/etc/behalf*") // the pattern is well formed
	if s.Dir != "" {
		paths = append(paths, s.Dir, filepath.Join(s.Dir, KeyFile), filepath.Join(s.Dir, DatabaseFile))
	}
	if s.DatabaseURL != "" {
		paths = append(paths, models.PostgresFiles(s.DatabaseURL)...)
	}
	return paths
}
