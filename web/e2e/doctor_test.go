package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTheDoctorSpeaksOfTheServerFromAnotherShell(t *testing.T) {
	t.Parallel()
	i, mail, programs := install(t), NewMailServer(t), t.TempDir()
	shell := i.with("PATH=" + programs + string(os.PathListSeparator) + os.Getenv("PATH"))
	i.feed("members: [{email: admin@example.com, roles: [admin]}]", "apply", "-")
	s := i.with("BEHALF_SMTP_URL="+mail.URL).start("serve", "--smtp-from", MailFrom, "--no-client-documents")

	healthy := i.run("doctor") // which has warnings, and so shows that they do not fail it
	Contains(t, healthy, "settings that the server last started with.", "ok           The server is running.",
		"takes the login", "They are off", "0 faults")
	Lacks(t, healthy, "password@", "\x1b")

	stdout, stderr, err := i.with("BEHALF_LISTEN=0.0.0.0:1").try("", "doctor")
	Equal(t, "a fault fails it", err != nil, true)
	Contains(t, stdout, "except for --listen", "FAULT        It listens on 0.0.0.0:1", "--public-url https://")
	Contains(t, stderr, "doctor found 1 fault")
	Contains(t, i.fail("", "doctor", "--public-url", "example.com/x"), "--public-url must be of the form")

	// Only the shell has this program on its PATH.
	process := upstreamtest.NewStdio(t, upstreamtest.Options{})
	Must(t, os.Symlink(process.Command[0], filepath.Join(programs, "local-server")))
	command := rawjson.Must(append([]string{"local-server"}, process.Command[1:]...))
	const connection = "connections: [{name: up, accept_tools: true, access: {'role:admin': own}, command: %s}]"
	shell.feed(fmt.Sprintf(connection, command), "apply", "-")
	Contains(t, shell.run("doctor"), "up answers, and lists")
	Contains(t, i.run("doctor"), "cannot tell  up worked when it was last used")
	Equal(t, "a call", s.client(i.token("admin", "agent")).Call("up_echo", `{}`).Code(), "upstream_error")
	Eventually(t, "the server's failure is believed", func() bool {
		stdout, _, err = shell.try("", "doctor")
		return err != nil
	})
	Contains(t, stdout, "up answers this shell, but it failed when Behalf last tried", "full path")
	Equal(t, "/healthz", s.health(), http.StatusOK)
}
