package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// setup is how one Behalf differs from the usual. Nothing is ever switched off.
type setup struct {
	name     string
	upstream *target
	members  int    // default: small
	binary   string // default: the lab's
	// connection is further fields of its connection, each after a comma.
	connection string
	// database is the URL of an empty PostgreSQL database. Default: SQLite.
	database string
	flags    []string // further ones for serve
}

const workspaceFile = `plan: unlimited
connections:
  - {name: echo, kind: mcp, environment: production, url: %q, prefix: "", accept_tools: true, access: {"role:editor": edit}%s}
rules:
  - {name: no secrets, when: 'has(args.text) && args.text.contains("password")', then: deny}
members:
`

func email(member int) string { return fmt.Sprintf("member%d@example.com", member) }

// file is what is applied to its workspace.
func (s setup) file() []byte {
	file := fmt.Appendf(nil, workspaceFile, s.upstream.url, s.connection)
	for i := range cmp.Or(s.members, small) {
		file = fmt.Appendf(file, "  - {email: %s, roles: [editor]}\n", email(i))
	}
	return file
}

// behalf starts the real server. Each client is a member, as far as there are any.
func (l *lab) behalf(ctx context.Context, s setup) (*target, error) {
	store, tokens, err := l.fill(ctx, s)
	if err != nil {
		return nil, err
	}
	return l.serve(ctx, s, store, tokens)
}

// fill makes a store with the workspace, and a token for each client.
func (l *lab) fill(ctx context.Context, s setup) (_ *store, tokens []string, err error) {
	if err := l.prepare(ctx); err != nil {
		return nil, nil, err
	}
	data, err := os.MkdirTemp(l.folder, "data")
	if err != nil {
		return nil, nil, err
	}
	store := &store{binary: cmp.Or(s.binary, l.Binary), data: data, database: s.database}
	if _, err := store.run(ctx, s.file(), "apply", "-", "--workspace", "bench"); err != nil {
		return nil, nil, err
	}
	for i := range l.Clients {
		token, err := store.run(ctx, nil, "token", "create", "--user", email(i%cmp.Or(s.members, small)), "--client", "bench")
		if err != nil {
			return nil, nil, err
		}
		tokens = append(tokens, strings.TrimSpace(token))
	}
	return store, tokens, nil
}

// serve starts one server on a store that has been filled.
func (l *lab) serve(ctx context.Context, s setup, store *store, tokens []string) (*target, error) {
	args := store.args(slices.Concat([]string{"serve", "--listen", anyPort, "--log-level", "warn"}, s.flags))
	gateway, err := l.start(ctx, s.name, store.binary, args...)
	if err == nil {
		gateway.tokens, gateway.tools, gateway.store = tokens, s.upstream.tools, store
	}
	return gateway, err
}

// store is where one Behalf keeps its data, and the program that opens it.
type store struct{ binary, data, database string }

func (s *store) args(args []string) []string {
	args = slices.Concat(args, []string{"--data", s.data})
	if s.database != "" {
		args = append(args, "--database-url", s.database)
	}
	return args
}

// run runs one of Behalf's commands, and returns what it printed.
func (s *store) run(ctx context.Context, input []byte, args ...string) (string, error) {
	return run(ctx, input, s.binary, s.args(args)...)
}

// checkTrail fails unless the gateway's trail has one finished row for each call that it answered.
func (t *target) checkTrail(ctx context.Context) error {
	export := exec.CommandContext(ctx, t.store.binary, t.store.args([]string{"audit", "export", "status:auto_run"})...)
	var rows lineCount
	export.Stdout, export.Stderr = &rows, os.Stderr
	if err := export.Run(); err != nil {
		return err
	}
	answered := t.answered.Load()
	for _, replica := range t.replicas {
		answered += replica.answered.Load()
	}
	if int64(rows) != answered {
		return fmt.Errorf("%s answered %d calls, but its trail has %d", t.name, answered, rows)
	}
	fmt.Printf("%s: %d replies checked, and as many rows in the trail\n", t.name, rows)
	return nil
}

type lineCount int64

func (c *lineCount) Write(data []byte) (int, error) {
	*c += lineCount(bytes.Count(data, []byte("\n")))
	return len(data), nil
}
