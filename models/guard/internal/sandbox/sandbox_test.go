//go:build unix

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeTree makes files, each given as NAME, NAME=CONTENT or NAME->TARGET. One that starts with #! is executable.
func writeTree(t *testing.T, files ...string) (root string) {
	t.Helper()
	root = realPath(t.TempDir())
	for _, file := range files {
		file = strings.ReplaceAll(file, "ROOT", root)
		name, target, isLink := strings.Cut(file, "->")
		name, content, _ := strings.Cut(name, "=")
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case isLink:
			must(t, os.Symlink(target, path))
		case strings.HasPrefix(content, "#!"):
			must(t, os.WriteFile(path, []byte(content), 0o755))
		default:
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return root
}

func TestPathsAreFoundHoweverASettingWritesThem(t *testing.T) {
	t.Parallel()
	root := writeTree(t, "a/x", "b c/x", "app.db")
	for value, want := range map[string]string{
		"ROOT/a":                          "ROOT/a",
		"ROOT/b c":                        "ROOT/b c",
		"ROOT/a:ROOT/app.db":              "ROOT/a|ROOT/app.db",
		`{"roots":["ROOT/a"]}`:            "ROOT/a",
		"exec server 'ROOT/b c' 2>&1":     "ROOT/b c",
		"sqlite:///ROOT/app.db":           "ROOT/app.db",
		"file://ROOT/a":                   "ROOT/a",
		"postgres://app@/app?host=ROOT/a": "ROOT/a",
		"https://example.com:443ROOT/a":   "",
		"either / or":                     "",
		"ROOT/missing":                    "",
		"@scope/package":                  "",
	} {
		var got []string
		for _, path := range pathsIn(strings.ReplaceAll(value, "ROOT", root)) {
			got = append(got, strings.Replace(filepath.Clean(path), root, "ROOT", 1))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s names %q, want %s", value, got, want)
		}
	}
}

func TestAProgramBringsItsInstallationAndNoMore(t *testing.T) {
	t.Parallel()
	root := writeTree(t,
		"nvm/v22/bin/node=#!", "nvm/v22/include/node/node.h", "nvm/v22/lib/node_modules/srv/cli.js=#!/usr/bin/env node",
		"nvm/v22/bin/srv->../lib/node_modules/srv/cli.js", "nvm/notes.txt",
		"local/bin/tool->ROOT/local/share/uv/tools/t/bin/tool", "local/share/keyrings/login",
		"local/share/uv/tools/t/bin/tool=#!ROOT/venv/bin/python\n",
		"venv/bin/python=#!", "venv/pyvenv.cfg=home = ROOT/python/bin\n", "python/lib/os.py", "python/bin/python3=#!",
		"app/package.json", "app/dist/index.js", "app/assets/logo.png",
		"loose/server.py", "loose/helper.py", "loose/pkg/__init__.py", "loose/payroll.csv",
	)
	for _, c := range []struct{ program, reads, not string }{
		{"nvm/v22/bin/srv", "nvm/v22/bin/node nvm/v22/lib/node_modules/srv/cli.js", "nvm/notes.txt"},
		{"local/bin/tool", "local/share/uv/tools/t/bin/tool venv/pyvenv.cfg python/lib/os.py", "local/share/keyrings/login"},
		{"app/dist/index.js", "app/assets/logo.png", "loose/server.py"},
		{"loose/server.py", "loose/helper.py loose/pkg/__init__.py", "loose/payroll.csv"},
	} {
		granted := programPaths(filepath.Join(root, c.program))
		for _, file := range strings.Fields(c.reads) {
			if !withinAny(filepath.Join(root, file), granted) {
				t.Errorf("%s cannot read %s", c.program, file)
			}
		}
		if withinAny(filepath.Join(root, c.not), granted) {
			t.Errorf("%s can read %s", c.program, c.not)
		}
	}
}

func TestASystemThatCannotConfineRefusesAFolderThatHoldsTheData(t *testing.T) {
	t.Parallel()
	root := writeTree(t, "share/data/secret.key", "share/docs/plan.txt", "link->share")
	host := NewHost([]string{t.TempDir()}, []string{root + "/share/data"})
	host.Confines = false
	for name, c := range map[string]struct {
		server  Server
		refused bool
	}{
		"a folder beside it": {Server{Command: []string{"sh", root + "/share/docs"}}, false},
		"an argument":        {Server{Command: []string{"sh", root + "/share"}}, true},
		"through a link":     {Server{Command: []string{"sh", "--root=" + root + "/link"}}, true},
		"the key itself":     {Server{Command: []string{"sh", root + "/share/data/secret.key"}}, true},
		"a variable":         {Server{Command: []string{"sh"}, Env: map[string]string{"ROOTS": "/nowhere," + root}}, true},
		"paths":              {Server{Command: []string{"sh"}, Paths: models.Paths{Read: []string{root}}}, true},
		"sandbox: false":     {Server{Command: []string{"sh", root}, Unconfined: true}, false},
	} {
		run, err := host.Prepare(c.server)
		if err == nil {
			must(t, run.Close())
		}
		if refused := err != nil && strings.Contains(err.Error(), "cannot confine"); refused != c.refused || !refused && err != nil {
			t.Errorf("%s: refused should be %t, but got %v", name, c.refused, err)
		}
	}
}

func TestAHomeBorrowsRegistrySettingsButNoProfile(t *testing.T) {
	operator := writeTree(t, ".npmrc=cafile=ROOT/ca.pem", "ca.pem", ".ssh/id_rsa", "docs/plan.txt",
		".cache/ms-playwright/chromium-1/chrome", ".cache/ms-playwright/mcp-chrome/Cookies")
	t.Setenv("HOME", operator)
	host := NewHost([]string{t.TempDir()}, nil)
	host.Confines = true
	run, err := host.Prepare(Server{Home: "ana", Command: []string{"sh", "~/docs"}})
	must(t, err)
	must(t, run.Close())
	for name, want := range map[string]bool{".npmrc": true, ".cache/ms-playwright/chromium-1": true, ".ssh": false, ".cache/ms-playwright/mcp-chrome": false} {
		if linked, readable := exists(filepath.Join(run.Cmd.Dir, name)), withinAny(filepath.Join(operator, name), run.access.Read); linked != want || readable != want {
			t.Errorf("%s: linked %t, readable %t, want %t", name, linked, readable, want)
		}
	}
	if !slices.Contains(run.access.Read, operator+"/ca.pem") {
		t.Error("the certificate that .npmrc names cannot be read")
	}
	if !slices.Contains(run.Cmd.Args, operator+"/docs") {
		t.Errorf("~ is not the operator's home in %q", run.Cmd.Args[len(run.Cmd.Args)-1])
	}
}
