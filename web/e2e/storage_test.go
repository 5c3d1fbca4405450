package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/migrations"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/secrets"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	upstreamSecret = "the-upstreams-long-secret"
	anotherKey     = "another key of more than thirty-two characters"
)

// with returns the installation with more variables.
func (i *installation) with(variables ...string) *installation {
	other := *i
	other.env = slices.Concat(i.env, variables)
	return &other
}

// installOnSQLite is install, whichever database the tests run on.
func installOnSQLite(t *testing.T) *installation {
	binary, err := buildBinary()
	Must(t, err)
	i := &installation{t, binary, web.Storage{Dir: t.TempDir()}, os.Environ()}
	return i.with("BEHALF_DATA="+i.storage.Dir, "BEHALF_DATABASE_URL=", "BEHALF_SECRET_KEY=")
}

func (i *installation) file(name string) string { return filepath.Join(i.storage.Dir, name) }

func (i *installation) snapshots() []string {
	paths, err := filepath.Glob(i.file("*behalf-schema-*"))
	Must(i.t, err)
	return paths
}

// connectWithSecret returns the upstream, and a token that may call it.
func (i *installation) connectWithSecret() (*upstreamtest.HTTPServer, string) {
	up := upstreamtest.NewHTTP(i.t, upstreamtest.Options{})
	i.feed(fmt.Sprintf(`
plan: unlimited
members: [{email: admin@example.com, roles: [admin]}]
connections: [{name: up, accept_tools: true, access: {"role:admin": edit}, url: %q, headers: {X-Key: %s}}]`, up.URL, upstreamSecret), "apply", "-")
	return up, i.token("admin", "lasting")
}

func (i *installation) checkpoint() string {
	path := filepath.Join(i.t.TempDir(), "checkpoint.json")
	Must(i.t, os.WriteFile(path, []byte(i.run("audit", "checkpoint")), 0o600))
	return path
}

// requireIntact serves the installation, in which the token, the secret and the checkpoint must all hold.
func (i *installation) requireIntact(up *upstreamtest.HTTPServer, token, checkpoint string) {
	i.t.Helper()
	sent := len(up.Calls())
	Equal(i.t, "a call", i.start("serve").client(token).Call("up_echo", `{}`).Code(), "ok")
	Equal(i.t, "the secret", up.Calls()[sent].Header.Get("X-Key"), upstreamSecret)
	Contains(i.t, i.run("audit", "verify", "--checkpoint", checkpoint), "Intact: ", "reaches the checkpoint")
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return string(content)
}

func TestABackupMadeUnderLoadIsRestored(t *testing.T) {
	t.Parallel()
	i, restored := installOnSQLite(t), installOnSQLite(t)
	up, token := i.connectWithSecret()
	client, backup := i.start("serve").client(token), restored.file(web.DatabaseFile)
	i.feed(`rules: [{name: parks, when: 'has(args.park)', then: approve},
  {name: runaway writes, when: 'true', over: {calls: 1000000, per: 1m}, then: deny}]`, "apply", "-")
	Equal(t, "a card", client.Call("up_write", `{"park":1}`).Code(), "awaiting_user_approval")
	load, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	var answered atomic.Int64
	for range 3 {
		callers.Go(func() {
			for load.Err() == nil {
				if answer, err := client.CallContext(context.Background(), "up_write", `{}`); err != nil || answer.Code() != "ok" {
					t.Errorf("a call beside the backup: %v, %s", err, answer.Code())
					return
				}
				answered.Add(1)
			}
		})
	}
	defer func() { stop(); callers.Wait() }()
	Eventually(t, "calls flow", func() bool { return answered.Load() > 20 })
	checkpoint, before := i.checkpoint(), answered.Load()
	Contains(t, i.run("backup", backup), "does not hold the secret key", i.file(web.KeyFile))
	stop()
	callers.Wait()

	info, err := os.Stat(backup)
	Must(t, err)
	Equal(t, "its mode", info.Mode().Perm(), 0o600)
	key, content := read(t, i.file(web.KeyFile)), read(t, backup)
	Equal(t, "it holds the key or a secret", strings.Contains(content, strings.TrimSpace(key)) || strings.Contains(content, upstreamSecret), false)
	Contains(t, i.fail("", "backup", backup), "exists already")
	Equal(t, "it was left alone", read(t, backup) == content, true)
	Contains(t, i.fail("", "backup", i.file("absent/copy.db")), "write into "+i.file("absent"))
	Contains(t, installOnSQLite(t).fail("", "backup", i.file("empty.db")), "has no database")

	Contains(t, restored.fail("", "serve", "--listen", "127.0.0.1:0"), "secret.key is missing")
	Must(t, os.WriteFile(restored.file(web.KeyFile), []byte(key), 0o600))
	Equal(t, "it has every call that was answered before it", int64(len(restored.export("status:auto_run"))) >= before, true)
	restored.run("pause")
	paused := restored.start("serve")
	Eventually(t, "the pause cancels the card", func() bool { return len(restored.export("status:cancelled")) == 1 })
	restored.run("resume")
	Must(t, paused.stop(os.Interrupt))
	restored.requireIntact(up, token, checkpoint)
}

