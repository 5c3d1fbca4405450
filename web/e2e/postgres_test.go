package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// cluster is a PostgreSQL of the test's own, on a unix socket.
type cluster struct {
	t        *testing.T
	dir, bin string
}

func newCluster(t *testing.T) *cluster {
	NeedPostgres(t)
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is sound
	if onPath, err := exec.LookPath("initdb"); err == nil {
		programs = append(programs, onPath)
	}
	if len(programs) == 0 {
		Missing(t, "PostgreSQL's initdb")
	}
	dir, err := os.MkdirTemp("", "behalf-pg-") // t.TempDir is private, and too long for a socket
	Must(t, err)
	c := &cluster{t, dir, filepath.Dir(programs[len(programs)-1])}
	t.Cleanup(func() {
		_ = c.try("pg_ctl", "-m", "immediate", "stop") // it may be down
		Must(t, os.RemoveAll(dir))
	})
	if os.Geteuid() == 0 {
		Must(t, exec.CommandContext(t.Context(), "chown", "postgres", dir).Run())
	}
	Must(t, c.try("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync"))
	c.start()
	return c
}

func (c *cluster) try(program string, args ...string) error {
	line := append([]string{filepath.Join(c.bin, program), "-D", filepath.Join(c.dir, "data")}, args...)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		line = append([]string{"runuser", "-u", "postgres", "--"}, line...)
	}
	command := exec.CommandContext(context.Background(), line[0], line[1:]...)
	command.Dir = c.dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}

// start turns fsync off: the system's cache outlives the crash of a process.
func (c *cluster) start() {
	Must(c.t, c.try("pg_ctl", "-l", filepath.Join(c.dir, "log"), "-w", "-o", "-F -c listen_addresses='' -k "+c.dir, "start"))
}

// health is the status of /healthz, or 0 if nothing answers.
func (s *server) health() int {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+"/healthz", nil)
	Must(s.t, err)
	response, _ := Send(http.DefaultClient, request)
	return response.Status
}

func TestAServerOutlivesARestartOfPostgreSQL(t *testing.T) {
	t.Parallel()
	database, i, up := newCluster(t), install(t), NewHeld(t)
	i.storage.DatabaseURL = "postgres://postgres@/postgres?host=" + database.dir
	i.env = append(i.env, "BEHALF_DATABASE_URL="+i.storage.DatabaseURL)
	i.setUpTeam(up.URL)
	s := i.start("serve")
	client, approver := s.client(i.token("editor", "writer")), s.signIn("approver")
	card := client.Call("up_write", `{"card":1}`).Refusal().Text("ref")
	running := client.Start(t.Context(), "up_write", `{"held":1}`)
	up.Await(t, 1)

	for _, mode := range []string{"immediate", "fast"} {
		Must(t, database.try("pg_ctl", "-m", mode, "-w", "stop"))
		effects := len(up.Calls())
		for _, tool := range []string{"up_write", "up_echo", "whoami"} {
			answer := client.Call(tool, `{}`)
			Equal(t, tool+" while it is down", answer.Code(), "audit_unavailable")
			Lacks(t, answer.Body, database.dir)
		}
		Equal(t, "effects while it is down", len(up.Calls()), effects)
		Equal(t, "a list", client.List().Status, http.StatusServiceUnavailable)
		Equal(t, "/healthz", s.health(), http.StatusServiceUnavailable)
		page := approver.Get("/approvals/" + card)
		Equal(t, "a page", page.Status >= http.StatusInternalServerError, true)
		Lacks(t, page.Body, database.dir)
		if mode == "immediate" {
			up.Release()
			Contains(t, (<-running).Text(), "audit_unavailable", "the result is withheld")
		}

		database.start()
		Eventually(t, "calls run again", func() bool { return client.Call("up_echo", `{}`).Code() == "ok" })
		Eventually(t, "the withheld outcome is recorded", func() bool { return len(i.export("tool:up_write", "status:auto_run")) == 1 })
	}

	approver.Press("/approvals/"+card, "Approve")
	Equal(t, "the card from before", client.Call("check_approval", `{"ref":"`+card+`"}`).Text(), `{"card":1}`)
	Equal(t, "effects", len(up.Calls()), len(i.export("connection:up", "status:auto_run", "status:approved")))
	i.run("ban", "editor@example.com")
	Equal(t, "after a ban", client.Call("up_echo", `{}`).Code(), "user_banned")
	i.awaitSeals()
}
