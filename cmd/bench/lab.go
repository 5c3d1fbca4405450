package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const anyPort = "127.0.0.1:0"

// lab starts the processes of one measurement, and ends them.
type lab struct {
	options
	folder    string
	processes []*exec.Cmd
}

var servedAt = regexp.MustCompile(`http://[^\s/]+`)

// start runs a server, and reads its address from its first line.
func (l *lab) start(ctx context.Context, name, program string, args ...string) (*target, error) {
	process := exec.CommandContext(ctx, program, args...)
	process.Stderr = os.Stderr
	output, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return nil, err
	}
	l.processes = append(l.processes, process)
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("%s did not start: %w", name, err)
	}
	return &target{name: name, url: servedAt.FindString(line) + "/mcp", pid: process.Process.Pid, tokens: []string{""}}, nil
}

// echo starts an echo server with this many tools, and a bare proxy before it.
func (l *lab) echo(ctx context.Context, listen string, tools int) (upstream, proxy *target, err error) {
	self, err := os.Executable()
	if err == nil {
		upstream, err = l.start(ctx, "the echo server", self, "echo", "--listen", listen, "--tools", strconv.Itoa(tools))
	}
	if err == nil {
		proxy, err = l.start(ctx, "bare proxy", self, "proxy", "--to", strings.TrimSuffix(upstream.url, "/mcp"))
	}
	if err != nil {
		return nil, nil, err
	}
	upstream.tools, proxy.tools = tools, tools
	return upstream, proxy, nil
}

const workspaceFile = `plan: unlimited
connections:
  - {name: echo, kind: mcp, environment: production, url: %q, prefix: "", accept_tools: true, access: {"role:editor": edit}}
rules:
  - {name: no secrets, when: 'has(args.text) && args.text.contains("password")', then: deny}
members:
`

// behalf starts the real server, with nothing switched off, before an echo server. Each client is a member, as far as there are any.
func (l *lab) behalf(ctx context.Context, name string, upstream *target, members int) (*target, error) {
	if err := l.prepare(ctx); err != nil {
		return nil, err
	}
	return l.serve(ctx, l.Binary, name, upstream, members)
}

// serve is behalf for any build. The lab must be prepared.
func (l *lab) serve(ctx context.Context, binary, name string, upstream *target, members int) (*target, error) {
	data, err := os.MkdirTemp(l.folder, "data")
	if err != nil {
		return nil, err
	}
	email := func(i int) string { return fmt.Sprintf("member%d@example.com", i) }
	file := fmt.Appendf(nil, workspaceFile, upstream.url)
	for i := range members {
		file = fmt.Appendf(file, "  - {email: %s, roles: [editor]}\n", email(i))
	}
	if _, err := run(ctx, file, binary, "apply", "-", "--data", data, "--workspace", "bench"); err != nil {
		return nil, err
	}
	var tokens []string
	for i := range l.Clients {
		token, err := run(ctx, nil, binary, "token", "create", "--data", data, "--user", email(i%members), "--client", "bench")
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, strings.TrimSpace(token))
	}
	gateway, err := l.start(ctx, name, binary, "serve", "--data", data, "--listen", anyPort, "--log-level", "warn")
	if err == nil {
		gateway.tokens, gateway.tools, gateway.data, gateway.binary = tokens, upstream.tools, data, binary
	}
	return gateway, err
}

func (l *lab) prepare(ctx context.Context) (err error) {
	if l.folder == "" {
		l.folder, err = os.MkdirTemp(l.Dir, "behalf-bench")
	}
	if err == nil && l.Binary == "" {
		l.Binary = filepath.Join(l.folder, "behalf.exe")
		_, err = run(ctx, nil, "go", "build", "-o", l.Binary, "github.com/behalf-gateway/behalf/cmd/behalf")
	}
	return err
}

func run(ctx context.Context, input []byte, program string, args ...string) (string, error) {
	var problem bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin, command.Stderr = bytes.NewReader(input), &problem
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", filepath.Base(program), args[0], err, problem.String())
	}
	return string(output), nil
}

// checkTrail fails unless the gateway's trail has one finished row for each call that it answered.
func (l *lab) checkTrail(ctx context.Context, gateway *target) error {
	export := exec.CommandContext(ctx, gateway.binary, "audit", "export", "--data", gateway.data, "status:auto_run")
	var rows lineCount
	export.Stdout, export.Stderr = &rows, os.Stderr
	if err := export.Run(); err != nil {
		return err
	}
	if answered := gateway.answered.Load(); int64(rows) != answered {
		return fmt.Errorf("%s answered %d calls, but its trail has %d", gateway.name, answered, rows)
	}
	fmt.Printf("%s: %d replies checked, and as many rows in the trail\n", gateway.name, rows)
	return nil
}

type lineCount int64

func (c *lineCount) Write(data []byte) (int, error) {
	*c += lineCount(bytes.Count(data, []byte("\n")))
	return len(data), nil
}

func (l *lab) close() error {
	for _, process := range l.processes {
		_ = process.Process.Kill() // it may have ended, and its data is thrown away
		_ = process.Wait()
	}
	return os.RemoveAll(l.folder)
}
