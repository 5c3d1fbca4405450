package registry

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

func TestWhichCommandsAreTheSameProgram(t *testing.T) {
	t.Parallel()
	// Each line is a command, with what changes as {before|after}.
	for isSame, lines := range map[bool]string{true: `
		npx -y @acme/server@{1.2.3|2.0.0-beta.1} /srv/docs
		npx -y @acme/server{|@latest}
		npx {|-y} server@{^1|2}
		npx -y @acme/server {|--read-only}
		npx -y @acme/server@{1|2} --api-key {first-key-value|second-key-value}
		npx -y mcp-remote@{0.1.1|0.1.2} https://a.example.com/mcp
		npx -p @acme/tools@{1.0.0|1.1.0} server
		uvx mcp-server-git{==0.6.2|>=0.7}
		uvx --from git+https://example.com/acme/server@{v1|main} server
		uvx --python {3.12|3.13} server
		python{3.11|3.12} -m server
		go run example.com/acme/server@{v1.2.0|v1.3.0}
		docker run -i --rm -e TOKEN ghcr.io/acme/server{:1.4|:latest}
		docker run -i --rm acme/server{:1.4|@sha256:0a1b2c}
		/opt/server-{1.2.0|1.3.0}/bin/server stdio
		/opt/server-v{1|2} --version {1|2}
		/home/a/.nvm/versions/node/v{20.1.0|22.3.0}/bin/npx server
		/opt/server --api-version={1|2}
		docker run -i --rm server:{1.4|latest}
		java -jar /opt/server-{1.2|1.3}.jar
		sh -c "npx server@{1.0.0|1.1.0} /srv"`, false: `
		npx -y @acme/{server|other}@1.2.3
		npx -y @{acme|other}/server
		npx -y server@{1.0.0|npm:other}
		npx -y server{1|2}
		npx -y @acme/launcher run @acme/{server|other}
		npx -y gateway --stdio "npx {server|other}"
		npx -y with-env -- {server|other}
		npx -y @acme/server /srv/{docs|wiki}
		python3 -m{server|other}
		npx --registry https://{a|b}.example.com server
		npx --cache /tmp/c {server|other}
		npx tsx /srv/{a|b}
		npx -y mcp-remote https://a.example.com/{v1|v2}/mcp
		npx -y server --host {db1|db2}
		npx -y server {|--host=db}
		npx -y server --port {5432|5433}
		npx -y server --db 10.0.0.{1|2}
		npx -y server --at {a|b}.example.com
		npx -y server {a|b}:5432
		npx -y server --settings /etc/{prod|test}.json
		npx -y server postgres://u:secret-word@{a|b}/db
		uvx --from git+https://example.com/{acme|other}/server@v1 server
		uv run --directory /srv/{a|b} server
		python3 -m {server|other}
		node /srv/{a|b}.js
		docker run -i --rm acme/{server|other}:1
		docker run -i --rm registry:{5000|5001}/server
		docker run -i --rm -e API={a|b}:1 acme/server
		docker run -i --rm acme/server db:{5432|5433}
		ssh me@10.0.0.{1|2} server
		env A=1 /opt/{a|b}
		/opt/{a|b}/server
		/opt/launch {server|other}
		sh -c "npx {server|other}"`} {
		for line := range strings.Lines(strings.TrimSpace(lines)) {
			var programs []string
			for _, choice := range []string{"$1", "$2"} {
				command, err := shellquote.Split(choices.ReplaceAllString(line, choice))
				if err != nil {
					t.Fatal(err)
				}
				programs = append(programs, programOf(command))
			}
			if got := programs[0] == programs[1]; got != isSame {
				t.Errorf("%s: the same program is %t: %q", strings.TrimSpace(line), got, programs)
			}
		}
	}
}

var choices = regexp.MustCompile(`\{(.*?)\|(.*?)\}`)
