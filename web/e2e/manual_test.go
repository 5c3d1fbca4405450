package e2e

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

var readersShell = flag.String("shell", "bash", "the shell that runs the manual's commands: bash or zsh")

// strictly makes any failure in a block end its shell, also in a pipe, and so does a variable that was never set.
const strictly = "set -eu -o pipefail\n"

// manual follows a Markdown page as its reader would. It runs the `sh` blocks in order in one shell, and compares a
// `text` block that follows one with what that printed. The test fails if it leaves out a block or a picture.
type manual struct {
	*installation
	markdown
	// home is the reader's home and working folder.
	home string

	settings map[string]string // new values for variables that a later block sets
	aliases  []alias
	varying  []variation
	// variables is the assignments so far, which the reader also pastes into a second terminal.
	variables string

	shell *terminal
}

// alias is a text that the page shows, and what the test has in its place.
type alias struct{ shown, actual string }

// follow opens a page, given from the repository's root, for a reader with the installation's binary on their PATH.
func (i *installation) follow(path string) *manual {
	i.t.Helper()
	m := &manual{home: i.t.TempDir(), settings: map[string]string{}, varying: idsAndTimes}
	m.markdown = readMarkdown(i.t, filepath.Join("..", "..", path))
	m.installation = i.with("HOME="+m.home, "XDG_CONFIG_HOME=", "XDG_DATA_HOME=", "no_proxy=*",
		"BEHALF_LISTEN=127.0.0.1:0", "PATH="+filepath.Dir(i.binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	m.shell = m.openTerminal()
	i.t.Cleanup(func() {
		if i.t.Failed() || i.t.Skipped() {
			return
		}
		for _, left := range slices.Concat(m.blocks, m.pictures) {
			i.t.Errorf("%s: the test never came to this:\n%s", left.place, left.text)
		}
		Equal(i.t, "variables that the page does not set", fmt.Sprint(m.settings), "map[]")
	})
	return m
}

// set gives a variable another value than the page does, as a reader would before pasting it.
func (m *manual) set(name, value string) { m.settings[name] = value }

// alias puts the actual text in place of the shown one, in commands and in their expected output.
func (m *manual) alias(shown, actual string) { m.aliases = append(m.aliases, alias{shown, actual}) }

// varies lets output differ from the page wherever both match the pattern.
func (m *manual) varies(pattern string) {
	m.varying = append(slices.Clone(m.varying), variation{regexp.MustCompile(pattern), pattern})
}

// setEnv adds a variable to the reader's environment.
func (m *manual) setEnv(name, value string) {
	m.t.Helper()
	line := "export " + name + "=" + shellWord(value) + "\n"
	m.variables += line
	_, ok := m.shell.run(line)
	Equal(m.t, "exporting "+name, ok, true)
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// take returns the next block, which must be in this language.
func (m *manual) take(language string) excerpt {
	m.t.Helper()
	if len(m.blocks) == 0 {
		m.t.Fatalf("%s has no more blocks, and the test wants one of %s", m.path, language)
	}
	block := m.blocks[0]
	if block.language != language {
		m.t.Fatalf("%s: the test wants a block of %s, and not:\n%s", block.place, language, block.text)
	}
	m.blocks = m.blocks[1:]
	return block
}

// runTo runs the blocks up to and including the next that holds these words, and returns what that one printed.
func (m *manual) runTo(words string) string {
	m.t.Helper()
	for {
		block := m.take("sh")
		script := m.script(block)
		printed, ok := m.shell.run(script)
		if !ok {
			m.t.Fatalf("%s failed:\n%s\nIt printed:\n%s", block.place, script, printed)
		}
		if onlyAssignments.MatchString(block.text) {
			m.variables += script
		}
		if m.showsOutput() {
			m.shows("text", printed)
		}
		if strings.Contains(block.text, words) {
			return printed
		}
	}
}

// leaveRunning runs the next block, which must hold these words, in a terminal of its own until the test ends.
// If the page shows its output, it waits for that.
func (m *manual) leaveRunning(words string) *server {
	m.t.Helper()
	block := m.take("sh")
	Contains(m.t, block.text, words)
	command := m.shellCommand("-c", strictly+m.variables+m.script(block))
	s := &server{installation: m.installation, output: new(Buffer)}
	s.log = s.output
	command.Stdout, command.Stderr = s.output, s.output
	s.stop = m.startGroup(command)
	m.t.Cleanup(func() {
		if m.t.Failed() {
			m.t.Logf("%s printed:\n%s", block.place, s.output)
		}
	})
	if m.showsOutput() {
		shown := m.take("text")
		expected := outputPattern(m.withAliases(shown.text), m.varying)
		Eventually(m.t, shown.place+" is printed", func() bool { return expected.MatchString(s.output.String()) })
	}
	return s
}

func (m *manual) showsOutput() bool { return len(m.blocks) > 0 && m.blocks[0].language == "text" }

// shows compares the next block with what the test got, such as an agent's answer.
func (m *manual) shows(language, got string) {
	m.t.Helper()
	shown := m.take(language)
	if !outputPattern(m.withAliases(shown.text), m.varying).MatchString(strings.TrimSuffix(got, "\n") + "\n") {
		m.t.Errorf("%s shows:\n%s\nbut it is:\n%s", shown.place, shown.text, got)
	}
}

var (
	assignment      = regexp.MustCompile(`(?m)^[A-Z_]+=\S*$`)
	onlyAssignments = regexp.MustCompile(`\A([A-Z_]+=\S*\n)+\z`)
	// notTheTests finds an address that belongs to someone else: an example's host, every interface, the default port.
	notTheTests = regexp.MustCompile(`(^|[^\w.@-])([\w-]+\.)*example\.(com|net|org)|0\.0\.0\.0|:8080\b`)
)

// script is a block with the test's values in it.
func (m *manual) script(block excerpt) string {
	m.t.Helper()
	script := assignment.ReplaceAllStringFunc(m.withAliases(block.text), func(line string) string {
		name, _, _ := strings.Cut(line, "=")
		value, isSet := m.settings[name]
		if !isSet {
			return line
		}
		delete(m.settings, name)
		return name + "=" + shellWord(value)
	})
	if address := notTheTests.FindString(script); address != "" {
		m.t.Fatalf("%s names %q, for which the test must give a loopback address of its own", block.place, address)
	}
	return script
}

func (m *manual) withAliases(text string) string {
	for _, alias := range m.aliases {
		text = strings.ReplaceAll(text, alias.shown, alias.actual)
	}
	return text
}

func (m *manual) shellCommand(args ...string) *exec.Cmd {
	m.t.Helper()
	needPrograms(m.t, *readersShell)
	command := exec.CommandContext(context.Background(), *readersShell, args...)
	command.Env, command.Dir = m.env, m.home
	return command
}

func needPrograms(t T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Missing(t, name)
		}
	}
}

// startGroup starts a shell. As with a terminal's Ctrl-C, a signal to it also reaches the programs that it runs.
func (m *manual) startGroup(command *exec.Cmd) (stop func(os.Signal) error) {
	m.t.Helper()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	Must(m.t, command.Start())
	var once sync.Once
	var exit error
	stop = func(signal os.Signal) error {
		once.Do(func() {
			_ = syscall.Kill(-command.Process.Pid, signal.(syscall.Signal)) // it may have ended already
			exit = command.Wait()
		})
		return exit
	}
	m.t.Cleanup(func() { _ = stop(syscall.SIGTERM) })
	return stop
}

// terminal is a shell that keeps its variables and its folder from one script to the next.
type terminal struct {
	t       T
	folder  string
	input   io.Writer
	prompts *bufio.Scanner
}

func (m *manual) openTerminal() *terminal {
	m.t.Helper()
	command := m.shellCommand("-s")
	input, err := command.StdinPipe()
	Must(m.t, err)
	prompts, err := command.StdoutPipe()
	Must(m.t, err)
	m.startGroup(command)
	return &terminal{m.t, m.t.TempDir(), input, bufio.NewScanner(prompts)}
}

// run returns both of a script's outputs, as a terminal shows them, and whether all its commands succeeded.
func (s *terminal) run(script string) (printed string, ok bool) {
	s.t.Helper()
	source, output := filepath.Join(s.folder, "script"), filepath.Join(s.folder, "output")
	Must(s.t, os.WriteFile(source, []byte(strictly+script), 0o600))
	_, err := fmt.Fprintf(s.input, ". %s >%s 2>&1 </dev/null; echo\n", shellWord(source), shellWord(output))
	Must(s.t, err)
	ok = s.prompts.Scan()
	content, err := os.ReadFile(output)
	Must(s.t, err)
	return string(content), ok
}
