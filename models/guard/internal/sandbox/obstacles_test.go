package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestAnUnwritableFolderIsNamedWithItsCause(t *testing.T) {
	t.Parallel()
	for cause, want := range map[error]string{
		nil:            "",
		fs.ErrNotExist: "",
		syscall.EROFS:  "add ReadWritePaths=/data to the unit.",
		syscall.EACCES: fmt.Sprintf("give it to the user with id %d.", os.Geteuid()),
	} {
		got := strings.Join(whyUnwritable("/data", cause), "")
		if !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("%v: got %q, want %q", cause, got, want)
		}
	}
}

func TestOnlyAnArgumentThatLeadsNowhereIsCalledMissing(t *testing.T) {
	t.Parallel()
	root := writeTree(t, "docs/a.txt")
	host := NewHost([]string{t.TempDir()}, nil)
	for argument, want := range map[string]struct{ atOnce, afterFailure bool }{
		root + "/docs":                  {},
		root + "/typo":                  {true, true},
		root + "/my typo/deeper":        {true, true},
		"--dir=" + root + "/gone":       {true, true},
		"/api-of-no-machine/v1":         {false, true},
		"--output=" + root + "/made":    {},
		root + "/docs:/inside":          {},
		root + "/docs/a.txt --flag":     {},
		root + "/docs/*.md":             {},
		"/usr/bin/nothing && something": {},
		"word":                          {},
	} {
		server := Server{Command: []string{root + "/program", argument}}
		run, err := host.plan(server)
		must(t, err)
		isMissing := func(sentence string) bool { return strings.Contains(sentence, "does not exist") }
		atOnce := slices.ContainsFunc(host.Limits(server).Obstacles, isMissing)
		afterFailure := slices.ContainsFunc(run.StartAdvice(), isMissing)
		if atOnce != want.atOnce || afterFailure != want.afterFailure {
			t.Errorf("%s: got %t and %t, want %+v", argument, atOnce, afterFailure, want)
		}
	}
	if exists(root + "/made") {
		t.Error("looking at an output made it")
	}
}

func TestAFolderThatHoldsTheGatewaysIsNamedWithItsEffect(t *testing.T) {
	t.Parallel()
	root := writeTree(t, "share/data/secret.key", "home/notes.txt", "docs/a.txt")
	host := NewHost([]string{root + "/home/state"}, []string{root + "/share/data"})
	host.Confines = true
	for folder, want := range map[string]string{
		root + "/docs":  "",
		root + "/share": "cannot add or replace a file directly in that folder. Name a narrower one.",
		root + "/home":  "create no file anywhere below it. Name a narrower folder, or start Behalf with XDG_STATE_HOME",
	} {
		got := strings.Join(host.Limits(Server{Command: []string{"server", folder}}).Obstacles, "")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", folder, got, want)
		}
	}
}

func TestADeniedScriptIsAllowedWithItsProject(t *testing.T) {
	t.Parallel()
	root := writeTree(t, "app/package.json", "app/dist/index.js", "app/dist/notes.txt")
	host := NewHost([]string{t.TempDir()}, nil)
	host.Confines = true
	run, err := host.plan(Server{Command: []string{"server"}})
	must(t, err)
	for file, want := range map[string]string{"/app/dist/index.js": "/app", "/app/dist/notes.txt": "/app/dist/notes.txt"} {
		denial := run.Denied("EACCES: permission denied, open '" + root + file + "'")
		if line := "paths: {read: [" + root + want + "]}"; denial == nil || denial.Allow != line {
			t.Errorf("%s: got %+v, want %s", file, denial, line)
		}
	}
}
