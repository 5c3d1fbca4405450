package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func processFile(process *upstreamtest.Stdio) string {
	return `
members: [{email: editor@example.com, roles: [editor]}, {email: admin@example.com, roles: [admin]}]
connections:
  - {name: up, environment: staging, accept_tools: true, access: {"role:editor": edit}, command: ` + string(rawjson.Must(process.Command)) + `}
`
}

func TestExplainDoesNotPrintAllowWhenItCannotTell(t *testing.T) {
	t.Parallel()
	i := install(t)
	rule := `rules: [{name: big, when: 'has(args.n) && args.n > 5', then: deny}]`
	i.feed(processFile(upstreamtest.NewStdio(t, upstreamtest.Options{}))+rule, "apply", "-")
	Contains(t, i.run("explain", "editor@example.com", "up_write"), "Outcome: cannot tell", `The rule "big" reads the arguments`)
	Contains(t, i.run("explain", "editor@example.com", "up_write", "--args", `{"n":5}`), "Outcome: allow")
	Contains(t, i.run("explain", "editor@example.com", "up_write", "--args", `{"n":6}`), "Outcome: refuse")
}

func TestCommandsWorkBeforeTheServerHasEverRun(t *testing.T) {
	t.Parallel()
	i := install(t)
	Contains(t, i.fail("", "ban", "editor@example.com"), "there is no workspace here yet")
	process := upstreamtest.NewStdio(t, upstreamtest.Options{})
	Contains(t, i.feed(processFile(process), "apply", "-", "--dry-run"), "member.add editor@example.com", "Nothing was changed")
	Equal(t, "processes started by a dry run", len(process.PIDs()), 0)
	Contains(t, i.feed(processFile(process), "apply", "-"), "workspace.create default", "up: 9 tools accepted")
	Contains(t, i.feed(processFile(process), "apply", "-"), "Nothing to change")
	Equal(t, "a process outlives the command", slices.ContainsFunc(process.PIDs(), upstreamtest.Alive), false)
	i.feed(Password+"\r\n", "user", "password", "Editor@Example.com")
	token := i.token("editor", "early")

	Contains(t, i.run("explain", "editor@example.com", "up_write", "--json"), `{"outcome":"allow","error":"","trace":[{"gate":1,`)
	Contains(t, i.run("explain", "editor@example.com", "up_write", "--json", "--args", "[]"), `"outcome":"refuse","error":"invalid_arguments"`)
	Contains(t, i.run("explain", "admin@example.com", "up_write"), " 7  Connection access  refused", "no_connection_access")
	Equal(t, "rows written by explain", len(i.export()), 0)

	s := i.start("serve")
	Equal(t, "the early token", s.client(token).Call("up_echo", `{}`).Code(), "ok")
	visitor := (&App{T: t, URL: s.url}).SignIn("editor")
	Contains(t, visitor.Get("/audit").Words(), "up_echo")
	i.run("member", "remove", "editor@example.com")
	Equal(t, "after removal", s.client(token).Call("up_echo", `{}`).Code(), "no_cms_membership")
	Equal(t, "its event", i.export("--log", "admin", "action:member.remove")[0].Text("source"), "cli")
	Equal(t, "a negated query", len(i.export("--", "-status:errored")), 1)

	if os.Getenv("BEHALF_TEST_DATABASE_URL") == "" {
		Contains(t, i.fail("", "serve", "--listen", "127.0.0.1:0"), "another server is already using")
	}
	Must(t, s.stop(syscall.SIGTERM))
	Equal(t, "a process outlives the server", slices.ContainsFunc(process.PIDs(), upstreamtest.Alive), false)
}

func TestWrongCommandsSayWhy(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.feed("members: [{email: admin@example.com, roles: [admin]}]", "apply", "-")
	changes := func() int { return len(i.export("--log", "admin", "--", "-action:audit.export")) }
	events := changes()
	for command, cause := range map[string]string{
		"ban nobody@example.com":                            "nobody@example.com is not a member",
		"ban admin@example.com --for soon":                  "not a length of time",
		"unban admin@example.com":                           "has no active ban",
		"member remove admin@example.com":                   "the last admin must stay",
		"delegate admin@example.com":                        "exactly one of",
		"delegate admin@example.com --all --none":           "exactly one of",
		"delegate admin@example.com no_such_tool":           `no tool named "no_such_tool"`,
		"token create --user admin@example.com":             "--client",
		"token revoke --user admin@example.com --client x":  "no live grant",
		"user password admin@example.com":                   "a password needs",
		"explain admin@example.com x --args {":              "malformed JSON",
		"audit export usr:x":                                "there is no key usr",
		"apply missing.yaml":                                "missing.yaml",
		"demo --listen 0.0.0.0:0":                           "loopback only",
		"serve --listen 127.0.0.1:0 --public-url behalf.io": "--public-url must be",
		"ban admin@example.com --workspace other":           `no workspace named "other"`,
	} {
		Contains(t, i.fail("", strings.Fields(command)...), cause)
	}
	Contains(t, i.fail("plan: none\nmember: []", "apply", "-"), `line 2: unknown key "member"`)
	Equal(t, "events", changes(), events)

	i.feed("plan: none", "apply", "-", "--workspace", "second")
	Contains(t, i.fail("", "audit", "export"), "choose one of default, second")
	i.env = append(i.env, "BEHALF_SECRET_KEY="+strings.Repeat("wrong", 8))
	Contains(t, i.fail("", "audit", "export"), "the secret key is not this database's", "BEHALF_SECRET_KEY")
}

func TestAWriteCutOffByACrashIsUnknown(t *testing.T) {
	t.Parallel()
	i := install(t)
	process := upstreamtest.NewStdio(t, upstreamtest.Options{})
	i.feed(processFile(process), "apply", "-")
	s := i.start("serve")
	s.client(i.token("editor", "writer")).Start(t.Context(), "up_slow_write", `{"ms":600000}`)
	Eventually(t, "the write runs", func() bool { return len(process.Calls()) == 1 })
	_ = s.stop(os.Kill)
	Equal(t, "its row after the crash", i.export()[0].Text("status"), "running")

	i.start("serve")
	Eventually(t, "its row is unknown", func() bool { return i.export()[0].Text("status") == "unknown" })
	Equal(t, "times it was sent", len(process.Calls()), 1)
}
