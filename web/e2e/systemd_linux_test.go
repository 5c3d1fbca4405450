package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// installSteps is the commands under the manual's heading for systemd.
func installSteps(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/operating.md")
	Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n### With systemd\n")
	section, _, _ = strings.Cut(section, "\n##")
	var steps strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		steps.WriteString(block[1])
	}
	Contains(t, steps.String(), "systemctl enable")
	return steps.String()
}

// serviceTrial follows the manual's steps. Each answer is printed after a label.
const serviceTrial = `
until curl -sf http://127.0.0.1:8080/healthz >/dev/null; do sleep 0.1; done
install -d -o behalf /data/reports /home/ana/notes
install -d /srv/roots
echo private >/opt/unnamed.txt
behalf apply - <<'END'
members: [{email: ana@example.com, roles: [admin]}]
connections:
  - {name: files, command: [%[1]s, /srv/docs], %[2]s}
  - {name: reports, command: [%[1]s, /data/reports], %[2]s}
  - {name: roots, command: [%[1]s, /srv/roots], %[2]s}
  - {name: notes, command: [%[1]s, /home/ana/notes], %[2]s}
  - {name: everything, command: [%[1]s, /], %[2]s}
END
echo '%[3]s' | behalf user password ana@example.com
token=$(behalf token create --user ana@example.com --client trial)
call() {
  echo "$1: $(curl -s http://127.0.0.1:8080/mcp -H "Authorization: Bearer $token" -H 'Content-Type: application/json' \
    -H 'Accept: application/json, text/event-stream' \
    -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'$2'","arguments":{"path":"'$3'"}}}' | tr -d '\r\n')"
}
pid=$(systemctl show --value --property MainPID behalf)
echo "user: $(stat -c %%U /proc/$pid)"
call write files_create_directory /srv/docs/new
echo "written: $(stat -c %%U /srv/docs/new)"
call named everything_read_text_file /opt/unnamed.txt
call key everything_read_text_file /var/lib/behalf/secret.key
call settings everything_read_text_file /etc/behalf.env
call environment everything_read_text_file /proc/$pid/environ
call homes everything_list_directory /var/lib/behalf-servers/.local/state/behalf
call unwritable reports_create_directory /data/reports/new
call hidden notes_list_directory /home/ana/notes
web() { curl -s -b /opt/cookies -c /opt/cookies "$@"; }
hidden=$(web http://127.0.0.1:8080/login | grep -oP 'name="_(csrf|once)" value="[^"]*' | sed 's/name="//; s/" value="/=/' | head -2)
web http://127.0.0.1:8080/login -d "$(echo $hidden | tr " " "&")" -d email=ana@example.com --data-urlencode 'password=%[3]s' >/dev/null
for name in files reports notes; do echo "page $name: $(web http://127.0.0.1:8080/connections/$name | tr -d '\n')"; done
systemctl stop behalf
echo "left: $(find /proc -maxdepth 1 -user behalf | wc -l) processes, $(systemctl show --value --property Result behalf)"
echo the script ended
`

func TestLocalServersWorkAndAreConfinedUnderTheSystemdUnit(t *testing.T) {
	t.Parallel()
	const server = "/opt/node_modules/.bin/mcp-server-filesystem"
	const settings = "environment: staging, accept_tools: true, access: {ana@example.com: own}"
	output := underSystemd(t, installSteps(t)+fmt.Sprintf(serviceTrial, server, settings, Password))
	answer := func(label string) string {
		_, rest, found := strings.Cut("\n"+output, "\n"+label+": ")
		if !found {
			t.Fatalf("no %s in %s", label, output)
		}
		line, _, _ := strings.Cut(rest, "\n")
		return line
	}
	Equal(t, "the service's user", answer("user"), "behalf")
	Equal(t, "the owner of what an agent made", answer("written"), "behalf")
	Contains(t, answer("page files"), "Confined to its own folders")
	Lacks(t, answer("page files"), "but not write it")
	Contains(t, answer("named"), "private")
	for _, label := range []string{"key", "settings", "environment", "homes"} {
		Contains(t, answer(label), "EACCES")
	}

	// What the unit or the user's permissions forbid is named, with the change that allows it.
	Contains(t, output, "roots: The server can read /srv/roots but not write it: Behalf's user lacks the permission.")
	Contains(t, answer("unwritable"), `"isError":true`)
	Contains(t, answer("page reports"), "add ReadWritePaths=/data/reports to the unit")
	Contains(t, answer("page notes"), "may not open /home/ana/notes", "The systemd unit also hides home folders")
	Lacks(t, answer("page notes"), "paths: {")
	Equal(t, "after the stop", answer("left"), "0 processes, success")
}
