package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/behalf-gateway/behalf/models"
)

// machine is a folder with a data folder, servers' homes and other files in it.
type machine struct {
	*Host
	t    *testing.T
	root string
}

func newMachine(t *testing.T) machine {
	t.Helper()
	if testing.Short() {
		t.Skip("-short starts no server process")
	}
	root := writeTree(t, "share/notes.txt", "share/docs/plan.txt", "share/deep/other.txt", "share/deep/data/secret.key", "outside/file.txt")
	must(t, os.Symlink("deep/data", filepath.Join(root, "share/link")))
	must(t, os.Symlink("../outside", filepath.Join(root, "share/away")))
	host := NewHost([]string{filepath.Join(root, "state")}, []string{filepath.Join(root, "share/deep/data")})
	if !host.Confines {
		t.Skip("needs Landlock")
	}
	return machine{host, t, root}
}

// sh feeds a script to a server that is a shell. The script is no argument, so it names no path.
func (m machine) sh(s Server, script string) (output string, run *Run, err error) {
	m.t.Helper()
	s.WorkspaceID, s.ConnectionID = "w", "c"
	s.Command = append([]string{"sh", "-s"}, s.Command...)
	run, err = m.Prepare(s)
	must(m.t, err)
	run.Cmd.Stdin = strings.NewReader(strings.ReplaceAll(script, "ROOT", m.root))
	text, err := run.Cmd.CombinedOutput()
	must(m.t, run.Close())
	return string(text), run, err
}

func TestAServerReachesOnlyWhatIsItsOwnOrNamed(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	if output, _, err := m.sh(Server{Home: "ana"}, "echo hers >$HOME/cookies"); err != nil {
		t.Fatal(output, err)
	}
	gateway := fmt.Sprint(os.Getpid())
	for _, c := range []struct {
		named, script string
		allowed       bool
	}{
		{"", "echo x >$HOME/a && mv $HOME/a $TMPDIR/a && cat /etc/passwd /proc/self/status >/dev/null", true},
		{"", "cat ROOT/outside/file.txt", false},
		{"", "echo x >/dev/shm/behalf-test", false},
		{"", "head -c1 /etc/shadow", false},
		{"", "cat /proc/" + gateway + "/environ", false},
		{"/share/docs", "cd ROOT/share/docs && cat plan.txt && mkdir new && mv plan.txt new && mv new/plan.txt .", true},
		{"/share/docs", "cat ROOT/share/notes.txt", false},
		{"/share/notes.txt", "echo more >>ROOT/share/notes.txt", true},
		{"/share/notes.txt", "cat ROOT/share/docs/plan.txt", false},
		{"/share", "cd ROOT/share && ls . && cat notes.txt deep/other.txt && touch docs/new", true},
		{"/share", "cat ROOT/share/deep/data/secret.key", false},
		{"/share", "cat ROOT/share/link/secret.key", false},
		{"/share", "cat ROOT/share/away/file.txt", false},
		{"/share", "ln ROOT/share/deep/data/secret.key ROOT/share/docs/key", false},
		{"/share", "mv ROOT/share/deep ROOT/share/moved", false},
		{"/share", "rm ROOT/share/deep/data/secret.key", false},
		{"/share", "touch ROOT/share/deep/data/new", false},
		{"/share/link", "cat ROOT/share/link/secret.key", false},
		{"/share/deep/data/secret.key", "cat ROOT/share/deep/data/secret.key", false},
		{"/", "cat ROOT/outside/file.txt && ls $HOME", true},
		{"/", "cat ROOT/state/w/c/ana/cookies", false},
		{"/", "ls ROOT/state/w/c/ana", false},
		{"/state/w/c/ana", "cat ROOT/state/w/c/ana/cookies", false},
	} {
		server := Server{Home: "bob"}
		if c.named != "" {
			server.Command = []string{m.root + c.named}
		}
		output, _, err := m.sh(server, c.script)
		if denied := strings.Contains(output, "Permission denied") || strings.Contains(output, "cross-device"); (err == nil) != c.allowed || denied == c.allowed {
			t.Errorf("naming %q, %s: allowed should be %t, but got %v: %s", c.named, c.script, c.allowed, err, output)
		}
	}
	if _, _, err := m.sh(Server{Home: "ana"}, "cat $HOME/cookies"); err != nil {
		t.Errorf("a member's next process has lost their folder: %v", err)
	}
	if _, _, err := m.sh(Server{Home: "bob", Unconfined: true}, "cat ROOT/share/deep/data/secret.key"); err != nil {
		t.Errorf("without the sandbox: %v", err)
	}
}

// unprivileged makes a command that is run by someone other than root.
func unprivileged(t *testing.T, command ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	return cmd
}

func TestAnUnprivilegedServerCanSetUpASandboxOfItsOwn(t *testing.T) {
	t.Parallel()
	const mapUser = "unshare --map-root-user true" // as Chromium does
	if !canConfine() || unprivileged(t, "sh", "-c", mapUser).Run() != nil {
		t.Skip("needs Landlock, unshare and user namespaces")
	}
	neighbour := unprivileged(t, "sleep", "60")
	must(t, neighbour.Start())
	t.Cleanup(func() { _ = neighbour.Wait() }) // the test's context has killed it
	other := fmt.Sprint("/proc/", neighbour.Process.Pid)
	check := func(cmd *exec.Cmd, allowed bool) {
		t.Helper()
		script := cmd.Args[2]
		confine(cmd, access{Read: systemPaths(), Homes: t.TempDir()})
		output, err := cmd.CombinedOutput()
		if denied := strings.Contains(string(output), "Permission denied"); (err == nil) != allowed || denied == allowed {
			t.Errorf("%s: allowed should be %t, but got %v: %s", script, allowed, err, output)
		}
	}
	check(unprivileged(t, "sh", "-c", mapUser), true)
	check(unprivileged(t, "sh", "-c", "true >>"+other+"/mem"), false)
	check(unprivileged(t, "sh", "-c", "unshare --map-root-user cat "+other+"/environ"), false)
	check(unprivileged(t, "sh", "-c", "unshare --map-root-user ls /var"), false)
	if os.Geteuid() == 0 {
		const rename = "echo server >/proc/self/comm"
		check(exec.CommandContext(t.Context(), "sh", "-c", rename), false)
		capable := unprivileged(t, "sh", "-c", rename)
		capable.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SETUID}
		check(capable, false)
	}
}

