package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const anyPort = "127.0.0.1:0"

// lab starts the processes of one measurement, and ends them.
type lab struct {
	options
	folder    string
	processes []*exec.Cmd
	databases []string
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

func (l *lab) close() error {
	for _, process := range slices.Backward(l.processes) {
		_ = process.Process.Kill() // it may have ended, and its data is thrown away
		_ = process.Wait()
	}
	return errors.Join(l.dropDatabases(), os.RemoveAll(l.folder))
}
