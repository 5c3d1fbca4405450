package mcp

import (
	"strings"
	"testing"
)

func TestExitCause(t *testing.T) {
	const nodeFrames = "    at Object.<anonymous> (/srv/a.js:1:7)\n    at node:internal/main/run_main_module:28:49"
	const nodeFooter = "\n\nNode.js v20.20.2\n"
	const traceback = "Traceback (most recent call last):\n  File \"a.py\", line 2, in <module>\n    main()\n"
	for _, c := range []struct{ name, stderr, want string }{
		{"nothing", "\n", ""},
		{
			"node throws",
			"/srv/a.js:1\nthrow new Error(\"no key\")\n^\n\nError: no key\n" + nodeFrames + nodeFooter,
			"Error: no key",
		},
		{
			"node lacks a module",
			"  throw err;\n  ^\n\nError: Cannot find module 'x'\nRequire stack:\n- /srv/a.js\n" + nodeFrames +
				" {\n  code: 'MODULE_NOT_FOUND',\n  requireStack: [ '/srv/a.js' ]\n}" + nodeFooter,
			"Error: Cannot find module 'x'",
		},
		{
			"node's error has a code",
			"Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'x'\n" + nodeFrames + nodeFooter,
			"Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'x'",
		},
		{
			"node throws text",
			"/srv/a.js:1\nthrow \"no key\"\n^\nno key\n(Use `node --trace-uncaught ...` to show where)" + nodeFooter,
			"no key",
		},
		{
			"a server logs its error and exits",
			"Fatal error in main(): Error: no key\n" + nodeFrames + "\n",
			"Fatal error in main(): Error: no key",
		},
		{
			"npm runs a script that throws",
			"TypeError: x is not a function\n" + nodeFrames + nodeFooter + "npm error Lifecycle script failed\n",
			"TypeError: x is not a function",
		},
		{
			"npx finds no package",
			"npm error code E404\nnpm error 404 Not Found\nnpm error 404\nnpm error A complete log is in: /x.log\n",
			"npm error code E404\nnpm error 404 Not Found",
		},
		{
			"python raises while handling",
			traceback + "KeyError: 'A'\n\nDuring handling of the above exception, another exception occurred:\n\n" +
				traceback + "app.ConfigError: no key\nSet API_KEY.\n",
			"app.ConfigError: no key\nSet API_KEY.",
		},
		{
			"python's exception group",
			"  | ExceptionGroup: unhandled errors (1 sub-exception)\n  +-+------- 1 -------\n" +
				"    | KeyError: 'TOKEN'\n    +----------------\n",
			"KeyError: 'TOKEN'",
		},
		{
			"go panics",
			"panic: no key\n\ngoroutine 1 [running]:\nmain.main()\n\t/srv/main.go:4 +0x25\nexit status 2\n",
			"panic: no key",
		},
		{
			"go panics at each of two starts",
			strings.Repeat("panic: no key\n\ngoroutine 1 [running]:\nmain.main()\n\t/srv/main.go:4 +0x25\n", 2),
			"panic: no key",
		},
		{"sh", "starting\nsh: 1: serve: not found\n", "sh: 1: serve: not found"},
		{"an indented last line", "Resolving\n  × No solution found\n", "× No solution found"},
		{"windows line ends", "Error: no key\r\n    at main\r\n\r\nNode.js v22.1.0\r\n", "Error: no key"},
		{"an error that was survived", "Error: retrying\n" + strings.Repeat("served\n", 9) + "bye\n", "bye"},
	} {
		if got := exitCause(c.stderr); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
