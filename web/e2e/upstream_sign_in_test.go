package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

const machineSecret = "the machine's secret: 100% + more"

// startProvider starts oidc-provider, and a server of the TypeScript SDK behind it.
func startProvider(t *testing.T) (issuer, server string) {
	t.Helper()
	addresses := runOIDCProvider(t, "testdata/provider.mjs", machineSecret)
	return addresses[0], addresses[1]
}

// runOIDCProvider runs a script that uses oidc-provider, and returns the addresses that it prints after "ready".
func runOIDCProvider(t *testing.T, script string, arguments ...string) []string {
	t.Helper()
	modules := filepath.Dir(nodeFile(t, "oidc-provider"))
	program := exec.CommandContext(t.Context(), node22(t), append([]string{script, modules}, arguments...)...)
	complaints := new(Buffer)
	program.Stderr = complaints
	output, err := program.StdoutPipe()
	Must(t, err)
	Must(t, program.Start())
	t.Cleanup(func() { _ = program.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if addresses, ready := strings.CutPrefix(lines.Text(), "ready "); ready {
			return strings.Fields(addresses)
		}
	}
	t.Fatalf("the provider did not start: %s", complaints)
	return nil
}

func TestEachOAuthIdentityWorksWithARealProvider(t *testing.T) {
	t.Parallel()
	issuer, server := startProvider(t)
	app := New(t)
	app.Connect("own", "url: "+server, "identity: {mode: oauth}")
	app.Connect("team", "url: "+server, "identity: {mode: shared_oauth}")
	const asClient = "identity: {mode: client_credentials, %s, client_id: machine, client_secret: %q}"
	app.Connect("named", "url: "+server, fmt.Sprintf(asClient, "token_url: "+issuer+"/token", machineSecret))
	app.Connect("found", "url: "+server, fmt.Sprintf(asClient, "issuer: "+issuer, machineSecret))

	b := signIn(t, app.URL, "admin")
	b.open("/connections/team")
	b.press("Sign in")
	b.press("Connect team")
	b.sees("Every member's calls to team now use it")
	b.inspect("account-shared")
	b.open("/connections/team")
	b.sees("Signed in by admin@example.com")
	b.inspect("connection-shared-account")
	b.open("/connections/named/edit")
	b.inspect("connection-edit-client")
	b.press("Sign out")
	b.signIn("editor")
	b.open("/accounts/own")
	b.press("Connect own")
	b.sees("Your account is connected")

	editor, writes := app.Client("editor"), 0
	for connection, who := range map[string]string{"own": "team", "team": "team", "named": "machine", "found": "machine"} {
		for range 2 { // the second refresh uses a rotated token
			Equal(t, connection, editor.Call(connection+"_end_token", `{}`).Text(), "ended")
			writes++
			answer, _, _ := strings.Cut(editor.Call(connection+"_write", `{}`).Text(), "\n")
			Equal(t, connection, answer, fmt.Sprintf("write %d by %s with [masked]", writes, who))
		}
	}
}