func TestPostgreSQLIsBackedUpWithItsOwnTools(t *testing.T) {
	t.Parallel()
	i, restored, dump := install(t), install(t), filepath.Join(t.TempDir(), "behalf.dump")
	if i.storage.DatabaseURL == "" {
		t.Skip("this test is of PostgreSQL")
	}
	up, token := i.connectWithSecret()
	i.start("serve").client(token).Call("up_echo", `{}`)
	checkpoint := i.checkpoint()
	Contains(t, i.fail("", "backup", dump), "pg_dump")
	for _, words := range [][]string{{"pg_dump", "--format=custom", "--file", dump, i.storage.DatabaseURL}, {"pg_restore", "--no-owner", "--dbname", restored.storage.DatabaseURL, dump}} {
		if _, err := exec.LookPath(words[0]); err != nil {
			Missing(t, words[0])
		}
		if output, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", words[0], err, output)
		}
	}
	restored.requireIntact(up, token, checkpoint)
}

func TestARotationStopsTheServerAndRetiresTheOldKey(t *testing.T) {
	t.Parallel()
	i := install(t)
	up, token := i.connectWithSecret()
	s, checkpoint, oldKey, rotated := i.start("serve"), i.checkpoint(), i.storage.SecretKey, i
	if oldKey == "" {
		oldKey = read(t, i.file(web.KeyFile))
		Contains(t, i.with("BEHALF_NEW_SECRET_KEY="+anotherKey).fail("", "key", "rotate"), "unset BEHALF_NEW_SECRET_KEY")
	}
	old := i.with("BEHALF_SECRET_KEY=" + oldKey)
	for next, cause := range map[string]string{"": "put the new key in BEHALF_NEW_SECRET_KEY", "short": "at least 32", oldKey: "the same as"} {
		Contains(t, old.with("BEHALF_NEW_SECRET_KEY="+next).fail("", "key", "rotate"), cause)
	}
	Equal(t, "a call after those refusals", s.client(token).Call("up_echo", `{}`).Code(), "ok")

	if i.storage.SecretKey != "" {
		i, rotated = i.with("BEHALF_NEW_SECRET_KEY="+anotherKey), i.with("BEHALF_SECRET_KEY="+anotherKey)
	}
	Contains(t, i.run("key", "rotate"), "under the new key", "Earlier backups still need the earlier key")
	s.requireItStops("the secret key was rotated")
	Contains(t, old.fail("", "serve", "--listen", "127.0.0.1:0"), "the secret key is not this database's")
	rotated.requireIntact(up, token, checkpoint)
}

func (s *server) requireItStops(cause string) {
	s.t.Helper()
	Eventually(s.t, "the server stops", func() bool { return strings.Contains(s.log.String(), "behalf: "+cause) })
	Equal(s.t, "it failed", s.stop(os.Interrupt) != nil, true)
}

func TestANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.feed("plan: standard", "apply", "-")
	s, newer := i.start("serve"), migrations.Latest()+1
	i.exec("INSERT INTO schema_versions (version) VALUES (?)", newer)
	s.requireItStops("the database was written by a newer Behalf")
	for _, command := range []string{"serve --listen 127.0.0.1:0", "pause"} {
		Contains(t, i.fail("", strings.Fields(command)...), "written by a newer Behalf", fmt.Sprintf("schema version %d", newer))
	}
	Equal(t, "snapshots", len(i.snapshots()), 0)
}

// inFile runs a query of one value, or a script that ends with one, in a SQLite file.
func inFile(t *testing.T, path, query string) (value string) {
	t.Helper()
	db, err := models.OpenSQLite(path)
	Must(t, err)
	Must(t, db.DB.DB.QueryRowContext(t.Context(), query).Scan(&value))
	Must(t, db.Close())
	return value
}

func TestAMigrationTakesASnapshotFirst(t *testing.T) {
	t.Parallel()
	const state = "SELECT (SELECT MAX(version) FROM schema_versions) || ' ' || (SELECT value FROM settings WHERE name = 'marker')"
	i := installOnSQLite(t)
	file, keyFile := i.file(web.DatabaseFile), i.file(web.KeyFile)
	scripts, err := migrations.Scripts(migrations.SQLite)
	Must(t, err)
	Must(t, secrets.CreateKeyFile(keyFile))
	key, err := secrets.ReadKeyFile(keyFile)
	Must(t, err)
	inFile(t, file, scripts[0]+fmt.Sprintf(`CREATE TABLE schema_versions (version INTEGER PRIMARY KEY); INSERT INTO schema_versions VALUES (1);
		INSERT INTO settings VALUES ('marker', 'kept'), ('key_check', '%s'); CREATE TABLE seals (obstacle); SELECT 1`, key.SealText("", "key_check")))

	for cause, attempt := range map[string]*installation{"is not this database's": i.with("BEHALF_SECRET_KEY=" + anotherKey), "seals already exists": i} {
		Contains(t, attempt.fail("plan: standard", "apply", "-"), cause)
		Equal(t, "the database", inFile(t, file, state), "1 kept")
		Equal(t, "snapshots", len(i.snapshots()), 0)
	}
	inFile(t, file, "DROP TABLE seals; SELECT 1")
	_, said, err := i.try("plan: standard", "apply", "-")
	Must(t, err)
	i.run("pause")
	snapshots := i.snapshots()
	if len(snapshots) != 1 {
		t.Fatalf("the snapshots are %v", snapshots)
	}
	Contains(t, said, snapshots[0])
	Equal(t, "the snapshot", inFile(t, snapshots[0], state), "1 kept")
	Equal(t, "the database", inFile(t, file, state), fmt.Sprint(migrations.Latest(), " kept"))
}