func TestALineThatAllowsWritingSaysWhatItGivesAway(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	tools := writeTree(t, "bin/tool")
	server := Server{Home: "ana", Env: map[string]string{"PATH": tools + "/bin:" + os.Getenv("PATH")}, Paths: models.Paths{Read: []string{m.root + "/share/docs"}}}
	for script, want := range map[string]string{
		"cat ROOT/outside/file.txt":       "",
		"touch ROOT/outside/new.txt":      sharesWrites,
		"touch ROOT/share/docs/new.txt":   sharesWrites,
		"touch ${PATH%%:*}/state.json":    opensPrograms,
		"touch ${PATH%%/bin*}/state.json": opensPrograms,
	} {
		output, run, _ := m.sh(server, script)
		if denial := run.Denied(output); denial == nil || denial.Caution != want || !strings.HasSuffix(denial.String(), want) {
			t.Errorf("%s: got %+v from %q, want %q", script, denial, output, want)
		}
	}
}

func TestADeniedPathComesWithTheLineThatAllowsIt(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	docs := models.Paths{Read: []string{m.root + "/share/docs"}}
	for _, c := range []struct{ script, want string }{
		{"cat ROOT/outside/file.txt", "paths: {read: [ROOT/share/docs, ROOT/outside/file.txt]}"},
		{"mkdir 'ROOT/outside/a b'", "paths: {read: [ROOT/share/docs], write: [ROOT/outside]}"},
		{"echo x >>ROOT/share/docs/plan.txt", "paths: {read: [ROOT/share/docs], write: [ROOT/share/docs/plan.txt]}"},
		{"cat ROOT/share/deep/data/secret.key", ""},
		{"mkdir ROOT/share/new", "paths: {read: [ROOT/share/docs], write: [ROOT/share/new]}"},
		{"ls ROOT", ""},
		{"touch ROOT/share/notes.txt.1f.tmp", ""},
	} {
		output, run, _ := m.sh(Server{Home: "ana", Paths: docs}, c.script)
		if denial, want := run.Denied(output), strings.ReplaceAll(c.want, "ROOT", m.root); denial == nil || denial.Allow != want {
			t.Errorf("%s: got %+v from %q, want %s", c.script, denial, output, want)
		}
	}
	output, run, _ := m.sh(Server{Home: "ana"}, "echo \"EACCES: permission denied, open '$HOME/own'\"")
	if denial := run.Denied(output); denial != nil {
		t.Errorf("a path that the sandbox allows is blamed on it: %+v", denial)
	}
}

func TestAnOutputThatIsNotThereYetCanBeWritten(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	server := Server{
		Home:    "ana",
		Command: []string{"--", "--output-dir", m.root + "/outside/shots", "--config", m.root + "/outside/typo.json"},
		Env:     map[string]string{"MEMORY_FILE_PATH": m.root + "/outside/memory.jsonl"},
	}
	if output, _, err := m.sh(server, "echo x >$MEMORY_FILE_PATH && touch ROOT/outside/shots/1.png && ! cat ROOT/outside/file.txt"); err != nil {
		t.Error(output, err)
	}
	if exists(m.root + "/outside/typo.json") {
		t.Error("a missing input was made up")
	}
}

func TestAFileWithAFolderOfItsOwnCanBeSavedOver(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	must(t, os.Mkdir(m.root+"/memory", 0o700))
	const save = "echo x >$MEMORY_FILE_PATH.tmp && mv $MEMORY_FILE_PATH.tmp $MEMORY_FILE_PATH && cat $MEMORY_FILE_PATH"
	in := func(folder string) Server {
		return Server{Home: "ana", Env: map[string]string{"MEMORY_FILE_PATH": m.root + folder + "/memory.jsonl"}}
	}
	if output, run, err := m.sh(in("/memory"), save); err != nil || run.findLone() != nil {
		t.Errorf("alone in its folder: %v, %+v: %s", err, run.findLone(), output)
	}
	for _, trick := range []string{"ln -sf ROOT/outside/file.txt $MEMORY_FILE_PATH", "echo '#!ROOT/outside/file.txt' >$MEMORY_FILE_PATH && chmod +x $MEMORY_FILE_PATH"} {
		if output, _, err := m.sh(in("/memory"), "rm $MEMORY_FILE_PATH && "+trick); err != nil {
			t.Fatal(output, err)
		}
		if _, _, err := m.sh(in("/memory"), "cat ROOT/outside/file.txt"); err == nil {
			t.Errorf("after %s, the next process reaches that file", trick)
		}
		must(t, os.Remove(m.root+"/memory/memory.jsonl"))
	}
	_, run, err := m.sh(in("/outside"), save)
	if want := "paths: {write: [" + m.root + "/outside]}"; err == nil || run.findLone() == nil || run.findLone().Allow != want {
		t.Errorf("among other files: %v, %+v, want %s", err, run.findLone(), want)
	}
}
